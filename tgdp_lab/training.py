"""Trains on known data with the product's encoders, noise and training loop, and no network."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError
from tgdp.graph import GraphSource
from tgdp.learning.arrays import Weights
from tgdp.learning.descent import Total, descend
from tgdp.learning.model import Model, as_table
from tgdp.learning.training import Training
from tgdp.noise import Randomness
from tgdp.planning import Plan, plan
from tgdp.queries import GroupShape, Terms, decode, derive_terms, encode_vector
from tgdp.queries.options import read_whole
from tgdp.queries.statistics.gradient import Gradient
from tgdp.tables import Split, Table
from tgdp.weights import FULL_WEIGHT
from tgdp_lab.population import read_population
from tgdp_lab.simulation import Progress
from tgdp_node.functions import OwnerFunction, checked_call, load_function

DEFAULT_TRIALS = 5
MAX_TRIALS = 1000
_BATCH = 1 << 21  # noise draws held at a time

Scores = Mapping[str, float]
Encodings = Callable[[Weights], Iterable[NDArray[Any]]]


@dataclass(frozen=True)
class TrainingSimulation:
    """`models` and `scores` have an entry for each trial under each kind of noise.

    The kinds are "trust_graph", "no_noise", "central" and "local". No model here is private.
    """

    plan: Plan
    strangers: int  # ids in the table that the graph lacks
    missing: dict[str, int]  # for each column, the rows whose cell the features do not cover
    models: dict[str, list[Model]]
    scores: dict[str, list[Scores]]

    def summary(self, kind: str) -> dict[str, dict[str, float]]:
        """Each score's mean, least and greatest value over the trials."""
        trials = self.scores[kind]
        values = {name: [scores[name] for scores in trials] for name in trials[0]}
        return {
            name: {"mean": float(np.mean(seen)), "min": min(seen), "max": max(seen)}
            for name, seen in values.items()
        }

    def to_json(self) -> dict[str, Any]:
        facts = self.models["trust_graph"][0].to_json()
        shared = (
            "model",
            "epsilon",
            "delta",
            "unit",
            "rounds",
            "clip",
            "learning_rate",
            "momentum",
        )
        return {
            "scores": self.summary("trust_graph"),
            "baselines": {kind: self.summary(kind) for kind in ("no_noise", "central", "local")},
            "trials": len(self.models["trust_graph"]),
            **{name: facts[name] for name in shared},
            "protocol": self.plan.protocol,
            "noise_weight": self.plan.noise_weight,
            "participants": self.plan.nodes,
            "strangers": self.strangers,
            "missing": self.missing,
        }


def simulate_training(
    training: Training,
    graph: GraphSource,
    data: Any,
    *,
    test: Any = None,
    score: Callable[[Model], Scores] | None = None,
    functions: Mapping[str, str | OwnerFunction] | None = None,
    trials: int = DEFAULT_TRIALS,
    rng: Randomness | None = None,
    progress: Progress = lambda _: None,
    id_column: str = "id",
    directed: bool = False,
    decimal: str | None = None,
    header_line: int | None = None,
    **plan_options: Any,
) -> TrainingSimulation:
    """Trains `trials` times under each kind of noise. `plan_options` go to `tgdp.plan`.

    A built-in model is scored on `test`, by default `data`. Any model is given to `score`, and
    gets a `distance` from the weights that training without noise gives. A function's name is
    looked up in `functions`, or is itself MODULE:FUNCTION.
    """
    trials, query = read_whole(trials, "trials", MAX_TRIALS), training.query
    population = read_population(
        graph,
        data,
        id_column=id_column,
        directed=directed,
        decimal=decimal,
        header_line=header_line,
    )
    if not (split := population.rows):
        raise InputError("a simulation needs data, everyone's rows")
    rows = sum(map(split.capacity, split.users))
    terms, rng = derive_terms(query, len(split.users), rows), rng or Randomness()
    start, missing = Model.untrained(training, simulated=True), {}
    if query.function:
        if test is not None:
            raise InputError("only a built-in model is scored on a table: pass score instead")
        encodings = _updates(terms, split, (functions or {}).get(query.function), rng)
    else:
        table, owners = split.whole()
        encodings = _gradients(terms, table, owners, len(split.users), rng)
        missing = start.features.uncovered(table)
        score = score or partial(_quality, table=table if test is None else as_table(test))
    if score:
        score(start)  # so that a wrong test table is refused before any time is spent

    found = plan(population.graph, progress=progress, **plan_options)
    noises = {
        "no_noise": (),
        "trust_graph": tuple(found.whole_weights.values()),
        "central": (FULL_WEIGHT,),
        "local": (FULL_WEIGHT,) * found.nodes,
    }
    models: dict[str, list[Model]] = {kind: [] for kind in noises}
    for kind, weights in noises.items():
        total = partial(_total, terms, encodings, GroupShape(found.nodes, weights, rows), rng)
        for trial in range(1, 1 + (trials if weights else 1)):
            for model in descend(start, total):
                progress(f"{kind.replace('_', ' ')}: trial {trial}, round {len(model.rounds)}")
            models[kind].append(model)

    def scored(model: Model) -> Scores:
        distance = float(np.linalg.norm(model.weights - models["no_noise"][0].weights))
        return {**(score(model) if score else {}), "distance": distance}

    scores = {kind: list(map(scored, trained)) for kind, trained in models.items()}
    return TrainingSimulation(found, population.strangers, missing, models, scores)


def _quality(model: Model, table: Table) -> Scores:
    return {name: value for name, value in model.score(table).items() if isinstance(value, float)}


def _gradients(
    terms: Terms, table: Table, owners: NDArray[np.intp], nodes: int, rng: Randomness
) -> Encodings:
    """Everyone's rows are measured at once, and each node's totals rounded on their own."""
    statistic = terms.statistic
    assert isinstance(statistic, Gradient)
    rows = statistic.rows(table)
    rows.divide(np.maximum(owners, 0, dtype=np.int64), nodes)
    examples = statistic.examples(rows)

    def encodings(position: Weights) -> Iterable[NDArray[Any]]:
        measured = statistic.measure_examples(examples, position.astype(float))
        return (statistic.round(fine, rng) for fine in measured)

    return encodings


def _updates(
    terms: Terms, split: Split, given: str | OwnerFunction | None, rng: Randomness
) -> Encodings:
    given = given or str(terms.query.function)
    function = load_function(given) if isinstance(given, str) else given
    tables = {user: split.table(user) for user in split.users}

    def encodings(position: Weights) -> Iterable[NDArray[Any]]:
        position = position.view()
        position.flags.writeable = False  # as on a node
        for user, table in tables.items():
            try:
                update = checked_call(function, table, position, terms.dimension)
            except Exception as error:  # the owner's code may raise anything
                raise InputError(
                    f"the function failed on the {len(table):,} rows of {user!r}: {error!r}. "
                    "A node would pay and send zeros; return zeros where that is meant"
                ) from error
            yield encode_vector(terms, update, rng)

    return encodings


def _total(
    terms: Terms, encodings: Encodings, shape: GroupShape, rng: Randomness, model: Model
) -> Total:
    """One round in which aggregators of `shape.weights` add their noise."""
    total = np.zeros(terms.dimension, np.int64)
    for encoded in encodings(model.position):
        total += encoded
    if not shape.weights:
        exact = total.astype(np.float64) * float(terms.statistic.span / terms.steps)
        return Total("", exact, 0, shape.senders)
    batch = max(_BATCH // terms.dimension, 1)
    for weight, aggregators in Counter(shape.weights).items():
        for done in range(0, aggregators, batch):
            size = min(batch, aggregators - done) * terms.dimension
            total += terms.mechanism.sample(rng, weight, size).reshape(-1, total.size).sum(axis=0)
    answer = decode(terms, [shape], [total])
    return Total("", answer.estimate, float(answer.stderr[0]), shape.senders)
