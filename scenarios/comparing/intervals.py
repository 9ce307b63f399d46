"""Intervals from independent replicates. Rounds within a run may depend on each other; runs never do."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from gavelsim.simulator import Floats

_ROUNDING = 1e-13


class Interval(NamedTuple):
    """Estimates with their standard errors and confidence limits, which are NaN with under two seeds."""

    estimate: Floats
    ci_low: Floats
    ci_high: Floats
    std_error: Floats
    seeds: Floats

    def without_limits(self, where: Any) -> "Interval":
        """Withhold the limits and standard errors of some estimates."""
        low, high, error = (np.where(where, np.nan, each) for each in self[1:4])
        return Interval(self.estimate, low, high, error, self.seeds)

    def without_estimates(self, where: Any) -> "Interval":
        """Withhold some estimates, with their limits."""
        return self.without_limits(where)._replace(estimate=np.where(where, np.nan, self.estimate))


def less(first: Any, second: Any) -> Any:
    """Subtract totals. A gap that is only rounding is 0, or it would pass for a steady loss."""
    gap = first - second
    return gap * (abs(gap) > _ROUNDING * abs(second)) + 0.0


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

    There is no slope unless mean regret is clearly above zero throughout. Noise alone grows as √rounds, and
    would pass for a slope of ½.
    """
    regret = regret[:, ~np.isnan(regret).any(axis=0)]
    seeds, centred = np.int64(regret.shape[1]), np.log(rounds) - np.log(rounds).mean()
    with np.errstate(invalid="ignore", divide="ignore"):
        weights, total = centred / (centred @ centred), regret.sum(axis=1)
        slope = weights @ np.log(total)
        others = total[:, None] - regret
        without = weights @ np.log(np.where(others > 0, others, np.nan))
        error = np.sqrt((seeds - 1) * np.var(without)) if seeds > 1 else np.nan
        fit = _around(slope, np.asarray(error), np.asarray(seeds), confidence)
    clear = (mean_interval(regret, 0.95).ci_low > 0).all() and mean_interval(regret[-1], 0.99).ci_low > 0
    return fit.without_estimates(not clear)
