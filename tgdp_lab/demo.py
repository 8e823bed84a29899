"""The demo's made-up club, and what is known about its questions without any network."""

import math
import random
from dataclasses import dataclass

from tgdp.graph import TrustGraph, read_graph
from tgdp.queries import Query
from tgdp_lab.simulation import simulate

QUESTIONS = (
    ("How many are 40 or older?", Query.of("count", where="age >= 40", epsilon=1)),
    ("Their mean age?", Query.of("mean", "age", bounds=(18, 70), fill=44, epsilon=1)),
    ("Hours trained a week, in all?", Query.of("sum", "hours", bounds=(0, 12), epsilon=1)),
)


@dataclass(frozen=True)
class Comparison:
    """The true answer, and root mean squared errors: ours, and that of local DP."""

    truth: float
    error: float
    local_error: float


class Club:
    """Zachary's karate club (1977), whose friendships stand for trust. The data are invented."""

    def __init__(self) -> None:
        import networkx

        self.graph: TrustGraph = read_graph(networkx.karate_club_graph())
        invent = random.Random(1977)
        self.data = {
            name: {"age": [invent.randint(18, 70)], "hours": [invent.randint(1, 12)]}
            for name in self.graph.names
        }

    def compare(self, query: Query) -> Comparison:
        facts = simulate(query, self.graph, self.data).to_json()
        local = facts["baselines"]["local"]
        return Comparison(facts["truth"], math.sqrt(facts["mse"]), math.sqrt(local))
