"""The errors that users meet. Each message says what went wrong and what to do next."""

from collections.abc import Mapping


class TgdpError(Exception):
    """Something was refused or failed."""


class InputError(TgdpError, ValueError):
    """An argument or a file is wrong. No budget was spent."""


class NoAnswer(TgdpError):
    """A query gave no number. `absent` maps each node's name to its reason."""

    def __init__(self, message: str, absent: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.absent = dict(absent or {})


class Refused(NoAnswer):
    """A request was turned down, by a policy, a budget or a limit, and nothing was charged."""


class RoundFailed(NoAnswer):
    """A round started and no group could be decoded. Nodes that committed were charged."""
