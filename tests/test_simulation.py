import json

import numpy as np
import pytest
from click.testing import CliRunner

from tests.queries.rounds import query
from tgdp.errors import InputError
from tgdp.graph import TrustGraph, read_graph
from tgdp.noise import Randomness
from tgdp_cli.main import main
from tgdp_lab.simulation import simulate

STAR = TrustGraph.from_lists({str(user): ["0"] for user in range(200)})
RING = TrustGraph.from_lists({str(v): [str((v + 1) % 5)] for v in range(5)})
DATA = {"id": STAR.names, "x": np.linspace(-0.5, 1.5, 200), "g": "a"}
EMAIL_OPT_LP = 127.5


def run(asked, graph=STAR, data=DATA, **options):
    return simulate(asked, graph, data, **{"trials": 20_000, "rng": Randomness(b"s"), **options})


def test_a_star_has_the_error_of_central_dp():
    result = run(query("sum", epsilon=0.1, bounds=(-1, 1), unit="row"))
    assert result.truth == pytest.approx(np.clip(DATA["x"], -1, 1).sum())
    assert result.baselines == pytest.approx({"local": 200 * 200, "central": 200})
    assert result.mse == pytest.approx(200, rel=0.05)
    assert abs(result.bias) < 4 * (200 / 20_000) ** 0.5
    assert result.coverage == pytest.approx(0.95, abs=0.01)
    assert result.interval_width == pytest.approx(2 * 10 * np.log(20), rel=0.02)


@pytest.mark.parametrize("delta", [None, 1e-6])
def test_the_baselines_of_a_ratio_are_sampled(delta):
    result = run(query("mean", epsilon=8, delta=delta))
    assert result.mse == pytest.approx(result.baselines["central"], rel=0.07)
    assert result.baselines["local"] == pytest.approx(200 * result.mse, rel=0.1)


def test_fractional_weights_add_up():
    data = {"id": RING.names, "x": 0.5}
    result = run(query("sum"), RING, data, protocol="lp")
    assert result.plan.noise_weight == pytest.approx(2.5, abs=1e-3)
    assert result.mse == pytest.approx(2 * 2.5, rel=0.05)
    # Three folded groups beat that, although their noise weight is greater.
    chosen = run(query("sum", epsilon=0.1), RING, data, protocol="auto")
    assert chosen.plan.protocol == "dominating-set"


def test_a_quantiles_truth_is_that_of_the_values():
    result = run(query("quantile", q=0.6, bins=2), trials=10)
    assert result.truth == np.quantile(DATA["x"], 0.6, method="inverted_cdf")


def test_a_group_without_rows_has_no_truth():
    shown = run(query("mean", by="g", groups="a,b"), trials=10).to_json()
    assert shown["labels"] == ["a", "b"]
    assert shown["truth"] == [pytest.approx(0.5), None]
    assert shown["mse"][1] is shown["coverage"][1] is shown["baselines"]["local"][1] is None


def test_a_data_frame_has_a_row_for_each_value():
    result = run(query("histogram", bins=2), trials=10)
    frame = result.to_pandas()
    assert frame["truth"].to_dict() == {"[0, 0.5)": 100, "[0.5, 1]": 100}
    assert list(frame["error"] ** 2) == pytest.approx(result.mse)
    assert list(frame["local"]) == pytest.approx([40, 40])


def test_another_epsilon_keeps_the_plan_and_follows_the_lattice():
    first = run(query("count", delta=1e-6))
    second = first.at_epsilon(4)
    assert second.plan is first.plan
    assert second.terms.steps != first.terms.steps
    assert second.truth == first.truth == 200
    assert second.mse == pytest.approx(second.terms.noise_scale**2, rel=0.05)


@pytest.mark.parametrize(
    ("asked", "options", "named"),
    [
        (query("sum"), {"trials": 0}, "trials"),
        (query("sum"), {"data": None}, "needs data"),
        (query("sum", column="z"), {}, "z"),
        (query("count", where="z > 1"), {}, "z"),
        (query("vector-sum", column=None, function="f", dimension=2), {}, "function"),
    ],
)
def test_refusals(asked, options, named):
    with pytest.raises(InputError, match=named):
        run(asked, **options)


def test_less_error_than_the_papers_bound_on_a_real_graph(public_data):
    graph = read_graph(public_data / "graphs/email-Eu-core.txt")
    data = {"id": graph.names, "x": 0.5, "odd": np.arange(graph.nodes) % 2}
    first = run(query("sum"), graph, data, trials=1)
    for epsilon, gain in {0.1: 1.6, 0.5: 1.25, 1: 1.14, 2: 1.18, 4: 1.85, 8: 8.5}.items():
        result = first.at_epsilon(epsilon, trials=100_000)
        assert 2 * EMAIL_OPT_LP / epsilon**2 / result.mse >= gain
        assert abs(result.bias) < 4 * (result.mse / result.trials) ** 0.5
        assert result.coverage >= 0.95
        assert result.interval_width <= 1.15 * 2 * 1.96 * result.mse**0.5
    assert 2 * EMAIL_OPT_LP / run(query("count", where="odd == 1"), graph, data).mse >= 1.3


@pytest.fixture
def command(tmp_path):
    (tmp_path / "graph.txt").write_text("a b\nb c\n")
    (tmp_path / "data.csv").write_text("who,x\na,-9\nb,2\nb,two\nstranger,1\n")
    files = ["--graph", f"{tmp_path}/graph.txt", "--data", f"{tmp_path}/data.csv"]
    return lambda line: CliRunner().invoke(
        main, ["simulate", *line.split(), *files, "--id-column", "who"]
    )


def test_the_command_prints_json(command):
    result = command("sum x --bounds -5 5 --epsilon 1 --json")
    shown = json.loads(result.stdout)
    assert (shown["truth"], shown["participants"], shown["noise_weight"]) == (-2, 4, 2)
    assert shown["baselines"] == {"local": 800, "central": 200}
    assert {"mse", "bias", "coverage", "interval_width"} < shown.keys()
    assert "trust no one: 1" in result.stderr
    assert "without a number in column x: 1" in result.stderr


def test_the_command_prints_a_row_for_each_label(command):
    result = command("histogram x --bounds -5 5 --bins 2 --epsilon 1")
    assert "[-5, 0)" in result.stdout
    assert "[0, 5]" in result.stdout


def test_the_command_takes_a_tables_dialect(command, tmp_path):
    (tmp_path / "data.csv").write_text("who;x\nwho;x\na;1,250\nb;2,500\n")
    asked = "sum x --bounds 0 5000 --epsilon 1 --json --header-line 2 --decimal "
    for mark, truth in {",": 3.75, ".": 3750}.items():
        shown = json.loads(command(asked + mark).stdout)
        assert (shown["truth"], shown["strangers"]) == (pytest.approx(truth), 0)


def test_a_wrong_call_exits_with_2(command):
    result = command("sum x --epsilon 1")
    assert result.exit_code == 2
    assert "sum needs bounds" in result.stderr
