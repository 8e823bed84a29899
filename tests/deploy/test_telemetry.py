"""Health, logs and metrics of both daemons."""

import re
from datetime import datetime
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.site import Site, free_address
from tests.support.commands import eventually, tgdp
from tests.support.needs import ROOT
from tgdp.errors import Refused
from tgdp.profile import Profile
from tgdp.tables import register_table
from tgdp.wire.addresses import Address
from tgdp.wire.channels import open_channel

HEALTH = health_pb2.HealthCheckResponse
# What differs between any two runs, whatever the data. An estimate is published, and has noise.
INCIDENTAL = {"time", "round", "listen", "coordinator", "seconds", "estimate"}
TABLES = {
    "one": "age\n31\n",
    "other": "age\n" + "77\n" * 900 + "n/a\nNaN\n1e308\nsecret\n",
}


def scrape(address):
    with build_opener(ProxyHandler({})).open(f"http://{address}/metrics", timeout=10) as page:
        families = text_string_to_metric_families(page.read().decode())
    return {sample.name: sample.value for family in families for sample in family.samples}


def observe(directory, rows):
    """All that the daemons show, over an answer, a table that breaks, and a refusal."""
    metrics, table = {"hub": free_address(), "ada": free_address()}, directory / "table.csv"
    table.write_text(rows)
    with Site(directory) as site:
        site.open("--metrics", metrics["hub"])
        home = site.enrol("ada", {"budget": 1.5}, table=register_table(table))
        site.start_nodes("ada", options=["--metrics", metrics["ada"]])
        with site.client() as client:
            client.mean("age", bounds=(0, 100), where="age > 50", epsilon=1)
            if "secret" in rows:
                table.write_text("another header\n")
                eventually(lambda: "as it was last read" in home.private_log_path.read_text())
            with pytest.raises(Refused):
                client.count(epsilon=1)
        eventually(lambda: scrape(metrics["ada"])["tgdp_node_open_rounds"] == 0)
        home.check_health()
        return {name: (scrape(metrics[name]), site.log(name)) for name in metrics}


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    return [observe(tmp_path_factory.mktemp(name), rows) for name, rows in TABLES.items()]


def test_the_metrics_are_these_and_no_others(observed):
    assert observed[0]["hub"][0] == {
        "tgdp_coordinator_active": 1,
        "tgdp_coordinator_members": 2,
        "tgdp_coordinator_nodes_online": 1,
        "tgdp_coordinator_open_rounds": 0,
        "tgdp_coordinator_rounds_answered_total": 1,
        "tgdp_coordinator_rounds_refused_total": 1,
        "tgdp_coordinator_rounds_failed_total": 0,
    }
    assert observed[0]["ada"][0] == {
        "tgdp_node_online": 1,
        "tgdp_node_open_rounds": 0,
        "tgdp_node_epsilon_spent_total": 1,
        "tgdp_node_rho_spent_total": 0,
    }
    documented = re.findall(r"^\| `(tgdp_\w+)`", (ROOT / "docs/operator.md").read_text(), re.M)
    assert documented == [*observed[0]["hub"][0], *observed[0]["ada"][0]]


def test_each_log_line_is_json_and_one_round_id_joins_the_daemons(observed):
    rounds = {}
    for name, (_, lines) in observed[0].items():
        for line in lines:
            assert datetime.fromisoformat(line["time"]).tzinfo
            assert line["level"] == "info"
        rounds[name] = {line["round"] for line in lines if "round" in line}
    assert len(rounds["hub"]) == 2
    assert rounds["ada"] == rounds["hub"]


@pytest.mark.parametrize("daemon", ["hub", "ada"])
def test_nothing_differs_with_private_data(observed, daemon):
    def lasting(metrics, lines):
        return metrics, [{k: k in INCIDENTAL or v for k, v in line.items()} for line in lines]

    one, other = (lasting(*run[daemon]) for run in observed)
    assert one == other


def test_the_standard_health_service_follows_each_daemon(tmp_path):
    with Site(tmp_path) as site:
        site.open()
        listen = free_address()
        node = site.enrol("ada", listen=listen).profile()
        assert "not running" in tgdp("node", "health", node.directory, status=1).stderr
        site.start_nodes("ada")
        tgdp("node", "health", node.directory)
        tgdp("coordinator", "health", site.hub.directory)

        hub, analyst = Address.parse(site.hub.config.listen), Profile(tmp_path / "analyst")
        member, request = (analyst.key, analyst.certificate), health_pb2.HealthCheckRequest()
        for address, credentials in [(hub, member), (hub.enrolment, ())]:
            with open_channel(address, site.hub.key.public, *credentials) as channel:
                assert health_pb2_grpc.HealthStub(channel).Check(request).status == HEALTH.SERVING

        sockets = psutil.Process(site.daemons["ada"].process.pid).net_connections()
        ports = {found.laddr.port for found in sockets if found.status == "LISTEN"}
        assert ports == {Address.parse(listen).port}  # no metrics unless they are asked for

        with open_channel(Address.parse(listen), node.key.public, *member) as channel:
            changes = health_pb2_grpc.HealthStub(channel).Watch(request, timeout=30)
            assert next(changes).status == HEALTH.SERVING
            site.stop("hub")
            assert next(changes).status == HEALTH.NOT_SERVING
        assert "not connected" in tgdp("node", "health", node.directory, status=1).stderr
        assert "not running" in tgdp("coordinator", "health", site.hub.directory, status=1).stderr
