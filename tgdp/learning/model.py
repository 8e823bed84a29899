"""A model at any point of its training: its weights, its predictions, and its file.

The file is a numpy .npz. It is also the checkpoint, and holds only what the rounds published.
"""

import io
import math
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tgdp.errors import InputError
from tgdp.files import PathLike, write_whole
from tgdp.learning.arrays import Shapes, Weights, read_named_arrays, unflatten
from tgdp.learning.training import Training
from tgdp.queries import Query
from tgdp.queries.features import Features, norms, probabilities, scores
from tgdp.queries.lattice import Floats
from tgdp.queries.statistics.gradient import ROOM
from tgdp.tables import Table, read_table

FORMAT = 1
_HEADER = "tgdp"
_ARRAYS = ("position", "velocity", "average")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    training: Training
    run: str  # the rounds' ids derive from it; empty for a simulated model
    position: Weights  # where the next round is asked
    velocity: Weights | None = None
    average: Weights | None = None
    rounds: tuple[str, ...] = ()  # the id of each round paid for
    lost: int = 0  # how many of those gave no answer
    participants: int = 0  # in the last answered round
    absent: Mapping[str, str] = field(default_factory=dict)  # from any round, with the last reason
    # The noisy number of rows, or under unit `node` of nodes, that a built-in model learns from.
    examples: float = 0.0
    examples_error: float = 0.0

    @classmethod
    def untrained(cls, training: Training, simulated: bool = False) -> "Model":
        assert training.initial is not None
        return cls(training, "" if simulated else secrets.token_hex(16), training.initial)

    @property
    def finished(self) -> bool:
        return len(self.rounds) >= self.training.query.rounds

    @property
    def weights(self) -> Weights:
        return self.position if self.average is None else self.average

    @property
    def arrays(self) -> list[Weights]:
        """The weights in the shapes that `initial` had."""
        return unflatten(self.weights, self.training.shapes)

    @property
    def features(self) -> Features:
        if not self.training.query.features:
            raise InputError("only a built-in model predicts: load `weights` into your own model")
        return self.training.query.features

    @property
    def coefficients(self) -> dict[str, float]:
        """A built-in model's weights by name. They apply to inputs scaled to ±1."""
        return dict(zip(self.features.names, self.weights.tolist(), strict=True))

    def predict(self, table: Any) -> Floats:
        """For each row, the probability of a positive label, or the label within its bounds.

        `table` is a path, a data frame or a mapping of columns. It need not have the label.
        """
        table, query = as_table(table), self.training.query
        blocks = self.features.blocks(table)
        outputs = scores(blocks, self.weights.astype(float))[: len(table)]
        if bounds := self.features.label.bounds:
            return np.interp(outputs, (-1, 1), bounds)
        fitted = probabilities(outputs)
        if query.unit == "node" or not query.clip:
            return fitted
        # Clipping caps a row's residual, so training settles where a true probability q has
        # q * min(1 - fitted, cap) = (1 - q) * min(fitted, cap). Solving for q undoes that bias.
        cap = ROOM * query.clip / norms(blocks)[: len(table)]
        towards, against = np.minimum(fitted, cap), np.minimum(1 - fitted, cap)
        # A cap below a half sends a whole range to 0.5. The small remainder keeps its order.
        chances: Floats = 0.999 * towards / (towards + against) + 0.001 * fitted
        return chances

    def score(self, table: Any) -> dict[str, float]:
        """Over the `rows` that have a label: `accuracy` and `log_loss`, or `rmse` and `mae`."""
        table, label = as_table(table), self.features.label
        targets, labelled = label.targets(table)
        if not labelled.any():
            raise InputError(
                f"no row of the table has a label in column {label.column!r}: "
                "check its cells against [label]"
            )
        predicted = self.predict(table)[labelled[: len(table)]]
        counts = {"rows": len(predicted), "unlabelled": len(table) - len(predicted)}
        if label.bounds:
            errors = np.abs(predicted - table.numbers(label.column)[labelled])
            return {"rmse": math.sqrt(np.mean(errors**2)), "mae": float(errors.mean()), **counts}
        positive = targets[labelled] == 1
        return {
            "accuracy": float(np.mean((predicted > 0.5) == positive)),
            "log_loss": float(-np.log(np.where(positive, predicted, 1 - predicted)).mean()),
            **counts,
        }

    @property
    def drowned(self) -> bool:
        """Whether a built-in model had too few examples to tell from the noise."""
        return bool(self.training.query.features) and self.examples <= 3 * self.examples_error

    def to_json(self) -> dict[str, Any]:
        """`epsilon` and `delta` are the totals, which also cover a run that has not finished."""
        training, query = self.training, self.training.query
        facts = {
            "model": query.features.model if query.features else "function",
            "description": query.describe(),
            "simulated": not self.run,
            "epsilon": float(query.epsilon),
            "delta": float(query.delta or 0),
            "unit": query.unit,
            "clip": query.clip,
            "learning_rate": training.learning_rate,
            "momentum": training.momentum,
            "dimension": self.weights.size,
            "rounds": query.rounds,
            "rounds_done": len(self.rounds),
            "rounds_lost": self.lost,
            "round_ids": list(self.rounds),
            "participants": self.participants,
            "absent": dict(self.absent),
        }
        if query.features:
            facts |= {
                "examples": self.examples,
                "drowned": self.drowned,
                "coefficients": self.coefficients,
            }
        return facts

    def __repr__(self) -> str:
        query = self.training.query
        return f"Model({query.describe()!r}, rounds={len(self.rounds)} of {query.rounds})"

    def save(self, path: PathLike) -> None:
        """Replaces the file whole: a crash leaves the old one or the new."""
        training = self.training
        facts = {name: getattr(self, name) for name in _Facts.__struct_fields__}
        settings = training.learning_rate, training.momentum, training.shapes, training.start
        arrays = {name: array for name in _ARRAYS if (array := getattr(self, name)) is not None}
        header = _Header(FORMAT, training.query.to_json(), *settings, [*arrays], _Facts(**facts))
        arrays[_HEADER] = np.frombuffer(msgspec.json.encode(header), np.uint8)
        content = io.BytesIO()
        np.savez(content, **arrays)
        try:
            write_whole(Path(path).expanduser().resolve(), content.getbuffer())
        except OSError as error:
            raise OSError(f"cannot write the model to {path}: {error.strerror}") from None


class _Facts(msgspec.Struct):
    run: str
    rounds: tuple[str, ...]
    lost: int
    participants: int
    absent: dict[str, str]
    examples: float
    examples_error: float


class _Versioned(msgspec.Struct):
    version: int


class _Header(_Versioned):
    query: str
    learning_rate: float
    momentum: float
    shapes: Shapes
    start: str
    arrays: list[str]  # a zip file can lose a member without failing a checksum
    facts: _Facts


def load_model(path: PathLike) -> Model:
    """The model that `tgdp train` or `Model.save` wrote, finished or not."""
    arrays = read_named_arrays(path)
    unreadable = InputError(f"{path} is damaged, or is not a tgdp model")
    text = bytes(arrays.pop(_HEADER, b""))
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) != FORMAT:
            raise InputError(
                f"{path} has format version {version}, and this tgdp reads {FORMAT}: "
                "use the release that wrote it, or a later one"
            )
        header = msgspec.json.decode(text, type=_Header)
    except (msgspec.DecodeError, UnicodeError):
        raise unreadable from None
    query = Query.from_json(header.query)
    size = len(query.features.names) if query.features else query.dimension
    if (
        not {"position"} <= arrays.keys() == set(header.arrays) <= set(_ARRAYS)
        or any(np.shape(array) != (size,) or array.dtype.kind != "f" for array in arrays.values())
        or sum(map(math.prod, header.shapes)) != size
    ):
        raise unreadable
    training = Training(query, header.learning_rate, header.momentum, header.shapes, header.start)
    return Model(training, **arrays, **msgspec.structs.asdict(header.facts))  # type: ignore[arg-type]


def as_table(source: Any) -> Table:
    return source if isinstance(source, Table) else read_table(source)
