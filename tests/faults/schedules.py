"""Runs fault schedules by seed: `python -m tests.faults.schedules FIRST COUNT`."""

import argparse
import logging
import os
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from multiprocessing import get_context
from pathlib import Path

from coordinator.archive import Record
from tests.faults.oracle import require
from tests.faults.parties import Disks
from tests.faults.world import World
from tgdp.protocol.outcomes import State

BATCH = 500


@contextmanager
def scratch_disks():
    # A crash here loses a party's memory and never its files, so they need not reach a disk.
    memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
    logging.disable()
    try:
        with tempfile.TemporaryDirectory(dir=memory) as path, closing(Disks(Path(path))) as disks:
            yield disks
    finally:
        logging.disable(logging.NOTSET)


def run_schedule(seed, disks):
    """Raises if a promise is broken. The same schedule on other data must look the same."""
    try:
        world = World(seed, disks).run()
        twin = World(seed, disks, other_data=True).run()
        require(world.oracle.trace == twin.oracle.trace, "silence", "outsiders can see the data")
    except Exception as error:
        error.add_note(f"Replay it with: python -m tests.faults.schedules {seed} 1")
        raise
    return world


def run_schedules(seeds):
    """A count of how the rounds ended, and under which protocols."""
    tally = Counter()
    with scratch_disks() as disks:
        for seed in seeds:
            for record in run_schedule(seed, disks).oracle.outcomes.values():
                if isinstance(record, Record):
                    tally[record.outcome.protocol, State(record.outcome.state).name.lower()] += 1
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    seeds, began = range(options.first, options.first + options.count), time.monotonic()
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as pool:
        batches = (seeds[at : at + BATCH] for at in range(0, len(seeds), BATCH))
        tally = sum(pool.map(run_schedules, batches), Counter())
    for (protocol, state), count in sorted(tally.items()):
        print(f"{protocol:>16} {state:>9} {count:>8,} rounds")
    print(f"{len(seeds):,} schedules broke no promise, in {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main()
