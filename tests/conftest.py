import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public graphs and tables; tests that need it are skipped without it."""
    if "TGDP_TEST_DATA" not in os.environ:
        pytest.skip("set TGDP_TEST_DATA to the folder of public graphs and tables")
    return Path(os.environ["TGDP_TEST_DATA"])
