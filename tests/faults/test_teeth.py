import pytest

from tests.faults.mutants import MUTANTS
from tests.faults.schedules import run_schedule, scratch_disks


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_removing_a_check_fails_the_simulation(mutant):
    with scratch_disks() as disks:
        with mutant.installed():
            seed = next((seed for seed in range(2000) if _fails(seed, disks)), None)
        assert seed is not None, "no schedule noticed"
        run_schedule(seed, disks)  # with the check back, that schedule passes


def _fails(seed, disks):
    try:
        run_schedule(seed, disks)
    except Exception:  # a crash of the node is a failure too
        return True
    return False
