import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.queries.rounds import BY, STATISTICS, answer, query, table
from tgdp.errors import InputError, Refused
from tgdp.queries import Query, derive_terms

COUNTS = st.integers(0, 62).map(lambda bits: 1 << bits) | st.just(0)


def test_huge_values_add_up():
    result = answer(query("sum", bounds=(0, 2**62)), [table([2**62])] * 3)
    assert result.estimate == pytest.approx([3 * 2**62], rel=1e-12)


def test_a_thousand_nodes_at_the_maximum():
    result = answer(query("sum", bounds=(-1e50, 0)), [table([-1e50])] * 1000)
    assert result.estimate == pytest.approx([-1e53], rel=1e-12)


def test_zeros_with_negative_noise_give_a_negative_sum():
    assert answer(query("sum", bounds=(0, 100)), [table([0])] * 3, noise=-25).estimate == [-25]


@pytest.mark.parametrize("statistic", [*STATISTICS, "function"])
@given(
    nodes=COUNTS,
    rows=COUNTS,
    unit=st.sampled_from(["node", "row"]),
    epsilon=st.sampled_from(["1e-30", "1e-18", "1e-9", "0.01", "1", "1e6"]),
    delta=st.sampled_from([None, "1e-6"]),
)
def test_claimed_counts_change_neither_privacy_nor_fit(
    statistic, nodes, rows, unit, epsilon, delta
):
    options = {"unit": unit, "epsilon": epsilon, "delta": delta}
    if statistic == "function":
        options |= {"column": None, "function": "f", "dimension": 10**6, "unit": "node"}
    asked = query(statistic.replace("function", "vector-sum"), **options)
    try:
        terms = derive_terms(asked, nodes, rows)
    except Refused:
        assert float(epsilon) <= 1e-9 or max(nodes, rows) > 10**12
        return
    addends = nodes if asked.unit == "node" else rows
    largest = addends * max(-terms.bound.low, terms.bound.high)
    assert largest + 8 * terms.mechanism.scale * nodes**0.5 < 2 ** (terms.word_bits - 1)
    if delta:
        rho = terms.bound.l2_squared / (2 * terms.mechanism.scale**2)
        assert float(terms.mechanism.cost.rho) >= rho * (1 - 1e-12)
    else:
        assert terms.mechanism.cost.epsilon == asked.epsilon
        assert terms.noise_scale == pytest.approx(terms.sensitivity / float(epsilon), rel=1e-12)


def test_a_total_that_cannot_fit_is_refused():
    with pytest.raises(Refused, match="64 bits"):
        derive_terms(query("sum", unit="row"), 10, 1 << 62)
    with pytest.raises(InputError):
        derive_terms(query("sum"), -1, 0)


@pytest.mark.parametrize(
    ("dimension", "nodes", "bits"),
    [(10**7, 16, 32), (10**6, 1000, 32), (100, 16, 64), (10**6, 10**6, 64)],
)
def test_long_vectors_take_short_words_when_that_is_cheap(dimension, nodes, bits):
    asked = Query.of("vector-sum", function="f", dimension=dimension, clip=1, epsilon=1, delta=1e-6)
    assert derive_terms(asked, nodes, 0).word_bits == bits


def test_fingerprints_tell_terms_apart():
    changes = [{}, {"epsilon": 2}, {"delta": 1e-6}, {"unit": "row"}, {"bounds": (0, 2)}, BY]
    terms = [derive_terms(query("sum", **change), 10, 10_000) for change in changes]
    terms.append(derive_terms(query("sum"), 10**14, 0))  # a coarser lattice
    assert len({each.fingerprint for each in terms}) == len(terms)
    assert derive_terms(query("sum"), 11, 11_000).fingerprint == terms[0].fingerprint


def test_single_says_whether_the_answer_is_one_number():
    single = {name for name in STATISTICS if derive_terms(query(name), 1, 1).single}
    assert single == {"count", "sum", "mean", "variance", "quantile"}
    assert not derive_terms(query("count", by="g", groups="a"), 1, 1).single
