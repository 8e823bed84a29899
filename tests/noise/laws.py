"""Mass functions written independently of the samplers, and a test of fit."""

import numpy as np
from scipy import signal, stats

from tgdp.weights import FULL_WEIGHT


def law(mechanism, weight=FULL_WEIGHT, stretch=1.0, bits=50):
    """Values and their probabilities, for noise `stretch` times as wide as the mechanism's."""
    reach = mechanism.reach(1, bits)
    values = np.arange(-reach, reach + 1)
    scale = mechanism.scale * stretch
    match mechanism.name(weight):
        case "laplace":
            mass = stats.dlaplace.pmf(values, 1 / scale)
        case "gaussian":
            mass = stats.norm.pdf(values, scale=scale * np.sqrt(weight / FULL_WEIGHT))
        case "negative-binomial":
            side = stats.nbinom.pmf(values[reach:], weight / FULL_WEIGHT, -np.expm1(-1 / scale))
            mass = signal.convolve(side, side[::-1])
        case "staircase":
            periods, rest = np.divmod(abs(values), mechanism.whole.period)
            level = periods + (rest >= mechanism.whole.first)
            mass = np.exp(-level * mechanism.whole.period / scale)
    return values, mass / mass.sum()


def fit(samples, values, mass, bins=60):
    """The p-value of a chi-squared test, with bins of equal mass and finer ones in the tails."""
    cumulative = np.cumsum(mass)
    tails = np.geomspace(30 / samples.size, 1 / bins, 5)
    levels = np.concatenate([tails, np.arange(1, bins) / bins, 1 - tails])
    after = np.searchsorted(cumulative, levels)
    cuts = np.unique(np.concatenate([after - 1, after]))
    cuts = cuts[np.minimum(cumulative[cuts], 1 - cumulative[cuts]) * samples.size > 10]
    cuts = cuts[np.append(True, np.diff(cumulative[cuts]) * samples.size > 10)]
    expected = np.diff(cumulative[cuts], prepend=0, append=1) * samples.size
    observed = np.bincount(np.searchsorted(values[cuts], samples), minlength=expected.size)
    return stats.chisquare(observed, expected).pvalue
