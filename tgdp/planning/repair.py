"""Carrying a solution over to a problem in which a few nodes or links came or went."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tgdp.planning.problem import Problem, Solution
from tgdp.planning.sparse import Array, entry_rows


@dataclass(frozen=True)
class Carried:
    kept: Array  # the old weights by the new numbers, without those next to a change
    changed: int  # nodes that came or went, or whose needs differ
    lower_bound: float


def carry_over(old: Problem, solution: Solution, new: Problem) -> Carried:
    """What still holds of `solution`.

    Any plan for the new problem becomes one for the old by giving weight 1 to each node that left,
    gained a possible receiver or tolerates less. So the bound falls by at most their number.
    """
    number = {name: v for v, name in enumerate(new.graph.names)}
    now = np.array([number.get(name, -1) for name in old.graph.names], int)
    stayed = now >= 0
    size = new.graph.nodes
    rows, columns = now[entry_rows(old.cover)], now[old.cover.indices]
    both = (rows >= 0) & (columns >= 0)
    before = csr_array((np.ones(both.sum(), np.int32), (rows[both], columns[both])), (size, size))
    difference = new.cover - before

    eased = np.zeros(size, bool)
    eased[entry_rows(difference)[difference.data > 0]] = True
    eased[now[stayed]] |= new.tolerance[now[stayed]] < old.tolerance[stayed]
    lower_bound = solution.lower_bound - (~stayed).sum() - eased[now[stayed]].sum()

    changed = eased.copy()
    changed[entry_rows(difference)] = True
    changed[rows[(rows >= 0) & (columns < 0)]] = True
    changed[now[stayed]] |= new.tolerance[now[stayed]] != old.tolerance[stayed]
    kept = np.zeros(size, np.int64)
    kept[now[stayed]] = solution.weights[stayed]
    kept[new.cover[changed].indices] = 0
    return Carried(
        kept, int(changed.sum() + (~stayed).sum()), max(float(lower_bound), min(1, size))
    )
