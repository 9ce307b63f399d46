"""Find the winners among a few bids, by listing every allocation once and then only weighing the list."""

import numpy as np

from gavelsim.simulator import Floats, Ints, PackageBook
from gavelsim.simulator.model.markers import unsigned
from gavelsim.simulator.model.rounding import ROUNDING

_MOST_BIDS = 256


class Listing:
    """The first allocation is empty. Each other one is an earlier one, its parent, with one more row."""

    def __init__(self, room: int, words: int) -> None:
        self.count, self._totals = 0, np.zeros(room)
        self._parents, self._rows = np.zeros(room, np.int64), np.zeros(room, np.int64)
        self._sold = np.zeros((room, words), np.int64)

    def open(self, bids: PackageBook) -> bool:
        """List the allocations, and return whether there was room for them."""
        sold, room = self._sold, len(self._totals)
        count, others, seat = 1, 1, -1
        if bids.count >= min(room, _MOST_BIDS):
            return False
        for row in range(bids.count):
            if bids.seats[unsigned(row)] != seat:
                seat, others = bids.seats[unsigned(row)], count
            for parent in range(others):
                clash = 0
                for word in range(bids.words):
                    clash |= sold[unsigned(parent), word] & bids.bundles[unsigned(row), word]
                if clash:
                    continue
                if count == room:
                    return False
                for word in range(bids.words):
                    sold[unsigned(count), word] = (
                        sold[unsigned(parent), word] | bids.bundles[unsigned(row), word]
                    )
                self._parents[unsigned(count)], self._rows[unsigned(count)] = parent, row
                count += 1
        self.count = count
        return True

    def solve(self, bids: PackageBook, weights: Floats, picks: Ints, luck: float) -> None:
        """Write the row of each winner in a heaviest allocation. `luck`, from 0 to 1, chooses among ties."""
        totals, best, most, second = self._totals, 0, 0.0, -1.0
        for each in range(1, self.count):
            weight = weights[unsigned(self._rows[unsigned(each)])]
            total = totals[unsigned(self._parents[unsigned(each)])] + (weight if weight > 0.0 else -np.inf)
            totals[unsigned(each)], lower = total, total if total < most else most
            second = lower if lower > second else second
            best, most = each if total > most else best, total if total > most else most
        # The order of adding must not decide between bidders who bid alike.
        if second >= most * (1.0 - ROUNDING):
            best = self._draw(most * (1.0 - ROUNDING), luck)
        while best:
            row = self._rows[unsigned(best)]
            picks[unsigned(bids.seats[unsigned(row)])], best = row, self._parents[unsigned(best)]

    def _draw(self, least: float, luck: float) -> int:
        tied = 0
        for each in range(self.count):
            tied += int(self._totals[each] >= least)
        each, passed = -1, int(luck * tied)
        while passed >= 0:
            each += 1
            passed -= int(self._totals[each] >= least)
        return each
