"""Who wins a package auction, and who would if the bids were changed."""

import math

import numpy as np

from gavelsim.simulator import Constant, Ints, PackageBook, PackageFacts, Random
from gavelsim.simulator.model.markers import unsigned

from .highs import Highs
from .listing import Listing
from .tables import MOST_GOODS, Tables

LISTING, TABLES, HIGHS = range(3)

# A longer list is slower than tables, or where there can be none, than HiGHS called from Python.
_SHORT_LIST, _LONG_LIST = 256, 2_048

# Bids below this share of the largest are settled again by themselves, where its rounding cannot hide them.
_SMALL = 1e-4


class Winners:
    """Finds allocations of the greatest weight, by whichever exact method is cheapest for the round's bids.

    An allocation is an array with each seat's row of the bids, or −1.

    Attributes:
        nets: What each row offers above its goods' reserves. The last entry is 0, for the row −1.
        weights: What `solve` maximises, and may overwrite. It leaves out rows of no weight.
        won: The auction's allocation.
        rival: The allocation that was last set against it.
    """

    def __init__(self, facts: PackageFacts, rows: int, only_highs: bool) -> None:
        seats, goods = facts.seats, len(facts.goods)
        room = 0 if only_highs else _SHORT_LIST if goods <= MOST_GOODS else _LONG_LIST
        # Where the market's own packages can all be listed, tables would only take time to compile.
        fit = seats * math.log1p(facts.packages / seats) <= math.log(_SHORT_LIST)
        self._has_tables = Constant(room == _SHORT_LIST and not fit)
        self._listing, self._tables, self._highs = Listing(room, facts.words), Tables(seats, goods), Highs()
        self.nets, self.weights = np.zeros(rows + 1), np.zeros(rows)
        self.won, self.rival = np.full(seats, -1), np.full(seats, -1)
        self._sold = np.zeros(facts.words, np.int64)
        self.seats, self.method, self._luck, self._is_skewed = 0, LISTING, 0.0, False

    def choose(self, bids: PackageBook, seats: int, random: Random, seconds: float) -> None:
        """Find `won`, from the `nets`."""
        self.seats = seats
        least, most, has_zero, row = np.inf, 0.0, False, 0
        while row < bids.count:
            net = self.weights[unsigned(row)] = self.nets[unsigned(row)]
            least, most = net if (net > 0.0) & (net < least) else least, net if net > most else most
            has_zero, row = has_zero | (net == 0.0), row + 1
        self._is_skewed = least < _SMALL * most
        self.method = LISTING if self._listing.open(bids) else self._open_another(bids, seconds)
        for seat in range(seats):
            self.won[seat] = -1
        is_open = bids.count > 0
        while is_open:
            # Luck that had settled the large bids would be biased among the small ones.
            self._luck = random.uniform()
            if self._has_tables and self.method == TABLES:
                self._tables.draw(random)
            is_open = self._pick_the_large(bids, self.won, True)
        if has_zero:
            self._give_away(bids, random)

    def _open_another(self, bids: PackageBook, seconds: float) -> int:
        if self._has_tables and self._tables.open(bids, self.seats):
            return TABLES
        self._highs.open(seconds)
        return HIGHS

    def cost_to_others(self, bids: PackageBook, first: int, second: int) -> float:
        """Return how much more the other seats could win without two seats, which may be the same one."""
        row = 0
        while row < bids.count:
            seat, net = bids.seats[unsigned(row)], self.nets[unsigned(row)]
            self.weights[unsigned(row)], row = 0.0 if (seat == first) | (seat == second) else net, row + 1
        self.solve(bids, self.rival)
        total, lost, seat = 0.0, 0.0, 0
        while seat < self.seats:
            held = 0.0 if (seat == first) | (seat == second) else self.nets[self.won[unsigned(seat)]]
            total, lost = add(total, lost, self.nets[self.rival[unsigned(seat)]])
            total, lost = add(total, lost, -held)
            seat += 1
        return total + lost

    def solve(self, bids: PackageBook, picks: Ints) -> None:
        """Write an allocation of the greatest weight."""
        for seat in range(self.seats):
            picks[seat] = -1
        is_open = bids.count > 0
        while is_open:
            is_open = self._pick_the_large(bids, picks, False)

    def _pick_the_large(self, bids: PackageBook, picks: Ints, ties_matter: bool) -> bool:
        """Add winners to `picks`, and return whether much smaller bids are still to be settled."""
        if self.method == LISTING:
            self._listing.solve(bids, self.weights, picks, self._luck)
        elif self._has_tables and self.method == TABLES:
            self._tables.solve(bids, self.weights, picks, ties_matter)
        else:
            self._highs.solve(bids, self.weights, self.won[: self.seats], picks, self._luck)
        return self._is_skewed and self._keep_the_large(bids, picks)

    def _keep_the_large(self, bids: PackageBook, picks: Ints) -> bool:
        """Drop the small winners and the bids that clash with the rest. Return whether any bid is left."""
        weights, largest, is_open = self.weights, 0.0, False
        for seat in range(self.seats):
            largest = max(largest, weights[picks[seat]] if picks[seat] >= 0 else 0.0)
        for seat in range(self.seats):
            if picks[seat] >= 0 and 0.0 < weights[picks[seat]] < _SMALL * largest:
                picks[seat] = -1
        self._note_sold(bids, picks)
        for row in range(bids.count):
            if weights[row] > 0.0 and self._fits(bids, picks, row):
                is_open = True
            else:
                weights[row] = 0.0
        return is_open

    def _give_away(self, bids: PackageBook, random: Random) -> None:
        """Accept, in a random order, the bids of just the reserve that still fit."""
        while True:
            self._note_sold(bids, self.won)
            lucky, fitting = -1, 0
            for row in range(bids.count):
                if self.nets[row] == 0.0 and self._fits(bids, self.won, row):
                    fitting += 1
                    lucky = row if fitting == 1 or random.integer(fitting) == 0 else lucky
            if fitting:
                self.won[bids.seats[lucky]] = lucky
            if fitting <= 1:
                return

    def _note_sold(self, bids: PackageBook, picks: Ints) -> None:
        for word in range(bids.words):
            sold = 0
            for seat in range(self.seats):
                sold |= bids.bundles[picks[seat], word] if picks[seat] >= 0 else 0
            self._sold[word] = sold

    def _fits(self, bids: PackageBook, picks: Ints, row: int) -> bool:
        clash = 0
        for word in range(bids.words):
            clash |= bids.bundles[row, word] & self._sold[word]
        return clash == 0 and picks[bids.seats[row]] < 0


def add(total: float, lost: float, term: float) -> tuple[float, float]:
    """Add to a total, and to what rounding has lost from it, so that large terms cancel exactly."""
    rounded = total + term
    taken = rounded - total
    return rounded, lost + ((total - (rounded - taken)) + (term - taken))
