"""Find the winners among few goods, by dynamic programming over the bidders.

After each bidder, a table holds the most that the bidders so far can offer for each set of goods that is
kept back for the rest. Only goods that both groups want are told apart, which keeps the tables small.
"""

import numpy as np

from gavelsim.simulator import Floats, Ints, PackageBook, Random
from gavelsim.simulator.compiler.kernels import quickest
from gavelsim.simulator.model.markers import compiled_as
from gavelsim.simulator.model.rounding import ROUNDING

MOST_GOODS = 62
"""A bundle must fit in one word that is never negative."""

_MOST_ENTRIES, _MOST_SEATS = 2**22, 500
# HiGHS takes about as long as this many steps, and as many again for each bid.
_HIGHS_STEPS, _HIGHS_STEPS_A_BID = 4_000_000, 65_536


class Tables:
    """Seats with the most bids go last, where a bid costs one look at a table.

    Attributes:
        turns: For each seat in the order in which they are taken: its first row, and the row after its last.
        steps: About the most that a solution costs.
    """

    def __init__(self, seats: int, goods: int) -> None:
        self.goods, self.seats, self.steps = goods, 0, 0.0
        self.turns = np.zeros((min(seats, _MOST_SEATS), 2), np.int64)
        self._draws, self._wanted = np.zeros(len(self.turns)), np.zeros(len(self.turns), np.int64)

    def open(self, bids: PackageBook, seats: int) -> bool:
        """Put the seats in order, and return whether tables are then cheaper than HiGHS."""
        if seats > _MOST_SEATS:
            return False
        self.seats = seats
        self._arrange(bids)
        shared, memory = _shared(self._wanted[:seats]), 0.0
        self.steps = float(self.goods * bids.count)
        for place in range(seats):
            entries = float(_squeeze(shared[place + 1], shared[place + 1], self.goods) + 1)
            self.steps += entries * (self.turns[place, 1] - self.turns[place, 0] + 2)
            memory += entries
        return memory <= _MOST_ENTRIES and self.steps <= _HIGHS_STEPS + _HIGHS_STEPS_A_BID * bids.count

    def _arrange(self, bids: PackageBook) -> None:
        """Sort by the number of bids and then by the goods wanted, which keeps neighbours together."""
        wanted, turns = self._wanted, self.turns
        for seat in range(self.seats):
            first, stop, place = bids.first[seat], bids.stop[seat], seat
            count, goods = stop - first, _union(bids.bundles[first:stop, 0])
            while place and (turns[place - 1, 1] - turns[place - 1, 0], wanted[place - 1]) > (count, goods):
                turns[place, 0], turns[place, 1] = turns[place - 1, 0], turns[place - 1, 1]
                wanted[place] = wanted[place - 1]
                place -= 1
            turns[place, 0], turns[place, 1], wanted[place] = first, stop, goods

    def draw(self, random: Random) -> None:
        """Draw the luck by which `solve` chooses among ties."""
        for place in range(self.seats):
            self._draws[place] = random.uniform()

    def solve(self, bids: PackageBook, weights: Floats, picks: Ints, ties_matter: bool) -> None:
        """Write the row of each winner in a heaviest allocation. If ties matter, all have the same chance."""
        turns, draws = self.turns[: self.seats], self._draws[: self.seats if ties_matter else 0]
        for row in _winning_rows(turns, bids.bundles, weights, self.goods, draws, self.steps):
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


def _sweep(turns: Ints, bundles: Ints, weights: Floats, goods: int, draws: Floats, _steps: float) -> Ints:
    seats, counts = len(turns), len(draws) > 0
    wanted, offsets = np.zeros(seats, np.int64), np.zeros(seats + 2, np.int64)
    for place in range(seats):
        for row in range(turns[place, 0], turns[place, 1]):
            wanted[place] |= bundles[row, 0] if weights[row] > 0.0 else 0
    shared, longest = _shared(wanted), 1
    for gap in range(seats + 1):
        offsets[gap + 1] = offsets[gap] + _squeeze(shared[gap], shared[gap], goods) + 1
        longest = max(longest, offsets[gap + 1] - offsets[gap])
    # The tables lie end to end in `best`. Where ties matter, `ways` counts the allocations that attain each.
    best, ways, earlier = np.empty(offsets[-1]), np.empty(offsets[-1]), np.empty(longest, np.int64)
    best[0], ways[0], level = 0.0, 1.0, 1.0 - ROUNDING if counts else 1.0
    for place in range(seats):
        before, after = shared[place], shared[place + 1]
        start, middle, stop = offsets[place], offsets[place + 1], offsets[place + 2]
        last, this, last_ways, these_ways = best[start:], best[middle:stop], ways[start:], ways[middle:]
        _link(earlier, before, after, goods)
        for kept in range(len(this)):
            this[kept] = last[earlier[kept]]
        for kept in range(len(this) if counts else 0):
            these_ways[kept] = last_ways[earlier[kept]]
        for row in range(turns[place, 0], turns[place, 1]):
            if weights[row] > 0.0:
                weight, taken = weights[row], _squeeze(bundles[row, 0], before, goods)
                kept = free = (len(this) - 1) & ~_squeeze(bundles[row, 0], after, goods)
                while kept >= 0:
                    total = weight + last[earlier[kept] | taken]
                    if counts and total >= level * this[kept]:
                        tied = these_ways[kept] if this[kept] >= level * total else 0.0
                        these_ways[kept] = tied + last_ways[earlier[kept] | taken]
                    this[kept] = max(this[kept], total)
                    kept = (kept - 1) & free if kept else -1
    rows, sold = np.empty(seats, np.int64), 0
    for place in range(seats - 1, -1, -1):
        entry = offsets[place + 1] + _squeeze(sold, shared[place + 1], goods)
        least, to_pass, bundle = level * best[entry], draws[place] * ways[entry] if counts else 0.0, 0
        # The row before the seat's first stands for winning nothing.
        for row in range(turns[place, 0] - 1, turns[place, 1]):
            wins = row >= turns[place, 0]
            if wins and (weights[row] <= 0.0 or bundles[row, 0] & sold):
                continue
            weight, wants = (weights[row], bundles[row, 0]) if wins else (0.0, 0)
            entry = offsets[place] + _squeeze(sold | wants, shared[place], goods)
            if weight + best[entry] >= least:
                rows[place], bundle = row if wins else -1, wants
                to_pass -= ways[entry] if counts else 1.0
                if to_pass < 0.0:
                    break
        sold |= bundle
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
def _winning_rows(
    turns: Ints, bundles: Ints, weights: Floats, goods: int, draws: Floats, steps: float
) -> Ints:
    """Return the row that each turn wins, or −1. `draws` has a number for each turn, if ties matter."""
    return quickest(steps, _sweep, _shared, _link, _squeeze)(turns, bundles, weights, goods, draws, steps)
