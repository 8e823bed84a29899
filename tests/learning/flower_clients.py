"""Flower clients in the forms that people write them. Only Flower's Python imports this."""

import os
import time

import numpy as np
from flwr.client import NumPyClient
from google.protobuf import __version__ as protobuf_version


class Plain(NumPyClient):
    """Its first weight says what `fit` should do."""

    step = 1

    def get_parameters(self, config):
        return [np.zeros((1, 2), np.float32), np.array(7)]

    def fit(self, parameters, config):
        weights, batches = parameters
        assert (weights.shape, weights.dtype, batches) == ((1, 2), np.float32, 7)
        assert int(protobuf_version.split(".")[0]) < 7, "tgdp's libraries shadow Flower's"
        print("a client may print")
        if weights[0, 0] == -1:
            raise RuntimeError("no luck")
        if weights[0, 0] == -2:
            os._exit(1)
        if weights[0, 0] == -3:
            time.sleep(1e6)
        weights += self.step * config.get("times", 1)
        return [weights, batches + 1], 10, {"loss": 0.5}


instance = Plain()


def client_fn(context):
    client = Plain()
    client.step = context.node_config["step"]
    return client.to_client()


class OnlyFit(NumPyClient):
    def fit(self, parameters, config):
        return [parameters[0] + 1, parameters[1] + 2], 1, {}
