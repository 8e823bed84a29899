"""Owners' functions that let a test hold a round open."""

import os
import time
from pathlib import Path

import numpy as np


def gated(table, parameters):
    """Adds 1 to each weight. Once the first is near 2, waits while the gate's file exists."""
    gate = Path(os.environ["TGDP_TEST_GATE"])
    while round(parameters[0]) == 2 and gate.exists():
        gate.with_suffix(".reached").touch()
        time.sleep(0.02)
    return np.ones_like(parameters)
