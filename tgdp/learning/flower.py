"""Runs a Flower `NumPyClient`, unchanged, as an owner's function.

Flower and tgdp need different releases of protobuf, so they cannot share an environment. The
client runs in a child process under its own Python, and only raw numbers pass between the two.
"""

import os
import site
import socket
import subprocess
import sys
import sysconfig
import threading
import weakref
from collections.abc import Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError, TgdpError
from tgdp.files import PathLike
from tgdp.tables import Table

_WORKER = Path(__file__).with_name("flower_worker.py")
_WAKING_SECONDS = 0.1


class FlowerClient:
    """`client` is MODULE:NAME of a NumPyClient, its class, or a function that returns one.

    A class or function is called for each round. If it has a parameter named `table`, that gets
    the node's columns as a dictionary of arrays. One named `context` gets a Flower Context with
    `node_config` and `run_config`. `config` goes to `fit`. `shapes` are those of the model's
    arrays, for a client without `get_parameters`.
    """

    def __init__(
        self,
        client: str,
        *,
        python: PathLike = sys.executable,
        config: Mapping[str, Any] | None = None,
        node_config: Mapping[str, Any] | None = None,
        run_config: Mapping[str, Any] | None = None,
        shapes: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self._python = Path(python).expanduser().absolute()
        if not self._python.is_file() or not os.access(self._python, os.X_OK):
            raise InputError(f"{python} is not a program: name the Python that has Flower")
        self._setup = {
            "client": client,
            "config": dict(config or {}),
            "node_config": dict(node_config or {}),
            "run_config": dict(run_config or {}),
            "shapes": shapes and [tuple(map(int, shape)) for shape in shapes],
        }
        self._turn = threading.Lock()
        # Now, so that a client which cannot load stops the node before it pays for any round.
        self._worker: _Worker | None = _Worker(self._python, self._setup)
        self._wants_table = self._worker.wants_table

    def __call__(self, table: Table, parameters: NDArray[Any] | None) -> NDArray[Any]:
        """The client's weights after `fit`, less those before."""
        if parameters is None:
            raise InputError("a Flower client needs the model's weights as parameters")
        request: dict[str, Any] = {"weights": parameters.tobytes(), "type": parameters.dtype.str}
        if self._wants_table:
            request["table"] = {name: table[name].tolist() for name in table.columns}
        with self._turn:
            worker, self._worker = self._worker or _Worker(self._python, self._setup), None
            failure, update = worker.ask(request)
            self._worker = worker
        if failure:
            raise TgdpError(f"the Flower client failed:\n{failure}")
        return np.frombuffer(update, parameters.dtype)


class _Worker:
    """A child process with the client loaded. It ends with this object, or with this process."""

    def __init__(self, python: Path, setup: Mapping[str, Any]) -> None:
        ours, theirs = socket.socketpair()
        self._link = Connection(ours.detach())
        with theirs:
            process = subprocess.Popen(
                [python, "-P", _WORKER, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                env={**os.environ, "FLWR_TELEMETRY_ENABLED": "0", "PYTHONPATH": _owners_path()},
            )
        self._end = weakref.finalize(self, _end, process, self._link)
        failure, self.wants_table = self.ask(setup)
        if failure:
            self._end()
            raise InputError(f"{python} cannot load the Flower client {setup['client']}: {failure}")

    def ask(self, request: Mapping[str, Any]) -> Any:
        """Any interruption ends the child, whose late reply would be taken for the next one's."""
        try:
            self._link.send(request)
            # A node cancels a late function by an exception, which a blocked thread would not see.
            while not self._link.poll(_WAKING_SECONDS):
                pass
            return self._link.recv()
        except (EOFError, OSError):
            self._end()
            raise TgdpError("the Flower client's process ended: see the lines above") from None
        except BaseException:
            self._end()
            raise


def _owners_path() -> str:
    """PYTHONPATH without this Python's own libraries, which would shadow those of Flower's."""
    own = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), *site.getsitepackages()]
    own.append(site.getusersitepackages())
    folders = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return os.pathsep.join(f for f in folders if not any(map(Path(f).is_relative_to, own)))


def _end(process: "subprocess.Popen[bytes]", link: Connection) -> None:
    process.kill()
    process.wait()
    link.close()
