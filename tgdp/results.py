"""What an analyst gets back."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.data_frames import data_frame
from tgdp.errors import Refused, RoundFailed, TgdpError
from tgdp.protocol.outcomes import State, unpack_answer, unpack_shapes
from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import derive_contract
from tgdp.queries import Answer, Query, predict_width
from tgdp.weights import FULL_WEIGHT
from tgdp.wire.v1.round_pb2 import Outcome


@dataclass(frozen=True, eq=False)
class Facts:
    """What is public about a round. All of it describes the groups that were decoded."""

    query: Query = field(repr=False)
    confidence: float
    epsilon: float
    delta: float
    unit: str
    bounds: tuple[float, float] | None
    sensitivity: float
    noise_scale: float
    mechanism: str
    protocol: str
    noise_weight: float
    participants: int
    included: list[str] = field(repr=False)
    absent: dict[str, str] = field(repr=False)
    seconds: float

    def to_json(self) -> dict[str, Any]:
        facts = {field.name: getattr(self, field.name) for field in fields(Facts)}
        return {**facts, "query": self.query.describe()}


@dataclass(frozen=True, eq=False)
class Prediction(Facts):
    """A dry run: who would take part, and how wide the interval would be."""

    interval_width: float
    # What that width assumes about the data; empty if it holds for any.
    assumes: str

    def to_json(self) -> dict[str, Any]:
        width = {"interval_width": self.interval_width, "assumes": self.assumes}
        return {"dry_run": True, **width, **super().to_json()}

    def _repr_html_(self) -> str:
        from tgdp.pages.results import prediction_html

        return prediction_html(self)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Facts):
    """An answer. A single value comes as floats, and several as arrays beside `labels`."""

    round: str
    answer: Answer

    @property
    def labels(self) -> list[str] | None:
        return list(self.answer.labels) if self.answer.labels else None

    @property
    def is_single(self) -> bool:
        return self.answer.labels is None and self.query.dimension is None

    @property
    def estimate(self) -> Any:
        return float(self.answer.estimate[0]) if self.is_single else self.answer.estimate

    @property
    def stderr(self) -> Any:
        return float(self._stderrs[0]) if self.is_single else self._stderrs

    @property
    def interval(self) -> Any:
        """Low and high. With several values each interval is marginal."""
        return tuple(self._intervals[0].tolist()) if self.is_single else self._intervals

    @property
    def _stderrs(self) -> NDArray[np.float64]:
        return np.broadcast_to(self.answer.stderr, self.answer.estimate.shape)

    @cached_property
    def _intervals(self) -> NDArray[np.float64]:
        ends = self.answer.interval
        return self.answer.estimate[:, None] + [-ends, ends] if isinstance(ends, float) else ends

    def rows(self, most: int | None = None) -> list[tuple[Any, ...]]:
        """Label, estimate, low, high and standard error of each value."""
        numbers = np.c_[self.answer.estimate[:most], self._intervals[:most], self._stderrs[:most]]
        labels = self.labels or ([self.query.statistic] if self.is_single else range(len(numbers)))
        return [(str(label), *row) for label, row in zip(labels, numbers.tolist(), strict=False)]

    def to_json(self) -> dict[str, Any]:
        numbers = {
            name: np.asarray(getattr(self, name)).tolist()
            for name in ("estimate", "interval", "stderr")
        }
        labels = {} if self.is_single else {"labels": self.labels}
        return {"round": self.round, **labels, **numbers, **super().to_json()}

    def to_pandas(self) -> Any:
        """A data frame with a row for each value."""
        return data_frame(self.rows(), ["label", "estimate", "low", "high", "stderr"])

    def _repr_html_(self) -> str:
        from tgdp.pages.results import result_html

        return result_html(self)

    def __repr__(self) -> str:
        with np.printoptions(precision=6, threshold=20):
            return (
                f"Result({self.query.describe()!r}, estimate={self.estimate}, "
                f"interval={self.interval}, epsilon={self.epsilon:g}, "
                f"participants={self.participants})"
            )


def read_result(outcome: Outcome, estimate: Payload) -> Result:
    """Raises the round's own error if it gave no answer."""
    _expect(State.ANSWERED, outcome)
    if not estimate:
        raise TgdpError(
            "that round was answered, but the coordinator keeps only its newest long vectors"
        )
    answer = unpack_answer(outcome, estimate)
    query = Query.from_json(outcome.spec.query_json)
    facts = _facts(outcome, query, answer.sensitivity, answer.noise_scale)
    return Result(**facts, round=outcome.spec.round, answer=answer)


def read_prediction(outcome: Outcome) -> Prediction:
    _expect(State.PREDICTED, outcome)
    terms, shapes = derive_contract(outcome.spec).terms, unpack_shapes(outcome)
    share = terms.statistic.scale(len(outcome.included)) / float(terms.statistic.span)
    facts = _facts(outcome, terms.query, terms.sensitivity * share, terms.noise_scale * share)
    return Prediction(
        **facts, interval_width=predict_width(terms, shapes), assumes=terms.width_assumes
    )


def _expect(state: State, outcome: Outcome) -> None:
    if outcome.state == State.REFUSED.value:
        raise Refused(f"refused, at no cost: {outcome.failure}", outcome.absent)
    if outcome.state != state.value:
        cause = outcome.failure or "the coordinator did not store its result"
        raise RoundFailed(f"round {outcome.spec.round} failed: {cause}", outcome.absent)


def _facts(
    outcome: Outcome, query: Query, sensitivity: float, noise_scale: float
) -> dict[str, Any]:
    return {
        "query": query,
        "confidence": query.confidence,
        "epsilon": float(query.epsilon),
        "delta": float(query.delta or 0),
        "unit": query.unit,
        "bounds": query.bounds,
        "sensitivity": sensitivity,
        "noise_scale": noise_scale,
        "mechanism": outcome.mechanism,
        "protocol": outcome.protocol,
        "noise_weight": sum(sum(shape.weights) for shape in outcome.shapes) / FULL_WEIGHT,
        "participants": len(outcome.included),
        "included": sorted(outcome.included),
        "absent": dict(sorted(outcome.absent.items())),
        "seconds": outcome.seconds,
    }
