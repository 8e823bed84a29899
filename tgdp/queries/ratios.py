"""Weighted averages of noisy totals, whose sum is a private count."""

import numpy as np

from tgdp.queries.lattice import Floats

_NEXT_TO_NOTHING = 1e-30


def proportions(totals: Floats, otherwise: Floats) -> Floats:
    """The positive totals as shares of their sum, along the last axis; or `otherwise` if none."""
    positive = np.maximum(totals, 0) + _NEXT_TO_NOTHING * otherwise
    shares: Floats = positive / positive.sum(axis=-1, keepdims=True)
    return shares


def fieller(totals: Floats, weights: Floats, radius: float) -> tuple[Floats, Floats]:
    """The least and greatest r that `sum(weights * totals) / sum(totals)` could truly be.

    For the true r, `sum((weights - r) * totals)` is pure noise, and so at most `radius` times the
    norm of `weights - r`. That is a quadratic in r. Where the count itself could be zero there is
    no limit, and the result is 0 to 1.
    """
    count = totals.sum(axis=-1)
    centre = (weights * totals).sum(axis=-1) / np.maximum(count, _NEXT_TO_NOTHING)
    # Solved around the centre, which avoids subtracting nearly equal squares.
    offsets = weights - centre[..., None]
    square = count**2 - totals.shape[-1] * radius**2
    limited = (count > 0) & (square > 0)
    square = np.where(limited, square, 1)
    middle = -(radius**2) * offsets.sum(axis=-1) / square
    half = np.sqrt(middle**2 + radius**2 * (offsets**2).sum(axis=-1) / square)
    low, high = centre + middle - half, centre + middle + half
    return np.where(limited, low, 0), np.where(limited, high, 1)


def ratio_stderr(totals: Floats, slopes: Floats, stderr: float, most: float) -> Floats:
    """The first-order error of an answer that moves by `slopes / count` with each total."""
    count = np.maximum(totals.sum(axis=-1), _NEXT_TO_NOTHING)
    error: Floats = np.minimum(stderr * np.sqrt((slopes**2).sum(axis=-1)) / count, most)
    return error
