"""The life of a daemon's process."""

import asyncio
import ctypes
import gc
import os
import platform
import resource
import signal
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any

import uvloop

from tgdp.runtime import first_to_end

# Options of glibc's mallopt.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def run_daemon(
    serve: Callable[[AsyncExitStack], Coroutine[Any, Any, None]], until_stdin_closes: bool = False
) -> None:
    """Runs `serve` until it ends or the process is told to stop, and then unwinds its stack."""
    _set_up_process()

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop.set)

        def read_stdin() -> None:
            if not os.read(0, 4096):
                loop.remove_reader(0)
                stop.set()

        if until_stdin_closes:
            loop.add_reader(0, read_stdin)

        async def stopped() -> None:
            await stop.wait()

        async with AsyncExitStack() as stack:
            await first_to_end(serve(stack), stopped())

    uvloop.run(main())


def _set_up_process() -> None:
    os.umask(0o077)
    # Running out of descriptors would show only as timeouts.
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    # A core dump would put peers' values on disk.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.freeze()
    gc.set_threshold(10_000, 50)  # with thousands of streams, each full pass takes a second

    if platform.libc_ver()[0] == "glibc":
        # Keep freed vectors for the next round, rather than pay a fault for each of their pages.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 64 << 20)
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_ARENA_MAX, 1)
        # Or gRPC's threads would interrupt this one at every message, only to wait for its lock.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
