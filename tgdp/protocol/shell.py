"""What a round's state machines need from the world.

The machines do no I/O and read no clock. They hand their actions to a shell, which calls back
later, never from within the call, and one callback at a time. The daemons' shell is asyncio and
gRPC; the fault simulation's is a seeded scheduler.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

Payload = bytes | bytearray | memoryview
Value = TypeVar("Value")

# Arithmetic on this many numbers takes less time than handing it to a thread.
QUICK_NUMBERS = 16_384


class Pending(Protocol):
    def cancel(self) -> object: ...


class Shell(Protocol):
    def now(self) -> float:
        """Seconds on a clock that never jumps."""

    def later(self, seconds: float, then: Callable[[], None]) -> Pending: ...

    def work(
        self,
        job: Callable[[], Value],
        then: Callable[[Value], None],
        failed: Callable[[Exception], None],
        lane: str | None = None,
        quick: bool = False,
    ) -> None:
        """Runs `job` aside. Jobs of one lane run, and call back, in the order they were given.

        A `quick` job may hold up other callbacks while it runs.
        """
