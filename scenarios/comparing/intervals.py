"""Intervals from independent replicates. Rounds within a run may depend on each other; runs never do."""

from typing import NamedTuple

import numpy as np
from scipy import special

from gavelsim.simulator import Floats


class Interval(NamedTuple):
    """Estimates with their standard errors and confidence limits, which are NaN with under two seeds."""

    estimate: Floats
    ci_low: Floats
    ci_high: Floats
    std_error: Floats
    seeds: Floats


def _around(estimate: Floats, error: Floats, seeds: Floats, confidence: float) -> Interval:
    reach = special.stdtrit(seeds - 1, (1 + confidence) / 2) * error
    return Interval(estimate, estimate - reach, estimate + reach, error, seeds)


def mean_interval(replicates: Floats, confidence: float) -> Interval:
    """Return Student's interval for the mean along the last axis, leaving out what is NaN."""
    seeds = np.sum(~np.isnan(replicates), axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(replicates, axis=-1) / seeds
        variance = np.nansum((replicates - mean[..., None]) ** 2, axis=-1) / np.maximum(seeds - 1, 0)
        return _around(mean, np.sqrt(variance / seeds), seeds, confidence)


def slope_interval(rounds: Floats, regret: Floats, confidence: float) -> Interval:
    """Fit log mean regret to log rounds, with a jackknife interval that leaves out one seed at a time.

    `regret` has a row for each entry of `rounds`, and a column for each seed. The points of one seed
    depend on each other, so the regression's own standard error would be far too small.
    """
    regret = regret[:, ~np.isnan(regret).any(axis=0)]
    seeds, centred = np.int64(regret.shape[1]), np.log(rounds) - np.log(rounds).mean()
    with np.errstate(invalid="ignore", divide="ignore"):
        weights, total = centred / (centred @ centred), regret.sum(axis=1)
        slope = weights @ np.log(np.where(total > 0, total, np.nan))
        others = total[:, None] - regret
        without = weights @ np.log(np.where(others > 0, others, np.nan))
        error = np.sqrt((seeds - 1) * np.var(without)) if seeds > 1 else np.nan
        return _around(slope, np.asarray(error), np.asarray(seeds), confidence)
