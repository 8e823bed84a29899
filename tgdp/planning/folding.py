"""Making groups small, where tail folding gains most."""

import numpy as np

from tgdp.planning.sparse import Array, Mask, Matrix, best_column, column_sizes


def assign_members(cover: Matrix, is_dominator: Mask) -> Array:
    """Each node's dominator, or -1 if it trusts none.

    Folding's gain is convex in a group's size, so a member does most good in the largest group
    that it can join. Members move until none can reach a larger one.
    """
    everyone = np.arange(len(is_dominator), dtype=np.int32)
    sizes = column_sizes(cover) * is_dominator
    for _ in range(8):
        dominator = np.where(is_dominator, everyone, best_column(cover, sizes))
        before, sizes = sizes, np.bincount(dominator, minlength=len(sizes)) * is_dominator
        if np.array_equal(before, sizes):
            break
    return np.where(is_dominator[dominator], dominator, -1)
