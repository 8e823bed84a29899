"""Made-up data with a known model, and what tests of learning need installed."""

import os
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
INPUTS = {"x": {"bounds": [-1, 1]}, "kind": {"values": ["a", "b"]}}
LOGISTIC = {
    "label": {"column": "sick", "positive": ["yes"], "negative": ["no"]},
    "features": INPUTS,
}
LINEAR = {"label": {"column": "dose", "bounds": [0, 100]}, "features": INPUTS}


def patients(rows, users, seed=0):
    generator = np.random.default_rng(seed)
    x, is_a = generator.uniform(-1, 1, rows), generator.random(rows) < 0.5
    return {
        "id": np.arange(rows) % users,
        "x": x,
        "kind": np.where(is_a, "a", "b"),
        "sick": np.where(x + is_a > 0.5, "yes", "no"),
        "dose": 40 + 20 * x + 15 * is_a,
    }


def towards_mean(table, parameters):
    """An owner's function, under which the weights converge on the nodes' mean dose."""
    return np.full(parameters.shape, table["dose"].mean()) - parameters


def need(found, advice):
    """Skips a test for want of an optional tool, but never in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(advice)
    return found


def python_with(package, variable):
    return need(os.environ.get(variable), f"set {variable} to a Python that has {package}")
