"""Draws from the rows of a sparse table of probabilities."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gavelsim.simulator import Floats

# Counting through short rows of one length beats bisecting them, whose branches are mispredicted.
_SHORT_ROW = 8


@dataclass
class Lottery:
    """A distribution for each row: of the next state in a kernel, or of the allocation in a policy.

    Attributes:
        starts: Where each row's entries begin.
        outcomes: Each entry's outcome. Unsigned indices spare compiled code a test for negative ones.
        cumulative: Each entry's probability, with those before it in its row.
        width: If not 0, every row is padded to this length.
    """

    starts: NDArray[np.uint32]
    outcomes: NDArray[np.uint32]
    cumulative: Floats
    width: int

    @classmethod
    def of(cls, probabilities: Any) -> "Lottery":
        """Build from a dense or sparse matrix whose rows sum to 1."""
        from scipy import sparse

        rows = sparse.csr_array(probabilities)
        starts, outcomes = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)
        # Taking 1 off as each row starts keeps the running sum, and so its rounding, small.
        steps = rows.data.copy()
        steps[starts[1:-1]] -= 1.0
        cumulative, width = np.cumsum(steps), int(np.diff(starts).max())
        if width > _SHORT_ROW:
            return cls(starts, outcomes, cumulative, 0)
        padded = np.minimum(starts[:-1, None] + np.arange(width), starts[1:, None] - 1).ravel()
        return cls(starts[:0], outcomes[padded], cumulative[padded], width)

    def pick(self, row: int, uniform: float) -> int:
        """Return the outcome that a number from [0, 1) selects."""
        if self.width:
            first = chosen = row * self.width
            for entry in range(self.width - 1):
                chosen += uniform >= self.cumulative[np.uint32(first + entry)]
        else:
            chosen, last = int(self.starts[row]), int(self.starts[row + 1]) - 1
            while chosen < last:
                middle = (chosen + last) >> 1
                beyond = uniform >= self.cumulative[np.uint32(middle)]
                chosen, last = (middle + 1, last) if beyond else (chosen, middle)
        return int(self.outcomes[np.uint32(chosen)])
