"""Exact noise beside OpenDP's, in processor time per sample: `python -m benchmarks.noise`."""

import math
import time
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import opendp.prelude as dp

from tgdp.accounting import rho_for
from tgdp.noise import Mechanism, Randomness, gaussian_mechanism, pure_mechanism
from tgdp.noise.sampler import sampler_for
from tgdp.weights import FULL_WEIGHT

SIZE = 1_000_000
PEER_SIZE = 20_000
EPSILON, DELTA = Decimal(1), Decimal("1e-6")


def best_seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def opendp_seconds(name: str, scale: float) -> float:
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    if name == "gaussian":
        measurement = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), scale)
    else:
        measurement = dp.m.make_laplace(domain, dp.l1_distance(T="i64"), scale)
    return best_seconds(partial(measurement, [0] * PEER_SIZE), 3) / PEER_SIZE


def cases(scale: int) -> list[tuple[Mechanism, int]]:
    laplace = pure_mechanism(EPSILON, scale, SIZE)
    # A full-weight sigma is at least 1,024, so this takes a quarter of twice the scale.
    l2_squared = math.ceil(8 * scale**2 * rho_for(EPSILON, DELTA))
    return [
        (laplace, FULL_WEIGHT),
        (gaussian_mechanism(EPSILON, DELTA, l2_squared, SIZE), FULL_WEIGHT // 4),
        (pure_mechanism(EPSILON, scale, 1), FULL_WEIGHT),
        (laplace, FULL_WEIGHT // 3),
    ]


def row(mechanism: Mechanism, weight: int, scale: int) -> str:
    name, draw = mechanism.name(weight), partial(mechanism.sample, Randomness(), weight)

    def first_draw() -> None:
        sampler_for.cache_clear()
        draw(1)

    first = best_seconds(first_draw, 3)
    ours = best_seconds(partial(draw, SIZE), 9) / SIZE
    peer = "- | -"
    if name in ("laplace", "gaussian"):
        theirs = opendp_seconds(name, float(scale))
        peer = f"{theirs * 1e9:,.0f} | {theirs / ours:,.0f}"
    return f"| {name} | {scale:,} | {first * 1e3:.2f} | {ours * 1e9:.1f} | {peer} |"


def main() -> None:
    dp.enable_features("contrib")
    print("| Noise | Scale | First draw, ms | ns a sample | OpenDP, ns | Times as fast |")
    print("|---|---|---|---|---|---|")
    for scale in (10**3, 10**6, 10**12):
        for mechanism, weight in cases(scale):
            print(row(mechanism, weight, scale), flush=True)


if __name__ == "__main__":
    main()
