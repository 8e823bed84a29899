"""From a node's data to the integers that it shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError
from tgdp.noise import Randomness
from tgdp.queries.lattice import Floats, Integers
from tgdp.queries.statistics.vector_sum import VectorSum
from tgdp.queries.terms import Terms
from tgdp.tables import Table


def encode(
    terms: Terms, table: Table, rng: Randomness, parameters: Floats | None = None
) -> Integers:
    """The table's contribution. No cell can make this fail, and capacity alone sizes its work."""
    if terms.query.function:
        raise InputError("this query names a function: pass its output to encode_vector")
    statistic = terms.statistic
    with np.errstate(under="ignore"):
        return statistic.round(statistic.measure(statistic.rows(table), parameters), rng)


def encode_vector(terms: Terms, values: NDArray[Any] | None, rng: Randomness) -> NDArray[Any]:
    """The output of an owner's function, clipped. Anything but finite numbers counts as zeros."""
    statistic = terms.statistic
    if not isinstance(statistic, VectorSum) or not statistic.per_node:
        raise InputError("only a vector-sum under unit node takes a whole vector")
    array = np.asarray(values)
    with np.errstate(all="ignore"):
        if array.size != terms.dimension or array.dtype.kind not in "biuf":
            array = np.zeros(terms.dimension, np.float32)
        elif array.dtype != np.float32:
            array = array.astype(np.float64, copy=False)
        word = np.dtype(f"i{terms.value_bits // 8}").type
        return statistic.ball.encode(array.ravel(), statistic.clip, rng, word)
