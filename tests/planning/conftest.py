from itertools import combinations

import pytest

from tgdp.weights import FULL_WEIGHT


@pytest.fixture(scope="session")
def check_plan():
    """Asserts what nodes and the coordinator rely on, from the plan's public fields alone."""

    def check(plan, trusted, tolerate=None, cannot_receive=()):
        weights = plan.whole_weights
        assert plan.routes.keys() == trusted.keys()
        assert all(1 <= weight <= FULL_WEIGHT for weight in weights.values())
        assert plan.lower_bound <= plan.noise_weight == sum(weights.values()) / FULL_WEIGHT
        for name, receivers in plan.routes.items():
            peers = [peer for peer in receivers if peer != name]
            assert len(set(receivers)) == len(receivers)
            assert set(peers) <= set(trusted[name]) - set(cannot_receive)
            assert (name in receivers) == (name in weights)
            corrupt = min((tolerate or {}).get(name, 0), len(peers))

            def is_enough(receivers, name=name, corrupt=corrupt):
                others = [peer for peer in receivers if peer != name]
                return all(
                    sum(weights[u] for u in receivers if u not in bad) >= FULL_WEIGHT
                    for bad in combinations(others, min(corrupt, len(others)))
                )

            assert is_enough(receivers)
            assert not any(is_enough(set(receivers) - {peer}) for peer in peers)
        groups = plan.groups()
        assert sorted(name for group in groups for name in group.members) == sorted(trusted)
        for group in groups:
            receivers = {u for name in group.members for u in plan.routes[name]}
            assert receivers == set(group.aggregators) <= set(group.members)

    return check
