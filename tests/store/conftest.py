from contextlib import closing

import pytest

from coordinator.database import Database
from tests.store.databases import need_postgres, new_postgres


@pytest.fixture
def postgres():
    need_postgres()
    with new_postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.sqlite"
    return request.getfixturevalue("postgres")


@pytest.fixture
def database(url):
    with closing(Database(url)) as opened:
        opened.upgrade()
        yield opened
