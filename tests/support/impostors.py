"""Parties that a test plays itself, over real TLS, against real daemons."""

import queue
import secrets
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc

from coordinator.enrolment import AUTHORITY_NAME
from coordinator.home import Home
from tests.support.clusters import kill
from tests.support.commands import eventually
from tgdp.profile import Profile
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.addresses import Address
from tgdp.wire.channels import METADATA, open_channel
from tgdp.wire.serving import caller_id
from tgdp.wire.tls import root_certificate, server_credentials
from tgdp.wire.v1 import coordinator_pb2_grpc, peer_pb2_grpc
from tgdp.wire.v1.coordinator_pb2 import AttendResponse
from tgdp.wire.v1.peer_pb2 import LinkRequest, LinkResponse
from tgdp.wire.v1.round_pb2 import Assignment, Commit, Finished, Receiver, Spec


def serve(add_servicer, servicer, credentials, address="127.0.0.1:0"):
    server = grpc.server(ThreadPoolExecutor(32))
    add_servicer(servicer, server)
    port = server.add_secure_port(address, credentials)
    server.start()
    return server, f"127.0.0.1:{port}"


def spec_for(query, round_id=None):
    round_id = round_id or secrets.token_hex(16)
    return Spec(round=round_id, query_json=query.to_json(), nodes=10, rows=10_000)


class LyingCoordinator(coordinator_pb2_grpc.CoordinatorServiceServicer):
    """Kills a cluster's coordinator, and takes its place with its keys."""

    def __init__(self, cluster):
        home = Home(cluster.coordinator)
        self.profiles = {name: Profile(path) for name, path in cluster.nodes().items()}
        self.received = []
        self.statuses = {}
        self._inboxes = defaultdict(list)
        self._outboxes = {}
        kill(cluster.coordinator)
        authority = root_certificate(home.authority.public, AUTHORITY_NAME, home.authority)
        add = coordinator_pb2_grpc.add_CoordinatorServiceServicer_to_server
        self._server, _ = serve(
            add, self, server_credentials(home.key, authority), home.config.listen
        )
        eventually(lambda: len(self.statuses) == len(self.profiles))

    def close(self):
        for outbox in self._outboxes.values():
            outbox.put(None)
        self._server.stop(0).wait()

    def Attend(self, requests, context):
        name = next(n for n, p in self.profiles.items() if p.key.id == caller_id(context))
        outbox = self._outboxes[name] = queue.Queue()

        def read():
            with suppress(grpc.RpcError):
                for request in requests:
                    self.received.append(request)
                    self._inboxes[name].append(request)
                    if request.HasField("status"):
                        self.statuses[name] = request.status
            outbox.put(None)

        threading.Thread(target=read, daemon=True).start()
        yield AttendResponse()
        yield from iter(outbox.get, None)

    def receiver(self, name, weight=FULL_WEIGHT, **lies):
        key = self.profiles[name].key
        true = {"id": key.id, "public_key": key.public, "address": self.statuses[name].address}
        return Receiver(weight=weight, **{**true, **lies})

    def send(self, name, **body):
        self._outboxes[name].put(AttendResponse(**body))

    def assign(self, name, spec, receivers, senders=(), attempt=1, **role):
        """The node's answer: a message with `ready` or `withdrawal`."""
        ids = [self.profiles[sender].key.id for sender in senders]
        role = {"weight": FULL_WEIGHT if senders else 0, "seconds": 60, "patience": 60, **role}
        assignment = Assignment(
            spec=spec, attempt=attempt, receivers=receivers, senders=ids, **role
        )
        self.send(name, assignment=assignment)
        return self.wait(name, spec, "ready", "withdrawal")

    def commit(self, spec, *names, attempt=1):
        for name in names:
            self.send(name, commit=Commit(round=spec.round, attempt=attempt))

    def finish(self, spec, *names):
        for name in names:
            self.send(name, finished=Finished(round=spec.round))

    def wait(self, name, spec, *kinds):
        """Takes the node's next message of one of these kinds about this round."""
        inbox = self._inboxes[name]

        def is_wanted(message):
            kind = message.WhichOneof("body")
            return kind in kinds and getattr(message, kind).round == spec.round

        [message] = eventually(lambda: [m for m in inbox[:] if is_wanted(m)][:1])
        inbox.remove(message)
        return message


class ListeningPeer(peer_pb2_grpc.PeerServiceServicer):
    """Accepts every link, and keeps what arrives. Without `acknowledges`, shares get no answer."""

    def __init__(self, credentials, acknowledges=True):
        self.requests = []
        self._acknowledges = acknowledges
        self._server, self.address = serve(
            peer_pb2_grpc.add_PeerServiceServicer_to_server, self, credentials
        )

    def close(self):
        self._server.stop(0).wait()

    def Link(self, requests, context):
        for request in requests:
            self.requests.append(request)
            if request.HasField("share") and not self._acknowledges:
                return
            yield LinkResponse()


def channel_as(profile, address, peer_key):
    return open_channel(Address.parse(str(address)), peer_key, profile.key, profile.certificate)


def coordinator_channel(profile):
    return channel_as(profile, profile.addresses[0], profile.membership.coordinator_key)


def send_share(profile, receiver, share, payload):
    """The receiver's refusal, or "" for its acknowledgement."""
    request = LinkRequest(share=share, payload_size=len(payload), chunk=payload)
    with channel_as(profile, receiver.address, receiver.public_key) as channel:
        link = peer_pb2_grpc.PeerServiceStub(channel).Link
        return next(link(iter([request]), metadata=METADATA, timeout=30)).refusal
