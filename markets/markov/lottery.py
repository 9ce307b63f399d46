"""Draws from the rows of a sparse table of probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, Ints

# Counting through a short row beats bisecting it, whose branches are mispredicted.
_SHORT_ROW = 8


@dataclass
class Lottery:
    """A distribution for each row: of the next state in a kernel, or of the allocation in a policy."""

    starts: Ints
    outcomes: Ints
    cumulative: Floats

    @classmethod
    def of(cls, probabilities: Any) -> "Lottery":
        """Build from a dense or sparse matrix whose rows sum to 1."""
        from scipy import sparse

        rows = sparse.csr_array(probabilities)
        starts = rows.indptr.astype(np.int64)
        # Taking 1 off as each row starts keeps the running sum, and so its rounding, small.
        steps = rows.data.copy()
        steps[starts[1:-1]] -= 1.0
        return cls(starts, rows.indices.astype(np.int64), np.cumsum(steps))

    def pick(self, row: int, uniform: float) -> int:
        """Return the outcome that a number from [0, 1) selects."""
        first = self.starts[row]
        last = self.starts[row + 1] - 1
        while last - first > _SHORT_ROW:
            middle = (first + last) // 2
            if uniform >= self.cumulative[middle]:
                first = middle + 1
            else:
                last = middle
        chosen = first
        for entry in range(first, last):
            chosen += uniform >= self.cumulative[entry]
        return int(self.outcomes[chosen])
