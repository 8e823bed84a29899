import json
import math
from itertools import pairwise

import networkx as nx
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

import tgdp
from tests.pages.looking import cells, fits_its_window, pixels
from tests.pages.names import MARKUP, NAMES
from tests.queries.rounds import query
from tgdp.noise import Randomness
from tgdp.pages import plans
from tgdp.pages.charts import Bar, bars, curves
from tgdp_cli.main import main
from tgdp_lab.simulation import simulate
from tgdp_lab.simulation_report import simulation_report

LONG = "W" * 200


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def files(tmp_path):
    """A star about MARKUP, and one user who trusts no one."""
    graph = nx.star_graph([MARKUP, *NAMES[2:], LONG])
    graph.add_node(NAMES[1])
    nx.write_graphml(graph, tmp_path / "<b>trust.graphml")
    (tmp_path / "data.csv").write_text(f"id,{MARKUP}\n{LONG},{MARKUP}\n__proto__,other\n")
    return tmp_path / "<b>trust.graphml", tmp_path / "data.csv", tmp_path / "report.html"


@pytest.fixture
def show(visit, tmp_path):
    def show_html(html, **options):
        (tmp_path / "shown.html").write_text(html, "utf-8")
        return visit((tmp_path / "shown.html").as_uri(), **options)

    return show_html


# Names must stay text even without the page's policy, which is only the second defence.
@pytest.mark.parametrize("bypass_csp", [False, True])
def test_a_plans_report(files, visit, bypass_csp):
    graph, _, report = files
    assert json.loads(run("plan", graph, "--html", report, "--json").stdout)["noise_weight"] == 2
    page = visit(report.as_uri(), bypass_csp=bypass_csp)
    assert page.inner_text("h1") == graph.name
    assert {row[0] for row in cells(page, "#users")} == {*NAMES, LONG}
    [(links, weight, change)] = cells(page, "#suggestions")
    assert (links, weight, change[0]) == (f"{NAMES[1]} and {MARKUP} trust each other", "1", "-")

    # Local DP is randomised response here, and central DP at most one discrete Laplace draw.
    for epsilon, ours, local, central in (map(float, row) for row in cells(page, ".errors")):
        q = math.exp(-epsilon)
        assert local == pytest.approx(math.sqrt(5 * q) / (1 - q), rel=0.01)
        assert central < ours < local
        assert central <= 1.01 * math.sqrt(2 * q) / (1 - q)
    assert page.locator(".curve circle").count() == 3 * len(plans.EPSILONS)

    page.get_by_role("button", name="__proto__").click()
    expect(page.locator("#chosen")).to_contain_text(f"Sends to {MARKUP}")


def test_a_simulations_report(files, visit):
    graph, data, report = files
    asked = ["histogram", MARKUP, "--categories", f"{MARKUP},none", "--epsilon", "0.5"]
    reading = ["--graph", graph, "--data", data, "--header-line", 1]
    done = run("simulate", *asked, *reading, "--html", report, "--json")
    assert done.exit_code == 0, done.output
    shown, page = json.loads(done.stdout), visit(report.as_uri(), bypass_csp=True)
    rows = cells(page, ".measurements")
    assert [row[:2] for row in rows] == [[MARKUP, "1"], ["none", "0"]]
    assert float(rows[0][2]) == pytest.approx(shown["mse"][0] ** 0.5, rel=0.01)
    epsilons, ours, _, central = zip(*cells(page, ".errors"), strict=True)
    assert list(map(float, epsilons)) == [0.0625, 0.125, 0.25, 0.5, 1, 2, 4]
    assert [float(error) for error in central] == pytest.approx(
        [8**0.5 / float(epsilon) for epsilon in epsilons], rel=0.01
    )
    assert all(float(more) > float(less) for more, less in pairwise(ours[::2]))
    expect(page.locator(".notice")).to_contain_text("not private")


def test_a_narrow_window_in_light_and_dark(files, show):
    page = show(
        plans.plan_report(tgdp.plan(files[0]), LONG), viewport={"width": 340, "height": 700}
    )
    page.get_by_role("button", name=LONG).click()
    assert fits_its_window(page)
    colours = "['color', 'backgroundColor'].map((name) => getComputedStyle(document.body)[name])"
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        text, paper = (int(colour[4:].split(",")[0]) for colour in page.evaluate(colours))
        assert (paper - text if scheme == "light" else text - paper) > 180
        assert pixels(page, "text")["count"]  # the picture's labels follow


def test_ten_thousand_users(show):
    graph = nx.Graph((f"user {n}", f"hub {n % 500}") for n in range(9500))
    html = plans.plan_report(tgdp.plan(graph))
    assert len(html) < 500_000
    page = show(html)
    assert page.locator("*").count() < 500
    expect(page.locator("#shown")).to_have_text("1 to 10 of 10,000")
    page.click("#next")
    expect(page.locator("#shown")).to_have_text("11 to 20 of 10,000")
    page.get_by_role("button", name="Name").click()
    page.get_by_role("button", name="Name").click()
    assert cells(page, "#users")[0][0] == "user 9499"

    page.fill("input", "USER 77")
    expect(page.locator("#shown")).to_have_text("1 to 10 of 111")
    assert cells(page, "#users")[0] == ["user 77", "member", "1", "0"]
    page.fill("input", "nobody")
    expect(page.locator("#shown")).to_have_text("No user found.")

    for _ in range(6):
        page.get_by_label("Zoom in").click()
    page.click("canvas", position=pixels(page, "blue")["middle"])
    expect(page.locator("#chosen")).to_contain_text("aggregator of noise weight 1")
    expect(page.locator("#chosen")).to_contain_text("and 7 more")


def test_plans_and_simulations_in_a_notebook(show):
    graph = nx.star_graph(NAMES)
    asked = query("mean", by="g", groups=[MARKUP, "empty"])
    data = {"id": NAMES, "x": 0.25, "g": MARKUP}
    simulation = simulate(asked, graph, data, trials=10, rng=Randomness(b"s"))
    html = simulation.plan._repr_html_() + simulation._repr_html_()
    page = show(f"<meta charset=utf-8><table id=other><td>x</td></table>{html}")
    truths = [row[:2] for row in cells(page, ".measurements")]
    assert truths == [[MARKUP, "0.25"], ["empty", "\N{EN DASH}"]]
    assert page.locator(".curve").count() == 3
    assert page.locator("script").count() == 0
    expect(page.locator("#other td")).to_have_css("border-bottom-width", "0px")


def test_a_graph_too_large_to_draw_says_so(monkeypatch):
    monkeypatch.setattr(plans, "MOST_USERS", 3)
    html = plans.plan_report(tgdp.plan(nx.path_graph(4)))
    assert "drawn up to 3 users" in html
    assert "<canvas" not in html


def test_a_graph_without_users_has_a_report():
    plan = tgdp.plan(nx.Graph())
    assert "nothing to plan" in plans.plan_report(plan)
    assert "Users" in plan._repr_html_()


@pytest.mark.parametrize(
    "asked",
    [
        query("count", epsilon=10_000),
        query("sum", epsilon="0.000001"),
        query("quantile", delta=1e-6),
        query("variance", where="x > 5"),
    ],
)
def test_extreme_simulations_have_a_report(asked):
    simulation = simulate(asked, nx.empty_graph(3), {"id": ["0", "1"], "x": 0.5}, trials=5)
    html = simulation_report(simulation).partition("<script")[0]
    assert "Error against epsilon" in html
    assert not any(word in html for word in (">nan", "nan%", ">inf", "inf%"))


def test_links_that_raise_the_error_are_left_out():
    plan = tgdp.plan(nx.empty_graph(5))
    variances = {5: 100, 4: 121, 3: 81, 2: 90, 1: 95}
    view = plans.plan_view(plan, lambda other: variances[other.noise_weight])
    assert [change for _, change in view["suggestions"]] == pytest.approx([0.1, -0.1])


def test_marks_are_to_scale():
    assert bars([(-1, -2, 0), (6, 4, 8)]) == [Bar(10, 10, 0, 20), Bar(20, 60, 60, 100)]
    assert bars([(math.nan, -math.inf, math.inf)]) == [Bar(0, 0, 0, 0)]
    drawn = curves([1, 10, 100], {"a": [10, 1, 0]})
    assert drawn.points == {"a": [(0, 50), (50, 100)]}
    assert drawn.y_ticks == [(1, 100), (10, 50), (100, 0)]


def test_a_bad_place_for_a_report_is_refused(files, tmp_path):
    graph, data, _ = files
    before = graph.read_bytes(), data.read_bytes()
    simulation = ["simulate", "count", "--epsilon", "1", "--graph", graph, "--data", data]
    for arguments, cause in [
        (["plan", graph, "--html", graph], "overwrite"),
        ([*simulation, "--html", data], "overwrite"),
        (["plan", graph, "--html", tmp_path / "missing" / "report.html"], "folder"),
        (["plan", graph, "--html", tmp_path], "directory"),
    ]:
        done = run(*arguments)
        assert done.exit_code == 2
        assert cause in done.stderr
    assert (graph.read_bytes(), data.read_bytes()) == before
