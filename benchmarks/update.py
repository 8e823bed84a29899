"""The owner's function in the race: as little training as Flower's clients do."""

from functools import cache

import numpy as np


@cache
def _update(size: int):
    return np.random.default_rng().standard_normal(size, np.float32)


def update(table, parameters):
    return parameters + _update(parameters.size)
