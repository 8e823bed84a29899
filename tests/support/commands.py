"""Running the `tgdp` command as a user does, and waiting for things."""

import json
import subprocess
import time

from tgdp_lab.processes import TGDP


def tgdp(*arguments, status=0, **options):
    """Runs the command, and checks its exit status and that it showed no traceback."""
    command = [*TGDP, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


def tgdp_json(*arguments, **options):
    return json.loads(tgdp(*arguments, "--json", **options).stdout)


def eventually(check, seconds=30):
    """The first true value that `check` returns."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value
