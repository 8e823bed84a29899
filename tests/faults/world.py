"""One schedule: a small trust graph, a few rounds, and the faults that its seed draws."""

import random
from dataclasses import dataclass, replace
from functools import partial

from tests.faults.adversary import Adversary
from tests.faults.oracle import Oracle
from tests.faults.parties import MOST_NODES, NAMES, SimCoordinator, SimNode
from tests.faults.scheduler import Scheduler
from tgdp.queries import Query
from tgdp.wire.v1.coordinator_pb2 import AskRequest
from tgdp.wire.v1.round_pb2 import Spec

FIRST_QUESTION = 1.0
# Every node has a bucket of its own, so a value that counts twice shows as a 2.
QUERY = Query.of("histogram", "bucket", categories=NAMES, epsilon=1)


@dataclass(frozen=True)
class Faults:
    loss: float = 0
    duplication: float = 0
    # A late message is overtaken by later ones.
    lateness: float = 0
    crash: float = 0
    freeze: float = 0
    cut: float = 0
    full_disk: float = 0

    @classmethod
    def draw(cls, rng):
        if rng.random() < 0.2:
            return cls(duplication=rng.choice([0, 0.2]))
        most = (0.1, 0.2, 0.3, 0.02, 0.01, 0.02, 0.05)
        return cls(*(rng.uniform(0, limit) if rng.random() < 0.4 else 0 for limit in most))


class World:
    timeout = 20.0

    def __init__(self, seed, disks, other_data=False):
        self.rng = rng = random.Random(seed)
        self.clock = Scheduler()
        self.disks = disks
        self.holds_buckets = not other_data
        self.faults = Faults.draw(rng)
        self.failures_left = 6
        count, density = rng.randint(2, MOST_NODES), rng.uniform(0.3, 1)
        kind = rng.choice(["dominating-set", "lp", "robust"])
        self.protocol = rng.choice(["lp", "auto"]) if kind == "robust" else kind
        disks.empty(count)

        self.nodes = [
            SimNode(
                self,
                index,
                budget=rng.choice([1, 2, 10, 10, 10]),
                tolerate=rng.choice([0, 1, 1, 2]) if kind == "robust" else 0,
                receives=rng.random() < 0.9,
                cells=[(), ("?",), ("n0", "x")][index % 3] if other_data else (NAMES[index],),
            )
            for index in range(count)
        ]
        self.by_id = {node.id: node for node in self.nodes}
        self._by_key = {node.key.public: node for node in self.nodes}
        for node in self.nodes:
            # On a ring the LP has fractional weights, which random graphs seldom give.
            ring = {self.nodes[(node.index + step) % count].id for step in (1, -1)}
            drawn = {peer.id for peer in self.nodes if rng.random() < density}
            node.trusts = (ring if kind == "lp" and density > 0.5 else drawn) - {node.id}
            node.ever_trusted = set(node.trusts)
        self.coordinator = SimCoordinator(self)
        self.oracle = Oracle(self)
        self.adversary = Adversary(self)
        self.trust_changes = rng.random() < 0.15
        self._last_arrival = {}

    @property
    def is_calm(self):
        """Repeats are harmless, so with nothing worse everyone should be in the answer."""
        harmless = replace(self.faults, duplication=0) == Faults()
        return harmless and not self.trust_changes and self.adversary.is_absent

    def run(self):
        rng = self.rng
        self.coordinator.start()
        for node in self.nodes:
            node.start()
        for number in range(rng.randint(1, 3)):
            when = FIRST_QUESTION + rng.choice([0, 0.05, 3]) * number
            self.clock.after(when, partial(self._ask, f"{number:032x}"))
        if self.trust_changes:
            for node in self.nodes:
                if node.trusts:
                    untrust = partial(node.untrust, rng.choice(sorted(node.trusts)))
                    self.clock.after(FIRST_QUESTION + rng.uniform(0, 0.3), untrust)
        self.clock.run()
        self.oracle.check_all()
        return self

    def _ask(self, round_id):
        """Like the real client, it asks again under the same id if the coordinator dies."""
        life = self.coordinator.life
        if self.oracle.has_outcome(round_id):
            return
        self.clock.after(self.timeout, partial(self._ask_again, round_id, life))
        if life.alive:
            spec = Spec(round=round_id, query_json=QUERY.to_json())
            request = AskRequest(spec=spec, protocol=self.protocol, timeout=self.timeout)
            ended = partial(self.oracle.ended, round_id, life, self.clock.now)
            life.later(0, lambda: life.rounds.ask(request, b"", "analyst", ended))

    def _ask_again(self, round_id, life):
        if not life.alive:
            self._ask(round_id)
        elif not self.oracle.has_outcome(round_id):
            self.oracle.overdue(round_id, life)
            self.clock.after(self.timeout, partial(self._ask_again, round_id, life))

    # Faults

    def work_time(self):
        return self.rng.uniform(0, 0.01)

    def disk_fails(self):
        return self.rng.random() < self.faults.full_disk

    def maybe_fail(self, party):
        """Called after every step of every party."""
        faults, rng, life = self.faults, self.rng, party.life
        chance = rng.random()
        if chance >= faults.crash + faults.freeze + faults.cut or not self.failures_left:
            return
        self.failures_left -= 1
        pause = rng.choice([0.01, 0.2, 2, 15])
        if chance < faults.crash:
            self.crash(party, pause)
        elif chance < faults.crash + faults.freeze:
            life.frozen_until = self.clock.now + pause
        elif party is not self.coordinator:
            self._disconnect(party)
            self.clock.after(pause, partial(self.connect, party))

    def crash(self, party, pause):
        if party.life.alive:
            party.life.alive = False
            self.clock.after(pause, party.start)
            if party is not self.coordinator and self.rng.random() < 0.7:  # or it goes unnoticed
                self._disconnect(party)

    # The network

    def connect(self, node):
        hub, life = self.coordinator.life, node.life

        def arrive():
            if life.alive and hub.streams.get(node.id) is not life:
                if hub.streams.pop(node.id, None):
                    hub.rounds.disconnected(node.id)
                hub.streams[node.id] = life
                hub.rounds.connected(node.id, node.status())

        if life:
            hub.later(self.rng.uniform(0, 0.1), arrive)

    def _disconnect(self, node):
        hub, life = self.coordinator.life, node.life

        def notice():
            if hub.streams.get(node.id) is life:
                del hub.streams[node.id]
                hub.rounds.disconnected(node.id)

        hub.later(0, notice)

    def to_coordinator(self, node, message, payload):
        hub, life = self.coordinator.life, node.life
        message, payload = self.adversary.node_tells(node, message, bytes(payload))

        def arrive():
            if hub.streams.get(node.id) is life:
                hub.rounds.receive(node.id, message, payload)

        self._carry((node.name, "up"), hub, arrive)

    def to_node(self, node, message):
        if self.coordinator.life.streams.get(node.id) is node.life:
            self._carry((node.name, "down"), node.life, partial(node.life.hear, message, b""))

    def to_peer(self, caller, public_key, share, payload, answered):
        """TLS delivers to the holder of the pinned key, or to no one."""
        peer = self._by_key.get(public_key)
        link_fails = partial(caller.later, self.rng.choice([0.05, 1.5]), partial(answered, None))
        if not peer or not peer.receives or not peer.life.alive:
            link_fails()
            return
        life = peer.life

        def arrive():
            answer = self.adversary.peer_answers(peer, life.answer(caller.party, share, payload))
            if not self._carry((peer.name, caller.party.name), caller, partial(answered, answer)):
                link_fails()

        if not self._carry((caller.party.name, peer.name), life, arrive):
            link_fails()
        # A peer that dies with the request in hand closes the connection.
        caller.later(3, lambda: None if life.alive else answered(None))

    def _carry(self, route, life, arrive):
        rng, faults, now = self.rng, self.faults, self.clock.now
        if rng.random() < faults.loss:
            return False
        in_order = max(now + rng.uniform(0.001, 0.03), self._last_arrival.get(route, 0) + 1e-6)
        self._last_arrival[route] = in_order
        late = rng.choice([0.1, 1, 10]) * rng.random() if rng.random() < faults.lateness else 0
        life.later(in_order - now + late, arrive)
        if rng.random() < faults.duplication:
            life.later(in_order - now + rng.choice([0, 0.1, 1, 10]) * rng.random(), arrive)
        return True
