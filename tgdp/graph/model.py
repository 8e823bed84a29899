"""The trust graph, and the builder through which every source becomes one."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tgdp.errors import InputError

MAX_USERS = 10_000_000

# The attributes that hold an edge's weight, in any letter case.
WEIGHT_NAMES = frozenset({"weight", "value", "rating", "score", "sign", "trust"})


@dataclass(frozen=True, eq=False, repr=False)
class TrustGraph:
    """Who trusts whom: user `v` trusts `indices[indptr[v]:indptr[v + 1]]`.

    Each list is sorted, with no repeats and without `v`. Mutual trust is in both users' lists.
    """

    names: Sequence[str]
    indptr: NDArray[np.int32]
    indices: NDArray[np.int32]
    directed: bool

    def __post_init__(self) -> None:
        self.indptr.flags.writeable = self.indices.flags.writeable = False

    @classmethod
    def from_lists(cls, trusted: Mapping[str, Iterable[str]]) -> "TrustGraph":
        """A directed graph of the keys. Trusted names that are not keys are ignored."""
        number = {name: v for v, name in enumerate(trusted)}
        indptr, indices = [0], []
        for name, peers in trusted.items():
            indices += sorted({number[peer] for peer in peers if peer in number and peer != name})
            indptr.append(len(indices))
        return cls(tuple(number), np.array(indptr, np.int32), np.array(indices, np.int32), True)

    @property
    def nodes(self) -> int:
        return len(self.names)

    @property
    def edges(self) -> int:
        """Arcs if the graph is directed, otherwise pairs."""
        return len(self.indices) if self.directed else len(self.indices) // 2

    def trust_lists(self) -> dict[str, list[str]]:
        return dict(zip(self.names, name_lists(self.names, self.indptr, self.indices), strict=True))

    def with_users(self, names: Iterable[str]) -> "TrustGraph":
        """This graph, and after its users those of `names` that it lacks, who trust no one."""
        everyone = tuple(dict.fromkeys([*self.names, *names]))
        indptr = np.pad(self.indptr, (0, len(everyone) - self.nodes), mode="edge")
        return TrustGraph(everyone, indptr, self.indices, self.directed)

    def __repr__(self) -> str:
        return f"TrustGraph(nodes={self.nodes}, edges={self.edges}, directed={self.directed})"


def name_lists(
    names: Sequence[str], indptr: NDArray[Any], indices: NDArray[Any]
) -> list[list[str]]:
    """The rows of a sparse matrix, each as a list of names."""
    flat = [names[u] for u in indices.tolist()]
    return [flat[start:end] for start, end in pairwise(indptr.tolist())]


class Malformed(InputError):
    """A fault in a graph file, and the line where it is if that is known."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)


def is_trust(weight: Any, line: int | None = None) -> bool:
    """Whether an edge of this weight is trust. What is not a number is refused, never guessed."""
    try:
        number = float(weight)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isnan(number):
        raise Malformed(
            f"the weight {weight!r:.60} is not a number. Write one above 0 for trust, "
            "and 0 or less for none.",
            line,
        )
    return number > 0


def attributes_trust(attributes: Mapping[Any, Any], line: int | None = None) -> bool:
    """Whether every weight among an edge's attributes is above 0."""
    return all(
        is_trust(value, line)
        for key, value in attributes.items()
        if str(key).lower() in WEIGHT_NAMES
    )


class GraphBuilder:
    """Collects users and edges. With `directed`, every edge is one-way whatever its source says."""

    def __init__(self, directed: bool) -> None:
        self.directed = directed
        self.number: defaultdict[str, int] = defaultdict(count().__next__)
        # The ends of the edges, first then second, by (is trust, is one-way).
        self.ends = {(a, b): array("i") for a in (True, False) for b in (True, False)}

    def add_user(self, name: str) -> None:
        self.number[name]

    def add_edge(self, first: str, second: str, trust: bool = True, one_way: bool = False) -> None:
        self.ends[trust, one_way].extend((self.number[first], self.number[second]))

    def add_pairs(self, names: list[str]) -> None:
        """Add an edge of trust for each two names."""
        self.ends[True, False].extend(map(self.number.__getitem__, names))

    def declare_user(self, name: str, line: int | None = None) -> None:
        """Add a user of a format that lists each user once."""
        if name in self.number:
            raise Malformed(f"two nodes are both named {name!r:.60}. Rename one.", line)
        self.add_user(name)

    def build(self) -> TrustGraph:
        """The graph. Where a pair is listed as both trust and distrust, distrust wins."""
        users = len(self.number)
        check_size(users)
        arcs = np.sort(self._arcs(trust=True))
        arcs = arcs[np.diff(arcs, prepend=-1) != 0]
        arcs = arcs[~np.isin(arcs, self._arcs(trust=False), kind="sort")]
        indptr = np.searchsorted(arcs, np.arange(users + 1, dtype=np.int64) << 32)
        directed = self.directed or bool(self.ends[True, True] or self.ends[False, True])
        indices = (arcs & 0xFFFFFFFF).astype(np.int32)
        return TrustGraph(tuple(self.number), indptr.astype(np.int32), indices, directed)

    def _arcs(self, trust: bool) -> NDArray[np.int64]:
        """Each arc as one integer, the truster in its high half."""
        arcs = []
        for one_way in (True, False):
            ends = np.asarray(self.ends[trust, one_way]).reshape(-1, 2)
            first, second = ends[ends[:, 0] != ends[:, 1]].astype(np.int64).T
            arcs.append(first << 32 | second)
            if not (one_way or self.directed):
                arcs.append(second << 32 | first)
        return np.concatenate(arcs)


def check_size(users: int, line: int | None = None) -> None:
    if users > MAX_USERS:
        raise Malformed(f"{users:,} users are more than the limit of {MAX_USERS:,}.", line)


def numbered_blocks(text: str) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with the number of its first. Small runs keep memory small."""
    start, line = 0, 1
    while start < len(text):
        end = text.find("\n", start + (1 << 14)) + 1 or len(text)
        yield line, text[start:end]
        start, line = end, line + text.count("\n", start, end)


def numbered_lines(text: str, first: int = 1) -> Iterator[tuple[int, str]]:
    for line, block in numbered_blocks(text):
        yield from enumerate(block.removesuffix("\n").split("\n"), first - 1 + line)
