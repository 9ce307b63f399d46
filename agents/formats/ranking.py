"""Rank the bids that reach their floors by bid × quality."""

import numpy as np

from gavelsim.simulator import NO_BID, Bids, Constant, Facts, Floats, Item, Random, meets

_FEW_SLOTS = 3


class Ranking:
    """Who holds each slot. Ties break at random, and a seat of quality 0 holds none.

    Attributes:
        floors: Each bidder's own floor, if they are `personal`.
        scores: Each seat's bid × quality, or `NO_BID` if it cannot win.
        top: The best scores in order, one more than there are slots.
        holders: The seat in each slot that is filled.
    """

    def __init__(self, facts: Facts, slots: int, floors: Floats | None) -> None:
        self.slots, self.floors = slots, np.zeros(0) if floors is None else floors
        self.personal, self.qualified = Constant(floors is not None), Constant(facts.qualities)
        self._few = Constant(slots <= _FEW_SLOTS)
        self.scores, self.top = np.empty(facts.seats), np.empty(max(slots, _FEW_SLOTS) + 1)
        self.holders = np.zeros(len(self.top), np.int64)

    def quality(self, item: Item, seat: int) -> float:
        """Return a seat's quality."""
        return item.qualities[seat] if self.qualified else 1.0

    def floor(self, item: Item, seat: int) -> float:
        """Return the least that a seat may bid."""
        return max(self.floors[item.bidders[seat]], item.reserve) if self.personal else item.reserve

    def rank(self, item: Item, bids: Bids, random: Random) -> int:
        """Fill the slots, and return how many are filled."""
        scores, top = self.scores, self.top
        for seat in range(len(bids)):
            bid, quality = bids[seat], self.quality(item, seat)
            scores[seat] = bid * quality if meets(bid, self.floor(item, seat)) & (quality > 0.0) else NO_BID
        if self._few:
            self._find_few(len(bids))
        else:
            self._find_many(len(bids))
        filled = 0
        while filled < self.slots and top[filled] > NO_BID:
            filled += self._break_tie(filled, len(bids), random) if top[filled] == top[filled + 1] else 1
        return filled

    def _find_few(self, seats: int) -> None:
        # Written without branches, which random bids would mispredict.
        scores = self.scores
        first = second = third = fourth = NO_BID
        for seat in range(seats):
            score = scores[seat]
            lower = score if score < first else first
            first = score if score > first else first
            score = lower if lower < second else second
            second = lower if lower > second else second
            lower = score if score < third else third
            third = score if score > third else third
            fourth = lower if lower > fourth else fourth
        # In a loop of their own, several seats are compared side by side. Ties are broken later.
        in_first = in_second = in_third = 0
        for seat in range(seats):
            score = scores[seat]
            in_first |= seat if score == first else 0
            in_second |= seat if score == second else 0
            in_third |= seat if score == third else 0
        self.top[0], self.top[1], self.top[2], self.top[3] = first, second, third, fourth
        self.holders[0], self.holders[1], self.holders[2] = in_first, in_second, in_third

    def _find_many(self, seats: int) -> None:
        top, holders = self.top, self.holders
        top[:] = NO_BID
        for seat in range(seats):
            score, place = self.scores[seat], min(seat, self.slots)
            if score > top[place]:
                while place and score > top[place - 1]:
                    top[place], holders[place] = top[place - 1], holders[place - 1]
                    place -= 1
                top[place], holders[place] = score, seat

    def _break_tie(self, slot: int, seats: int, random: Random) -> int:
        """Give this slot and the next to the seats with its score, in a random order. Return how many."""
        holders, room, tied = self.holders, self.slots - slot, 0
        for seat in range(seats):
            if self.scores[seat] == self.top[slot]:
                place = random.integer(tied + 1)
                if tied < room:
                    holders[slot + tied] = holders[slot + place]
                if place < room:
                    holders[slot + place] = seat
                tied += 1
        return min(tied, room)
