"""One exact, vectorised rejection sampler for every shape.

The integers are cut into blocks whose widths are powers of two. Over each block stands a stack
of tiles, all of area 1, that reaches above the curve `zoom * f`. A draw takes one of 2^16 tiles
and a uniform point in it, and keeps the point's integer k if the point lies under the curve.
So P(k) is proportional to f(k) exactly, provided that each verdict is right:

1. Most tiles lie wholly under the curve, by more than the floats' MARGIN. They need no test.
2. In the others, 32 bits of the point's height are compared with f in floats. The verdict
   stands only if it holds for every value of the undrawn bits and every error within MARGIN.
3. Otherwise more bits are drawn, and f is computed to more digits, until the two part.

One more tile covers both infinite tails, so that no integer has probability zero. Floats also
lay out the tiles, but the layout affects only the speed.
"""

from fractions import Fraction
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.typing import NDArray

from tgdp.noise.randomness import Randomness
from tgdp.noise.shapes import MARGIN, Floats, Integers, Shape, logarithm

TILES = 1 << 16
_HEIGHT_BITS = 32
_CHUNK = 1 << 15  # draws whose temporaries fit the processor's cache
_BATCH = 1 << 20  # draws whose edge tiles are tested together


class Sampler:
    """Draws integers with probability exactly proportional to the shape's f."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.bits = shape.extent.bit_length()  # blocks cover -2^bits to 2^bits - 1
        starts, widths, tops, bottoms = _blocks(shape, self.bits)
        self.zoom = (TILES - 2 - len(starts)) / float(tops.sum())
        stacks = (tops * (self.zoom * (1 + 2 * MARGIN))).astype(np.int64) + 1
        inner = (bottoms * (self.zoom * (1 - 2 * MARGIN))).astype(np.int64)
        edges = stacks - inner
        spare = TILES - int(stacks.sum())

        # Tiles are numbered: inner ones, edge ones, the tails' tile, then unused ones. A tile's
        # code is twice its block's midpoint, whose lowest set bit is the block's width.
        codes = (2 * starts + widths).astype(np.int32 if self.bits < 31 else np.int64)
        self.codes = np.repeat(
            np.concatenate([codes, codes, codes[:1]]), np.concatenate([inner, edges, [spare]])
        )
        self.first_edge, self.tail_tile = int(inner.sum()), TILES - spare
        # From the first edge tile on: how many tiles lie beneath, and the curve's height in tiles
        # per unit of f. The tails' tile and the unused ones pose as a stack under no curve.
        runs = np.append(edges, spare)
        run_starts = np.cumsum(runs) - runs
        self.layers = np.arange(runs.sum()) + np.repeat(np.append(inner, 0) - run_starts, runs)
        self.stretch = np.repeat(np.append(widths * self.zoom, 0.0), runs)

    def sample(self, rng: Randomness, size: int) -> Integers:
        values = np.empty(size, np.int64)
        for start in range(0, size, _BATCH):
            batch = values[start : start + _BATCH]
            holes = self._propose(rng, batch)
            while holes.size:
                # With some to spare, so that one more pass nearly always fills every hole.
                spares = np.empty(holes.size + holes.size // 8 + 8, np.int64)
                kept = np.delete(spares, self._propose(rng, spares))[: holes.size]
                batch[holes[: kept.size]] = kept
                holes = holes[kept.size :]
        return values

    def _propose(self, rng: Randomness, values: Integers) -> NDArray[np.intp]:
        """Fill `values` with proposals, and return the positions of the rejected ones."""
        tiles = rng.words(values.size, np.uint16)
        for start in range(0, values.size, _CHUNK):
            codes = self.codes.take(tiles[start : start + _CHUNK], mode="wrap")
            # Randomise the code's lowest set bit and those below it, then halve.
            low_bits = codes - 1
            low_bits ^= codes
            low_bits &= rng.words(codes.size, codes.dtype)
            codes ^= low_bits
            codes >>= 1
            values[start : start + _CHUNK] = codes

        at = np.flatnonzero(tiles >= self.first_edge)
        edge = tiles[at].astype(np.intp) - self.first_edge
        curve = self.stretch[edge] * self.shape.height(np.abs(values[at]))
        point = self.layers[edge] + rng.words(at.size, np.uint32) * 2.0**-_HEIGHT_BITS
        under = point + 2.0**-_HEIGHT_BITS < curve * (1 - 2 * MARGIN)
        over = point > curve * (1 + 2 * MARGIN)
        for i in np.flatnonzero(~(under | over)):
            if tiles[at[i]] < self.tail_tile:
                value, stretch = int(values[at[i]]), Fraction(self.stretch[edge[i]])
            else:
                value, stretch = self._propose_in_tails(rng)
            under[i] = lies_under(rng, self.shape, abs(value), stretch, Fraction(point[i]))
            # Sums are taken modulo at most 2^64, so wrapping a huge value changes no broadcast.
            values[at[i]] = (value + 2**63) % 2**64 - 2**63
        return np.compress(~under, at)

    def _propose_in_tails(self, rng: Randomness) -> tuple[int, Fraction]:
        """A value beyond the blocks, and `zoom` over its probability, which is its stretch.

        Octave m has probability 2^-(m+1), while f there is below exp(-100 * 2^m). So the curve
        stays under 2^-32 of the tile's height, and floats were right to reject all higher points.
        """
        octave = next(m for m in count() if rng.below(2))
        width = 1 << (self.bits + octave)
        value, choices = width + rng.below(width), width << (octave + 1)
        if self.shape.signed:
            value, choices = (~value if rng.below(2) else value), 2 * choices
        return value, choices * Fraction(self.zoom)


@lru_cache(maxsize=8)  # at most 0.6 MB each
def sampler_for(shape: Shape) -> Sampler:
    return Sampler(shape)


def lies_under(
    rng: Randomness, shape: Shape, magnitude: int, stretch: Fraction, point: Fraction
) -> bool:
    """Whether a uniform real in [point, point + 2^-32) is below stretch * f(magnitude), exactly."""
    width, digits = Fraction(1, 1 << _HEIGHT_BITS), 20
    while True:
        log_curve = -shape.exponent(magnitude, digits)
        error = Fraction(2, 10**digits)
        if logarithm((point + width) / stretch, digits) < log_curve - error:
            return True
        if point and logarithm(point / stretch, digits) > log_curve + error:
            return False
        width /= 1 << _HEIGHT_BITS
        point += width * rng.below(1 << _HEIGHT_BITS)
        digits += 10


def _blocks(shape: Shape, bits: int) -> tuple[Integers, Integers, Floats, Floats]:
    """Each block's start and width, and its width times the largest and the smallest f in it.

    Starting from octaves, a block is cut up while the curve crosses more than about two tiles.
    """
    octaves = 1 << np.arange(bits, dtype=np.int64)
    starts, widths = np.append(0, octaves), np.append(1, octaves)
    if shape.signed:
        starts, widths = np.append(starts, -starts - widths), np.tile(widths, 2)
    while True:
        ends = np.abs([starts, starts + widths - 1])
        heights = shape.height(ends) * widths
        tops, bottoms = heights.max(axis=0), heights.min(axis=0)
        crossed = (tops - bottoms) * (TILES / tops.sum())
        if crossed.max() < 4:
            return starts, widths, tops, bottoms
        # Halving a block quarters what a smooth curve crosses in each half.
        halvings = np.log2(np.maximum(crossed, 1)).astype(np.int64) // 2
        pieces = np.minimum(1 << np.minimum(halvings, 3), widths)
        widths = np.repeat(widths // pieces, pieces)
        index = np.arange(widths.size) - np.repeat(np.cumsum(pieces) - pieces, pieces)
        starts = np.repeat(starts, pieces) + index * widths
