import os
import subprocess
import sys

import pytest

from tests.faults.schedules import run_schedules

IN_THE_SUITE = 2000
PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
def test_no_schedule_breaks_a_promise(part):
    tally = run_schedules(range(part, IN_THE_SUITE, PARTS))
    for protocol in ("dominating-set", "lp", "robust"):
        assert tally[protocol, "answered"] > 50
        assert tally[protocol, "failed"] > 0


def test_a_seed_replays_in_another_process():
    script = (
        "from tests.faults.schedules import *\n"
        "with scratch_disks() as disks:\n"
        "    for seed in range(30): print(World(seed, disks).run().oracle.trace)"
    )
    traces = [
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": salt}
        )
        for salt in "12"
    ]
    assert traces[0] == traces[1]
    assert len(set(traces[0].splitlines())) == 30
