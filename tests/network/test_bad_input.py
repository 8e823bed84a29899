"""Oversized, malformed and too frequent messages to each RPC of daemons that the tests start."""

import random
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import grpc
import networkx as nx
import psutil
import pytest
from google.protobuf.descriptor import FieldDescriptor

from tests.support.clusters import PLENTY, count_buckets, kill, online, own_buckets
from tests.support.commands import eventually
from tests.support.impostors import (
    LyingCoordinator,
    channel_as,
    coordinator_channel,
    spec_for,
)
from tgdp.errors import Refused
from tgdp.files import daemon_pid
from tgdp.identity import Key
from tgdp.profile import Profile, request_certificate
from tgdp.queries import Query
from tgdp.wire.channels import METADATA, open_channel
from tgdp.wire.payloads import CHUNK_BYTES
from tgdp.wire.v1 import coordinator_pb2 as wire
from tgdp.wire.v1.enrolment_pb2 import EnrolRequest
from tgdp.wire.v1.peer_pb2 import LinkRequest, Share
from tgdp_lab import LocalCluster

GRAPH = nx.Graph({"hub": ["ann", "bob"], "rogue": []})
HONEST = ["ann", "bob", "hub"]
COUNT = Query.of("count", epsilon=1)
Code = grpc.StatusCode
REQUESTS = {
    "CoordinatorService/Attend": wire.AttendRequest,
    "CoordinatorService/Ask": wire.AskRequest,
    "CoordinatorService/Fetch": wire.FetchRequest,
    "CoordinatorService/History": wire.HistoryRequest,
    "CoordinatorService/Survey": wire.SurveyRequest,
    "EnrolmentService/Enrol": EnrolRequest,
    "PeerService/Link": LinkRequest,
}
TEXTS = ["", "0" * 32, "../x", "\0\x1b[2J", "é" * 3000, "lp", "[::]:1", COUNT.to_json(), "[" * 9999]
ODD_VALUES = {
    FieldDescriptor.TYPE_STRING: [*TEXTS, "float32", "NaN", "1e999999999"],
    FieldDescriptor.TYPE_BYTES: [b"", bytes(8), bytes(32), b"\x02" * 33, Key().public],
    FieldDescriptor.TYPE_BOOL: [False, True],
    FieldDescriptor.TYPE_DOUBLE: [0, -1, 5, 1e308, float("nan"), float("inf")],
    FieldDescriptor.TYPE_UINT32: [0, 1, 1 << 16, (1 << 32) - 1],
    FieldDescriptor.TYPE_UINT64: [0, 0, 1, 8, 1 << 31, (1 << 64) - 1],
    FieldDescriptor.TYPE_ENUM: [0, 2, 99],
}


def garble(message, rng, rate):
    """Gives each field an odd value, with probability `rate`."""
    for field in message.DESCRIPTOR.fields:
        if field.message_type and not field.is_repeated and message.HasField(field.name):
            garble(getattr(message, field.name), rng, rate)
        elif rng.random() >= rate:
            continue
        elif field.message_type:
            inner = getattr(message, field.name)
            garble(inner.add() if field.is_repeated else inner, rng, rate)
        elif field.is_repeated:
            getattr(message, field.name).extend(rng.choices(ODD_VALUES[field.type], k=2))
        else:
            setattr(message, field.name, rng.choice(ODD_VALUES[field.type]))
    return message


@pytest.fixture(scope="module")
def cluster():
    """The rogue's daemon is stopped: the tests speak with its key."""
    with LocalCluster(GRAPH, own_buckets(GRAPH), budget=PLENTY) as cluster:
        kill(cluster.nodes()["rogue"])
        yield cluster


@pytest.fixture(autouse=True)
def unharmed(cluster):
    """Afterwards no daemon has grown much or logged an exception."""
    homes = [cluster.coordinator, cluster.nodes()["hub"]]
    before = {home: psutil.Process(daemon_pid(home)).memory_info().rss for home in homes}
    yield
    for home in homes:
        assert psutil.Process(daemon_pid(home)).memory_info().rss < before[home] + (64 << 20)
    assert not any("Traceback" in log.read_text() for log in cluster.directory.glob("logs/*"))


def channel_for(cluster, method):
    rogue = Profile(cluster.nodes()["rogue"])
    if method.endswith("Enrol"):
        return open_channel(rogue.addresses[0].enrolment, rogue.membership.coordinator_key)
    if method.endswith("Link"):
        hub = cluster.nodes()["hub"]
        return channel_as(rogue, (hub / "listening").read_text(), Profile(hub).key.public)
    return coordinator_channel(rogue if method.endswith("Attend") else Profile(cluster.analyst))


def send(channel, method, requests):
    """How the call ends. Requests are messages, or any bytes."""
    raw = (r if isinstance(r, bytes) else r.SerializeToString() for r in requests)
    call = channel.stream_stream(f"/tgdp.wire.v1.{method}")(raw, metadata=METADATA, timeout=20)
    with suppress(grpc.RpcError):
        list(call)
    return call.code(), call.details()


def others_are_answered(cluster):
    result, counted = count_buckets(cluster.client(), GRAPH, timeout=10)
    return counted == result.included == HONEST


def test_enrolment_without_a_valid_invite_is_refused_and_then_slowed(cluster):
    member = Profile(cluster.analyst)
    refusals = []
    for _ in range(200):
        with pytest.raises(Refused) as refusal:
            token = secrets.token_bytes(16)
            request_certificate(Key(), member.addresses, member.membership.coordinator_key, token)
        refusals.append(str(refusal.value))
    assert "invite" in refusals[0]
    assert any("too many attempts" in refusal for refusal in refusals)


@pytest.mark.parametrize("method", REQUESTS)
def test_garbled_requests_get_a_refusal_without_exception_text(cluster, method):
    rng, endings = random.Random(method), set()
    sound = {
        wire.AskRequest: {"spec": spec_for(COUNT), "protocol": "lp", "timeout": 1, "dry_run": True},
        wire.AttendRequest: {"status": wire.Status(capacity=1000)},
    }.get(kind := REQUESTS[method], {})
    with channel_for(cluster, method) as channel:
        for number in range(80):
            requests = [garble(kind(**sound), rng, 0.2), *(garble(kind(), rng, 0.4) for _ in "abc")]
            if number % 4 == 0:
                requests.insert(rng.randrange(2), rng.randbytes(rng.randrange(1, 40)))
            streams = method.endswith(("Attend", "Ask", "Link"))
            endings.add(send(channel, method, requests if streams else requests[:1]))
    assert len(endings) > 1
    for code, details in endings:
        assert code not in (Code.INTERNAL, Code.UNKNOWN, Code.DEADLINE_EXCEEDED), details
        assert "Error" not in details and "Traceback" not in details
    assert others_are_answered(cluster)


@pytest.mark.parametrize("method", REQUESTS)
def test_an_oversized_message_is_refused(cluster, method):
    with channel_for(cluster, method) as channel:
        for _ in range(3):
            assert send(channel, method, [bytes(40 << 20)])[0] == Code.RESOURCE_EXHAUSTED


def test_an_endless_payload_is_refused_before_it_is_read(cluster):
    chunk = bytes(CHUNK_BYTES)
    status = wire.AttendRequest(status=wire.Status())
    starts = {
        "CoordinatorService/Attend": [status, wire.AttendRequest(payload_size=1 << 40)],
        "CoordinatorService/Ask": [
            wire.AskRequest(spec=spec_for(COUNT), timeout=9, payload_size=1 << 40)
        ],
    }
    for method, start in starts.items():
        with channel_for(cluster, method) as channel:
            code, details = send(channel, method, [*start, REQUESTS[method](chunk=chunk)])
        assert (code, "over the limit" in details) == (Code.INVALID_ARGUMENT, True)
    with channel_for(cluster, "Link") as channel:
        offer = LinkRequest(share=Share(round="0" * 32), payload_size=1 << 40)
        link = channel.stream_stream("/tgdp.wire.v1.PeerService/Link")
        assert b"does not know this round" in next(
            link(iter([offer.SerializeToString()]), metadata=METADATA)
        )


def test_a_flood_is_cut_off_while_others_are_answered(cluster):
    method = "CoordinatorService/Attend"
    with channel_for(cluster, method) as channel, ThreadPoolExecutor() as pool:
        statuses = (wire.AttendRequest(status=wire.Status(capacity=n + 1)) for n in range(10**6))
        flood = pool.submit(send, channel, method, statuses)
        assert others_are_answered(cluster)
        assert flood.result()[0] == Code.RESOURCE_EXHAUSTED


def test_a_member_that_says_nothing_stalls_no_one(cluster):
    method, done = "CoordinatorService/Attend", []

    def silence():
        yield wire.AttendRequest(status=wire.Status(capacity=1000, columns=["bucket"]))
        eventually(lambda: done, 60)

    time.sleep(1)  # for the allowance of calls that other tests have spent
    with channel_for(cluster, method) as channel, ThreadPoolExecutor() as pool:
        pool.submit(send, channel, method, silence())
        try:
            eventually(lambda: "rogue" in online(cluster.client()))
            result, counted = count_buckets(cluster.client(), GRAPH, timeout=20)
        finally:
            done.append(True)
    assert (counted, result.absent) == (HONEST, {"rogue": "it did not answer in time"})
    assert result.seconds < 10


def test_a_garbled_coordinator_neither_stops_a_node_nor_makes_it_log_an_exception():
    graph, rng = nx.path_graph(["ann", "bob"]), random.Random(0)
    with (
        LocalCluster(graph, budget=PLENTY, processes=1) as own,
        closing(LyingCoordinator(own)) as liar,
    ):
        for _ in range(1500):
            spec = spec_for(COUNT, rng.randbytes(16).hex())
            role = {"receivers": [liar.receiver("ann")], "senders": [liar.receiver("ann").id]}
            times = {"attempt": 1, "seconds": 5, "patience": 5, "weight": 1 << 16}
            sound = {
                "assignment": {"spec": spec, **role, **times},
                "commit": {"round": spec.round, "attempt": 1},
                "excused": {"round": spec.round},
                "agreed": {"round": spec.round},
                "finished": {"round": spec.round},
            }
            for kind, fields in sound.items():
                message = getattr(wire.AttendResponse(**{kind: fields}), kind)
                liar.send("ann", **{kind: garble(message, rng, 0.08)})
        spec = spec_for(COUNT)
        answer = liar.assign("ann", spec, [liar.receiver("bob")])
        assert answer.HasField("ready") or "too many rounds" in answer.withdrawal.reason
        assert not any("Traceback" in log.read_text() for log in own.directory.glob("logs/*"))
