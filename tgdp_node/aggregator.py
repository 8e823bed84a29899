"""The aggregator's role: sum shares as they arrive, add noise once, and broadcast. Promise 2.

What it receives lives in this object alone, is never forwarded, and leaves only through `release`.
"""

from collections.abc import Callable, Collection, Iterable

from tgdp.errors import Refused
from tgdp.protocol.broadcasts import sign_broadcast
from tgdp.protocol.shares import SEED_BYTES, expand
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import Contract, Words, as_payload
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.round_pb2 import Assignment, Broadcast
from tgdp_node.context import Node


class Aggregator:
    def __init__(self, node: Node, contract: Contract, assignment: Assignment) -> None:
        self._node = node
        self._contract = contract
        self._weight = assignment.weight
        self._listed = frozenset(assignment.senders)
        self._awaited = set(self._listed)
        self._summed: set[str] = set()
        self._seeds: dict[str, bytes] = {}
        self._total: Words | None = None
        self._closed = False
        self.arrived: set[str] = set()

    @property
    def has_all(self) -> bool:
        return not self._awaited

    def wants(self, sender: str, share: Share, size: int) -> bool:
        """Whether this share is new; a repeat is acknowledged and ignored. Raises if it is bad."""
        if sender not in self._listed:
            raise Refused("the sender is not in its assignment")
        if share.digest != self._contract.digest:
            raise Refused("it was given other terms for this round")
        if share.weight > self._weight:
            raise Refused("it adds less noise than the sender counts on")
        lengths = self._contract.vector_bytes, self._contract.value_bytes
        if size not in ([SEED_BYTES] if share.seeded else lengths):
            raise Refused("the share has the wrong length")
        if sender in self.arrived:
            return False
        if self._closed:
            raise Refused("the share came too late")
        return True

    def accept(self, sender: str, share: Share, payload: Payload) -> None:
        if not self.wants(sender, share, len(payload)):
            return
        self.arrived.add(sender)
        self._awaited.discard(sender)
        if share.seeded:
            self._seeds[sender] = bytes(payload)
            return
        self._summed.add(sender)
        if self._total is None:
            self._total = self._contract.to_words(payload).astype(self._contract.word)
        else:
            self._total += self._contract.to_words(payload)

    def excuse(self, senders: Iterable[str]) -> None:
        self._awaited.difference_update(senders)

    def close(self) -> None:
        self._closed = True

    def release(
        self, senders: Collection[str], noise: Words
    ) -> Callable[[], tuple[Broadcast, Payload]]:
        """The job that makes this round's one broadcast, of the shares of `senders`."""
        # A sender's full share goes last, once its seeds are acknowledged. So among honest
        # parties, a share that is already in the total is never left out of the agreement.
        if not self._summed <= set(senders) <= self.arrived:
            raise Refused("the agreed senders are not those whose shares it holds")
        seeds = [self._seeds[sender] for sender in self._seeds.keys() & set(senders)]
        summed, self._total, self._seeds = self._total, None, {}

        def job() -> tuple[Broadcast, Payload]:
            total = noise.astype(self._contract.word, copy=False)
            if summed is not None:
                total += summed
            for seed in seeds:
                total += expand(self._contract, seed)
            values = as_payload(total)
            broadcast = sign_broadcast(
                self._node.key, self._contract, self._weight, senders, values
            )
            self._node.shelf.put(broadcast, values)
            return broadcast, values

        return job
