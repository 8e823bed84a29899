"""Two real coordinators on one PostgreSQL. The active one fails while a round is in flight."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import msgspec
import pytest

from coordinator.home import CONFIG_FILE, Home
from tests.deploy.site import Site, free_address, passes
from tests.store.databases import Link, need_postgres, new_postgres
from tests.support.commands import eventually
from tests.support.needs import ROOT
from tgdp.client import Client
from tgdp.connection import Unreachable
from tgdp.files import write_settings
from tgdp.profile import Profile

NODES = ["ada", "bo", "cy"]
# Noise passes 0.5 at this epsilon with a chance of about e^-25.
EPSILON = 100


def killed(site, link, pool):
    site.signal("hub", signal.SIGKILL)
    yield
    site.start("coordinator", "hub")
    eventually(lambda: site.logged("hub", "standing by"))


def stopped(site, link, pool):
    site.stop("hub")
    yield


def frozen(site, link, pool):
    profile = Profile(site.directory / "analyst")
    del profile.addresses[1:]
    with Client(profile) as loyal:
        loyal.nodes()
        site.signal("hub", signal.SIGSTOP)
        # This waits in its socket, and is the first thing that it sees when it resumes.
        stale = pool.submit(loyal.count, epsilon=1, timeout=1)
        yield
        site.signal("hub", signal.SIGCONT)
        eventually(lambda: site.logged("hub", "standing by: another"))
        assert isinstance(stale.exception(), Unreachable)


def cut_off(site, link, pool):
    """The worst way: the server frees its lock at once, and it is not told."""
    link.cut()
    yield
    eventually(lambda: site.logged("hub", "standing by"))
    [left], [took_over] = site.logged("hub", "no longer active"), site.logged("standby", "active")
    assert left["time"] < took_over["time"]


def fail_over(fault, directory):
    """`fault` causes the failure, yields while the standby works, and then checks the old one."""
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(2))
        url, addresses = stack.enter_context(new_postgres()), [free_address(), free_address()]
        link = stack.enter_context(closing(Link(url)))
        site = stack.enter_context(Site(directory, addresses, link.url))
        shutil.copytree(directory / "hub", directory / "standby")
        settings = msgspec.structs.replace(site.hub.config, listen=addresses[1], database=url)
        write_settings(directory / "standby" / CONFIG_FILE, settings)
        standby = Home(directory / "standby")

        site.open()
        site.start("coordinator", "standby")
        for name in NODES:
            site.enrol(name, {"functions": {"wait": "tests.store.gate:wait"}})
        site.trust("bo", "ada")
        site.start_nodes(*NODES, environment={"GATE": directory / "gate", "PYTHONPATH": ROOT})
        eventually(lambda: site.logged("standby", "standing by"))
        assert not passes(standby.check_health)

        client = stack.enter_context(site.client())
        options = {"dimension": 1, "clip": 1, "epsilon": EPSILON, "timeout": 120}
        asked = pool.submit(client.vector_sum, function="wait", **options)
        eventually(lambda: len(site.logged("ada", "committed")) == len(NODES))
        steps = fault(site, link, pool)
        next(steps)
        (directory / "gate").touch()

        [ended] = eventually(lambda: site.logged("standby", "a round ended"), 60)
        eventually(lambda: all(passes(site.node(name).check_health) for name in NODES))
        with site.client() as newcomer:
            assert newcomer.count(epsilon=1).participants == len(NODES)
            newcomer.verify(ended["round"])
        result = asked.result()
        assert (result.round, sorted(result.included)) == (ended["round"], NODES)
        assert result.estimate == pytest.approx([3], abs=0.9)

        next(steps, None)
        assert passes(standby.check_health)
        assert not passes(site.hub.check_health)
        assert not site.logged("hub", "a round ended")
        assert [site.spent(name) for name in NODES] == [EPSILON + 1] * len(NODES)


@pytest.fixture(scope="module")
def outcomes(request, tmp_path_factory):
    """Each takeover is mostly waiting, so those that were selected all run at once."""
    need_postgres()
    faults = [i.callspec.params["fault"] for i in request.session.items if i.path == request.path]
    with ThreadPoolExecutor(len(faults)) as pool:
        yield {f: pool.submit(fail_over, f, tmp_path_factory.mktemp(f.__name__)) for f in faults}


@pytest.mark.parametrize("fault", [stopped, killed, cut_off, frozen])
def test_the_standby_finishes_the_round_and_is_alone_in_being_active(outcomes, fault):
    outcomes[fault].result()
