import hashlib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tgdp.noise import Randomness, Reservoir, pure_mechanism
from tgdp.noise.reservoir import BATCH, MAX_STOCKS
from tgdp.weights import FULL_WEIGHT

WIDE = pure_mechanism(Decimal(1), 2**45, 2)  # two of its draws are never equal by chance


def test_a_seed_expands_to_the_aes_counter_stream():
    blocks = b"".join(n.to_bytes(16, "big") for n in range(10_000))
    aes = Cipher(algorithms.AES(hashlib.sha256(b"seed").digest()), modes.ECB()).encryptor()
    expected = np.frombuffer(aes.update(blocks), "<u8")
    assert np.array_equal(Randomness(b"seed").words(20_000, np.uint64), expected)


@given(st.lists(st.tuples(st.integers(0, 20_000), st.sampled_from(["u1", "i2", "u4", "u8", None]))))
def test_the_stream_does_not_depend_on_how_calls_are_cut(calls):
    rng = Randomness(b"seed")
    pieces = b"".join(rng.words(n, kind).tobytes() if kind else rng.bytes(n) for n, kind in calls)
    assert pieces == Randomness(b"seed").bytes(len(pieces))


def test_streams_differ_without_a_seed():
    assert Randomness().bytes(16) != Randomness().bytes(16)


@pytest.mark.parametrize("unit", [1, 64, 2**70])
def test_below_is_uniform(unit):
    rng = Randomness(b"below")
    counts = np.bincount([rng.below(3 * unit) // unit for _ in range(6000)])
    assert counts.size == 3
    assert stats.chisquare(counts).pvalue > 1e-3
    assert stats.chisquare(counts, [3000, 1500, 1500]).pvalue < 1e-9  # what a bare modulo gives


def test_the_reservoir_never_repeats_a_sample_across_threads():
    reservoir = Reservoir(Randomness(b"threads"))
    sizes = [0, 1, 7, BATCH - 1, BATCH, 1000] * 40
    with ThreadPoolExecutor(8) as pool:
        taken = list(pool.map(lambda size: reservoir.take(WIDE, FULL_WEIGHT, size), sizes))
    assert [draw.size for draw in taken] == sizes
    assert np.unique(np.concatenate(taken)).size == sum(sizes)


def test_the_reservoir_draws_small_requests_ahead():
    reservoir = Reservoir(Randomness(b"ahead"))
    taken = np.concatenate([reservoir.take(WIDE, FULL_WEIGHT, 1) for _ in range(BATCH)])
    assert np.array_equal(taken, WIDE.sample(Randomness(b"ahead"), FULL_WEIGHT, BATCH))


def test_the_reservoir_keeps_stocks_apart_and_few():
    reservoir = Reservoir(Randomness(b"apart"))
    narrow = pure_mechanism(Decimal(1), 1, 2)
    for weight in range(FULL_WEIGHT, FULL_WEIGHT - 10, -1):
        assert abs(reservoir.take(narrow, weight, 5)).max() < 50
        assert abs(reservoir.take(WIDE, weight, 5)).min() > 50
    assert not reservoir.take(WIDE, 1, 5).any()
    assert len(reservoir._stocks) == MAX_STOCKS
