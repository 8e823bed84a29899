"""Simulations as HTML: a whole report, or a summary for a notebook."""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from tgdp.errors import InputError, Refused
from tgdp.pages.charts import Curves, curves
from tgdp.pages.plans import plan_view
from tgdp.pages.render import notebook, page
from tgdp.pages.results import NOTEBOOK_ROWS
from tgdp.queries.lattice import Floats
from tgdp_lab.simulation import Simulation

FACTORS = ("0.125", "0.25", "0.5", "2", "4", "8")  # of the query's epsilon
MOST_TRIALS = 500  # at each other epsilon, which places a point to about 5%
MOST_ROWS = 500


def simulation_report(simulation: Simulation) -> str:
    """One page that needs no other file. It holds the true answers, so it is not private."""
    trials = min(simulation.trials, MOST_TRIALS)
    return page(
        "simulation.html",
        "report.js",
        view=_view(simulation, MOST_ROWS),
        trials=trials,
        curves=_curves(simulation, trials),
        **plan_view(simulation.plan, simulation.predict_variance),
    ).html


def simulation_html(simulation: Simulation) -> str:
    return notebook("notebook/simulation.html", view=_view(simulation, NOTEBOOK_ROWS))


def _view(simulation: Simulation, most: int) -> dict[str, Any]:
    rows = simulation.rows()
    return {"simulation": simulation, "rows": rows[:most], "more": max(len(rows) - most, 0)}


def _curves(simulation: Simulation, trials: int) -> Curves:
    epsilon = simulation.terms.query.epsilon
    runs = [simulation]
    for factor in FACTORS:
        with suppress(InputError, Refused):  # no query may have that epsilon
            runs.append(simulation.at_epsilon(epsilon * Decimal(factor), trials))
    runs.sort(key=lambda run: run.terms.query.epsilon)
    errors = {
        "This plan": [_root_mean(run.mse) for run in runs],
        "Local DP": [_root_mean(run.baselines["local"]) for run in runs],
        "Central DP": [_root_mean(run.baselines["central"]) for run in runs],
    }
    return curves([float(run.terms.query.epsilon) for run in runs], errors)


def _root_mean(squares: Floats) -> float:
    known = squares[~np.isnan(squares)]
    return float(np.sqrt(known.mean())) if known.size else np.nan
