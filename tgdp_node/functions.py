"""Functions that the owner installed. The coordinator can name one, and can never send one."""

import ctypes
import pkgutil
import re
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError
from tgdp.protocol.spec import Parameters
from tgdp.tables import Table

OwnerFunction = Callable[[Table, Parameters | None], Any]


def check_reference(name: str, reference: str) -> None:
    if not re.fullmatch(r"[\w.-]{1,100}", name) or not re.fullmatch(r"[\w.]+:[\w.]+", reference):
        raise InputError(f"write the function {name}={reference} as NAME=MODULE:FUNCTION")


def load_function(reference: str) -> OwnerFunction:
    try:
        function: OwnerFunction = pkgutil.resolve_name(reference)
    except Exception as error:  # the owner's module may raise anything as it loads
        raise InputError(
            f"cannot load the function {reference}: {error!r}. "
            "Install its module, or put its folder on PYTHONPATH"
        ) from None
    if not callable(function):
        raise InputError(f"{reference} is not a function")
    return function


def checked_call(
    function: OwnerFunction, table: Table, parameters: Parameters | None, dimension: int
) -> NDArray[np.floating[Any]]:
    values = np.asarray(function(table, parameters))
    if values.dtype != np.float32:
        values = values.astype(np.float64, casting="same_kind", copy=False)
    if values.size != dimension:
        raise ValueError(f"it returned {values.size} numbers, and the round needs {dimension}")
    if not np.isfinite(values).all():
        raise ValueError("it returned NaN or infinity")
    return values.reshape(-1)


class Detached(threading.Thread):
    """Owner's code, on a thread of its own so that it holds up nothing else, however long."""

    def __init__(self, job: Callable[[], Any], done: Callable[[Any], None]) -> None:
        super().__init__(daemon=True)
        self._job, self._done = job, done
        self._interruptible = threading.Lock()
        self._ended = False
        self.start()

    def run(self) -> None:
        try:
            outcome = self._job()
        except BaseException as error:  # sys.exit() too must count as zeros
            outcome = error
        with self._interruptible:
            self._ended = True
        self._done(outcome)

    def cancel(self) -> None:
        """Ends a loop in Python code. A call that is stuck in native code is left behind."""
        with self._interruptible:
            if not self._ended and self.ident:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self.ident), ctypes.py_object(SystemExit)
                )
