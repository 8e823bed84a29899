"""Everyone's trust and data, read from the files that describe a cluster."""

from dataclasses import dataclass
from typing import Any

from tgdp.errors import InputError
from tgdp.graph import GraphSource, TrustGraph, read_graph
from tgdp.limits import MAX_NODES, check_name
from tgdp.tables import Split, split_table


@dataclass(frozen=True)
class Population:
    graph: TrustGraph
    rows: Split | None

    @property
    def strangers(self) -> int:
        """How many users only the table has. They trust no one."""
        return self.rows.strangers if self.rows else 0


def read_population(
    graph: GraphSource,
    data: Any = None,
    *,
    id_column: str = "id",
    directed: bool = False,
    decimal: str | None = None,
    header_line: int | None = None,
) -> Population:
    trust = read_graph(graph, directed=directed)
    if data is None:
        return Population(trust, None)
    rows = split_table(data, trust.names, id_column, decimal=decimal, header_line=header_line)
    return Population(trust.with_users(rows.users), rows)


def check_enrollable(population: Population) -> None:
    names = population.graph.names
    if not 0 < len(names) < MAX_NODES:
        raise InputError(
            f"a cluster holds 1 to {MAX_NODES - 1:,} nodes, and this graph has {len(names):,}. "
            "`tgdp simulate` takes larger ones"
        )
    for name in names:
        check_name(name)
