"""Flower's side of the race. It runs in the peers' environment, and imports nothing of tgdp.

python flower_peer.py server PORT SIZE ROUNDS CLIENTS KEYS    prints each round's seconds
python flower_peer.py client PORT SIZE KEYS
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from flwr.client import NumPyClient, start_client
from flwr.common import ndarrays_to_parameters
from flwr.server import ServerConfig, start_server
from flwr.server.strategy import FedAvg
from flwr.supercore.differential_privacy import (
    add_gaussian_noise_inplace,
    compute_clip_model_update,
)

SIGMA = np.sqrt(2 * np.log(1.25 / 1e-6))  # LocalDpMod's, at epsilon 1 and sensitivity 1


class Client(NumPyClient):
    """The two steps of LocalDpMod, which `start_client` cannot install, without its copying."""

    def __init__(self, size: int) -> None:
        self.update = np.random.default_rng().standard_normal(size, np.float32)

    def fit(self, parameters, config):
        trained = [parameters[0] + self.update]
        compute_clip_model_update(trained, parameters, 1.0)
        add_gaussian_noise_inplace(trained, SIGMA)
        return trained, 1, {}


def serve(port: str, size: str, rounds: str, clients: str, keys: str) -> None:
    ends = []
    strategy = FedAvg(
        fraction_evaluate=0,
        min_fit_clients=int(clients),
        min_available_clients=int(clients),
        accept_failures=False,
        initial_parameters=ndarrays_to_parameters([np.zeros(int(size), np.float32)]),
        fit_metrics_aggregation_fn=lambda _: ends.append(time.perf_counter()) or {},
    )
    certificate, key = (Path(keys, name).read_bytes() for name in ("certificate.pem", "key.pem"))
    start_server(
        server_address=f"127.0.0.1:{port}",
        config=ServerConfig(num_rounds=int(rounds) + 1),
        strategy=strategy,
        certificates=(certificate, certificate, key),
    )
    print(json.dumps(np.diff(ends).tolist()))


def take_part(port: str, size: str, keys: str) -> None:
    start_client(
        server_address=f"127.0.0.1:{port}",
        client=Client(int(size)).to_client(),
        root_certificates=Path(keys, "certificate.pem").read_bytes(),
        max_retries=None,
    )


if __name__ == "__main__":
    {"server": serve, "client": take_part}[sys.argv[1]](*sys.argv[2:])
