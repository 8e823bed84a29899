"""HiGHS, held to a deadline.

HiGHS looks at its clock only between steps, and on a large model one step can take minutes, during
which Python sees no Ctrl-C either. So only short solves of small models run in this process. The
rest run in a child, which is this file run as a script, and which is killed when time is up.
"""

import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import highspy
import numpy as np
from numpy.typing import NDArray

_SMALL_ENTRIES = 30_000
SHORT_SECONDS = 1.0


class Model(NamedTuple):
    """Minimise `cost @ x` where `matrix @ x >= need` and `floor <= x <= 1`."""

    cost: NDArray[Any]
    matrix: Any
    need: NDArray[Any]
    floor: NDArray[Any] | float = 0.0


class Answer(NamedTuple):
    """`x` is the best feasible point found, if any. `bound` is for integer models only."""

    x: NDArray[Any] | None = None
    duals: NDArray[Any] | None = None
    bound: float = -np.inf
    optimal: bool = False


def cover_model(matrix: Any) -> Model:
    return Model(np.ones(matrix.shape[1], int), matrix, np.ones(matrix.shape[0], int))


def solve(
    model: Model,
    seconds: float,
    *,
    integer: bool,
    start: NDArray[Any] | None = None,
    meanwhile: Callable[[], bool] = lambda: True,
    **options: object,
) -> Answer:
    """The best that HiGHS finds in `seconds`, given its `options` and a feasible `start`.

    While a child runs, `meanwhile` is called again and again. It says whether to go on waiting.
    """
    if seconds <= 0:
        return Answer()
    deadline = time.time() + seconds  # the wall clock, which the child shares
    rows = (model.matrix.indptr, model.matrix.indices, model.matrix.data)
    job = (model.cost, rows, model.need, model.floor, integer, start, options)
    if model.matrix.nnz <= _SMALL_ENTRIES and seconds <= SHORT_SECONDS:
        return Answer(*_run(deadline, *job))
    with TemporaryFile() as question, TemporaryFile() as reply, TemporaryFile() as errors:
        pickle.dump((deadline - min(1, seconds / 5), *job), question)
        question.seek(0)
        command = [sys.executable, "-P", __file__]
        child = subprocess.Popen(command, stdin=question, stdout=reply, stderr=errors)
        try:
            while child.poll() is None and time.time() < deadline and meanwhile():
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.005)
        finally:
            child.kill()
            child.wait()
        if child.returncode < 0:  # killed, here or for its memory: the other methods still stand
            return Answer()
        if child.returncode:
            errors.seek(0)
            raise RuntimeError(f"HiGHS failed: {errors.read().decode(errors='replace')}")
        reply.seek(0)
        return Answer(*pickle.load(reply))


class Relaxation:
    """A linear program in x >= 0 that gains rows, and is solved again from its last optimum."""

    def __init__(self, cost: NDArray[Any]) -> None:
        self._highs = highspy.Highs()
        self._highs.setOptionValue("output_flag", False)
        self._highs.addVars(len(cost), np.zeros(len(cost)), np.full(len(cost), np.inf))
        self._highs.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), cost)

    def solve_with(self, rows: Any, need: NDArray[Any], seconds: float) -> Answer:
        """The optimum with these rows too. The simplex method looks at its clock often."""
        highs, no_limit = self._highs, np.full(len(need), np.inf)
        highs.addRows(len(need), need, no_limit, rows.nnz, rows.indptr, rows.indices, rows.data)
        highs.setOptionValue("time_limit", highs.getRunTime() + min(seconds, SHORT_SECONDS))
        highs.run()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return Answer()
        solution = highs.getSolution()
        return Answer(np.array(solution.col_value), np.array(solution.row_dual), optimal=True)


def _run(
    deadline: float,
    cost: NDArray[Any],
    rows: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    need: NDArray[Any],
    floor: NDArray[Any] | float,
    integer: bool,
    start: NDArray[Any] | None,
    options: dict[str, object],
) -> tuple[Any, ...]:
    highs = highspy.Highs()
    settings = {"output_flag": False, "mip_rel_gap": 0.0, **options}
    for name, value in settings.items():
        if highs.setOptionValue(name, value) != highspy.HighsStatus.kOk:
            raise ValueError(f"HiGHS has no option {name} = {value}")
    columns = len(cost)
    highs.passModel(
        columns, len(need), len(rows[1]), highspy.MatrixFormat.kRowwise, highspy.ObjSense.kMinimize,
        0.0, cost, np.full(columns, floor), np.ones(columns), need, np.full(len(need), np.inf),
        *rows, np.full(columns, integer, np.int32),
    )  # fmt: skip
    if start is not None:
        highs.setSolution(columns, np.arange(columns, dtype=np.int32), start.astype(float))
    highs.setOptionValue("time_limit", max(0.0, deadline - time.time()))
    highs.run()
    info, solution = highs.getInfo(), highs.getSolution()
    feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
    return (
        np.array(solution.col_value) if feasible else None,
        np.array(solution.row_dual) if solution.dual_valid else None,
        info.mip_dual_bound if integer else -np.inf,
        highs.getModelStatus() == highspy.HighsModelStatus.kOptimal,
    )


if __name__ == "__main__":
    pickle.dump(_run(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
