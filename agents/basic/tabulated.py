"""A bidder who reads its bids from a table, as those that `equilibrium` finds do."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import NO_BID, Bidder, InputError, Item


@dataclass(eq=False)
class Tabulated(Bidder):
    """Bid along straight lines between the rows of a table, and as its first or last row beyond them.

    Args:
        values: Values, or signals, that never fall.
        bids: The bid at each. Between two rows of which either is `NO_BID`, the bidder abstains.
        ranks: Each row's place in the distribution of values. It matters only where rows share a value: the
            bidder then draws a rank among theirs, and so mixes its bids.
        attitude: A bidder whose `utility` this one shares, such as `RiskAverse`.
    """

    values: Any
    bids: Any
    ranks: Any = None
    attitude: Bidder | None = None

    def __post_init__(self) -> None:
        try:
            ranks = np.arange(len(self.values)) if self.ranks is None else self.ranks
            table = np.array([self.values, self.bids, ranks], float)
        except (TypeError, ValueError):
            table = np.empty(0)
        if table.ndim != 2 or not table.size:
            raise InputError("values, bids and ranks must be lists of numbers, all of one length")
        if not (np.isfinite(table[::2]).all() and (np.diff(table[::2]) >= 0).all()):
            raise InputError("values and ranks must be finite, and never fall from one row to the next")
        if not (table[1] < np.inf).all():
            raise InputError("each of the bids must be a finite number, or NO_BID")
        self.values, self.bids, self.ranks = (row.copy() for row in table)

    def bid(self, item: Item, value: float) -> float:
        values, ranks = self.values, self.ranks
        value = min(max(value, values[0]), values[-1])
        row = np.searchsorted(values, value, side="right") - 1
        if value > values[row]:
            return self._between(row, (value - values[row]) / (values[row + 1] - values[row]))
        first = np.searchsorted(values, value)
        if ranks[first] == ranks[row]:
            return self.bids[row]
        rank = self.random.uniform(ranks[first], ranks[row])
        row = min(np.searchsorted(ranks, rank, side="right"), row) - 1
        return self._between(row, (rank - ranks[row]) / (ranks[row + 1] - ranks[row]))

    def _between(self, row: Any, along: float) -> float:
        low, high = self.bids[row], self.bids[row + 1]
        return NO_BID if min(low, high) == NO_BID else low + along * (high - low)
