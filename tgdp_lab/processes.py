"""Starting and stopping a local cluster's daemons."""

import os
import random
import socket
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tgdp.errors import TgdpError

# -P keeps a folder named `coordinator` in the working directory from shadowing the package.
TGDP = (sys.executable, "-P", "-m", "tgdp_cli")
STOPPING_SECONDS = 15.0


@dataclass(frozen=True)
class Daemon:
    process: subprocess.Popen[bytes]
    log: Path

    def check_running(self) -> None:
        if self.process.poll() is not None:
            last = self.log.read_text(errors="replace").strip().splitlines()[-1:]
            raise TgdpError(f"a daemon stopped as it started: {' '.join(last)} (see {self.log})")

    def release(self) -> None:
        if self.process.stdin:
            self.process.stdin.close()
        self.process.wait()


def launch(
    command: Sequence[str | Path], log: Path, tethered: bool, environment: Mapping[str, str]
) -> Daemon:
    """A tethered daemon ends with this process, even if this one is killed."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [*command, *["--until-stdin-closes"] * tethered],
            stdin=subprocess.PIPE if tethered else subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **environment},
            start_new_session=True,  # so that Ctrl-C in a notebook or terminal does not reach it
        )
    return Daemon(process, log)


def stop(pids: Iterable[int]) -> None:
    """Asks each process to end, and kills those that do not."""
    running = []
    for pid in set(pids):
        with suppress(psutil.NoSuchProcess):
            running.append(psutil.Process(pid))
            running[-1].terminate()
            running[-1].resume()
    for process in _wait(running, STOPPING_SECONDS):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    _wait(running, STOPPING_SECONDS)


def _wait(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Those still running after the wait. One that nobody has reaped has ended."""
    for _ in range(int(seconds * 50)):
        processes = [p for p in psutil.wait_procs(processes, timeout=0.02)[1] if _is_alive(p)]
        if not processes:
            break
    return processes


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def free_port_pair() -> int:
    """A port that is free on loopback, with the next. Both lie below those the system hands out."""
    for port in random.SystemRandom().sample(range(10_000, 32_000, 2), 100):
        with suppress(OSError), socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", port))
            second.bind(("127.0.0.1", port + 1))
            return port
    raise TgdpError("found no free port on 127.0.0.1")
