"""Real Flower clients and a real PyTorch model."""

import os
import queue
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.learning.cases import EXAMPLES, need, python_with
from tests.support.commands import eventually
from tgdp import InputError, TgdpError
from tgdp.learning.flower import FlowerClient
from tgdp.tables import Table
from tgdp_node.functions import Detached


@pytest.fixture
def flower(monkeypatch):
    python = python_with("flwr 1.42", "TGDP_TEST_FLOWER")
    monkeypatch.setenv("FLOWER_PYTHON", python)
    # As in a local cluster, the path holds this Python's own libraries too.
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), *sys.path]))
    return lambda name, **options: FlowerClient(f"flower_clients:{name}", python=python, **options)


def call(client, first=0):
    return client(Table.empty(), np.array([first, 5, 0], np.float32)).tolist()


@pytest.mark.parametrize(
    ("name", "options", "update"),
    [
        ("instance", {"config": {"times": 2}}, [2, 2, 0]),
        ("client_fn", {"node_config": {"step": 3}}, [3, 3, 0]),
        ("OnlyFit", {"shapes": [(2,), (1,)]}, [1, 1, 2]),
    ],
)
def test_a_client_runs_as_it_was_written(flower, name, options, update):
    assert call(flower(name, **options)) == update


def test_a_client_that_raises_dies_or_hangs_costs_only_that_round(flower):
    others = set(psutil.Process().children())
    client = flower("Plain")
    with pytest.raises(TgdpError, match="no luck"):
        call(client, -1)
    with pytest.raises(TgdpError, match="3 weights and the round 1"):
        client(Table.empty(), np.zeros(1))

    [worker], outcomes = set(psutil.Process().children()) - others, queue.Queue()
    hung = Detached(lambda: call(client, -3), outcomes.put)
    eventually(lambda: client._worker is None)
    hung.cancel()
    assert isinstance(outcomes.get(timeout=60), SystemExit)
    assert not worker.is_running()

    assert call(client) == [1, 1, 0]
    with pytest.raises(TgdpError, match="process ended"):
        call(client, -2)


def test_a_client_that_cannot_load_is_refused_at_once(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))
    with pytest.raises(InputError, match=r"cannot load the Flower client.*No module named"):
        FlowerClient("flower_clients:Plain")
    with pytest.raises(InputError, match="is not a program"):
        FlowerClient("flower_clients:Plain", python="nowhere/python")


def last_numbers(example):
    output = subprocess.check_output([sys.executable, EXAMPLES / example], text=True)
    return [float(number) for number in re.findall(r"-?\d+\.\d+", output.splitlines()[-1])]


def test_the_flower_example_learns_on_real_nodes(flower):
    assert last_numbers("flower_line.py") == pytest.approx([2, -1], abs=0.6)


def test_the_pytorch_example_learns_on_real_nodes():
    need(find_spec("torch"), "install the torch extra")
    assert last_numbers("pytorch_rings.py")[0] > 65
