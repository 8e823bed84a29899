"""Results, for a person to read."""

from tgdp.digits import rounded
from tgdp.protocol.outcomes import describe_absent
from tgdp.results import Facts, Prediction, Result
from tgdp_cli.output import note, print_json, print_table, say

MOST_ROWS = 200
MOST_NAMES = 12


def show(answer: Result | Prediction, as_json: bool) -> None:
    if as_json:
        print_json(answer.to_json())
    elif isinstance(answer, Result):
        _show_values(answer)
        print_table([], [*_facts(answer), ("round", f"{answer.round}, {answer.seconds:.3g} s")])
    else:
        say(f"Dry run of {answer.query.describe()}. Nothing was spent.")
        width = f"{answer.interval_width:,.4g} wide at {_percent(answer)} confidence"
        assumed = [("assuming", answer.assumes)] if answer.assumes else []
        print_table([], [("interval", width), *assumed, *_facts(answer)])
    if answer.absent:
        note(f"{len(answer.absent):,} absent: {describe_absent(answer.absent)}")


def brief(result: Result) -> str:
    if not result.is_single:
        return f"{len(result.estimate):,} values"
    low, high = (rounded(end, result.stderr) for end in result.interval)
    return f"{rounded(result.estimate, result.stderr)} ({low} to {high})"


def _show_values(result: Result) -> None:
    say(result.query.describe())
    rows = [
        (label, *(rounded(number, stderr) for number in (estimate, low, high, stderr)))
        for label, estimate, low, high, stderr in result.rows(MOST_ROWS)
    ]
    table = [(label, value, f"{low} to {high}", error) for label, value, low, high, error in rows]
    print_table(["", "estimate", f"{_percent(result)} interval", "stderr"], table)
    if (more := result.answer.estimate.size - len(rows)) > 0:
        say(f"and {more:,} more values, which --json gives")
    say()


def _facts(facts: Facts) -> list[tuple[str, str]]:
    privacy = f"epsilon {facts.epsilon:g}" + (f", delta {facts.delta:g}" if facts.delta else "")
    if facts.query.rounds > 1:
        privacy += f" over {facts.query.rounds} rounds"
    names = ", ".join(facts.included[:MOST_NAMES])
    if facts.participants > MOST_NAMES:
        names += f" and {facts.participants - MOST_NAMES:,} more"
    noise = f"{facts.mechanism}, scale {facts.noise_scale:.4g}, sensitivity {facts.sensitivity:.4g}"
    return [
        ("privacy", f"{privacy}, for each {facts.unit}"),
        *([("bounds", "{:g} to {:g}".format(*facts.bounds))] if facts.bounds else []),
        ("noise", noise),
        ("plan", f"{facts.protocol}, noise weight {facts.noise_weight:.6g}"),
        ("nodes", f"{facts.participants:,}: {names}"),
    ]


def _percent(facts: Facts) -> str:
    return f"{100 * facts.confidence:g}%"
