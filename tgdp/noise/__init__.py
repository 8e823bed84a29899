"""Exact integer noise, and the error that it leaves in an answer. See docs/noise.md."""

from tgdp.noise.error import TotalError, total_error
from tgdp.noise.mechanisms import (
    Mechanism,
    gaussian_mechanism,
    least_gaussian_l2,
    pure_mechanism,
)
from tgdp.noise.randomness import Randomness
from tgdp.noise.reservoir import Reservoir

__all__ = [
    "Mechanism",
    "Randomness",
    "Reservoir",
    "TotalError",
    "gaussian_mechanism",
    "least_gaussian_l2",
    "pure_mechanism",
    "total_error",
]
