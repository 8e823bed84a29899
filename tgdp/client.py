"""The analyst's client. Its calls block, and work from any thread and inside a notebook."""

import secrets
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tgdp.audit import NotVerified, Verification, verify
from tgdp.connection import Connection, Unreachable
from tgdp.errors import InputError
from tgdp.files import PathLike
from tgdp.limits import DEFAULT_TIMEOUT, MAX_HISTORY, check_timeout
from tgdp.overview import NodeInfo, PastRound, read_nodes, read_past_round
from tgdp.profile import Profile
from tgdp.protocol.outcomes import unpack_shapes
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import check_round_id, pack_parameters
from tgdp.queries import Query, epsilon_for_width
from tgdp.results import Prediction, Result, read_prediction, read_result
from tgdp.wire.payloads import frames, with_payloads
from tgdp.wire.v1 import coordinator_pb2 as wire
from tgdp.wire.v1.round_pb2 import Outcome, Spec

# The coordinator ends a round by its deadline. These allow for the journey there and back.
_SLACK_SECONDS = 2.0
_SLOWEST_BYTES_PER_SECOND = 1e6
_FETCH_SECONDS = 600.0
# Small enough for nearly any budget, when only the plan is wanted.
PROBING_EPSILON = "0.001"


def connect(profile: PathLike) -> "Client":
    """A client for the profile that `tgdp login` made in this directory."""
    return Client(Profile(profile))


def new_round_id() -> str:
    return secrets.token_hex(16)


class Client:
    """Each statistic's method takes the query's options and those of `run`, and returns a Result.

    With `dry_run=True` it takes those of `predict` instead, and returns a Prediction.
    """

    def __init__(self, profile: Profile) -> None:
        self._connection = Connection(profile)

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def count(self, **options: Any) -> Any:
        return self.query("count", **options)

    def sum(self, column: str, **options: Any) -> Any:
        return self.query("sum", column, **options)

    def mean(self, column: str, **options: Any) -> Any:
        return self.query("mean", column, **options)

    def variance(self, column: str, **options: Any) -> Any:
        return self.query("variance", column, **options)

    def histogram(self, column: str, **options: Any) -> Any:
        return self.query("histogram", column, **options)

    def quantile(self, column: str, **options: Any) -> Any:
        return self.query("quantile", column, **options)

    def vector_sum(self, columns: str | Sequence[str] | None = None, **options: Any) -> Any:
        return self.query("vector-sum", columns, **options)

    def train(
        self, features: Any = None, *, dry_run: bool = False, progress: Any = None, **options: Any
    ) -> Any:
        """Trains a Model, or resumes the one in `checkpoint`. See `tgdp.learning.network.Run`."""
        from tgdp.learning.network import Run

        run = Run(features, **options)
        return run.predict(self) if dry_run else run.train(self, progress)

    def query(
        self, statistic: str, column: object = None, *, dry_run: bool = False, **options: Any
    ) -> Any:
        names = ("protocol", "timeout", "parameters", "width" if dry_run else "round_id")
        settings = {name: options.pop(name) for name in names if name in options}
        if "width" in settings:
            options.setdefault("epsilon", PROBING_EPSILON)
        query = Query.of(statistic, column, **options)
        return self.predict(query, **settings) if dry_run else self.run(query, **settings)

    def run(
        self,
        query: Query,
        *,
        parameters: ArrayLike | None = None,
        protocol: str = "dominating-set",
        timeout: float = DEFAULT_TIMEOUT,
        round_id: str | None = None,
    ) -> Result:
        """Runs one round. With the `round_id` of an earlier one, returns that and pays nothing."""
        request = _request(query, protocol, timeout, round_id or new_round_id())
        if query.features and parameters is not None:
            query.check_parameters(np.size(parameters))
        try:
            return read_result(*self._ask(request, parameters))
        except Unreachable as error:
            if not error.maybe_received:
                raise
            advice = f"The round may have run: `tgdp result {request.spec.round}` fetches it"
            raise Unreachable(f"{error}. {advice}", maybe_received=True) from None

    def predict(
        self,
        query: Query,
        *,
        parameters: ArrayLike | None = None,
        protocol: str = "dominating-set",
        timeout: float = DEFAULT_TIMEOUT,
        width: float | None = None,
        rounds_ahead: int = 1,
    ) -> Prediction:
        """Prepares a round and drops it, at no cost.

        With `width`, the prediction is for the smallest epsilon that gives an interval so narrow.
        Nodes take part only if their budgets cover `rounds_ahead` such rounds.
        """

        def rehearse(rehearsed: Query) -> Outcome:
            request = _request(rehearsed, protocol, timeout, new_round_id())
            request.dry_run, request.rounds_ahead = True, rounds_ahead
            return self._ask(request, parameters)[0]

        outcome = rehearse(query)
        prediction = read_prediction(outcome)
        if width is None:
            return prediction
        spec, shapes = outcome.spec, unpack_shapes(outcome)
        epsilon = epsilon_for_width(query, spec.nodes, spec.rows, shapes, width)
        return read_prediction(rehearse(query.with_epsilon(epsilon)))

    def result(self, round_id: str) -> Result:
        """A round's result, waiting for it if the round is still running."""
        [(response, estimate)] = self._fetch(round_id, with_evidence=False)
        return read_result(response.outcome, estimate)

    def past_round(self, round_id: str) -> PastRound:
        """How a round ended, whether or not it was answered. Waits if it is still running."""
        [(response, estimate)] = self._fetch(round_id, with_evidence=False)
        return read_past_round(response.outcome, estimate)

    def verify(self, round_id: str) -> Verification:
        """Recomputes a result from its signed broadcasts, and raises if it does not follow."""
        (published, estimate), (evidence, words) = self._fetch(round_id, with_evidence=True)
        read_result(published.outcome, estimate)
        if published.outcome.spec.round != round_id:
            raise NotVerified("the coordinator sent another round than the one asked for")
        return verify(published.outcome, estimate, evidence.evidence, words)

    def history(self, limit: int = 20) -> list[PastRound]:
        """The latest rounds, newest first."""
        if not 0 < limit <= MAX_HISTORY:
            raise InputError(f"a history lists 1 to {MAX_HISTORY:,} rounds")
        request = wire.HistoryRequest(limit=limit)
        listed = self._connection.call(
            lambda stub, **options: list(with_payloads(stub.History(request, **options)))
        )
        return [read_past_round(response.outcome, estimate) for response, estimate in listed]

    def nodes(self, with_roles: bool = False) -> list[NodeInfo]:
        """Every enrolled node: whether it is online, whom it trusts, what budget it has left."""
        return read_nodes(self._connection.survey(with_roles))

    def _ask(
        self, request: wire.AskRequest, parameters: ArrayLike | None
    ) -> tuple[Outcome, Payload]:
        payload: Payload = b""
        if parameters is not None:
            form, payload = pack_parameters(parameters)
            request.spec.parameters.CopyFrom(form)
        seconds = request.timeout + _SLACK_SECONDS + 3 * len(payload) / _SLOWEST_BYTES_PER_SECOND
        [(response, estimate)] = self._connection.call(
            lambda stub, **options: list(
                with_payloads(stub.Ask(frames(request, payload), **options))
            ),
            seconds,
        )
        return response.outcome, estimate

    def _fetch(
        self, round_id: str, with_evidence: bool
    ) -> list[tuple[wire.FetchResponse, Payload]]:
        check_round_id(round_id)
        request = wire.FetchRequest(round=round_id, with_evidence=with_evidence)
        return self._connection.call(
            lambda stub, **options: list(with_payloads(stub.Fetch(request, **options))),
            _FETCH_SECONDS,
        )


def _request(query: Query, protocol: str, timeout: float, round_id: str) -> wire.AskRequest:
    check_timeout(timeout)
    check_round_id(round_id)
    spec = Spec(round=round_id, query_json=query.to_json())
    return wire.AskRequest(spec=spec, protocol=str(protocol), timeout=timeout)
