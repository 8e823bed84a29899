"""The node's table, read again when its file changes."""

from collections.abc import Callable
from pathlib import Path

from tgdp.files import stamp
from tgdp.protocol.shell import Shell
from tgdp.tables import Registration, Report, Table, load_table
from tgdp_node.reading import load_apart


class LiveTable:
    """No round ever waits for a reading, since its length follows the rows."""

    def __init__(
        self, registration: Registration | None, shell: Shell, tell_owner: Callable[[str], None]
    ) -> None:
        self._registration = registration
        self._shell = shell
        self._tell_owner = tell_owner
        self._reading = False
        self._table = Table.empty()
        if registration:
            self._path = Path(registration.path)
            self._stamp = stamp(self._path)
            self._take(load_table(registration))

    def __call__(self) -> Table:
        return self._table

    def look_for_change(self) -> None:
        registration = self._registration
        if not registration or self._reading or (now := stamp(self._path)) == self._stamp:
            return
        self._stamp, self._reading = now, True
        self._shell.work(lambda: load_apart(registration), self._read, self._unreadable)

    def _read(self, loaded: tuple[Table, Report]) -> None:
        self._reading = False
        if stamp(self._path) == self._stamp:  # or else it was caught half written
            self._take(loaded)

    def _unreadable(self, error: Exception) -> None:
        self._reading = False
        self._tell_owner(f"still answering from the table as it was last read: {error}")

    def _take(self, loaded: tuple[Table, Report]) -> None:
        self._table, report = loaded
        for problem in report.problems():
            self._tell_owner(f"{self._path}: {problem}")
