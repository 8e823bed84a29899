"""A coordinator, an analyst and nodes on loopback, each of which a test can stop and change."""

import json
import os
from contextlib import suppress

import tgdp
from coordinator.home import create_coordinator
from tests.support.commands import eventually
from tgdp.errors import TgdpError
from tgdp.profile import login
from tgdp_lab.processes import TGDP, free_port_pair, launch, stop
from tgdp_node.account import read_account
from tgdp_node.home import Home, create_node
from tgdp_node.policy import make_policy
from tgdp_node.trust import trust


def free_address():
    return f"127.0.0.1:{free_port_pair()}"


def passes(check):
    with suppress(TgdpError):
        check()
        return True
    return False


class Site:
    def __init__(self, directory, addresses=None, database=""):
        self.directory = directory
        self.daemons = {}
        self.hub = create_coordinator(
            directory / "hub", addresses or [free_address()], None, database
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(*self.daemons)

    def open(self, *options):
        self.start("coordinator", "hub", options=options)
        eventually(lambda: passes(self.hub.check_health))
        login(self.directory / "analyst", self.invite("analyst", "analyst"))

    def start(self, role, *names, options=(), environment=()):
        """One process, which is known by the first of the names."""
        directories = [self.directory / name for name in names]
        command = [*TGDP, role, "run", *directories, "--log-format", "json", *options]
        log = self.directory / f"{names[0]}.log"
        self.daemons[names[0]] = launch(command, log, True, dict(environment))

    def start_nodes(self, *names, **settings):
        self.start("node", *names, **settings)
        for name in names:
            eventually(lambda name=name: passes(self.node(name).check_health))

    def stop(self, *names):
        daemons = [self.daemons.pop(name) for name in names]
        stop(daemon.process.pid for daemon in daemons if daemon.process.poll() is None)
        for daemon in daemons:
            daemon.release()

    def signal(self, name, number):
        os.kill(self.daemons[name].process.pid, number)

    def log(self, name):
        lines = (self.directory / f"{name}.log").read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("\n")]

    def logged(self, name, start):
        return [line for line in self.log(name) if line["event"].startswith(start)]

    def invite(self, name, role="node"):
        with self.hub.roster() as roster:
            return self.hub.invite(roster, name, role)

    def revoke(self, name):
        with self.hub.roster() as roster:
            roster.revoke(name)

    def enrol(self, name, policy=(), **settings):
        policy = make_policy(**{"budget": 1000, **dict(policy)})
        create_node(self.directory / name, self.invite(name), policy, **settings)
        return self.node(name)

    def node(self, name):
        return Home(self.directory / name)

    def id(self, name):
        return self.node(name).profile().key.id

    def trust(self, name, peer):
        trust(self.node(name).trust_path, self.id(name), peer, self.id(peer))

    def spent(self, name):
        return read_account(self.node(name))["spent"]

    def client(self):
        return tgdp.connect(self.directory / "analyst")
