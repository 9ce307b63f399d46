"""Confidence limits for an accusation."""

import math

import numpy as np
from scipy import special

from gavelsim.simulator import Floats

from ..comparing.tails import heavy_sides

POWER = 0.8
"""How often a gain that is called detectable would be confirmed."""

ROUNDING = 1e-9
"""The share of the sums of money involved below which a difference is put down to rounding."""


_LEAST_SKEW = 2.0


def _reach(count: int, risk: float, skew: Floats | float) -> Floats:
    """Return Student's quantile, plus two terms of the Cornish–Fisher expansion for a gamma's long tail.

    The samples that mislead are those that missed the tail, so it is taken to be at least an exponential's.
    """
    z, lean = special.ndtri(1 - risk), np.maximum(skew, _LEAST_SKEW) / math.sqrt(count)
    tail = lean * (2 * z**2 + 1) / 6 + lean**2 * 11 * z * (z**2 + 2) / 72
    return special.stdtrit(count - 1, 1 - risk) + tail


def limits(replicates: Floats, risk: float) -> tuple[Floats, Floats]:
    """Return limits that the mean, along the first axis, passes with a chance of at most about `risk` each.

    They are wider than Student's, which would too often confirm a lie that usually gains a little and
    rarely loses much.
    """
    count, mean, spread = len(replicates), replicates.mean(axis=0), replicates.std(axis=0, ddof=1)
    skew = (((replicates - mean) / np.where(spread > 0, spread, 1.0)) ** 3).mean(axis=0)
    error = spread / math.sqrt(count)
    return mean - error * _reach(count, risk, -skew), mean + error * _reach(count, risk, skew)


def limits_of_sum(terms: Floats, risk: float, baseline: Floats | None = None) -> tuple[float, float]:
    """Return `limits` for the sum of each replicate's row of terms, less a baseline's.

    A heavy tail leaves its side with no limit: the runs may all have missed what outweighs the rest.
    """
    low, high = map(float, limits((terms if baseline is None else terms - baseline).sum(axis=1), risk))
    below, above = heavy_sides(terms.cumsum(axis=1).T, 0.0 if baseline is None else baseline.cumsum(axis=1).T)
    return -math.inf if below else low, math.inf if above else high


def detectable(spread: float, count: int, risk: float) -> float:
    """Return the mean that `count` replicates of this standard deviation confirm, with chance `POWER`."""
    return float((_reach(count, risk, 0.0) + special.stdtrit(count - 1, POWER)) * spread / math.sqrt(count))
