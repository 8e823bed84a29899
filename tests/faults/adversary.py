"""A coordinator that lies, and peers that are corrupt. All that they send is well formed."""

import copy
from collections import defaultdict
from functools import partial

from tgdp.queries import Query
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.v1.coordinator_pb2 import AttendRequest, AttendResponse
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.round_pb2 import Commit, Finished, Ready, Receiver, Senders, Withdrawal


class Adversary:
    """Each schedule's coordinator has a few habits, and follows them for some of the nodes."""

    def __init__(self, world):
        self.world = world
        self.rng = rng = world.rng
        habits = sorted(name for name in vars(Adversary) if name.startswith("lie_"))
        lying = rng.random() < 0.5
        self.habits = rng.sample(habits, rng.choice([1, 1, 2, 3])) if lying else []
        self.victims = {node.id for node in world.nodes if rng.random() < 0.6}
        self.sent = defaultdict(list)
        self.mischief_left = 12
        if rng.random() < 0.3:
            for node in rng.sample(world.nodes, rng.randint(1, 2)):
                node.corrupt = True

    @property
    def is_absent(self):
        return not self.habits and not any(node.corrupt for node in self.world.nodes)

    def coordinator_sends(self, node, message):
        message = copy.deepcopy(message)
        kind = message.WhichOneof("body")
        body = getattr(message, kind)
        if node.id in self.victims:
            for habit in self.habits:
                getattr(self, habit)(node, kind, body)
        self.sent[node.id, body.spec.round if kind == "assignment" else body.round].append(message)
        self.world.to_node(node, message)

    def _send_later(self, node, *messages, delay=None):
        def send():
            for message in messages:
                self.world.to_node(node, message)

        if delay is None:
            delay = self.rng.choice([0.02, 0.05, 0.1, 0.3, 2]) * self.rng.random()
        self.world.clock.after(delay, send)

    def _anyone(self, weight=FULL_WEIGHT):
        peer = self.rng.choice(self.world.nodes)
        return Receiver(id=peer.id, public_key=peer.key.public, address="x:1", weight=weight)

    def _last_assignment(self, node, round_id):
        found = [m for m in self.sent[node.id, round_id] if m.HasField("assignment")]
        return copy.deepcopy(found[-1]) if found else None

    def _some_nodes(self):
        return [node.id for node in self.world.nodes if self.rng.random() < 0.6]

    # Lies about routes and weights

    def lie_routes_to_anyone(self, node, kind, body):
        if kind == "assignment":
            del body.receivers[:]
            body.receivers.append(self._anyone())

    def lie_swaps_a_key(self, node, kind, body):
        if kind == "assignment":
            self.rng.choice(body.receivers).public_key = self._anyone().public_key

    def lie_repeats_a_receiver(self, node, kind, body):
        if kind == "assignment":
            chosen = copy.deepcopy(self.rng.choice(body.receivers))
            del body.receivers[:]
            body.receivers.extend([chosen] * 4)

    def lie_drops_a_receiver(self, node, kind, body):
        if kind == "assignment" and len(body.receivers) > 1:
            del body.receivers[self.rng.randrange(len(body.receivers))]

    def lie_overstates_a_receiver(self, node, kind, body):
        if kind == "assignment":
            del body.receivers[1:]
            body.receivers[0].weight = self.rng.choice([FULL_WEIGHT, 2 * FULL_WEIGHT])

    def lie_lowers_the_noise(self, node, kind, body):
        if kind == "assignment" and body.weight:
            body.weight = FULL_WEIGHT // 8
            if self.rng.random() < 0.7:
                del body.receivers[:]
                body.receivers.append(self._anyone())

    def lie_raises_the_noise(self, node, kind, body):
        if kind == "assignment" and body.weight:
            body.weight = 2 * FULL_WEIGHT

    def lie_changes_the_senders(self, node, kind, body):
        if kind == "assignment":
            body.senders[:] = self._some_nodes()
            body.shared = self.rng.random() < 0.5

    # Lies about the query

    def lie_changes_the_query(self, node, kind, body):
        if kind == "assignment":
            query = Query.from_json(body.spec.query_json)
            other = [
                query.with_epsilon(2),
                query.with_epsilon(2),
                query.with_epsilon(50),
                Query.of("count", epsilon=1, unit="row"),
                Query.of("sum", "nothing", bounds=(0, 1), epsilon=1),
                Query.of("vector-sum", function="f", dimension=1, clip=1, epsilon=1),
            ]
            body.spec.query_json = self.rng.choice(other).to_json()

    def lie_about_time(self, node, kind, body):
        if kind == "assignment":
            body.seconds = self.rng.choice([float("nan"), float("inf"), 0.1])

    # Lies about the order of things

    def lie_commits_regardless(self, node, kind, body):
        if kind == "assignment":
            commit = Commit(round=body.spec.round, attempt=body.attempt + self.rng.randrange(2))
            self._send_later(node, AttendResponse(commit=commit))

    def lie_assigns_again(self, node, kind, body):
        if kind == "commit" and (again := self._last_assignment(node, body.round)):
            again.assignment.attempt += 1
            again.assignment.weight //= self.rng.choice([1, 4])
            commit = Commit(round=body.round, attempt=body.attempt + 1)
            self._send_later(node, again, AttendResponse(commit=commit))

    def lie_asks_twice(self, node, kind, body):
        if kind == "commit" and (again := self._last_assignment(node, body.round)):
            forget = AttendResponse(finished=Finished(round=body.round))
            self._send_later(node, forget, again, AttendResponse(commit=body), delay=0.3)

    def lie_excuses_early(self, node, kind, body):
        if kind == "commit":
            excused = Senders(round=body.round, ids=self._some_nodes())
            self._send_later(node, AttendResponse(excused=excused))

    def lie_agrees_on_others(self, node, kind, body):
        if kind == "agreed":
            self._send_later(node, AttendResponse(agreed=body))
            body.ids[:] = [sender for sender in body.ids if self.rng.random() < 0.7]
        elif kind == "commit":
            agreed = Senders(round=body.round, ids=self._some_nodes())
            self._send_later(node, AttendResponse(agreed=agreed))

    def lie_floods(self, node, kind, body):
        if kind == "assignment" and self.rng.random() < 0.01:
            for number in range(140):
                message = AttendResponse(assignment=body)
                message.assignment.spec.round = f"{0xF000 + number:032x}"
                self._send_later(node, message, delay=0)

    # Corrupt peers run the honest code, see all that it sees, and tamper with what it sends.

    def peer_answers(self, peer, answer):
        return self.rng.choice(["", "no", answer, answer]) if peer.corrupt else answer

    def node_tells(self, node, message, payload):
        kind = message.WhichOneof("body")
        if not node.corrupt or kind == "status" or not self.mischief_left:
            return message, payload
        rng, round_id = self.rng, getattr(message, kind).round
        if rng.random() < 0.5:
            self.mischief_left -= 1
            forge = partial(self._forge_share, node, round_id)
            self.world.clock.after(rng.random() / 10, forge)
        if rng.random() > 0.2:
            return message, payload
        self.mischief_left -= 1
        last, nodes = self._last_assignment(node, round_id), self._some_nodes()
        attempt = (last.assignment.attempt if last else 1) - rng.randrange(2)
        withdrawal = Withdrawal(round=round_id, attempt=attempt, aggregating=rng.random() < 0.5)
        ready = Ready(round=round_id, attempt=attempt, unreached=nodes, dialling=rng.random() < 0.5)
        return rng.choice(
            [
                (AttendRequest(withdrawal=withdrawal), b""),
                (AttendRequest(ready=ready), b""),
                (AttendRequest(collected=Senders(round=round_id, ids=nodes)), b""),
                (AttendRequest(status=node.status()), b""),
                (message, rng.randbytes(rng.choice([0, 8, len(payload)]))),
            ]
        )

    def _forge_share(self, node, round_id):
        rng, contract = self.rng, self.world.oracle.contract(node, round_id)
        if contract and node.life.alive:
            seeded = rng.random() < 0.3
            size = rng.choice([32 if seeded else contract.vector_bytes] * 3 + [8, 9])
            share = Share(round=round_id, digest=contract.digest, weight=1, seeded=seeded)
            key = self._anyone().public_key
            self.world.to_peer(node.life, key, share, rng.randbytes(size), lambda _: None)
