"""A seeded clock and event queue, and a `Shell` on them for a party that can crash or freeze."""

import heapq
import itertools
import math
from collections import defaultdict
from functools import partial

DISK_FULL = "No space left on device"


class Event:
    def __init__(self, action):
        self.action = action

    def cancel(self):
        self.action = None


class Scheduler:
    def __init__(self):
        self.now = 0.0
        self._queue = []
        self._order = itertools.count()

    def after(self, seconds, action):
        assert math.isfinite(seconds), "a timer was set for a time that never comes"
        event = Event(action)
        heapq.heappush(self._queue, (self.now + max(0, seconds), next(self._order), event))
        return event

    def run(self, most_steps=200_000):
        for _ in range(most_steps):
            if not self._queue:
                return
            self.now, _, event = heapq.heappop(self._queue)
            if event.action:
                event.action()
        raise AssertionError("the schedule does not come to rest")


class Life:
    """One run of a party's process, from its start to its crash."""

    def __init__(self, world, party):
        self.world = world
        self.party = party
        self.alive = True
        self.frozen_until = 0.0
        self._lanes = defaultdict(list)

    def now(self):
        return self.world.clock.now

    def later(self, seconds, then):
        handle = Event(then)

        def step():
            if not self.alive or not handle.action:
                return
            if self.frozen_until > self.now():
                self.world.clock.after(self.frozen_until - self.now(), step)
                return
            handle.action()
            self.world.maybe_fail(self.party)

        self.world.clock.after(seconds, step)
        return handle

    def work(self, job, then, failed, lane=None, quick=False):
        """The job and its callback are separate steps, so that a crash can come between them."""
        queue = self._lanes[lane] if lane else []

        def run():
            if lane in ("ledger", "store") and self.world.disk_fails():
                outcome = partial(failed, OSError(DISK_FULL))
            else:
                outcome = self.attempt(job, then, failed)
            self.later(self.world.work_time(), partial(report, outcome))

        def report(outcome):
            del queue[0]
            if queue:
                self.later(self.world.work_time(), queue[0])
            outcome()

        queue.append(run)
        if len(queue) == 1:
            self.later(self.world.work_time(), run)

    def attempt(self, job, then, failed):
        return partial(then, job())
