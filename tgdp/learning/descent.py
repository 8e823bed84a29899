"""The training loop, for real rounds and simulated ones alike.

It sees only noisy totals, so nothing here bears on privacy but the number of rounds.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from tgdp.errors import TgdpError
from tgdp.learning.arrays import Weights
from tgdp.learning.model import Model
from tgdp.queries.lattice import Floats
from tgdp.queries.statistics.gradient import COUNTED


@dataclass(frozen=True)
class Total:
    """What one round gave. `values` is None if it was paid for and gave no answer."""

    round: str
    values: Floats | None = None
    stderr: float = 0
    participants: int = 0
    absent: Mapping[str, str] = field(default_factory=dict)


def descend(model: Model, next_total: Callable[[Model], Total]) -> Iterator[Model]:
    """The model after each remaining round. `next_total` sums at the model's `position`."""
    while not model.finished:
        total = next_total(model)
        if total.values is None:
            # It counts all the same: one round more could take the nodes past the total.
            model = replace(model, lost=model.lost + 1)
        elif model.training.query.features:
            model = _step_down_gradient(model, total.values, total.stderr)
        else:
            model = _step(model, total.values / total.participants)
        model = replace(
            model,
            rounds=(*model.rounds, total.round),
            participants=total.participants or model.participants,
            absent={**model.absent, **total.absent},
        )
        yield model


def _step_down_gradient(model: Model, values: Floats, stderr: float) -> Model:
    query, answered = model.training.query, len(model.rounds) - model.lost + 1
    assert query.clip
    count, error = float(values[-1]) / COUNTED / query.clip, stderr / COUNTED / query.clip
    mean = model.examples + (count - model.examples) / answered
    mean_error = error / answered**0.5
    # The noisy count is taken on the high side: too short a step is slow, too long a one diverges.
    divisor = max(max(mean, 0) + mean_error, count - 2 * error, 1)
    model = replace(_step(model, -values[:-1] / divisor), examples=mean, examples_error=mean_error)

    # Averaging the second half of the path cancels much of its noise.
    averaged = min(answered, len(model.rounds) + 1 - query.rounds // 2)
    if averaged < 1:
        return model
    average = model.position if model.average is None else model.average
    return replace(model, average=average + (model.position - average) / averaged)


def _step(model: Model, direction: Floats) -> Model:
    """One step with Nesterov's momentum."""
    training, velocity = model.training, model.velocity
    with np.errstate(over="ignore", invalid="ignore"):
        move: Weights = np.multiply(direction, training.learning_rate, dtype=model.position.dtype)
        if training.momentum:
            velocity = move if velocity is None else training.momentum * velocity + move
            move = move + training.momentum * velocity
        position = model.position + move
    if not np.isfinite(position).all():
        raise TgdpError("the weights overflowed: train anew with a smaller learning rate or clip")
    return replace(model, position=position, velocity=velocity)
