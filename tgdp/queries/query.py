"""A query: which statistic, of what, at what privacy. Checked once, then frozen."""

from dataclasses import dataclass, fields
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec

from tgdp.errors import InputError
from tgdp.queries.features import Features, read_features
from tgdp.queries.options import MAX_CELLS, READERS
from tgdp.queries.statistics import statistic_named
from tgdp.tables import check_labels, parse_where

FORMAT = 1
MAX_JSON = 500_000
_READERS = {**READERS, "features": read_features}
_ALWAYS_APPLY = {"epsilon", "delta", "unit", "confidence", "rounds", "where", "by", "groups"}


@dataclass(frozen=True)
class Query:
    """Build one with `Query.of` or `Query.from_json`, which check every option."""

    statistic: str
    epsilon: Decimal
    columns: tuple[str, ...] = ()
    delta: Decimal | None = None
    bounds: tuple[float, float] | None = None
    fill: float | None = None
    where: str | None = None
    by: str | None = None
    groups: tuple[str, ...] | None = None
    bins: int | None = None
    categories: tuple[str, ...] | None = None
    q: float | None = None
    clip: float | None = None
    unit: str = "node"
    confidence: float = 0.95
    function: str | None = None
    dimension: int | None = None
    rounds: int = 1
    features: Features | None = None

    @classmethod
    def of(cls, statistic: str, column: object = None, **options: object) -> "Query":
        """The query that these options describe. An option that is None counts as not given."""
        if "columns" in options:
            raise InputError("columns is not an option; pass the names as column")
        if isinstance(column, str) and not statistic_named(statistic).several_columns:
            column = [column]  # a comma is then part of the name
        return cls._checked(statistic, {**options, "columns": column})

    @classmethod
    def from_json(cls, text: str | bytes) -> "Query":
        """Reads `to_json`'s output from a party that need not be honest."""
        if len(text) > MAX_JSON:
            raise InputError(f"a query may take at most {MAX_JSON:,} characters")
        try:
            options = msgspec.json.decode(text, type=dict[str, _Scalar | list[_Scalar]])
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"this is not a query: {error}") from None
        if options.pop("format", None) != FORMAT:
            raise InputError(f"the query is not in format {FORMAT}; run the same version of tgdp")
        return cls._checked(options.pop("statistic", None), dict(options))

    @classmethod
    def _checked(cls, statistic: Any, options: dict[str, object]) -> "Query":
        kind = statistic_named(statistic)
        given: dict[str, Any] = {}
        for name, value in options.items():
            if name not in _READERS:
                raise InputError(f"{name[:50]!r} is not an option of a query")
            if value is None:
                continue
            label = "column" if name == "columns" else name
            if name not in _ALWAYS_APPLY | kind.needs | kind.takes:
                raise InputError(f"{label} does not apply to {statistic}; leave it out")
            given[name] = _READERS[name](value, label)
        for name in sorted(({"epsilon"} | kind.needs) - given.keys()):
            raise InputError(f"{statistic} needs {_WHAT_IS.get(name, name)}")
        query = kind.complete(cls(statistic, **given))
        if len(query.columns) > 1 and not kind.several_columns:
            raise InputError(f"{statistic} takes one column, not {len(query.columns)}")
        query._check_combination()
        if query.function is None and (cells := kind(query, 1).dimension) > MAX_CELLS:
            raise InputError(
                f"this query has {cells:,} totals and the limit is {MAX_CELLS:,}; "
                "use fewer groups, bins, categories or columns"
            )
        if len(query.to_json()) > MAX_JSON:
            raise InputError(f"a query may take at most {MAX_JSON:,} characters; shorten its names")
        return query

    def _check_combination(self) -> None:
        if self.where is not None:
            parse_where(self.where)
        check_labels(self.groups or ())
        check_labels(self.categories or ())
        if (self.by is None) != (self.groups is None):
            raise InputError("by and groups go together: give the column and its values to report")
        if self.rounds > 1 and self.delta is None:
            raise InputError("rounds needs delta: only Gaussian rounds share one budget")
        if self.fill is None:
            return
        if self.unit != "node" or self.where is not None or self.by is not None:
            raise InputError("fill gives every node a value: it excludes where, by and unit row")
        if self.bounds is None or not self.bounds[0] <= self.fill <= self.bounds[1]:
            raise InputError(f"fill must lie within the bounds, and {self.fill:g} does not")

    @cached_property
    def needed_columns(self) -> tuple[str, ...]:
        """Every column that the encoder reads."""
        filtered = sorted(parse_where(self.where).columns) if self.where else []
        read = self.features.columns if self.features else self.columns
        return tuple(dict.fromkeys([*read, *filtered, *([self.by] if self.by else [])]))

    def check_parameters(self, size: int) -> None:
        """Refuses a number of public parameters on which a round would be wasted."""
        if self.features and size != (weights := len(self.features.names)):
            raise InputError(f"these features take {weights:,} parameters, not {size:,}")

    def with_epsilon(self, epsilon: object) -> "Query":
        return self._checked(self.statistic, {**self._options(), "epsilon": epsilon})

    def describe(self) -> str:
        """One printable line of bounded length, for ledgers and history."""
        subject = f"function {self.function}" if self.function else _listed(self.columns)
        if self.features:
            *inputs, label = self.features.columns
            subject = f"a {self.features.model} model of {label} from {_listed(tuple(inputs))}"
        details = {
            "in": self.bounds and "{:g}..{:g}".format(*self.bounds),
            "categories": _listed(self.categories or ()),
            "bins": self.bins,
            "q": self.q,
            "fill": None if self.fill is None else f"{self.fill:g}",
            "clip": self.clip and f"{self.clip:g}",
            "by": self.by and f"{self.by} ({_listed(self.groups or ())})",
            "where": self.where,
        }
        words = [f"{self.statistic} of {subject}" if subject else self.statistic]
        words += [f"{name} {detail}" for name, detail in details.items() if detail]
        line = "".join(c if c.isprintable() else " " for c in ", ".join(words))
        return line if len(line) <= 300 else line[:297] + "..."

    def to_json(self) -> str:
        """Equal queries give equal text."""
        whole = {"format": FORMAT, "statistic": self.statistic, **self._options()}
        return msgspec.json.encode(whole, order="sorted").decode()

    def _options(self) -> dict[str, object]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values["features"] = self.features and self.features.to_json()
        return {
            name: _spelled(value) if isinstance(value, Decimal) else value
            for name, value in values.items()
            if name != "statistic" and value not in (None, ())
        }


_Scalar = str | int | float
_WHAT_IS = {
    "epsilon": "epsilon, the privacy budget to spend",
    "columns": "a column",
    "bounds": "bounds, low and high; choose them without looking at the data",
    "features": "features, a description of the model's inputs; `tgdp train` asks for gradients",
    "clip": "clip, the largest norm that a vector may have",
}


def _spelled(number: Decimal) -> str:
    """Plain digits without trailing zeros. `normalize` would round to the context's precision."""
    digits = f"{number:f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _listed(names: tuple[str, ...]) -> str:
    return ",".join(names[:8]) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")
