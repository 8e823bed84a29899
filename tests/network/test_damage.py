"""A node's machine goes wrong: its disk, its ledger, its clock, or a second daemon."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import networkx as nx
import pytest

from tests.support.clusters import (
    PLENTY,
    charged_rounds,
    count_buckets,
    kill,
    own_buckets,
    start_alone,
)
from tests.support.commands import tgdp
from tests.support.needs import need, need_programs
from tgdp import Refused
from tgdp_lab import LocalCluster
from tgdp_node.home import Home

GRAPH = nx.star_graph(["hub", "ann", "bob"])
EVERYONE = sorted(GRAPH)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(GRAPH, own_buckets(GRAPH), budget=PLENTY) as cluster:
        yield cluster


@pytest.fixture
def small_disk(cluster, tmp_path):
    """Moves a daemon's directory to a disk of its own, and returns a function that fills it."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "small", tmp_path]
    need(os.geteuid() == 0 and subprocess.call(mount) == 0, "needs root, to mount a small disk")
    moved = []

    def move(directory):
        kill(directory)
        moved.append(directory)
        directory.symlink_to(shutil.move(directory, tmp_path / "home"))
        cluster.up()
        return fill

    def fill():
        with suppress(OSError):
            (tmp_path / "filler").write_bytes(bytes(8 << 20))
        return (tmp_path / "filler").unlink

    yield move
    for directory in moved:
        kill(directory)
        directory.unlink()
        shutil.move(tmp_path / "home", directory)
    subprocess.check_call(["umount", tmp_path])
    cluster.up()


def test_a_node_that_cannot_write_its_charge_sends_nothing(cluster, small_disk):
    fill, client = small_disk(cluster.nodes()["ann"]), cluster.client()
    before = charged_rounds(cluster, "ann")
    empty = fill()
    result, counted = count_buckets(client, EVERYONE)
    assert counted == ["bob", "hub"]
    assert "could not write to its disk" in result.absent["ann"]

    empty()
    result, counted = count_buckets(client, EVERYONE)
    assert counted == EVERYONE
    assert charged_rounds(cluster, "ann") == [*before, result.round]


def test_a_coordinator_that_cannot_store_a_round_does_not_start_it(cluster, small_disk):
    fill, client = small_disk(cluster.coordinator), cluster.client()
    before = charged_rounds(cluster, "ann")
    empty = fill()
    with pytest.raises(Refused, match="could not store the round"):
        client.count(epsilon=1)
    assert charged_rounds(cluster, "ann") == before
    empty()
    assert count_buckets(client, EVERYONE)[1] == EVERYONE


def edit(statement):
    def damage(ledger):
        with closing(sqlite3.connect(ledger)) as db, db:
            db.execute(statement)

    return damage


def scribble(ledger):
    edit("VACUUM")(ledger)
    with ledger.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 4096)


@pytest.fixture(scope="module")
def killed_home(cluster, tmp_path_factory):
    """A node's directory as a crash left it, with its newest charges in the write-ahead log."""
    for _ in range(3):
        cluster.client().count(epsilon=1)
    kill(cluster.nodes()["bob"])
    copy = shutil.copytree(cluster.nodes()["bob"], tmp_path_factory.mktemp("killed") / "bob")
    cluster.up()
    return copy


@pytest.mark.parametrize(
    "damage",
    [
        lambda ledger: ledger.unlink(),
        lambda ledger: ledger.write_bytes(b""),
        lambda ledger: ledger.with_name(f"{ledger.name}-wal").unlink(),
        lambda ledger: os.truncate(f"{ledger}-wal", 10_000),
        scribble,
        edit("DELETE FROM entries WHERE number = 1"),
        edit("DELETE FROM entries WHERE number = (SELECT max(number) FROM entries)"),
        edit("UPDATE entries SET epsilon = '0' WHERE number = 2"),
    ],
)
def test_a_node_does_not_start_on_a_damaged_ledger(killed_home, tmp_path, damage):
    home = Home(shutil.copytree(killed_home, tmp_path / "bob"))
    damage(home.ledger_path)
    assert "is missing or damaged" in tgdp("node", "run", home.directory, status=1).stderr


def test_a_second_daemon_on_a_directory_is_refused(cluster):
    for kind, directory in (("node", cluster.nodes()["ann"]), ("coordinator", cluster.coordinator)):
        assert "already runs on" in tgdp(kind, "run", directory, status=1).stderr
    assert count_buckets(cluster.client(), EVERYONE)[1] == EVERYONE


def test_a_port_is_never_shared(cluster, killed_home, tmp_path):
    home = Home(shutil.copytree(killed_home, tmp_path / "bob"))
    home.change(listen=Home(cluster.nodes()["ann"]).listening_path.read_text())
    assert "the port is taken" in tgdp("node", "run", home.directory, status=1).stderr


def test_clocks_that_are_weeks_apart(cluster, monkeypatch):
    need_programs("faketime")
    command = cluster.command
    for name, shift in (("hub", "-20d"), ("ann", "+50d")):
        kill(cluster.nodes()[name])
        monkeypatch.setattr(
            cluster, "command", ("faketime", "--exclude-monotonic", "-f", shift, *command)
        )
        start_alone(cluster, name)
    result, counted = count_buckets(cluster.client(), EVERYONE)
    assert (counted, result.noise_weight) == (EVERYONE, 1)
