"""Watches all that leaves each node, and checks the seven promises against it.

It takes no node's word: what a broadcast holds is worked out from its numbers, and what was
charged is read from the ledger's table.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from coordinator.archive import Record
from tests.faults.scheduler import DISK_FULL
from tgdp.audit import verify
from tgdp.identity import id_of
from tgdp.limits import MAX_OPEN_ROUNDS
from tgdp.noise import Randomness
from tgdp.protocol.outcomes import State
from tgdp.protocol.spec import derive_contract
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.v1.round_pb2 import Statement


class Broken(AssertionError):
    """`promise` names one of the seven, or is "checks" for what a node should have refused."""

    def __init__(self, promise, how):
        super().__init__(f"{promise}: {how}")
        self.promise = promise


def require(holds, promise, how):
    if not holds:
        raise Broken(promise, how)


@dataclass
class Draw:
    mechanism: object
    weight: int
    noise: np.ndarray
    used: bool = False


@dataclass
class Seen:
    """A broadcast, and the noise that was really in it."""

    senders: tuple
    draw: Draw


class Oracle:
    def __init__(self, world):
        self.world = world
        # By node and round.
        self._accepted = {}
        self._sent = defaultdict(dict)
        self._taken = defaultdict(lambda: defaultdict(list))
        self._closed = {}
        self._broadcasts = defaultdict(dict)
        self._draws = defaultdict(list)
        self.outcomes = {}
        # All that outsiders can observe, apart from the noised numbers.
        self.trace = []

    def contract(self, node, round_id):
        accepted = self._accepted.get((node.id, round_id))
        return accepted and accepted[1]

    def has_outcome(self, round_id):
        return round_id in self.outcomes

    # Observations

    def drew(self, node, mechanism, weight, noise):
        require(noise.dtype.kind == "i", "exact noise", "noise is not integer")
        self._draws[node.id].append(Draw(mechanism, weight, noise.copy()))

    def told_owner(self, text):
        require(DISK_FULL in text, "checks", f"a node had an internal error: {text}")

    def called(self, node, receiver, share, payload):
        peer = id_of(receiver.public_key)
        self._observe(node, peer, share and share.SerializeToString(), len(payload))
        if not share:
            return
        require(
            peer in node.trusts, "route", f"{node.name} sent a share to a key it does not trust"
        )
        self._require_charge(node, share.round)
        earlier = self._sent[node.id, share.round].setdefault(peer, (share.seeded, bytes(payload)))
        require(earlier == (share.seeded, bytes(payload)), "once", "a receiver got two shares")
        whole = [seeded for seeded, _ in self._sent[node.id, share.round].values() if not seeded]
        require(len(whole) <= 1, "once", f"{node.name} contributed twice to one round")

    def acknowledged(self, node, sender, share, payload):
        self._taken[node.id, share.round][sender.id].append((share.seeded, payload))
        closed, senders = self._closed.get((node.id, share.round), (None, ()))
        if closed is node.life.participant._rounds.get(share.round):
            require(sender.id in senders, "checks", "a share was acknowledged too late to count")

    def told(self, node, message, payload):
        kind = message.WhichOneof("body")
        body = getattr(message, kind)
        if kind == "broadcast":
            statement = Statement.FromString(body.statement)
            self._observe(node, statement.weight, tuple(statement.senders), len(payload))
            self._broadcast(node, body.round, statement, bytes(payload))
            return
        require(not payload, "silence", "something other than a broadcast had a payload")
        self._observe(node, message.SerializeToString())
        open_rounds = node.life.participant.open_rounds
        require(open_rounds <= 2 * MAX_OPEN_ROUNDS, "checks", "a node holds too many rounds")
        if kind == "committed":
            self._require_charge(node, body.round)
        elif kind == "collected":
            closed = node.life.participant._rounds[body.round]
            self._closed[node.id, body.round] = closed, set(body.ids)

    def ended(self, round_id, life, asked, record):
        self.outcomes[round_id] = record
        if not life.frozen_until:
            late = self.world.clock.now - asked > self.world.timeout
            require(not late, "honest answer", "a round ended after its deadline")

    def overdue(self, round_id, life):
        require(life.frozen_until, "honest answer", f"round {round_id} outlived its deadline")

    def _observe(self, node, *facts):
        self.trace.append((self.world.clock.now, node.name, *facts))

    # Checks as things happen

    def accepted(self, node, offer):
        """A node should accept only what it can go through with: refusing later costs budget."""
        round_id = offer.spec.round
        if self._accepted.get((node.id, round_id), [None])[0] is offer:
            return
        contract = derive_contract(offer.spec)
        # A replay may be prepared again, but the first charge stands for the round.
        if round_id not in dict(self.world.disks.charges(node.index)):
            self._accepted[node.id, round_id] = offer, contract
        require(contract.terms.query.unit == "node", "budget", "it accepted a forbidden unit")
        require(contract.terms.query.epsilon <= node.policy.budget, "checks", "it cannot pay")
        for receiver in offer.receivers:
            require(0 < receiver.weight <= FULL_WEIGHT, "checks", "a weight is out of range")
            allowed = receiver.id == node.id or receiver.id in node.ever_trusted
            require(allowed, "checks", "it accepted a stranger as receiver")
            if receiver.id == node.id:
                keeps = node.id in offer.senders and receiver.weight <= offer.weight
                require(keeps, "checks", "it accepted a share of its own that it would refuse")

    def committing(self, node, offer, commit):
        require(offer.attempt == commit.attempt, "checks", "it pays for routes that were replaced")
        peers = {receiver.id for receiver in offer.receivers} - {node.id}
        require(peers <= node.trusts, "checks", "it pays for a route that it no longer trusts")

    def _require_charge(self, node, round_id):
        charges = self.world.disks.charges(node.index)
        cost = self.contract(node, round_id).terms.query.epsilon
        require((round_id, cost) in charges, "budget", f"{node.name}'s data left before its charge")
        require(sum(c for _, c in charges) <= node.policy.budget, "budget", "it overspent")

    def _broadcast(self, node, round_id, statement, values):
        known = self._broadcasts[node.id, round_id]
        senders = tuple(statement.senders)
        if (values, senders) in known or node.corrupt or not self.world.holds_buckets:
            return
        require(not known, "once", f"{node.name} made two different broadcasts in one round")
        offer, contract = self._accepted[node.id, round_id]
        require(
            set(senders) <= set(offer.senders), "checks", "it summed a sender that is not listed"
        )
        if node.id in senders:
            self._require_charge(node, round_id)
        rests = [contract.to_words(values)]
        for sender in senders:
            shares = self._shares(self.world.by_id[sender], node, contract)
            rests = [rest - share for rest in rests for share in shares]
        for draw in self._draws[node.id]:
            if not draw.used and any(np.array_equal(draw.noise, rest) for rest in rests):
                draw.used = True
                known[values, senders] = Seen(senders, draw)
                return
        raise Broken(
            "noise", f"{node.name}'s broadcast is not its senders' shares plus fresh noise"
        )

    def _shares(self, sender, receiver, contract):
        """What `receiver` may hold of `sender`: one share, unless that sender is corrupt."""
        if sender is receiver:
            sent = self._sent[sender.id, contract.round].values()
            return [self._value(sender, contract) - sum(_words(contract, *s) for s in sent)]
        taken = dict.fromkeys(self._taken[receiver.id, contract.round][sender.id])
        lengths = contract.vector_bytes, contract.value_bytes
        fitting = [s for s in taken if s[0] or len(s[1]) in lengths]
        return [_words(contract, *share) for share in fitting]

    def _value(self, node, contract):
        value = np.zeros(contract.terms.dimension, contract.word)
        value[node.index] = contract.terms.steps
        return value

    # Checks at the end

    def check_all(self):
        world = self.world
        for node in world.nodes:
            charges = world.disks.charges(node.index)
            require(sum(c for _, c in charges) <= node.policy.budget, "budget", "it overspent")
            require(len(dict(charges)) == len(charges), "once", "a round was charged twice")
            require(not node.life.participant.open_rounds, "checks", "a round was never dropped")
        if not world.holds_buckets:
            return
        for (node, round_id), (_, contract) in self._accepted.items():
            self._check_noise(world.by_id[node], round_id, contract)
        if world.adversary.is_absent:
            for round_id, record in self.outcomes.items():
                self._check_answer(round_id, record)

    def _check_noise(self, node, round_id, contract):
        """If outsiders can add up all of a node's shares, honest noise of weight 1 covers them."""
        peers = self.world.by_id
        if node.corrupt or sum(peers[p].corrupt for p in node.ever_trusted) > node.policy.tolerate:
            return
        sent = self._sent[node.id, round_id]
        holders = [*sent] if any(not seeded for seeded, _ in sent.values()) else [*sent, node.id]
        cover = 0
        for holder in (h for h in holders if not peers[h].corrupt):
            seen = [s for s in self._broadcasts[holder, round_id].values() if node.id in s.senders]
            if not seen:
                return  # that share never came out, and it masks the others
            draw = seen[0].draw
            cover += draw.weight if draw.mechanism.scale >= contract.terms.mechanism.scale else 0
        require(
            cover >= FULL_WEIGHT, "noise", f"{node.name}'s data came out under too little noise"
        )

    def _check_answer(self, round_id, record):
        world = self.world
        if not isinstance(record, Record):
            require(DISK_FULL in str(record), "honest answer", f"the analyst got {record!r}")
            return
        outcome, state = record.outcome, State(record.outcome.state)
        charged = [n.name for n in world.nodes if dict(world.disks.charges(n.index)).get(round_id)]
        if world.is_calm:
            broke = {name for name, reason in outcome.absent.items() if "budget" in reason}
            require(broke == set(outcome.absent), "honest answer", "a node was left out needlessly")
            require(set(charged) == set(outcome.included), "honest answer", "a charge was wasted")
        if state is not State.ANSWERED:
            stored = state is not State.RUNNING
            require(
                outcome.failure or not stored, "honest answer", "a round failed without a cause"
            )
            require(state is not State.REFUSED or not charged, "budget", "a refusal was charged")
            return

        named = Counter([*outcome.included, *outcome.absent])
        require(named == Counter(n.name for n in world.nodes), "honest answer", "a node is unnamed")
        record = record if record.words else world.coordinator.life.archive.find(round_id, True)
        words = b"".join(record.words)
        verify(outcome, record.estimate, record.groups, words)
        contract = derive_contract(outcome.spec)
        total = (
            np.frombuffer(words, contract.word).reshape(-1, contract.terms.dimension).sum(axis=0)
        )
        for group in record.groups.groups:
            for broadcast in group.broadcasts:
                [seen] = self._broadcasts[id_of(broadcast.public_key), round_id].values()
                total -= seen.draw.noise
        truth = sum(self._value(n, contract) for n in world.nodes if n.name in outcome.included)
        require(
            np.array_equal(total, truth), "honest answer", "the total is not that of those named"
        )


def _words(contract, seeded, payload):
    if seeded:
        return Randomness(payload).words(contract.terms.dimension, contract.word)
    return contract.to_words(payload)
