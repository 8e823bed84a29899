"""Rounds of 16 processes over TLS, beside Flower's: `python -m benchmarks.rounds`.

Both send the model down, clip each update and add Gaussian noise. They take turns, and each figure
is the median of all rounds after the warm-up. Ours are timed at the analyst, and Flower's at its
server.
"""

import ipaddress
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import networkx as nx
import numpy as np
import psutil
from cryptography import x509

from tgdp.identity import Key
from tgdp.wire.tls import certify
from tgdp_lab import LocalCluster
from tgdp_lab.processes import free_port_pair

GRAPH = nx.ring_of_cliques(4, 4)
PEER = [".venv-flower/bin/python", "benchmarks/flower_peer.py"]
QUIET = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "FLWR_LOG_LEVEL": "ERROR",
    "OPENBLAS_NUM_THREADS": "1",
    "no_grpc_proxy": "127.0.0.1",
}
TURNS, WARM_UP = 3, 5


def flower(size: int, rounds: int) -> list[float]:
    port = free_port_pair()
    with tempfile.TemporaryDirectory() as keys, ExitStack() as running:
        key = Key()
        loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        Path(keys, "key.pem").write_bytes(key.to_pem())
        Path(keys, "certificate.pem").write_bytes(certify(key.public, "f", key, "f", loopback))

        def start(*arguments: object) -> subprocess.Popen[bytes]:
            command = [*PEER, *map(str, arguments), keys]
            process = subprocess.Popen(command, env=os.environ | QUIET, stdout=subprocess.PIPE)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        server = start("server", port, size, WARM_UP + rounds, len(GRAPH))
        while server.poll() is None and not psutil.Process(server.pid).net_connections():
            time.sleep(0.05)
        for _ in GRAPH:
            start("client", port, size)
        return json.loads(server.communicate(timeout=600)[0])[WARM_UP:]


def timed(ask: Callable[[], object], rounds: int) -> list[float]:
    seconds = []
    for _ in range(WARM_UP + rounds):
        began = time.perf_counter()
        participants = ask().participants
        seconds.append(time.perf_counter() - began)
        assert participants == len(GRAPH)
    return seconds[WARM_UP:]


def ours(size: int, rounds: int) -> dict[str, list[float]]:
    data = {str(node): {"x": [node]} for node in GRAPH}
    policy = {"budget": 1e6, "gaussian_budget": (1e6, 1e-6)}
    functions = {"update": "benchmarks.update:update"}
    with LocalCluster(GRAPH, data, functions=functions, **policy) as cluster:
        client, model = cluster.client(), np.zeros(size, np.float32)
        update = {"function": "update", "parameters": model, "dimension": size, "clip": 1}
        cases = {"function": lambda: client.vector_sum(**update, epsilon=1, delta=1e-6)}
        if size == 1:
            cases["column"] = lambda: client.sum("x", bounds=(0, 100), epsilon=1)
        return {name: timed(ask, rounds) for name, ask in cases.items()}


def main() -> None:
    print("| Numbers | From a | tgdp, ms | Flower, ms | Flower over tgdp |\n|---|---|---|---|---|")
    for size, rounds in ((1, 200), (10_000, 100), (1_000_000, 15)):
        theirs, turns = [], []
        for _ in range(TURNS):
            theirs += flower(size, rounds)
            turns.append(ours(size, rounds))
        peer = statistics.median(theirs)
        for case in turns[0]:
            own = statistics.median(seconds for turn in turns for seconds in turn[case])
            figures = f"{own * 1e3:.1f} | {peer * 1e3:.1f} | {peer / own:.2f}"
            print(f"| {size:,} | {case} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
