"""Running scripts as a user at a terminal does."""

import os
import re
import secrets
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.commands import eventually


class Shell:
    """A working directory. What is started in it ends when `stack` unwinds."""

    def __init__(self, stack, directory, prefix=()):
        self._stack = stack
        self._prefix = prefix
        self.directory = directory
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = {**os.environ, "PATH": path}

    def run(self, script, status=0):
        """What a shell script prints."""
        done = subprocess.run(**self._call(script), capture_output=True, text=True, timeout=120)
        assert done.returncode == status, f"{script}\n{done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done.stdout

    def start(self, script, until=""):
        """Runs it in the background, and waits for the pattern `until` in what it prints."""
        log = self.directory / f"{secrets.token_hex(4)}.log"
        with log.open("w") as output:
            streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
            process = subprocess.Popen(**self._call(script), **streams, start_new_session=True)
        self._stack.callback(end, process)
        eventually(lambda: re.search(until, log.read_text()) or process.poll() is not None, 60)
        assert process.poll() is None, log.read_text()
        return process

    def _call(self, script):
        arguments = [*self._prefix, "bash", "-euc", script]
        return {"args": arguments, "cwd": self.directory, "env": self.environment}


def end(process):
    with suppress(ProcessLookupError):
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
    process.stdin.close()
    process.wait()
