"""Functions that a node's owner might install, good and bad."""

import sys
import time

import numpy as np

MARKER = "patient-4711-is-positive"


def scaled(table, parameters):
    return parameters * table["x"][0]


def slow(table, parameters):
    time.sleep(parameters[0])
    return parameters * table["x"][0]


def faulty(table, parameters):
    """The node whose x is 1 fails in the way that the first parameter picks."""
    if table["x"][0] != 1:
        return np.full(2, table["x"][0])
    return FAULTS[int(parameters[0])]()


def _raise():
    raise RuntimeError(MARKER)


def _spin():
    while True:
        pass


FAULTS = [
    _raise,
    lambda: sys.exit(MARKER),
    lambda: [np.nan, 1],
    lambda: np.ones(3),
    lambda: MARKER,
    lambda: None,
    lambda: time.sleep(1e6),
    _spin,
]
