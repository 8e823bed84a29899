"""Links that are cut, through proxies that the tests put between the daemons."""

import selectors
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import msgspec
import networkx as nx
import pytest

from tests.support.clusters import NO_NOISE, PLENTY, charged_rounds
from tests.support.commands import eventually
from tgdp.files import write_settings
from tgdp.profile import PROFILE_FILE
from tgdp.wire.addresses import Address
from tgdp_lab import LocalCluster
from tgdp_lab.processes import free_port_pair
from tgdp_node.home import Home

# More than the ten seconds between keep-alive pings.
IDLE_SECONDS = 13


class Proxy:
    """Relays TCP. It cuts a link that stays idle, and all of them while `is_cut`."""

    def __init__(self, target):
        self.is_cut = False
        self.idle_cuts = 0
        self._target = Address.parse(target)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        with (
            near,
            suppress(OSError),
            socket.create_connection(self._target) as far,
            selectors.DefaultSelector() as ends,
        ):
            ends.register(near, selectors.EVENT_READ, far)
            ends.register(far, selectors.EVENT_READ, near)
            heard = time.monotonic()
            while not self.is_cut:
                if time.monotonic() > heard + IDLE_SECONDS:
                    self.idle_cuts += 1
                    return
                for end, _ in ends.select(0.05):
                    if not (data := end.fileobj.recv(1 << 16)):
                        return
                    end.data.sendall(data)
                    heard = time.monotonic()


@pytest.fixture(scope="module")
def proxied():
    """A star whose every link passes through a proxy."""
    graph = nx.star_graph(["hub", "ann", "bob"])
    data = {name: {"x": [1]} for name in graph}
    functions = {"slow": "tests.support.functions:slow"}
    with LocalCluster(graph, data, budget=PLENTY, functions=functions, processes=1) as cluster:
        cluster.down()
        homes = {name: Home(path) for name, path in cluster.nodes().items()}
        listen = f"127.0.0.1:{free_port_pair()}"
        [coordinator] = homes["hub"].profile().membership.addresses
        with closing(Proxy(coordinator)) as to_coordinator, closing(Proxy(listen)) as to_hub:
            homes["hub"].change(listen=listen, advertise=to_hub.address)
            for home in homes.values():
                membership = home.profile().membership
                moved = msgspec.structs.replace(membership, addresses=[to_coordinator.address])
                write_settings(home.directory / PROFILE_FILE, moved)
            cluster.up()
            yield cluster, to_coordinator, to_hub


@contextmanager
def long_step(cluster, seconds):
    """The body runs once everyone has committed. Then all three must be in the answer, once."""
    cluster.up()
    before = len(charged_rounds(cluster, "ann"))
    options = {"parameters": [seconds], "dimension": 1, "clip": 20, "epsilon": NO_NOISE}
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(cluster.client().vector_sum, function="slow", **options)
        eventually(lambda: all(len(charged_rounds(cluster, n)) > before for n in cluster.nodes()))
        yield
        result = asking.result()
    assert (result.participants, result.noise_weight) == (3, 1)
    assert result.estimate == pytest.approx([3 * seconds], abs=0.2)
    assert charged_rounds(cluster, "ann")[before:] == [result.round]


def test_every_link_is_cut_for_two_seconds_while_the_shares_are_due(proxied):
    cluster, *proxies = proxied
    with long_step(cluster, 1):
        for proxy in proxies:
            proxy.is_cut = True
        time.sleep(2)
        for proxy in proxies:
            proxy.is_cut = False


def test_pings_keep_a_proxy_from_cutting_idle_links(proxied):
    cluster, *proxies = proxied
    with long_step(cluster, IDLE_SECONDS + 2):
        pass
    assert [proxy.idle_cuts for proxy in proxies] == [0, 0]


def test_a_dead_link_is_planned_around_at_no_extra_cost(proxied):
    cluster, _, to_hub = proxied
    to_hub.is_cut = True
    time.sleep(0.2)
    result = cluster.client().count(epsilon=NO_NOISE)
    assert (result.estimate, result.absent) == (pytest.approx(3), {})
    assert result.noise_weight == 2
    assert charged_rounds(cluster, "ann").count(result.round) == 1
