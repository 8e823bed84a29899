"""An ordinary Flower client that fits y = slope * x + intercept. It knows nothing of tgdp."""

import numpy as np
from flwr.client import NumPyClient


class LineClient(NumPyClient):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def get_parameters(self, config):
        return [np.zeros((1, 1)), np.zeros(1)]

    def fit(self, parameters, config):
        slope, intercept = parameters
        for _ in range(config["epochs"]):
            errors = self.x @ slope + intercept - self.y
            slope -= 0.3 * self.x.T @ errors / len(errors)
            intercept -= 0.3 * errors.mean()
        return [slope, intercept], len(self.x), {}


def from_table(table):
    return LineClient(table["x"][:, None], table["y"][:, None])
