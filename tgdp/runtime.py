"""The daemons' asyncio shell."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from tgdp.protocol.shell import Pending, Value

_workers = ThreadPoolExecutor(max_workers=8, thread_name_prefix="tgdp")


class AsyncShell:
    """A `Shell` on the running event loop."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._lanes: dict[str, list[Callable[[], None]]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    def now(self) -> float:
        return time.monotonic()

    def later(self, seconds: float, then: Callable[[], None]) -> Pending:
        return self.loop.call_later(seconds, then)

    def work(
        self,
        job: Callable[[], Value],
        then: Callable[[Value], None],
        failed: Callable[[Exception], None],
        lane: str | None = None,
        quick: bool = False,
    ) -> None:
        def attempt() -> Callable[[], None]:
            try:
                return partial(then, job())
            except Exception as error:
                return partial(failed, error)

        def run() -> None:
            self.call_from_thread(partial(self._report, attempt(), lane))

        if quick:
            self.later(0, lambda: attempt()())
            return
        waiting = self._lanes.setdefault(lane, []) if lane else []
        waiting.append(run)
        if len(waiting) == 1:
            _workers.submit(run)

    async def aside(self, job: Callable[[], Value], lane: str | None = None) -> Value:
        """`work`, for a coroutine."""
        done: asyncio.Future[Value] = self.loop.create_future()

        def settle(how: Callable[[Any], None], outcome: object) -> None:
            if not done.cancelled():
                how(outcome)

        self.work(job, partial(settle, done.set_result), partial(settle, done.set_exception), lane)
        return await done

    def call_from_thread(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the loop has closed, and the daemon with it
            self.loop.call_soon_threadsafe(callback)

    def spawn(self, coroutine: Coroutine[Any, Any, Value]) -> asyncio.Task[Value]:
        """A task that lives until it ends or the shell closes."""
        task = self.loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _report(self, outcome: Callable[[], None], lane: str | None) -> None:
        if lane:
            waiting = self._lanes[lane]
            del waiting[0]
            if waiting:
                _workers.submit(waiting[0])
        outcome()


async def first_to_end(*coroutines: Coroutine[Any, Any, None]) -> None:
    """Runs them all until one returns or raises, and then cancels the others."""
    tasks = [asyncio.ensure_future(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    # gRPC reports a write to a stream that has ended by cancelling the writer.
    for task in done:
        if not task.cancelled():
            task.result()
