"""How many nodes have a matching row or, under unit `row`, how many rows match."""

from tgdp.queries.lattice import Integers
from tgdp.queries.rows import Rows
from tgdp.queries.statistic import Shares


class Count(Shares):
    @property
    def whole_numbers(self) -> bool:
        return not self.per_node or self.dimension == 1

    def spread(self, rows: Rows) -> Integers:
        return rows.total(self.lattice.full)
