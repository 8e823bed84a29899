import json
import subprocess
from contextlib import closing, contextmanager
from dataclasses import replace
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import networkx as nx
import psutil
import pytest
from playwright.sync_api import expect

from tests.pages.looking import cells, fits_its_window, pixels
from tests.pages.names import MARKUP, NAMES
from tests.support.clusters import NO_NOISE, kill
from tests.support.commands import tgdp
from tgdp.errors import Refused
from tgdp.pages.dashboard import describe
from tgdp_lab import LocalCluster
from tgdp_lab.processes import TGDP

BUDGET = 5 * NO_NOISE


@pytest.fixture(scope="module")
def cluster():
    data = {name: {"name": [name], "x": [2]} for name in NAMES}
    with LocalCluster(nx.star_graph(NAMES), data, budget=BUDGET) as running:
        yield running


@contextmanager
def serving(profile):
    command = [*TGDP, "dashboard", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            parts = urlsplit(url)
            yield SimpleNamespace(url=url, port=parts.port, path=parts.path, process=process)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def dashboard(cluster):
    with serving(cluster.analyst) as served:
        yield served


def ask(dashboard, path, method="GET", **headers):
    with closing(HTTPConnection("127.0.0.1", dashboard.port, timeout=60)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return SimpleNamespace(status=response.status, body=response.read(), head=response.headers)


def test_it_listens_on_loopback_only(dashboard):
    sockets = psutil.Process(dashboard.process.pid).net_connections()
    listening = [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", dashboard.port)]


def test_it_answers_only_with_its_secret(dashboard):
    secret = dashboard.path
    assert len(secret) > 30
    for path in ("/", "/state", secret[:-2] + "/state", secret[:-1] + "x/", "/%C3%A9/", "*"):
        refused = ask(dashboard, path)
        assert refused.status == 403
        assert secret[1:-1] not in str(refused.head) + refused.body.decode()
    assert ask(dashboard, secret[:-1]).head["Location"] == secret
    assert ask(dashboard, secret + "../key.pem").status == 404


def test_it_answers_only_as_loopback(dashboard):
    for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80", ""):
        assert ask(dashboard, dashboard.path, Host=host).status == 403
    for host in ("localhost:1234", "127.0.0.1", "[::1]:80"):
        assert ask(dashboard, dashboard.path, Host=host).status == 200


def test_it_is_read_only(dashboard):
    for method in ("POST", "PUT", "DELETE", "OPTIONS", "TRACE", "OTHER"):
        assert ask(dashboard, dashboard.path + "state", method).status == 405
    head, whole = (ask(dashboard, dashboard.path, method) for method in ("HEAD", "GET"))
    assert (head.status, int(head.head["Content-Length"])) == (200, len(whole.body))
    policy = whole.head["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} < set(policy.split("; "))
    assert "unsafe" not in policy
    assert whole.head["Referrer-Policy"] == "no-referrer"


def test_an_unchanged_state_is_not_sent_again(dashboard):
    first = ask(dashboard, dashboard.path + "state")
    assert sorted(json.loads(first.body)["network"]["names"]) == sorted(NAMES)
    for tag, status in {first.head["ETag"]: 304, '"other"': 200}.items():
        assert ask(dashboard, dashboard.path + "state", **{"If-None-Match": tag}).status == status


def test_a_wrong_call_says_what_to_do(cluster, dashboard, tmp_path):
    assert "tgdp login" in tgdp("dashboard", "--profile", tmp_path, status=2).stderr
    busy = tgdp("dashboard", "--profile", cluster.analyst, "--port", dashboard.port, status=1)
    assert "another --port" in busy.stderr


def test_the_page_follows_the_network(cluster, dashboard, visit):
    page, client = visit(dashboard.url, bypass_csp=True), cluster.client()
    summary, problem = page.locator("#summary"), page.locator("#problem")
    expect(summary).to_contain_text("Online4of 4 nodes")
    assert cells(page, "#users")[0] == [MARKUP, "aggregator", "3", "50,000 of 50,000"]
    expect(page.locator("#no-rounds")).to_be_visible()
    assert not pixels(page, "red")["count"]
    page.get_by_role("button", name="__proto__").click()

    total = client.sum("x", bounds=(0, 4), epsilon=NO_NOISE)
    with pytest.raises(Refused):
        client.count(where=f"name == '{MARKUP}'", epsilon=BUDGET)
    kill(cluster.nodes()[NAMES[1]])
    client.histogram("name", categories=NAMES, epsilon=NO_NOISE)
    expect(summary).to_contain_text("Online3of 4 nodes")
    expect(page.locator(".outcome").first).to_have_text("4 values")
    expect(page.locator("#users")).to_contain_text("30,000 of 50,000")
    assert cells(page, "#users")[0] == [NAMES[1], "offline", "1", "40,000 of 50,000"]
    assert pixels(page, "red")["count"]
    expect(page.locator("#chosen h3")).to_have_text("__proto__")

    page.locator(".round").evaluate_all("rounds => rounds.forEach((round) => round.open = true)")
    *counts, single = cells(page, ".answer")
    assert [(row[0], round(float(row[2]))) for row in counts] == [
        (name, name != NAMES[1]) for name in NAMES
    ]
    ends = [float(end) for end in single[3].split(" to ")]
    assert ends == pytest.approx(total.interval, abs=total.stderr)
    expect(page.locator(".round").nth(0)).to_contain_text(f"Absent: {NAMES[1]}")
    expect(page.locator(".round").nth(1)).to_contain_text("budget")
    assert cells(page, "#budgets")[-1] == ["5", "", "3 of 3"]
    page.set_viewport_size({"width": 340, "height": 700})
    assert fits_its_window(page)

    kill(cluster.coordinator)
    expect(problem).to_contain_text("Cannot reach the coordinator")
    expect(page.locator("#updated")).to_have_text("Not current.")
    assert len(cells(page, "#users")) == 4
    cluster.up()
    expect(summary).to_contain_text("Online4of 4 nodes")
    expect(problem).to_be_hidden()
    expect(page.locator(".round[open]")).to_have_count(3)


def test_the_page_works_under_its_policy_and_says_when_its_server_is_gone(cluster, visit):
    with serving(cluster.analyst) as served:
        page = visit(served.url)
        expect(page.locator("#users")).to_contain_text(MARKUP)
    expect(page.locator("#problem")).to_contain_text("The dashboard does not answer")


def test_results_in_a_notebook(cluster, visit, tmp_path):
    client = cluster.client()
    result = client.histogram("name", categories=[MARKUP, *map(str, range(59))], epsilon=NO_NOISE)
    prediction = client.count(where=f"name == '{MARKUP}'", epsilon=1, dry_run=True)
    (tmp_path / "notebook.html").write_text(result._repr_html_() + prediction._repr_html_())
    page = visit((tmp_path / "notebook.html").as_uri())
    rows, text = cells(page, ".answer"), page.inner_text("body")
    assert (len(rows), rows[0][0], round(float(rows[0][2]))) == (50, MARKUP, 1)
    assert "And 10 more values" in text
    assert f"would be {prediction.interval_width:.4g} wide" in text
    assert result.to_pandas()["estimate"].round()[MARKUP] == 1


def test_blank_nodes_and_empty_networks_are_described(cluster):
    node = cluster.client().nodes()[0]
    blank = replace(node, online=False, trusts=[], balance=None)
    assert describe([blank], [])["network"]["budgets"] == [None]
    assert "of 0 nodes" in describe([], [])["summary"]
