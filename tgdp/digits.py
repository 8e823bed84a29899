"""How many digits of a noisy number are worth showing."""

import math


def rounded(value: float, error: float) -> str:
    """`value` to the digits that its error leaves meaningful, and one more."""
    if not 1e-9 < error < 1e15:
        return f"{value:.6g}"
    return f"{value:z,.{max(0, 1 - math.floor(math.log10(error)))}f}"
