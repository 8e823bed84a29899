"""Additive shares modulo 2^w. All but one travel as the seeds that they grow from."""

from tgdp.noise import Randomness
from tgdp.protocol.spec import Contract, Words

SEED_BYTES = 32


def split(
    contract: Contract, value: Words, count: int, rng: Randomness
) -> tuple[list[bytes], Words]:
    """`count - 1` seeds, and the share that makes up the value with them.

    Any `count - 1` of the shares are indistinguishable from uniform words. A single share is the
    value itself.
    """
    if count == 1:
        return [], value.astype(contract.value_word, copy=False)
    seeds = [rng.bytes(SEED_BYTES) for _ in range(count - 1)]
    rest = value.astype(contract.word)
    for seed in seeds:
        rest -= expand(contract, seed)
    return seeds, rest


def expand(contract: Contract, seed: bytes) -> Words:
    return Randomness(seed).words(contract.terms.dimension, contract.word)
