"""The time that a search has left, and where it reports."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Clock:
    deadline: float
    report: Callable[[str], None]

    @classmethod
    def start(cls, seconds: float, report: Callable[[str], None] | None = None) -> "Clock":
        return cls(time.monotonic() + seconds, report or (lambda text: None))

    @property
    def left(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    def part(self, fraction: float = 1.0, *, at_most: float = float("inf")) -> "Clock":
        """A clock for one step, with a part of the time that is left."""
        return Clock.start(min(self.left * fraction, at_most), self.report)

    def before_end(self, seconds: float) -> "Clock":
        """A clock that leaves `seconds` for later steps, or half the time if that is less."""
        return Clock.start(max(self.left - seconds, self.left / 2), self.report)
