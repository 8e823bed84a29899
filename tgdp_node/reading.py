"""Reads a table in a process of its own. Promise 5.

On a thread, the reading would slow the node's every reply for a time that follows its rows.
"""

import os
import pickle
import subprocess
import sys

from tgdp.errors import TgdpError
from tgdp.tables import Registration, Report, Table, load_table


def load_apart(registration: Registration) -> tuple[Table, Report]:
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=pickle.dumps(registration), capture_output=True)
    if done.returncode:
        raise TgdpError(done.stderr.decode(errors="replace").strip() or "its reader was killed")
    loaded: tuple[Table, Report] = pickle.loads(done.stdout)
    return loaded


if __name__ == "__main__":
    os.nice(19)
    try:
        pickle.dump(load_table(pickle.load(sys.stdin.buffer)), sys.stdout.buffer, protocol=5)
    except TgdpError as error:
        sys.exit(str(error))
