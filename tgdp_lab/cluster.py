"""A coordinator and many nodes on this machine: the same daemons, enrolled in the same way."""

import math
import os
import re
import resource
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec

from tgdp.client import PROBING_EPSILON, connect
from tgdp.connection import Connection, Unreachable
from tgdp.errors import InputError, NoAnswer, TgdpError
from tgdp.files import (
    PathLike,
    daemon_pid,
    editing,
    make_private_directory,
    read_settings,
    write_settings,
)
from tgdp.profile import Profile, login
from tgdp_lab.population import Population, check_enrollable
from tgdp_lab.processes import TGDP, Daemon, free_port_pair, launch, stop
from tgdp_node.home import Home, create_node
from tgdp_node.policy import Policy, make_policy
from tgdp_node.trust import write_trust

PROCESS_EACH_UP_TO = 64
DESCRIPTORS_PER_NODE = 10
MOST_NODES_PER_PROCESS = 5000  # their directories must fit on one command line
STARTING_SECONDS = 120.0

Progress = Callable[[str], None]


class Manifest(msgspec.Struct, forbid_unknown_fields=True):
    processes: int
    # Each node's folder under nodes/, by its name.
    nodes: dict[str, str]


class Cluster:
    """A cluster's directory, and the daemons that run on it."""

    command: Sequence[str] = TGDP

    def __init__(self, directory: PathLike, *, tethered: bool = False) -> None:
        self.directory = Path(directory).expanduser().absolute()
        self.coordinator = self.directory / "coordinator"
        self.analyst = self.directory / "analyst"
        self._manifest = self.directory / "cluster.toml"
        self._tethered = tethered
        self._daemons: list[Daemon] = []
        # Those not yet seen online. Any other may have been killed, and be about to end.
        self._starting: list[Daemon] = []

    @property
    def exists(self) -> bool:
        return self._manifest.exists()

    def nodes(self) -> dict[str, Path]:
        """Each node's directory, by its name."""
        folders = self._read_manifest().nodes
        return {name: self.directory / "nodes" / folder for name, folder in folders.items()}

    def create(
        self, population: Population, policy: Policy, processes: int | None, progress: Progress
    ) -> None:
        """Enrols everyone and starts them. If that fails, it leaves nothing behind."""
        check_enrollable(population)
        names = population.graph.names
        manifest = Manifest(_process_count(len(names), processes), folder_names(names))
        if self.directory.exists() and any(self.directory.iterdir()):
            raise InputError(f"{self.directory} is neither empty nor a cluster: name a new folder")
        make_private_directory(self.directory / "logs")
        self.directory.chmod(0o700)
        try:
            self._enrol(population, policy, manifest, progress)
            write_settings(self._manifest, manifest)
            self.up(progress=progress)
        except BaseException:
            self.down()
            shutil.rmtree(self.directory)
            raise

    def check_policy(self, options: dict[str, Any]) -> None:
        """Refuses policy options that an existing cluster does not already follow."""
        policy = Home(next(iter(self.nodes().values()))).config().policy
        if make_policy(policy, **options) != policy:
            raise InputError(
                f"{self.directory} already holds a cluster with another policy. Leave the options "
                "out, change its nodes with `tgdp node set`, or name a new folder"
            )

    def up(self, processes: int | None = None, progress: Progress = lambda _: None) -> None:
        """Starts what is not running, and returns when every node is online."""
        nodes = self.nodes()
        with editing(self.directory):
            processes = _process_count(len(nodes), processes or self._read_manifest().processes)
            self._daemons = [daemon for daemon in self._daemons if daemon.process.poll() is None]
            self._starting = [daemon for daemon in self._starting if daemon in self._daemons]
            self._start_coordinator()
            stopped = [path for path in nodes.values() if not daemon_pid(path)]
            count = math.ceil(len(stopped) * processes / len(nodes))
            for batch in (stopped[first::count] for first in range(count)):
                self._launch(batch[0].name, ["node", "run", *batch], _import_path(batch[0]))

            def all_online() -> bool:
                online = self._online(connection) & nodes.keys()
                progress(f"{len(online):,} of {len(nodes):,} nodes are online")
                return len(online) == len(nodes)

            with closing(Connection(Profile(self.analyst))) as connection:
                self._wait_until(all_online, "every node to come online", len(nodes))
            self._starting.clear()
            if len(stopped) > PROCESS_EACH_UP_TO:
                progress("Opening the links between nodes")
                self._rehearse()

    def down(self) -> None:
        """Stops every daemon. Keys, ledgers and results stay."""
        homes = [self.coordinator, *self.directory.glob("nodes/*")]
        pids = [pid for home in homes if (pid := daemon_pid(home))]
        stop([*pids, *(d.process.pid for d in self._daemons if d.process.poll() is None)])
        while self._daemons:
            self._daemons.pop().release()

    def status(self) -> dict[str, Any]:
        nodes, pid = self.nodes(), daemon_pid(self.coordinator)
        online: set[str] = set()
        if pid:
            with closing(Connection(Profile(self.analyst))) as connection:
                online = self._online(connection)
        pids = {name: daemon_pid(path) for name, path in nodes.items()}
        return {
            "coordinator": {"pid": pid, "dir": str(self.coordinator)},
            "nodes": [
                {
                    "name": name,
                    "pid": pids[name],
                    "dir": str(path),
                    "online": name in online and pids[name] is not None,
                }
                for name, path in nodes.items()
            ],
        }

    def _read_manifest(self) -> Manifest:
        if not self.exists:
            raise InputError(
                f"{self.directory} holds no cluster: make one with `tgdp cluster up --graph ...`"
            )
        return read_settings(self._manifest, Manifest)

    def _enrol(
        self, population: Population, policy: Policy, manifest: Manifest, progress: Progress
    ) -> None:
        from coordinator.home import create_coordinator  # only this step needs the store

        home = create_coordinator(self.coordinator, [f"127.0.0.1:{free_port_pair()}"])
        self._start_coordinator()
        analyst = "analyst"
        while analyst in manifest.nodes:
            analyst += "_"
        with home.roster() as roster:
            analyst_invite = home.invite(roster, analyst, "analyst")
            invites = {name: home.invite(roster, name, "node") for name in manifest.nodes}

        def logged_in() -> bool:
            with suppress(TgdpError):
                return bool(login(self.analyst, analyst_invite))
            return False

        self._wait_until(logged_in, "the coordinator to start")
        paths = {name: self.directory / "nodes" / folder for name, folder in manifest.nodes.items()}
        ids: dict[str, str] = {}
        rows = population.rows

        def enrol(name: str) -> None:
            make_private_directory(paths[name])
            table = rows.write(name, paths[name] / "table.csv") if rows else None
            ids[name] = create_node(paths[name], invites[name], policy, table=table).key.id
            progress(f"{len(ids):,} of {len(paths):,} nodes are enrolled")

        pool = ThreadPoolExecutor(4)
        try:
            list(pool.map(enrol, paths))
        finally:
            pool.shutdown(cancel_futures=True)
        for name, peers in population.graph.trust_lists().items():
            write_trust(Home(paths[name]).trust_path, {peer: ids[peer] for peer in peers})

    def _start_coordinator(self) -> None:
        starting = any(daemon.log.stem == "coordinator" for daemon in self._starting)
        if not starting and not daemon_pid(self.coordinator):
            self._launch("coordinator", ["coordinator", "run", self.coordinator], {})

    def _launch(self, name: str, arguments: list[str | Path], environment: dict[str, str]) -> None:
        log = self.directory / "logs" / f"{name}.log"
        self._daemons.append(launch([*self.command, *arguments], log, self._tethered, environment))
        self._starting.append(self._daemons[-1])

    def _online(self, connection: Connection) -> set[str]:
        try:
            return {listing.name for listing in connection.survey().nodes if listing.online}
        except Unreachable:
            return set()

    def _rehearse(self) -> None:
        """A free dry run. Or the first round would wait for every handshake on this one machine."""
        with connect(self.analyst) as client, suppress(NoAnswer):
            client.count(epsilon=PROBING_EPSILON, dry_run=True, timeout=STARTING_SECONDS)

    def _wait_until(self, done: Callable[[], bool], what: str, nodes: int = 0) -> None:
        deadline = time.monotonic() + STARTING_SECONDS + nodes / 20
        while not done():
            for daemon in self._starting:
                daemon.check_running()
            if time.monotonic() > deadline:
                raise TgdpError(f"gave up waiting for {what}: see {self.directory / 'logs'}")
            time.sleep(0.05 + nodes / 3000)


def folder_names(names: Sequence[str]) -> dict[str, str]:
    """Names are any text. The number keeps their folders apart, whatever the file system."""
    digits = len(str(len(names) - 1))
    return {
        name: f"{number:0{digits}}-{re.sub('[^a-z0-9]+', '-', name.lower())[:24]}".rstrip("-")
        for number, name in enumerate(names)
    }


def _process_count(nodes: int, asked: int | None) -> int:
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    room = descriptors // DESCRIPTORS_PER_NODE if descriptors > 0 else MOST_NODES_PER_PROCESS
    least = math.ceil(nodes / min(room, MOST_NODES_PER_PROCESS))
    if asked is None:
        return nodes if nodes <= PROCESS_EACH_UP_TO else max(least, min(os.cpu_count() or 1, 16))
    if asked < least:
        raise InputError(
            f"{nodes:,} nodes need at least {least} process(es), with a limit of "
            f"{descriptors:,} open files for each: raise --processes, or `ulimit -Hn`"
        )
    return min(asked, nodes)


def _import_path(node: Path) -> dict[str, str]:
    """Lets nodes import an owner's functions from wherever this process could."""
    if not Home(node).config().policy.functions:
        return {}
    return {"PYTHONPATH": os.pathsep.join(str(Path(p).absolute()) for p in [*sys.path, "."])}
