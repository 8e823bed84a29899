"""The Flower adapter's child process: a script for the Python that has Flower and not tgdp.

Messages hold built-in types only, since the two sides may have different releases of numpy.
"""

import inspect
import os
import pkgutil
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import numpy as np


def serve(link: Connection) -> None:
    setup = link.recv()
    try:
        source = pkgutil.resolve_name(setup["client"])
        wanted = _wanted_arguments(source)
    except Exception as error:  # the owner's module may raise anything as it loads
        link.send((repr(error), False))
        return
    link.send(("", "table" in wanted))
    while True:
        request = link.recv()
        try:
            reply = "", _update(_client(source, wanted, setup, request), setup, request)
        except Exception:  # the node tells its owner, and sends zeros
            reply = traceback.format_exc(), b""
        link.send(reply)


def _wanted_arguments(source: Any) -> set[str]:
    if not callable(source):
        _numpy_client(source)
        return set()
    signature = inspect.signature(source)
    wanted = signature.parameters.keys() & {"table", "context"}
    try:
        signature.bind(**dict.fromkeys(wanted))
    except TypeError as error:
        raise TypeError(f"{error}; name a function that builds the client instead") from None
    return wanted


def _client(source: Any, wanted: set[str], setup: dict[str, Any], request: dict[str, Any]) -> Any:
    arguments: dict[str, Any] = {}
    if "table" in wanted:
        arguments["table"] = {name: np.array(cells) for name, cells in request["table"].items()}
    if "context" in wanted:
        app = import_module("flwr.app")
        configs = {name: dict(setup[name]) for name in ("node_config", "run_config")}
        arguments["context"] = app.Context(run_id=0, node_id=0, state=app.RecordDict(), **configs)
    return _numpy_client(source(**arguments) if callable(source) else source)


def _numpy_client(client: Any) -> Any:
    client = getattr(client, "numpy_client", client)  # undoes `to_client`
    if not isinstance(client, import_module("flwr.client").NumPyClient):
        raise TypeError(f"a {type(client).__name__} is not a NumPyClient")
    return client


def _update(client: Any, setup: dict[str, Any], request: dict[str, Any]) -> bytes:
    """Arrays of integers, such as a count of batches, are not weights: the client keeps its own."""
    weights = np.frombuffer(request["weights"], request["type"])
    if setup["shapes"]:
        own = [np.zeros(shape, weights.dtype) for shape in setup["shapes"]]
    else:
        own = [np.array(array) for array in client.get_parameters({})]
    sizes = [array.size for array in own]
    if sum(sizes) != weights.size:
        raise ValueError(
            f"the client has {sum(sizes)} weights and the round {weights.size}; "
            "a client without get_parameters needs shapes"
        )
    before = np.split(weights, np.cumsum(sizes)[:-1])
    given = [
        part.reshape(array.shape).astype(array.dtype) if array.dtype.kind == "f" else array
        for part, array in zip(before, own, strict=True)
    ]
    after, _examples, _metrics = client.fit(given, dict(setup["config"]))
    if list(map(np.size, after)) != sizes:
        raise ValueError("fit returned arrays of other sizes than it was given")
    moves = [
        (np.ravel(new) - old) * (array.dtype.kind == "f")
        for new, old, array in zip(after, before, own, strict=True)
    ]
    return np.concatenate(moves, dtype=weights.dtype).tobytes()


def _end_with(parent: int) -> None:
    """A client that hangs must not outlive a node that was killed."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    with suppress(EOFError, ConnectionError, KeyboardInterrupt):
        serve(Connection(int(sys.argv[1])))
