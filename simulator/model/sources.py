"""The quickest way to one distribution's values: a line, a table, its own quantiles or its own sampler."""

from typing import Any

import numpy as np

from ..code.origins import is_users
from .quantiles import (
    ScoreTable,
    Table,
    has_slow_quantiles,
    is_discrete,
    place_of_bits,
    place_of_score,
    quantile,
)
from .randomness import Block, uniform_of
from .round import Floats

_NEIGHBOURS = 0.5 + np.arange(-16, 17) / 2_048

# What a family inherits from SciPy unless it has better.
_INVERSIONS = {"rv_generic._rvs", "rv_generic.rvs", "rv_discrete.rvs"}


class Source:
    """Turns random bits, or normal scores, into values.

    Attributes:
        line: The least value and the range, if quantiles are a straight line.
        table: Otherwise a table of them, if one would serve.
        samples: Whether to call `sample` in place of `values`.
    """

    def __init__(self, distribution: Any, scored: bool, crowd: bool, may_table: bool) -> None:
        self._distribution, self._scale = distribution, ScoreTable if scored else Table
        # A user's own object may be changed in place, which a line or a table would miss.
        is_fixed = not is_users(type(distribution).__module__)
        self.line = _line(distribution, scored) if is_fixed else None
        self.table: Table | None = None
        self.samples = not (self.line or scored) and _lacks_quantiles(distribution)
        if self.line or self.samples:
            return
        if is_fixed and may_table and not _has_fine_atoms(distribution):
            self.table = self._scale(distribution)
        else:
            # A sampler is quicker, but in a crowd a bidder's draw from it would depend on who else came.
            can_sample = hasattr(distribution, "rvs") or hasattr(distribution, "sample")
            self.samples = can_sample and not (scored or crowd)

    def values(self, numbers: Any) -> Floats:
        """Return the values for an array of random bits, or of scores."""
        scored = self._scale is ScoreTable
        if self.line:
            return self.line[0] + self.line[1] * (np.zeros(numbers.shape) if scored else uniform_of(numbers))
        places = (place_of_score if scored else place_of_bits)(numbers.ravel())
        if self.table:
            return self.table.values(places).reshape(numbers.shape)
        return quantile(self._distribution, self._scale.chances_at(places)).reshape(numbers.shape)

    def sample(self, block: Block, count: int, stream: int) -> Floats:
        """Return some draws by the distribution's own method."""
        block.fill(drawn := np.empty(count), self._distribution, "values", stream)
        return drawn


def _family(distribution: Any) -> Any:
    return getattr(distribution, "dist", distribution)


def _line(distribution: Any, scored: bool) -> tuple[float, float] | None:
    low, high = map(float, distribution.support())
    is_uniform = type(_family(distribution)).__name__ in ("uniform_gen", "Uniform") and not scored
    return (low, high - low) if is_uniform or low == high else None


def _lacks_quantiles(distribution: Any) -> bool:
    """Return whether there are none, or only SciPy's search for one at a time beside a real sampler."""
    family = _family(distribution)
    samplers = (getattr(getattr(family, name, None), "__qualname__", "") for name in ("_rvs", "rvs"))
    searches = has_slow_quantiles(distribution) and not _INVERSIONS.issuperset(samplers)
    return searches or not (hasattr(distribution, "ppf") or hasattr(distribution, "icdf"))


def _has_fine_atoms(distribution: Any) -> bool:
    """Return whether there are thousands of atoms, each of which would cost a table a cell."""
    if not is_discrete(distribution):
        return False
    return bool(np.diff(quantile(distribution, _NEIGHBOURS)).all())
