import pytest

from tests.deploy.site import Site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A running coordinator. The tests of a module share it, each with nodes of its own."""
    with Site(tmp_path_factory.mktemp("site")) as running:
        running.open()
        yield running
