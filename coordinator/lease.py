"""The right to be the active coordinator, among those that share a PostgreSQL database.

The database's lock decides who may write. The lease decides who may serve: the active one stops
`LEASE_SECONDS` after the last question that the database answered, and its successor starts no
sooner. Only the clocks' rates need to agree.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import TypeVar

from coordinator.database import Database, StoreError
from coordinator.roster import Roster

log = logging.getLogger("tgdp.coordinator")

LEASE_SECONDS = 6.0
HEARTBEAT_SECONDS = 0.5

Value = TypeVar("Value")


class Lease:
    """On SQLite the lock on the directory does this job, and the lease lasts until it is ended."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._mark_serving = Roster(database).mark_serving
        self._ends = math.inf
        self._is_marked = False

    @property
    def holds(self) -> bool:
        """Once false, always false."""
        if time.monotonic() >= self._ends:
            self.end()
        return self._ends > -math.inf

    def end(self) -> None:
        self._ends = -math.inf

    async def acquire(self) -> None:
        """Stands by for as long as another is active."""
        if not self._database.is_shared:
            return
        self._ends = time.monotonic() + LEASE_SECONDS
        if not await self.renew(asyncio.to_thread(self._database.try_lock)):
            log.info("standing by: another coordinator is active")
            while not await self.renew(asyncio.to_thread(self._database.try_lock)):
                await asyncio.sleep(HEARTBEAT_SECONDS)
        # One that did not say that it stopped may have lost its lock and not know it yet.
        if await self.renew(asyncio.to_thread(self._mark_serving, True)):
            waited_out = time.monotonic() + LEASE_SECONDS + HEARTBEAT_SECONDS
            while time.monotonic() < waited_out:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                await self.renew(asyncio.to_thread(self._mark_serving, True))
        self._is_marked = True

    async def renew(self, question: Awaitable[Value]) -> Value:
        """The database's answer, which extends the lease if it comes in time."""
        if not self._database.is_shared:
            return await question
        asked = time.monotonic()
        with suppress(TimeoutError):
            answer = await asyncio.wait_for(question, max(0, self._ends - asked))
            if self.holds:
                self._ends = asked + LEASE_SECONDS
                return answer
        raise StoreError("the database did not answer within the lease")

    async def hand_over(self) -> None:
        """Once nothing is served any more, spares the successor its wait, if that is possible."""
        if self._is_marked:
            with suppress(StoreError, TimeoutError):
                await asyncio.wait_for(asyncio.to_thread(self._mark_serving, False), 1)
