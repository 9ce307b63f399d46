"""Find the winners among few goods, by dynamic programming over the bidders.

After each bidder, a table holds the most that the bidders so far can offer for each set of goods that is
kept back for the rest. Only goods that both groups want are told apart, which keeps the tables small.
"""

import numpy as np

from gavelsim.simulator import Floats, Ints, PackageBook, Random
from gavelsim.simulator.model.markers import compiled_as

from .kernels import WORTH_COMPILING, compiled

MOST_GOODS = 62
"""A bundle must fit in one word that is never negative."""

_MOST_ENTRIES, _MOST_SEATS = 2**22, 500
# HiGHS takes about as long as this many steps, and as many again for each bid.
_HIGHS_STEPS, _HIGHS_STEPS_A_BID = 4_000_000, 65_536


class Tables:
    """Seats with the most bids go last, where a bid costs one look at a table.

    Attributes:
        turns: For each seat in the order in which they are taken: its first row, the row after its last,
            and whether it takes a bundle when that makes no difference to the total.
        steps: About the most that a solution costs.
    """

    def __init__(self, seats: int, goods: int) -> None:
        self.goods, self.seats, self.steps = goods, 0, 0.0
        self.turns = np.zeros((min(seats, _MOST_SEATS), 3), np.int64)
        self._order, self._wanted = np.zeros(len(self.turns), np.int64), np.zeros(len(self.turns), np.int64)

    def open(self, bids: PackageBook, seats: int, random: Random) -> bool:
        """Put the seats in order, and return whether tables are then cheaper than HiGHS."""
        if seats > _MOST_SEATS:
            return False
        self.seats = seats
        self._arrange(bids, random)
        shared, memory = _shared(self._wanted[:seats]), 0.0
        self.steps = float(self.goods * bids.count)
        for place in range(seats):
            entries = float(_squeeze(shared[place + 1], shared[place + 1], self.goods) + 1)
            self.steps += entries * (self.turns[place, 1] - self.turns[place, 0] + 2)
            memory += entries
        return memory <= _MOST_ENTRIES and self.steps <= _HIGHS_STEPS + _HIGHS_STEPS_A_BID * bids.count

    def _arrange(self, bids: PackageBook, random: Random) -> None:
        """Sort by the number of bids and then by the goods wanted, which keeps neighbours together."""
        order, wanted, turns = self._order, self._wanted, self.turns
        for seat in range(self.seats):
            place = random.integer(seat + 1)
            order[seat] = order[place]
            order[place] = seat
        for drawn in range(self.seats):
            first, stop, place = bids.first[order[drawn]], bids.stop[order[drawn]], drawn
            goods = _union(bids.bundles[first:stop, 0])
            while place and (turns[place - 1, 1] - turns[place - 1, 0], wanted[place - 1]) > (
                stop - first,
                goods,
            ):
                for column in range(3):
                    turns[place, column] = turns[place - 1, column]
                wanted[place] = wanted[place - 1]
                place -= 1
            turns[place, 0], turns[place, 1], turns[place, 2], wanted[place] = first, stop, drawn & 1, goods

    def solve(self, bids: PackageBook, weights: Floats, picks: Ints) -> None:
        """Write the row of each winner in a heaviest allocation."""
        for row in _winning_rows(self.turns[: self.seats], bids.bundles, weights, self.goods, self.steps):
            if row >= 0:
                picks[bids.seats[row]] = row


def _union_in_turn(words: Ints) -> int:
    goods = 0
    for word in words:
        goods |= word
    return goods


@compiled_as(_union_in_turn)
def _union(words: Ints) -> int:
    return int(np.bitwise_or.reduce(words))


def _sweep(turns: Ints, bundles: Ints, weights: Floats, goods: int, _steps: float) -> Ints:
    seats = len(turns)
    wanted, offsets = np.zeros(seats, np.int64), np.zeros(seats + 2, np.int64)
    for place in range(seats):
        for row in range(turns[place, 0], turns[place, 1]):
            wanted[place] |= bundles[row, 0] if weights[row] > 0.0 else 0
    shared, longest = _shared(wanted), 1
    for gap in range(seats + 1):
        offsets[gap + 1] = offsets[gap] + _squeeze(shared[gap], shared[gap], goods) + 1
        longest = max(longest, offsets[gap + 1] - offsets[gap])
    best, earlier = np.empty(offsets[-1]), np.empty(longest, np.int64)
    best[0] = 0.0
    for place in range(seats):
        before, after = shared[place], shared[place + 1]
        last, this = best[offsets[place] : offsets[place + 1]], best[offsets[place + 1] : offsets[place + 2]]
        _link(earlier, before, after, goods)
        for kept in range(len(this)):
            this[kept] = last[earlier[kept]]
        for row in range(turns[place, 0], turns[place, 1]):
            if weights[row] > 0.0:
                weight, taken = weights[row], _squeeze(bundles[row, 0], before, goods)
                kept = free = (len(this) - 1) & ~_squeeze(bundles[row, 0], after, goods)
                while kept >= 0:
                    this[kept] = max(this[kept], weight + last[earlier[kept] | taken])
                    kept = (kept - 1) & free if kept else -1
    rows, sold = np.empty(seats, np.int64), 0
    for place in range(seats - 1, -1, -1):
        before, last = shared[place], best[offsets[place] : offsets[place + 1]]
        rows[place], most = -1, last[_squeeze(sold, before, goods)]
        for row in range(turns[place, 0], turns[place, 1]):
            if weights[row] > 0.0 and not bundles[row, 0] & sold:
                total = weights[row] + last[_squeeze(sold | bundles[row, 0], before, goods)]
                if total > most or (total == most and turns[place, 2] == 1):
                    rows[place], most = row, total
        sold |= bundles[rows[place], 0] if rows[place] >= 0 else 0
    return rows


def _shared(wanted: Ints) -> Ints:
    """Return the goods that are wanted on both sides of each gap in the order, the two ends included."""
    shared, so_far = np.zeros(len(wanted) + 1, np.int64), 0
    for place in range(len(wanted) - 1, -1, -1):
        shared[place] = shared[place + 1] | wanted[place]
    for place in range(len(wanted)):
        shared[place] &= so_far
        so_far |= wanted[place]
    return shared


def _link(earlier: Ints, before: int, after: int, goods: int) -> None:
    """Write, for each entry of a table, the entry of the one before that keeps the same goods back."""
    earlier[0], filled = 0, 1
    for good in range(goods):
        if after >> good & 1:
            bit = _squeeze(1 << good, before, goods)
            for kept in range(filled):
                earlier[filled + kept] = earlier[kept] | bit
            filled *= 2


def _squeeze(bundle: int, among: int, goods: int) -> int:
    """Return a bundle's place in a table of some goods: its bits for those goods, side by side."""
    place = width = 0
    for good in range(goods if among else 0):
        counts = among >> good & 1
        place |= (bundle >> good & counts) << width
        width += counts
    return place


@compiled_as(_sweep)
def _winning_rows(turns: Ints, bundles: Ints, weights: Floats, goods: int, steps: float) -> Ints:
    """Return the row that each turn wins, or −1."""
    sweep = compiled(_sweep, _shared, _link, _squeeze) if steps > WORTH_COMPILING else _sweep
    return sweep(turns, bundles, weights, goods, steps)
