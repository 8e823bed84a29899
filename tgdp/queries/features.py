"""The public description of a model's inputs, and how a table's rows become numbers under it.

All work is on arrays of the table's capacity, and no cell can make it fail.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from reprlib import repr as shown
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError
from tgdp.queries.lattice import Flags, Floats, clamp
from tgdp.queries.options import (
    MAX_CELLS,
    read_bounds,
    read_items,
    read_names,
    read_number,
    read_text,
)
from tgdp.tables import Table, check_labels

VERSION = 1
MAX_EDGES = 100


@dataclass(frozen=True)
class Block:
    """One feature of every row: a `value` within ±1 at one `position` among `width` inputs."""

    width: int
    position: NDArray[np.int16]
    value: Floats | Flags


class Feature(msgspec.Struct, frozen=True, omit_defaults=True):
    """A number within `bounds`, a number in the bins between `edges`, or one of `values`."""

    bounds: tuple[float, float] | None = None
    edges: tuple[float, ...] = ()
    values: tuple[str, ...] = ()

    def names(self, column: str) -> list[str]:
        if self.edges:
            below = f"{column} < {self.edges[0]:.15g}"
            return [below, *(f"{column} >= {edge:.15g}" for edge in self.edges)]
        return [f"{column} = {value}" for value in self.values] or [column]

    def block(self, table: Table, column: str) -> Block:
        """A cell that is missing, unreadable or not listed gives 0."""
        if self.values:
            found = table.positions(column, self.values)
            return Block(len(self.values), np.maximum(found, 0).astype(np.int16), found >= 0)
        numbers, position = table.numbers(column), np.zeros(table.capacity, np.int16)
        if self.bounds:
            return Block(1, position, _centred(numbers, self.bounds))
        for edge in self.edges:
            position += numbers >= edge
        return Block(len(self.edges) + 1, position, np.isfinite(numbers))


class Label(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is predicted: a number within `bounds`, or `positive` against `negative` values."""

    column: str
    bounds: tuple[float, float] | None = None
    positive: tuple[str, ...] = ()
    negative: tuple[str, ...] = ()

    def targets(self, table: Table) -> tuple[Floats, Flags]:
        """Each row's label, as 0 or 1 or with the bounds at ±1, and whether it has one."""
        if self.bounds:
            numbers = table.numbers(self.column)
            return _centred(numbers, self.bounds), np.isfinite(numbers)
        found = table.positions(self.column, self.negative + self.positive)
        return (found >= len(self.negative)).astype(np.float64), found >= 0


@dataclass(frozen=True)
class Features:
    """Build one with `read_features`."""

    label: Label
    inputs: tuple[tuple[str, Feature], ...]

    @property
    def model(self) -> str:
        return "linear" if self.label.bounds else "logistic"

    @property
    def columns(self) -> tuple[str, ...]:
        return (*(column for column, _ in self.inputs), self.label.column)

    @property
    def names(self) -> list[str]:
        """One for each of a model's weights."""
        names = (name for column, feature in self.inputs for name in feature.names(column))
        return ["(intercept)", *names]

    def blocks(self, table: Table) -> list[Block]:
        intercept = Block(1, np.zeros(table.capacity, np.int16), np.ones(table.capacity, bool))
        return [intercept, *(feature.block(table, column) for column, feature in self.inputs)]

    def uncovered(self, table: Table) -> dict[str, int]:
        """For each column, how many cells are missing or not listed. For the table's owner only."""
        covered = {
            column: feature.block(table, column).value
            if feature.values
            else np.isfinite(table.numbers(column))
            for column, feature in self.inputs
        }
        covered[self.label.column] = self.label.targets(table)[1]
        return {name: len(table) - int(np.count_nonzero(cells)) for name, cells in covered.items()}

    def to_dict(self) -> dict[str, Any]:
        whole = {"version": VERSION, "label": self.label, "features": dict(self.inputs)}
        return dict(msgspec.to_builtins(whole))

    def to_json(self) -> str:
        return msgspec.json.encode(self.to_dict()).decode()


def scores(blocks: list[Block], weights: Floats) -> Floats:
    """Each row's inputs times the weights."""
    total, start = np.zeros(len(blocks[0].position)), 0
    for block in blocks:
        total += weights[start:].take(block.position) * block.value
        start += block.width
    return total


def norms(blocks: list[Block]) -> Floats:
    """The L2 norm of each row's inputs."""
    return np.sqrt(sum(np.square(block.value, dtype=np.float64) for block in blocks))


def probabilities(log_odds: Floats) -> Floats:
    # Shifted, because exp is quicker near 0 and slower at its extremes, and rows must not show.
    odds = np.exp(clamp(log_odds, -30, 30) - 40)
    chances: Floats = odds / (odds + np.exp(-40.0))
    return chances


def _centred(numbers: Floats, bounds: tuple[float, float]) -> Floats:
    low, high = bounds
    scaled = (clamp(numbers, low, high) - low) / (high - low)
    return (2 * scaled - 1) * np.isfinite(numbers)


def read_features(given: object, name: str = "features") -> Features:
    """From a mapping laid out as a features file is, or from `Features.to_json`."""
    if isinstance(given, Features):
        return given
    if isinstance(given, str):
        try:
            given = msgspec.json.decode(given)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InputError(f"{name} must be a mapping, or one written as JSON") from None
    whole = _section(given, name, "version", "label", "features")
    if (version := whole.get("version", VERSION)) != VERSION:
        raise InputError(f"{name} has version {shown(version)}, and this tgdp reads {VERSION}")
    listed = whole.get("features")
    if not isinstance(listed, Mapping) or not 0 < len(listed) < MAX_CELLS:
        raise InputError(
            f"[features] must describe 1 to {MAX_CELLS - 1:,} columns, "
            "as in age = { bounds = [0, 100] }"
        )
    inputs = tuple(
        (read_text(column, "a feature's column"), _feature(entry, f"feature {shown(column)}"))
        for column, entry in listed.items()
    )
    features = Features(_label(whole.get("label")), inputs)
    if len(set(map(str.casefold, features.columns))) < len(features.columns):
        raise InputError("a column is described twice, or is both a feature and the label")
    return features


def _section(given: object, name: str, *keys: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{name} must be a table with keys among {', '.join(keys)}")
    for key in given.keys() - keys:
        raise InputError(f"{name} has the key {shown(key)}, and takes only {', '.join(keys)}")
    return given


def _feature(given: object, name: str) -> Feature:
    entry = _section(given, name, "bounds", "edges", "values")
    if len(entry) != 1:
        raise InputError(f"{name} needs exactly one of bounds, edges and values")
    if "bounds" in entry:
        return Feature(bounds=read_bounds(entry["bounds"], f"the bounds of {name}"))
    if "values" in entry:
        values = read_names(entry["values"], f"the values of {name}")
        check_labels(values)
        return Feature(values=values)
    name = f"the edges of {name}"
    edges = tuple(read_number(edge, f"each of {name}") for edge in read_items(entry["edges"], name))
    if not 0 < len(edges) <= MAX_EDGES or any(low >= high for low, high in pairwise(edges)):
        raise InputError(f"{name} must be 1 to {MAX_EDGES} rising numbers")
    return Feature(edges=edges)


def _label(given: object) -> Label:
    entry = _section(given, "[label]", "column", "bounds", "positive", "negative")
    column = read_text(entry.get("column"), "the label's column")
    if entry.keys() == {"column", "bounds"}:
        return Label(column, bounds=read_bounds(entry["bounds"], "the label's bounds"))
    if entry.keys() != {"column", "positive", "negative"}:
        raise InputError(
            "[label] needs its positive and negative values for a logistic model, "
            "or its bounds for a linear one"
        )
    positive = read_names(entry["positive"], "the label's positive values")
    negative = read_names(entry["negative"], "the label's negative values")
    check_labels(positive + negative)
    return Label(column, positive=positive, negative=negative)
