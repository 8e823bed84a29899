"""HiGHS, held to a deadline.

HiGHS looks at its clock only between steps, and on a large model one step can take minutes, during
which Python sees no Ctrl-C either. So only short solves of small models run in this process. The
rest run in a child, which is this file run as a script, and which is killed when time is up.
"""

import pickle
import subprocess
import sys
import time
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
    **options: object,
) -> Answer:
    """The best that HiGHS finds in `seconds`, given its `options` and a feasible `start`."""
    if seconds <= 0:
        return Answer()
    deadline = time.time() + seconds  # the wall clock, which the child shares
    rows = (model.matrix.indptr, model.matrix.indices, model.matrix.data)
    job = (model.cost, rows, model.need, model.floor, integer, start, options)
    if model.matrix.nnz <= _SMALL_ENTRIES and seconds <= SHORT_SECONDS:
        return Answer(*_run(deadline, *job))
    try:
        child = subprocess.run(
            [sys.executable, "-P", __file__],
            input=pickle.dumps((deadline - min(0.3, seconds / 5), *job)),
            capture_output=True,
            timeout=seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Answer()
    if child.returncode < 0:  # killed, as when memory runs out: the other methods still stand
        return Answer()
    if child.returncode:
        raise RuntimeError(f"HiGHS failed: {child.stderr.decode(errors='replace')}")
    return Answer(*pickle.loads(child.stdout))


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
