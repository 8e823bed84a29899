"""Measures a query's error on known data, with the product's encoders, noise and decoders.

Each node's table is encoded once. Every trial then draws fresh noise for every aggregator.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tgdp.data_frames import data_frame
from tgdp.errors import InputError
from tgdp.graph import GraphSource
from tgdp.group_shapes import group_shapes
from tgdp.noise import Randomness
from tgdp.planning import Plan, plan
from tgdp.queries import Query, Terms, derive_terms, predict_variance
from tgdp.queries.decoding import Decoder
from tgdp.queries.lattice import Floats, Integers
from tgdp.queries.uncertainty import Uncertainty
from tgdp.tables import Split
from tgdp_lab.population import read_population

DEFAULT_TRIALS = 2000
MAX_TRIALS = 10_000_000
COLUMNS = ("label", "truth", "error", "local", "central", "bias", "interval_width", "coverage")
_BATCH = 1 << 21  # noise draws held at a time

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Simulation:
    """The error seen over all trials. Each array has one entry for each of the query's values.

    An entry is NaN where there is no truth, as for the mean of a group without rows.
    """

    terms: Terms
    plan: Plan
    strangers: int  # ids in the table that the graph lacks
    missing: dict[str, int]  # for each column read as numbers, the rows without one
    trials: int
    truth: Floats
    mse: Floats
    bias: Floats
    coverage: Floats
    interval_width: Floats
    baselines: dict[str, Floats]  # the MSE with textbook noise: "local" and "central"
    _network: "_Network" = field(repr=False)

    def at_epsilon(self, epsilon: object, trials: int | None = None) -> "Simulation":
        """The same query, data and plan at another epsilon."""
        query = self.terms.query.with_epsilon(epsilon)
        return self._network.run(query, self.trials if trials is None else trials)

    def predict_variance(self, other: Plan) -> float:
        """That of one of this query's totals under another plan, for the worst data."""
        return self._network.variance(self.terms.query, other)

    def rows(self) -> list[tuple[Any, ...]]:
        """The `COLUMNS` of each value. The three errors are root mean squares."""
        errors = np.sqrt([self.mse, self.baselines["local"], self.baselines["central"]])
        numbers = np.c_[self.truth, errors.T, self.bias, self.interval_width, self.coverage]
        labels = self.terms.statistic.labels or (self.terms.query.statistic,)
        return [(label, *row) for label, row in zip(labels, numbers.tolist(), strict=True)]

    def to_pandas(self) -> Any:
        """A data frame with a row for each value."""
        return data_frame(self.rows(), COLUMNS)

    def _repr_html_(self) -> str:
        from tgdp_lab.simulation_report import simulation_html

        return simulation_html(self)

    def to_json(self) -> dict[str, Any]:
        def shown(values: Floats) -> object:
            numbers = [None if np.isnan(value) else value for value in values.tolist()]
            return numbers[0] if self.terms.single else numbers

        query, labels = self.terms.query, self.terms.statistic.labels
        measured = ("truth", "mse", "bias", "coverage", "interval_width")
        return {
            **({"labels": list(labels)} if labels else {}),
            **{name: shown(getattr(self, name)) for name in measured},
            "baselines": {name: shown(mse) for name, mse in self.baselines.items()},
            "trials": self.trials,
            "confidence": query.confidence,
            "epsilon": float(query.epsilon),
            "delta": query.delta and float(query.delta),
            "unit": query.unit,
            "protocol": self.plan.protocol,
            "noise_weight": self.plan.noise_weight,
            "participants": self.plan.nodes,
            "strangers": self.strangers,
            "missing": self.missing,
        }


def simulate(
    query: Query,
    graph: GraphSource,
    data: Any,
    *,
    id_column: str = "id",
    trials: int = DEFAULT_TRIALS,
    rng: Randomness | None = None,
    directed: bool = False,
    decimal: str | None = None,
    header_line: int | None = None,
    progress: Progress = lambda _: None,
    **plan_options: Any,
) -> Simulation:
    """Runs `query` many times over everyone's `data`. `plan_options` go to `tgdp.plan`."""
    _check_trials(trials)
    if query.function:
        raise InputError("simulate reads columns and runs no function: give the query columns")
    population = read_population(
        graph,
        data,
        id_column=id_column,
        directed=directed,
        decimal=decimal,
        header_line=header_line,
    )
    if (split := population.rows) is None:
        raise InputError("simulate needs data: a path, a data frame or columns")
    missing, error = _missing_numbers(query, split), partial(_variance, query, split)
    found = plan(population.graph, progress=progress, error=error, **plan_options)
    return _Network(found, split, missing, rng or Randomness(), progress).run(query, trials)


def _missing_numbers(query: Query, split: Split) -> dict[str, int]:
    """Also refuses a wrong column name, before any time goes on planning."""
    table, _ = split.whole()
    numbers = {column: table.numbers(column) for column in query.needed_columns}
    return {
        column: int(np.isnan(numbers[column][: len(table)]).sum())
        for column in (() if query.categories else query.columns)
    }


def _variance(query: Query, split: Split, candidate: Plan) -> float:
    return predict_variance(_terms(query, split), group_shapes(candidate, split.capacity))


def _terms(query: Query, split: Split) -> Terms:
    return derive_terms(query, len(split.users), sum(map(split.capacity, split.users)))


def _check_trials(trials: int) -> None:
    if not isinstance(trials, int) or not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"trials must be a whole number from 1 to {MAX_TRIALS:,}")


@dataclass(frozen=True)
class _Encoded:
    sums: Integers  # each group's, before noise
    exact: Floats  # the totals before rounding, in spans
    truth: Floats


class _Network:
    """Everyone's tables under one plan, for one query at any epsilon."""

    def __init__(
        self,
        found: Plan,
        split: Split,
        missing: dict[str, int],
        rng: Randomness,
        progress: Progress,
    ) -> None:
        self._plan, self._split, self._missing = found, split, missing
        self._rng, self._progress = rng, progress
        self._shapes = group_shapes(found, split.capacity)
        self._by_steps: dict[int, _Encoded] = {}

    def run(self, query: Query, trials: int) -> Simulation:
        _check_trials(trials)
        terms = _terms(query, self._split)
        if terms.steps not in self._by_steps:
            self._by_steps[terms.steps] = self._encode(terms)
        encoded, decoder = self._by_steps[terms.steps], Decoder(terms, self._shapes)
        truth = encoded.truth
        sums = np.zeros((4, truth.size))
        done = 0
        for size in _batches(trials, len(self._plan.whole_weights) * terms.dimension):
            self._progress(f"Trial {done:,} of {trials:,}")
            reading = decoder.read(self._broadcasts(terms, encoded.sums, size))
            low, high = reading.ends()
            error = reading.estimate - truth
            sums += np.sum([error**2, error, (low <= truth) & (truth <= high), high - low], axis=1)
            done += size
        mse, bias, coverage, width = sums / trials
        coverage[np.isnan(truth)] = np.nan
        baselines = {
            name: self._textbook_mse(terms, encoded, draws, trials)
            for name, draws in (("local", self._plan.nodes), ("central", 1))
        }
        facts = (terms, self._plan, self._split.strangers, self._missing, trials)
        return Simulation(*facts, truth, mse, bias, coverage, width, baselines, self)

    def variance(self, query: Query, other: Plan) -> float:
        return _variance(query, self._split, other)

    def _encode(self, terms: Terms) -> _Encoded:
        self._progress(f"Encoding {self._plan.nodes:,} tables")
        statistic = terms.statistic
        sums = np.zeros((len(self._shapes), terms.dimension), np.int64)
        exact = np.zeros(terms.dimension)
        for total, group in zip(sums, self._plan.groups(), strict=True):
            for name in group.members:
                fine = statistic.measure(statistic.rows(self._split.table(name)), None)
                total += statistic.round(fine, self._rng)
                exact += fine
        exact /= statistic.lattice.full
        tables = map(self._split.table, self._split.users)
        return _Encoded(sums, exact, statistic.truth(exact, tables, self._plan.nodes))

    def _broadcasts(self, terms: Terms, sums: Integers, trials: int) -> Sequence[Integers]:
        """For each group, its noisy sum in each trial."""
        totals = list(np.repeat(sums[:, None], trials, axis=1))
        groups_by_weight = defaultdict(list)
        for total, shape in zip(totals, self._shapes, strict=True):
            for weight in shape.weights:
                groups_by_weight[weight].append(total)
        for weight, groups in groups_by_weight.items():
            noise = terms.mechanism.sample(self._rng, weight, len(groups) * totals[0].size)
            for total, draws in zip(groups, noise.reshape(-1, *totals[0].shape), strict=True):
                total += draws
        return totals

    def _textbook_mse(self, terms: Terms, encoded: _Encoded, draws: int, trials: int) -> Floats:
        """With so many continuous Laplace (or Gaussian) draws on each total, and no folding."""
        statistic, nodes, gaussian = terms.statistic, self._plan.nodes, bool(terms.query.delta)
        scale = terms.mechanism.scale / terms.steps
        if statistic.linear:
            variance = (1 if gaussian else 2) * draws * (scale * statistic.scale(nodes)) ** 2
            return np.full(encoded.truth.size, variance)
        generator = np.random.default_rng(self._rng.below(1 << 128))
        squares = np.zeros(encoded.truth.size)
        for size in _batches(trials, terms.dimension):
            shape = (size, terms.dimension)
            if gaussian:
                noise = generator.normal(0, scale * draws**0.5, shape)
            else:  # a sum of Laplace draws is a difference of two gamma draws
                noise = generator.gamma(draws, scale, shape) - generator.gamma(draws, scale, shape)
            estimate = statistic.read(encoded.exact + noise, Uncertainty(), nodes).estimate
            squares += ((estimate - encoded.truth) ** 2).sum(axis=0)
        return squares / trials


def _batches(trials: int, draws_each: int) -> Iterator[int]:
    size = max(_BATCH // max(draws_each, 32), 1)
    return (min(size, trials - done) for done in range(0, trials, size))
