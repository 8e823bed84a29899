"""Limits on what one party may ask of another. docs/configuration.md lists them for users."""

import time

from tgdp.errors import InputError

MAX_NODES = 50_000
MAX_NAME_LENGTH = 200
MAX_REASON_LENGTH = 400
MAX_PARAMETERS = 10_000_000
MAX_PAYLOAD_BYTES = 8 * MAX_PARAMETERS
MAX_OPEN_ROUNDS = 64
MAX_HISTORY = 1000
MAX_TIMEOUT = 24 * 3600.0
MIN_TIMEOUT = 0.1
DEFAULT_TIMEOUT = 60.0
# What the open rounds together may make a daemon hold.
MAX_NODE_BYTES = 2 << 30
MAX_COORDINATOR_BYTES = 8 << 30


def check_name(name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"a name is 1 to {MAX_NAME_LENGTH} printable characters, which {name[:60]!r} is not"
        )


def check_timeout(seconds: float) -> None:
    if not isinstance(seconds, int | float) or not MIN_TIMEOUT <= seconds <= MAX_TIMEOUT:
        raise InputError(f"the timeout must be {MIN_TIMEOUT:g} to {MAX_TIMEOUT:g} seconds")


class RateLimit:
    """A token bucket: `burst` events at once, and `per_second` in the long run."""

    def __init__(self, per_second: float, burst: float) -> None:
        self._per_second = per_second
        self._burst = self._tokens = burst
        self._updated = time.monotonic()

    @property
    def is_spent(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._updated) * self._per_second)
        self._updated = now
        return self._tokens < 1

    def allows(self) -> bool:
        """Takes a token, if there is one."""
        if self.is_spent:
            return False
        self._tokens -= 1
        return True
