"""Making groups small, where tail folding gains most.

With mid-range data, folding takes `exp(-epsilon * k / 2) / 2` of its variance off a group of k.
That is convex in k, so the best plan has many tiny groups and a few huge ones.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from tgdp.planning.clock import Clock
from tgdp.planning.sparse import Array, Mask, Matrix, best_column, column_sizes

_SMALL = 16  # groups above this gain too little to be worth a swap
_GAIN = [sum(math.exp(-epsilon * k / 2) for epsilon in (0.1, 0.5, 1)) for k in range(200)]


def _gain(size: int) -> float:
    return _GAIN[min(size, len(_GAIN) - 1)]


def assign_members(cover: Matrix, is_dominator: Mask) -> Array:
    """Each node's dominator, or -1 if it trusts none. Each joins the largest group that it can."""
    everyone = np.arange(len(is_dominator), dtype=np.int32)
    sizes = column_sizes(cover) * is_dominator
    for _ in range(8):
        dominator = np.where(is_dominator, everyone, best_column(cover, sizes))
        before, sizes = sizes, np.bincount(dominator, minlength=len(sizes)) * is_dominator
        if np.array_equal(before, sizes):
            break
    return np.where(is_dominator[dominator], dominator, -1)


def shrink_groups(cover: Matrix, is_dominator: Mask, clock: Clock) -> Array:
    """Each node's dominator, after swapping dominators one for one wherever folding gains."""
    groups = _Groups(cover, assign_members(cover, is_dominator))
    for _ in range(3):
        swapped = False
        for dominator in [d for d, group in groups.members.items() if 1 < len(group) <= _SMALL]:
            if not clock.left:
                break
            swapped |= groups.improve(dominator)
        if not swapped:
            break
    return np.array(groups.dominator_of, np.int32)


class _Groups:
    def __init__(self, cover: Matrix, dominator_of: Array) -> None:
        self.indptr, self.indices = memoryview(cover.indptr), memoryview(cover.indices)
        self.dominator_of: list[int] = dominator_of.tolist()
        self.members: dict[int, set[int]] = {}
        for node, dominator in enumerate(self.dominator_of):
            self.members.setdefault(dominator, set()).add(node)

    def trusted(self, node: int) -> Sequence[int]:
        return self.indices[self.indptr[node] : self.indptr[node + 1]]

    def improve(self, old: int) -> bool:
        """Let a group's members leave for others, and give those who cannot a new dominator."""
        members = self.members
        moves, stuck = {}, []
        for node in members[old]:
            others = [u for u in self.trusted(node) if u in members and u != old]
            if others:
                moves[node] = max(others, key=lambda u: len(members[u]))
            else:
                stuck.append(node)
        if not moves or not stuck:
            return False
        candidates = set(self.trusted(stuck[0])).intersection(*map(self.trusted, stuck[1:]))
        best, most = None, 1e-9
        for new in sorted(candidates, key=lambda u: u not in stuck)[:_SMALL]:
            plan = moves | dict.fromkeys([*stuck, new], new)
            gain = self.gain(old, new, plan)
            if gain > most:
                best, most = (new, plan), gain
        if best is None:
            return False
        new, plan = best
        members.setdefault(new, set())
        for node, dominator in plan.items():
            members[self.dominator_of[node]].remove(node)
            members[dominator].add(node)
            self.dominator_of[node] = dominator
        if new != old:
            del members[old]
        return True

    def gain(self, old: int, new: int, plan: dict[int, int]) -> float:
        change = Counter(plan.values())
        change.subtract(self.dominator_of[node] for node in plan)
        gain = _gain(change[new] + len(self.members.get(new, ()))) - _gain(len(self.members[old]))
        for dominator, by in change.items():
            if dominator not in (old, new):
                size = len(self.members[dominator])
                gain += _gain(size + by) - _gain(size)
        return gain
