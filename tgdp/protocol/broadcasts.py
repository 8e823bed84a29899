"""Signing broadcasts, checking them, and combining them into an answer.

The coordinator runs this on arrival, and any member can run it again on the published evidence.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError

from tgdp.errors import TgdpError
from tgdp.identity import Key, id_of, is_signed
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import Contract
from tgdp.queries import Answer, GroupShape, decode
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.v1.round_pb2 import Broadcast, Member, Statement


class BadBroadcast(TgdpError):
    """A broadcast, or a group's set of them, cannot be part of an answer."""


@dataclass(frozen=True)
class Release:
    """A broadcast that has been checked, with its words."""

    aggregator: str
    weight: int
    senders: frozenset[str]
    broadcast: Broadcast
    values: Payload


@dataclass(frozen=True)
class CompleteGroup:
    """Releases that hold every share of these members, and no other share."""

    members: Sequence[Member]
    releases: Sequence[Release]

    @property
    def shape(self) -> GroupShape:
        return shape_of(self.members, (release.weight for release in self.releases))


def shape_of(senders: Collection[Member], weights: Iterable[int]) -> GroupShape:
    return GroupShape(len(senders), tuple(weights), sum(sender.capacity for sender in senders))


def sign_broadcast(
    key: Key, contract: Contract, weight: int, senders: Iterable[str], values: Payload
) -> Broadcast:
    statement = Statement(
        digest=contract.digest,
        weight=weight,
        mechanism=contract.terms.mechanism.name(weight),
        senders=sorted(senders),
        values_sha256=hashlib.sha256(values).digest(),
    ).SerializeToString()
    signature = key.sign(b"tgdp broadcast\0", statement)
    return Broadcast(
        round=contract.round, public_key=key.public, statement=statement, signature=signature
    )


def check_broadcast(contract: Contract, broadcast: Broadcast, values: Payload) -> Release:
    public = broadcast.public_key
    if not is_signed(public, b"tgdp broadcast\0", broadcast.statement, broadcast.signature):
        raise BadBroadcast("a broadcast's signature is wrong")
    try:
        signed = Statement.FromString(broadcast.statement)
    except DecodeError:
        raise BadBroadcast("a broadcast's statement is malformed") from None
    if signed.digest != contract.digest:
        raise BadBroadcast("a broadcast was made for another round or other terms")
    mechanism = contract.terms.mechanism
    if not 0 < signed.weight <= FULL_WEIGHT or signed.mechanism != mechanism.name(signed.weight):
        raise BadBroadcast("a broadcast names other noise than the round's")
    if len(values) != contract.vector_bytes:
        raise BadBroadcast("a broadcast has the wrong length")
    if hashlib.sha256(values).digest() != signed.values_sha256:
        raise BadBroadcast("a broadcast's values are not the ones that were signed")
    return Release(id_of(public), signed.weight, frozenset(signed.senders), broadcast, values)


def complete_group(members: Iterable[Member], releases: Sequence[Release]) -> CompleteGroup:
    """The members that `releases` add up to. With one share missing, the total would be a mask."""
    by_id = {member.id: member for member in members}
    summed_by = defaultdict(list)
    for release in releases:
        if release.aggregator not in by_id or release.weight != by_id[release.aggregator].weight:
            raise BadBroadcast("a broadcast does not have the weight that was planned")
        if not release.senders:
            raise BadBroadcast("a broadcast sums no sender")
        for sender in release.senders:
            summed_by[sender].append(release.aggregator)
    for sender, aggregators in summed_by.items():
        if sender not in by_id or sorted(aggregators) != sorted(by_id[sender].receivers):
            raise BadBroadcast("the sender lists of a group's broadcasts disagree")
    return CompleteGroup([member for member in by_id.values() if member.id in summed_by], releases)


def combine(contract: Contract, groups: Sequence[CompleteGroup]) -> Answer:
    totals = []
    for group in groups:
        first, *others = (contract.to_words(release.values) for release in group.releases)
        totals.append(sum(others, first))
    return decode(contract.terms, [group.shape for group in groups], totals)
