import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.needs import need

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    need("TGDP_TEST_DATA" in os.environ, "set TGDP_TEST_DATA to the public graphs and tables")
    return Path(os.environ["TGDP_TEST_DATA"])
