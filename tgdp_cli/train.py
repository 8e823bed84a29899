"""`tgdp train`."""

import sys
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tgdp_cli.options import dialect_options, gathered, round_options
from tgdp_cli.output import json_option, note, print_json, print_table, progress, say

if TYPE_CHECKING:
    from tgdp.learning.model import Model
    from tgdp.learning.network import Run
    from tgdp.results import Prediction
    from tgdp_lab.training import TrainingSimulation

_ONLY_SIMULATED = ("id_column", "directed", "tolerate", "time_limit", "trials")
_ONLY_REAL = ("profile", "checkpoint", "timeout", "dry_run", "allow_dropouts")
_KINDS = {
    "trust_graph": "this trust graph",
    "no_noise": "no noise",
    "central": "central DP",
    "local": "local DP",
}

# Numbers stay text here, so that epsilon is exact and the library words every refusal.
_TRAINING: dict[str, dict[str, Any]] = {
    "epsilon": {"metavar": "E", "help": "The total for all rounds. Required."},
    "delta": {"metavar": "D", "help": "The total for all rounds, such as 1e-6. Required."},
    "rounds": {"metavar": "N", "type": int, "help": "How many steps to take: 40 by default."},
    "unit": {"metavar": "node|row", "help": "Protect all of a node's data (default), or one row."},
    "where": {"metavar": "EXPR", "help": "A built-in model learns from these rows only."},
    "function": {"metavar": "NAME", "help": "Average the updates that this function returns."},
    "initial": {"metavar": "FILE", "help": "The first weights, as .npy or .npz."},
    "clip": {"metavar": "C", "help": "A gradient's or update's largest L2 norm."},
    "learning_rate": {"metavar": "R", "help": "By default set from FEATURES; 1 for a function."},
    "momentum": {"metavar": "M", "help": "By default 0.9; 0 for a function."},
}


@click.command()
@click.argument("features", required=False)
@gathered(
    "options",
    tuple(_TRAINING),
    *(click.option(f"--{name.replace('_', '-')}", **how) for name, how in _TRAINING.items()),
)
@click.option(
    "--profile", metavar="DIR", envvar="TGDP_PROFILE", show_envvar=True, help="Train on real nodes."
)
@click.option(
    "--model",
    "checkpoint",
    default="model.npz",
    show_default=True,
    metavar="FILE",
    help="Written after every round. If it exists, its training is resumed.",
)
@round_options
@click.option("--dry-run", is_flag=True, help="Check budgets and show who takes part, for free.")
@click.option("--allow-dropouts", is_flag=True, help="Start though some budgets will run out.")
@click.option("--test", metavar="TABLE", help="Score a built-in model on this table.")
@click.option("--graph", metavar="GRAPH", help="Simulate on this trust graph, with --data.")
@click.option("--data", metavar="TABLE", help="Everyone's rows, to simulate on.")
@gathered(
    "simulated",
    _ONLY_SIMULATED,
    click.option("--id-column", default="id", metavar="C", help="Who owns each row of --data."),
    click.option("--directed", is_flag=True, help="In --graph, the first trusts the second."),
    click.option("--tolerate", type=click.IntRange(0), default=0, metavar="T", help="As in plan."),
    click.option("--time-limit", default=30.0, metavar="S", help="As in plan."),
    click.option("--trials", default=5, show_default=True, metavar="N", help="Runs to simulate."),
)
@gathered("dialect", ("decimal", "header_line"), dialect_options)
@json_option
def command(
    features: str | None,
    options: dict[str, Any],
    profile: str | None,
    checkpoint: str,
    settings: dict[str, Any],
    dry_run: bool,
    allow_dropouts: bool,
    test: str | None,
    graph: str | None,
    data: str | None,
    simulated: dict[str, Any],
    dialect: dict[str, Any],
    as_json: bool,
) -> None:
    """Train a model privately on the nodes' tables, or simulate that with --graph and --data.

    FEATURES is a TOML file that describes a logistic or linear model. For any other model, give
    --function, --initial and --clip. To resume a run, repeat its command.
    """
    from tgdp.learning.network import Run
    from tgdp.learning.training import Training
    from tgdp.tables import read_table

    if (graph is None) != (data is None):
        raise click.UsageError("a simulation needs both --graph and --data")
    if graph is not None:
        from tgdp_lab.training import simulate_training

        _refuse_options(_ONLY_REAL, "does not apply to a simulation")
        training, how = Training.of(features, **options), {**simulated, **dialect}
        with progress(f"Reading {graph} and {data}") as report:
            how |= {"test": test, "protocol": settings["protocol"], "progress": report}
            simulation = simulate_training(training, graph, data, **how)
        _show_simulation(simulation, test or data, as_json)
        return

    _refuse_options(_ONLY_SIMULATED, "applies only to a simulation, with --graph and --data")
    run = Run(features, checkpoint=checkpoint, allow_dropouts=allow_dropouts, **settings, **options)
    table = None if test is None else read_table(test, **dialect)
    if table is not None:
        run.model.score(table)  # so that a wrong table is refused before anything is spent
    if run.model.finished and not dry_run:
        note(f"The training in {checkpoint} has finished already. Nothing was spent.")
    elif profile is None:
        raise click.UsageError(
            "give --profile to train on nodes, or --graph and --data to simulate"
        )
    else:
        from tgdp.client import connect

        with connect(profile) as client:
            if dry_run:
                _show_prediction(run.model, run.predict(client), as_json)
                return
            _train(run, client, checkpoint)
    _show_model(run.model, None if table is None else run.model.score(table), checkpoint, as_json)


def _refuse_options(names: tuple[str, ...], why: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        typed = context.get_parameter_source(option.name or "") == ParameterSource.COMMANDLINE
        if typed and option.name in names:
            raise click.UsageError(f"{option.opts[0]} {why}")


def _train(run: "Run", client: Any, path: str) -> None:
    rounds = run.model.training.query.rounds
    if run.saved:
        note(f"Resuming {path} after {len(run.model.rounds):,} of {rounds:,} rounds.")
    try:
        with progress("Checking the nodes' budgets") as report:
            tell = report if sys.stderr.isatty() else note  # a log gets a line for each round
            run.train(
                client,
                lambda model: tell(
                    f"Round {len(model.rounds):,} of {rounds:,}: {model.participants:,} nodes"
                ),
            )
    except BaseException:
        if run.saved:
            done = f"{len(run.model.rounds):,} of {rounds:,} rounds"
            note(f"{path} holds {done}. Repeat the command to go on; none is paid for twice.")
        raise


def _privacy(model: "Model") -> str:
    query = model.training.query
    total = f"epsilon {query.epsilon:g}, delta {query.delta:g}"
    return f"{total} in total over {query.rounds:,} rounds, for each {query.unit}"


def _show_prediction(model: "Model", prediction: "Prediction", as_json: bool) -> None:
    left = prediction.query.rounds - len(model.rounds)
    if as_json:
        print_json({**prediction.to_json(), "rounds": prediction.query.rounds, "rounds_left": left})
    else:
        say(f"Dry run of {prediction.query.describe()}. Nothing was spent.")
        noise = prediction.noise_scale * prediction.noise_weight**0.5
        facts = [
            ("privacy", _privacy(model)),
            ("nodes", f"{prediction.participants:,} can pay for the {left:,} rounds to go"),
            ("plan", f"{prediction.protocol}, noise weight {prediction.noise_weight:.6g}"),
            ("noise", f"standard deviation {noise:.4g} on each coordinate of a round's sum"),
        ]
        print_table([], facts)
    _note_absent(prediction.absent)


def _show_model(model: "Model", scores: dict[str, float] | None, path: str, as_json: bool) -> None:
    query = model.training.query
    if as_json:
        print_json({**model.to_json(), "file": path, **({"scores": scores} if scores else {})})
    else:
        facts = [("trained", query.describe()), ("privacy", _privacy(model))]
        facts += [("nodes", f"{model.participants:,} in the last round"), ("model", path)]
        if query.features:
            facts += [("examples", f"about {max(model.examples, 0):,.0f} {query.unit}s")]
        facts += [(f"test {name}", f"{value:,.6g}") for name, value in (scores or {}).items()]
        print_table([], facts)
    _note_absent(dict(model.absent))
    if model.lost:
        note(f"Rounds that were paid for but gave no answer: {model.lost:,}")
    if model.drowned:
        note(
            f"Too few {query.unit}s had a label to tell from the noise, so this model is mostly "
            "noise. Check [label] and --where, or use more data or a larger epsilon."
        )


def _note_absent(absent: dict[str, str]) -> None:
    from tgdp.protocol.outcomes import describe_absent

    if absent:
        note(f"{len(absent):,} absent from some or all rounds: {describe_absent(absent)}")


def _show_simulation(simulation: "TrainingSimulation", table: str | None, as_json: bool) -> None:
    if simulation.strangers:
        note(f"Ids in the table but not the graph, which trust no one: {simulation.strangers:,}")
    for column, rows in simulation.missing.items():
        if rows:
            note(f"Rows whose {column} is missing, unreadable or not listed: {rows:,}")
    if as_json:
        print_json(simulation.to_json())
        return
    models, plan = simulation.models["trust_graph"], simulation.plan
    say(f"{models[0].training.query.describe()}\n{_privacy(models[0])}")
    say(f"{plan.nodes:,} nodes, {plan.protocol} plan of noise weight {plan.noise_weight:g}\n")
    summaries = {title: simulation.summary(kind) for kind, title in _KINDS.items()}
    cell = "{mean:.4g} ({min:.4g} to {max:.4g})".format_map
    lines = [(title, *map(cell, scores.values())) for title, scores in summaries.items()]
    print_table(["", *simulation.summary("local")], lines)
    say(f"\nMean and range of {len(models):,} trials. Distance is from the weights without noise.")
    if models[0].training.query.features:
        say(f"Scores are on {table}.")
