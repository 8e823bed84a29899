"""What to train and at what privacy. Checked once, then frozen."""

import hashlib
import math
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tgdp.errors import InputError
from tgdp.files import PathLike
from tgdp.learning.arrays import Weights, flatten, read_arrays
from tgdp.queries import Query
from tgdp.queries.features import Features, read_features
from tgdp.queries.options import read_number, read_positive

DEFAULT_ROUNDS = 40
MAX_FEATURES_BYTES = 1 << 20


@dataclass(frozen=True)
class Training:
    """Build one with `Training.of`. Every round asks the same `query`, at new weights."""

    query: Query
    learning_rate: float
    momentum: float
    shapes: tuple[tuple[int, ...], ...]  # of the arrays that the weights stand for
    start: str  # a digest of the initial weights
    initial: Weights | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(
        cls,
        features: Any = None,
        *,
        function: str | None = None,
        initial: Any = None,
        epsilon: object = None,
        delta: object = None,
        rounds: int | None = None,
        unit: str | None = None,
        where: str | None = None,
        clip: object = None,
        learning_rate: object = None,
        momentum: object = None,
    ) -> "Training":
        """A built-in model of `features`, or federated averaging of a `function`'s updates.

        `epsilon` and `delta` are totals for all rounds. An option that is None takes its default.
        """
        if (features is None) == (function is None):
            raise InputError("training needs either a features file or a function with initial")
        if epsilon is None or delta is None:
            raise InputError("training needs epsilon and delta, the totals for all its rounds")
        if features is not None:
            features = load_features(features)
            initial = np.zeros(len(features.names)) if initial is None else initial
        elif initial is None:
            raise InputError("a function needs initial, the model's weights before training")
        weights, shapes = flatten(read_arrays(initial) if _is_path(initial) else initial)
        if features and weights.size != len(features.names):
            raise InputError(
                f"these features take {len(features.names):,} weights, "
                f"and initial has {weights.size:,}"
            )

        usual = _usual_settings(features)
        query = Query.of(
            "gradient" if features else "vector-sum",
            features=features,
            function=function,
            dimension=None if features else weights.size,
            epsilon=epsilon,
            delta=delta,
            rounds=DEFAULT_ROUNDS if rounds is None else rounds,
            unit=unit,
            where=where,
            clip=usual.clip if clip is None else clip,
        )
        rate = usual.learning_rate if learning_rate is None else learning_rate
        inertia = read_number(usual.momentum if momentum is None else momentum, "momentum")
        if not 0 <= inertia < 1:
            raise InputError(f"momentum must be at least 0 and below 1, not {inertia:g}")
        start = hashlib.sha256(weights.data).hexdigest()
        return cls(query, read_positive(rate, "the learning rate"), inertia, shapes, start, weights)

    def differences(self, other: "Training") -> Sequence[str]:
        """The names of the options in which the two differ."""
        ours, theirs = self._options(), other._options()
        return [name for name in ours if ours[name] != theirs[name]]

    def _options(self) -> dict[str, object]:
        asked = ("features", "function", "epsilon", "delta", "rounds", "unit", "where", "clip")
        return {
            **{name: getattr(self.query, name) for name in asked},
            "learning rate": self.learning_rate,
            "momentum": self.momentum,
            "initial": (self.shapes, self.start),
        }


@dataclass(frozen=True)
class _Settings:
    clip: float | None
    learning_rate: float
    momentum: float


def _usual_settings(features: Features | None) -> _Settings:
    """Defaults from public facts alone: tuning on the nodes' data would cost budget."""
    if not features:
        return _Settings(clip=None, learning_rate=1, momentum=0)
    # A row's squared norm is at most this. Gradients and the loss's curvature grow with it.
    size = len(features.inputs) + 1
    if features.model == "logistic":
        return _Settings(round(0.52 * math.sqrt(size), 3), round(6 / size, 6), 0.9)
    return _Settings(round(0.25 * math.sqrt(size), 3), round(1 / size, 6), 0.9)


def load_features(given: Any) -> Features:
    """From the path of a features file, or a mapping laid out as one."""
    if not _is_path(given):
        return read_features(given)
    try:
        return read_features(tomllib.loads(_read_small(given).decode("utf-8-sig")), "the file")
    except UnicodeDecodeError:
        raise InputError(f"{given} is not UTF-8 text: save the features as UTF-8 TOML") from None
    except InputError as error:
        raise InputError(f"{given}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{given} is not a features file in TOML: {error}") from None


def _read_small(path: PathLike) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_FEATURES_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the features: {error.strerror}") from None
    if len(content) > MAX_FEATURES_BYTES:
        raise InputError(f"a features file takes at most {MAX_FEATURES_BYTES:,} bytes")
    return content


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)
