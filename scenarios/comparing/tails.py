"""Tell when a mean hangs on events so large and rare that the runs cannot bound it.

Student's interval needs a finite variance: the chance of a jump above x must fall faster than 1/x². A few
replicates' totals cannot show whether it does, but the jumps within their running totals can.
"""

import math

import numpy as np

from gavelsim.simulator import Floats

from .intervals import less

_ROUNDING = 1e-9
_LEAST_JUMPS = 4


def heavy_tailed(paths: Floats, baseline: Floats | float = 0.0) -> bool:
    """Return whether running totals, less a baseline's, have a heavy tail. Each replicate is a column."""
    return any(heavy_sides(paths, baseline))


def heavy_sides(paths: Floats, baseline: Floats | float = 0.0) -> tuple[bool, bool]:
    """Return whether the lower tail is heavy, and whether the upper one is."""
    gaps = less(paths, baseline)
    sides = _heavy_above(-gaps), _heavy_above(gaps)
    # The gaps between close rivals are mostly tiny, so that an ordinary round stands out among them. But
    # a difference has a finite variance if both its terms have.
    if any(sides) and np.ndim(baseline) and not (heavy_tailed(paths) or heavy_tailed(np.asarray(baseline))):
        return False, False
    return sides


def _heavy_above(paths: Floats) -> bool:
    """Return whether the upward jumps of running totals seem to have no finite variance.

    That is, whether Hill's estimate of 1/α from the largest of them is above ½, where α is the tail's power.
    """
    paths = paths[:, np.isfinite(paths).all(axis=0)]
    if not paths.size:
        return False
    steps = np.diff(paths, axis=0, prepend=0.0)
    # What the replicates share, such as a learner's progress, is no chance event.
    jumps = steps - np.median(steps, axis=1, keepdims=True)
    logs = -np.sort(-np.log(jumps[jumps > _ROUNDING * np.abs(paths).max()]))
    count = min(int(2 * math.sqrt(len(logs))), len(logs) // 4)
    if count < _LEAST_JUMPS:
        return False
    # With few jumps the estimate is noisy and runs high. This allowance spares a lognormal of σ = 1.
    heavy = _hill(logs, count) > max(0.5, 0.4 + 7 / count)
    # Jumps that stand far above the rest, but are all of a size, are bounded.
    return heavy and _hill(logs, count // 4) > 0.25


def _hill(logs: Floats, count: int) -> float:
    return float(logs[:count].mean() - logs[count])
