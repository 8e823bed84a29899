"""Where a chart's marks go, in percent of its size, so that it fits any window without a script."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Bar:
    """A bar from the axis's zero to a value, and the ends of that value's interval."""

    start: float
    width: float
    low: float
    high: float


def bars(values: Sequence[Sequence[float]]) -> list[Bar]:
    """A bar for each value, low and high, all on one scale."""
    finite = [0, *(number for row in values for number in row if math.isfinite(number))]
    place = _scale(min(finite), max(finite))
    found = []
    for row in values:
        value, low, high = (place(number if math.isfinite(number) else 0) for number in row)
        found.append(Bar(min(value, place(0)), round(abs(value - place(0)), 2), low, high))
    return found


@dataclass(frozen=True)
class Curves:
    """Errors against epsilon on logarithmic axes. Ticks are a value and its place."""

    epsilons: Sequence[float]
    errors: Mapping[str, Sequence[float]]
    points: dict[str, list[tuple[float, float]]]
    x_ticks: list[tuple[float, float]]
    y_ticks: list[tuple[float, float]]


def curves(epsilons: Sequence[float], errors: Mapping[str, Sequence[float]]) -> Curves:
    """An error of 0, or one that is unknown, gets no point."""
    logs = {
        name: [
            (math.log10(epsilon), math.log10(error))
            for epsilon, error in zip(epsilons, series, strict=True)
            if 0 < error < math.inf
        ]
        for name, series in errors.items()
    }
    heights = [y for series in logs.values() for _, y in series] or [0.0]
    bottom, top = math.floor(min(heights)), math.floor(max(heights)) + 1
    across, down = _scale(math.log10(min(epsilons)), math.log10(max(epsilons))), _scale(top, bottom)
    decades = range(bottom, top + 1, (top - bottom) // 8 + 1)
    return Curves(
        epsilons,
        errors,
        {name: [(across(x), down(y)) for x, y in series] for name, series in logs.items()},
        [(epsilon, across(math.log10(epsilon))) for epsilon in epsilons],
        [(10.0**decade, down(decade)) for decade in decades],
    )


def _scale(first: float, last: float) -> Callable[[float], float]:
    return lambda value: round(100 * ((value - first) / (last - first or 1)), 2)
