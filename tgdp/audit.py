"""Recomputing a published result from its signed broadcasts, taking nothing else on trust."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from tgdp.errors import TgdpError
from tgdp.protocol.broadcasts import CompleteGroup, check_broadcast, combine, complete_group
from tgdp.protocol.outcomes import pack_answer, pack_shapes
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import Contract, derive_contract
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.v1.round_pb2 import Groups, Outcome


class NotVerified(TgdpError):
    """The published result does not follow from its evidence."""


@dataclass(frozen=True)
class Verification:
    round: str
    broadcasts: int
    participants: int
    # The keys that signed a sum of each participant's shares, by the participant's ID.
    summed_by: dict[str, list[str]]

    def check_route(self, node: str, trusted: Collection[str]) -> None:
        """A node can tell, too, whether its own part was signed by keys that it has pinned."""
        if any(key != node and key not in trusted for key in self.summed_by.get(node, ())):
            raise NotVerified(
                "a key that is not on this node's trust list claims to have summed it"
            )


def verify(outcome: Outcome, estimate: Payload, evidence: Groups, words: Payload) -> Verification:
    contract = derive_contract(outcome.spec)
    try:
        groups = list(_complete_groups(contract, evidence, memoryview(words)))
    except TgdpError as error:
        raise NotVerified(f"the evidence is false: {error}") from None

    members = [member for group in groups for member in group.members]
    if len({member.id for member in members}) != len(members):
        raise NotVerified("a node is counted in two groups")
    if not members or sorted(member.name for member in members) != sorted(outcome.included):
        raise NotVerified("the nodes named in the result are not those that were summed")

    again = Outcome()
    pack_shapes(again, contract.terms, [group.shape for group in groups])
    estimate_again = pack_answer(again, combine(contract, groups))
    for name in ("shapes", "mechanism", "labels"):
        if getattr(outcome, name) != getattr(again, name):
            raise NotVerified(f"the published {name} do not follow from the broadcasts")
    _compare("estimate", np.frombuffer(estimate, "<f8"), np.frombuffer(estimate_again, "<f8"))
    for name in ("stderr", "interval", "sensitivity", "noise_scale"):
        _compare(name, np.array(getattr(outcome, name)), np.array(getattr(again, name)))

    broadcasts = sum(len(group.releases) for group in groups)
    summed_by = {member.id: list(member.receivers) for member in members}
    return Verification(contract.round, broadcasts, len(members), summed_by)


def _complete_groups(
    contract: Contract, evidence: Groups, words: memoryview
) -> Iterator[CompleteGroup]:
    size = contract.vector_bytes
    for group in evidence.groups:
        releases = []
        for broadcast in group.broadcasts:
            releases.append(check_broadcast(contract, broadcast, words[:size]))
            words = words[size:]
        complete = complete_group(group.members, releases)
        # Routes are the coordinator's word. Signed weights show a broadcast that it left out.
        weights = {release.aggregator: release.weight for release in releases}
        if not releases or any(
            sum(weights[u] for u in member.receivers) < FULL_WEIGHT for member in complete.members
        ):
            raise TgdpError("a group lacks some of its broadcasts")
        yield complete


def _compare(name: str, published: np.ndarray, recomputed: np.ndarray) -> None:
    # Machines may differ in the last digits of floating-point functions.
    tolerance = 1e-9 * np.abs(recomputed).max()
    if (
        published.shape != recomputed.shape
        or not (np.abs(published - recomputed) <= tolerance).all()
    ):
        raise NotVerified(f"the published {name} does not follow from the broadcasts")
