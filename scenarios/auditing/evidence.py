"""Confidence limits for an accusation."""

import math

import numpy as np
from scipy import special

from gavelsim.simulator import Floats

POWER = 0.8
"""How often a gain that is called detectable would be confirmed."""

ROUNDING = 1e-9
"""The share of the sums of money involved below which a difference is put down to rounding."""


def limits(replicates: Floats, risk: float) -> tuple[Floats, Floats]:
    """Return limits that the mean, along the first axis, passes with a chance of about `risk` each.

    They are Student's, widened on the side of a long tail by the first term of the Edgeworth expansion.
    A lie that usually gains a little and rarely loses much would otherwise be confirmed too often.
    """
    count, mean = len(replicates), replicates.mean(axis=0)
    spread, quantile = replicates.std(axis=0, ddof=1), special.stdtrit(count - 1, 1 - risk)
    skew = (((replicates - mean) / np.where(spread > 0, spread, 1.0)) ** 3).mean(axis=0)
    lean, error = skew * (2 * quantile**2 + 1) / (6 * math.sqrt(count)), spread / math.sqrt(count)
    return mean - error * (quantile + np.maximum(-lean, 0)), mean + error * (quantile + np.maximum(lean, 0))


def detectable(spread: float, count: int, risk: float) -> float:
    """Return the mean that `count` replicates of this standard deviation confirm, with chance `POWER`."""
    return float(special.stdtrit(count - 1, [1 - risk, POWER]).sum() * spread / math.sqrt(count))
