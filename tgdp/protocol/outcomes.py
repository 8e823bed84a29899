"""A round's answer and public facts, to and from their published form."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum

import numpy as np

from tgdp.protocol.shell import Payload
from tgdp.protocol.spec import as_payload
from tgdp.queries import Answer, GroupShape, Terms
from tgdp.wire.v1.round_pb2 import Outcome, RoundState, Shape

# The most numbers that are pushed to every member, or listed in a history.
SHORT_ESTIMATE = 256


class State(Enum):
    RUNNING = RoundState.ROUND_STATE_RUNNING
    ANSWERED = RoundState.ROUND_STATE_ANSWERED
    REFUSED = RoundState.ROUND_STATE_REFUSED
    FAILED = RoundState.ROUND_STATE_FAILED
    PREDICTED = RoundState.ROUND_STATE_PREDICTED


def pack_answer(outcome: Outcome, answer: Answer) -> Payload:
    """Writes all but the estimate into `outcome`, and returns the estimate as its payload."""
    outcome.sensitivity, outcome.noise_scale = answer.sensitivity, answer.noise_scale
    outcome.labels.extend(answer.labels or ())
    outcome.stderr.extend(answer.stderr.tolist())
    outcome.interval.extend(np.ravel(answer.interval).tolist())
    return as_payload(answer.estimate.astype("<f8", copy=False))


def unpack_answer(outcome: Outcome, estimate: Payload) -> Answer:
    ends = outcome.interval
    return Answer(
        labels=tuple(outcome.labels) or None,
        estimate=np.frombuffer(estimate, "<f8"),
        stderr=np.array(outcome.stderr),
        interval=ends[0] if len(ends) == 1 else np.reshape(ends, (-1, 2)),
        sensitivity=outcome.sensitivity,
        noise_scale=outcome.noise_scale,
    )


def pack_shapes(outcome: Outcome, terms: Terms, shapes: Sequence[GroupShape]) -> None:
    weights = {weight for shape in shapes for weight in shape.weights}
    outcome.mechanism = " and ".join(sorted(set(map(terms.mechanism.name, weights))))
    outcome.shapes.extend(Shape(senders=s.senders, weights=s.weights, rows=s.rows) for s in shapes)


def unpack_shapes(outcome: Outcome) -> list[GroupShape]:
    return [GroupShape(s.senders, tuple(s.weights), s.rows) for s in outcome.shapes]


def describe_absent(absent: Mapping[str, str], most: int = 5) -> str:
    """Who and why, with those of one reason together."""
    by_reason = defaultdict(list)
    for name, reason in sorted(absent.items()):
        by_reason[reason].append(name)
    commonest = sorted(by_reason.items(), key=lambda item: -len(item[1]))
    parts = [
        ", ".join(names[:most])
        + (f" and {len(names) - most:,} more" if len(names) > most else "")
        + f" ({reason})"
        for reason, names in commonest[:most]
    ]
    if others := sum(len(names) for _, names in commonest[most:]):
        parts.append(f"{others:,} more for other reasons")
    return "; ".join(parts)
