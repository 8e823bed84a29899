"""A local cluster for the length of a `with` block."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, Self

from tgdp.client import Client, connect
from tgdp.errors import InputError
from tgdp.files import PathLike
from tgdp.graph import GraphSource
from tgdp_lab.cluster import Cluster
from tgdp_lab.population import read_population
from tgdp_node.policy import Number, make_policy


class LocalCluster(Cluster):
    """Real daemons with real TLS, on loopback. They end with this process, whatever ends it.

    `graph` is a path or a networkx graph. `data` is a path, a data frame, or `{name: columns}`.
    Without a `directory`, keys and ledgers are in a temporary one that `close` removes. An
    existing cluster's directory is started as it is, with its budgets intact.
    """

    def __init__(
        self,
        graph: "GraphSource | None" = None,
        data: Any = None,
        *,
        directory: PathLike | None = None,
        id_column: str = "id",
        directed: bool = False,
        decimal: str | None = None,
        header_line: int | None = None,
        processes: int | None = None,
        budget: Number | None = None,
        gaussian_budget: tuple[Number, Number] | None = None,
        tolerate: int | None = None,
        allow_unit: str | Iterable[str] | None = None,
        functions: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(directory or tempfile.mkdtemp(prefix="tgdp-"), tethered=True)
        self._clients: list[Client] = []
        self._remove = None
        if not directory:
            self._remove = weakref.finalize(self, shutil.rmtree, self.directory, ignore_errors=True)
        policy: dict[str, Any] = {
            "budget": budget,
            "gaussian_budget": gaussian_budget,
            "tolerate": tolerate,
            "allow_unit": allow_unit,
            "functions": functions,
        }
        try:
            if self.exists:
                self.check_policy(policy)
                self.up(processes)
            elif graph is None:
                raise InputError("a new cluster needs a graph")
            else:
                population = read_population(
                    graph,
                    data,
                    id_column=id_column,
                    directed=directed,
                    decimal=decimal,
                    header_line=header_line,
                )
                self.create(population, make_policy(**policy), processes, lambda _: None)
        except BaseException:
            self.close()
            raise

    def client(self) -> Client:
        """An analyst's client, closed with the cluster."""
        self._clients.append(connect(self.analyst))
        return self._clients[-1]

    def close(self) -> None:
        while self._clients:
            self._clients.pop().close()
        self.down()
        if self._remove:
            self._remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
