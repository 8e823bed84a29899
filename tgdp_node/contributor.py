"""The contributor's role: encode the node's data once, and send its shares. Promises 1 and 5.

One is made only after the round has been charged.
"""

import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from tgdp.errors import Refused
from tgdp.protocol.shares import split
from tgdp.protocol.shell import QUICK_NUMBERS, Payload, Pending
from tgdp.protocol.spec import Contract, Parameters, Words, as_payload
from tgdp.queries import encode, encode_vector
from tgdp.wire.v1.peer_pb2 import Share
from tgdp.wire.v1.round_pb2 import Assignment, Receiver
from tgdp_node.context import Node
from tgdp_node.functions import checked_call

RETRY_SECONDS = 0.25


class Contributor:
    def __init__(
        self,
        node: Node,
        contract: Contract,
        assignment: Assignment,
        keep: Callable[[Share, Payload], None],
        give_up: Callable[[str], None],
    ) -> None:
        """`keep` hands a share to this node's own aggregator."""
        self._node = node
        self._contract = contract
        self._keep = keep
        self._give_up = give_up
        # The last one gets the share that is not a seed: the node itself, if it is among them.
        self._receivers = sorted(assignment.receivers, key=lambda r: r.id == node.key.id)
        self._pending: dict[str, Pending] = {}
        self._unacknowledged = {receiver.id for receiver in self._receivers[:-1]}
        self._full_share: Payload = b""
        self._encoding = False
        self._stopped = False

    def start(self, parameters: Parameters | None, seconds: float) -> None:
        node, terms = self._node, self._contract.terms
        table = node.table()
        if not terms.query.function:
            self._encode(partial(encode, terms, table, parameters=parameters))
            return
        function = node.functions[terms.query.function]
        self._pending["function"] = node.shell.detach(
            partial(checked_call, function, table, parameters, terms.dimension), self._returned
        )
        late = TimeoutError(f"it did not return within {seconds:.3g} s")
        self._pending["patience"] = node.shell.later(seconds, partial(self._returned, late))

    def stop(self) -> None:
        self._stopped = True
        self._full_share = b""
        self._cancel_pending()

    def _cancel_pending(self) -> None:
        while self._pending:
            self._pending.popitem()[1].cancel()

    def _returned(self, outcome: NDArray[Any] | BaseException) -> None:
        if self._encoding or self._stopped:
            return
        self._cancel_pending()
        terms = self._contract.terms
        if isinstance(outcome, BaseException):
            self._node.shell.tell_owner(
                f"round {self._contract.round}: function {terms.query.function} counts as zeros:\n"
                + "".join(traceback.format_exception(outcome))
            )
        values = None if isinstance(outcome, BaseException) else outcome
        self._encode(partial(encode_vector, terms, values))

    def _encode(self, encoder: Callable[..., Words]) -> None:
        self._encoding = True
        rng = self._node.randomness()
        query = self._contract.terms.query
        cells = self._node.table().capacity * max(1, len(query.needed_columns))
        self._node.shell.work(
            lambda: split(self._contract, encoder(rng=rng), len(self._receivers), rng),
            self._send_seeds,
            self._failed,
            quick=self._contract.is_short and cells <= QUICK_NUMBERS,
        )

    def _failed(self, error: Exception) -> None:
        self._node.shell.tell_owner(f"round {self._contract.round}: encoding failed: {error!r}")
        self._give_up("it had an internal error")

    def _send_seeds(self, shares: tuple[list[bytes], Words]) -> None:
        seeds, rest = shares
        self._full_share = as_payload(rest)
        for receiver, seed in zip(self._receivers[:-1], seeds, strict=True):
            self._send(receiver, seed)
        if not seeds:
            self._send_full_share()

    def _send_full_share(self) -> None:
        payload, self._full_share = self._full_share, b""
        self._send(self._receivers[-1], payload)

    def _send(self, receiver: Receiver, payload: Payload) -> None:
        """Every retry carries the same bytes."""
        if self._stopped:
            return
        share = Share(
            round=self._contract.round,
            digest=self._contract.digest,
            weight=receiver.weight,
            seeded=receiver is not self._receivers[-1],
        )
        if receiver.id == self._node.key.id:
            try:
                self._keep(share, payload)
            except Refused as refusal:
                self._give_up(f"it could not add its own share: {refusal}")
        elif receiver.id not in self._node.trusted():
            self._give_up("a receiver is no longer on its trust list")
        else:
            answered = partial(self._answered, receiver, payload)
            self._pending[receiver.id] = self._node.shell.call(receiver, share, payload, answered)

    def _answered(self, receiver: Receiver, payload: Payload, refusal: str | None) -> None:
        if self._stopped:
            return
        self._pending.pop(receiver.id, None)
        if refusal is None:
            retry = partial(self._send, receiver, payload)
            self._pending[receiver.id] = self._node.shell.later(RETRY_SECONDS, retry)
        elif refusal:
            self._give_up(f"a receiver refused its share: {refusal[:200]}")
        elif receiver.id in self._unacknowledged:
            self._unacknowledged.remove(receiver.id)
            if not self._unacknowledged:
                self._send_full_share()
