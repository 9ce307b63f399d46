"""What the adaptive bidders share."""

import numpy as np

from gavelsim.simulator import Bidder, Facts, InputError
from gavelsim.simulator.model.markers import compiled_as

OPEN_ROUNDS, _FEWEST_OPEN, _OPEN_IN_ALL = 1_024, 64, 2**24
"""How many of its bids a bidder remembers while it awaits their results. A great crowd's each keep fewer."""

_NO_ROUNDS, _NO_NUMBERS = np.zeros(0, np.int64), np.zeros(0)


class Pending:
    """A number for each round whose result is awaited. With slow messages, several are open at once.

    Attributes:
        round: The round last given a number, or −1. Usually it is the only one.
        rounds: The `count` others, in order. When there is no room, the oldest is forgotten.
    """

    def __init__(self, facts: Facts) -> None:
        self.round, self.number, self.count = -1, 0.0, 0
        room = max(min(OPEN_ROUNDS, _OPEN_IN_ALL // facts.bidders), _FEWEST_OPEN)
        self.rounds = _NO_ROUNDS if facts.prompt else np.zeros(room, np.int64)
        self.numbers = _NO_NUMBERS if facts.prompt else np.zeros(room)

    def holds(self, round: int) -> bool:
        """Return whether a round has a number."""
        return round == self.round or (self.count > 0 and self._find(round) >= 0)

    def get(self, round: int) -> float:
        """Return a round's number, or 0 if it has none."""
        if round == self.round:
            return self.number
        place = self._find(round) if self.count else -1
        return float(self.numbers[place]) if place >= 0 else 0.0

    def put(self, round: int, number: float) -> None:
        """Set a round's number."""
        if round != self.round:
            if self.count and self._find(round) >= 0:
                self.pop(round)
            if self.round >= 0 and len(self.rounds):
                self._shelve()
        self.round, self.number = round, number

    def pop(self, round: int) -> float:
        """Return the number of a round that has one, and forget it."""
        if round == self.round:
            self.round = -1
            return self.number
        place = self._find(round)
        number = float(self.numbers[place])
        self._remove(place)
        return number

    def _find(self, round: int) -> int:
        low, high = 0, self.count - 1
        if self.rounds[high] < round:
            return -1
        while low < high:
            middle = (low + high) >> 1
            if self.rounds[middle] < round:
                low = middle + 1
            else:
                high = middle
        return low if self.rounds[low] == round else -1

    def _shelve(self) -> None:
        if self.count == len(self.rounds):
            self._remove(0)
        place = self.count
        while place and self.rounds[place - 1] > self.round:
            self.rounds[place], self.numbers[place] = self.rounds[place - 1], self.numbers[place - 1]
            place -= 1
        self.rounds[place], self.numbers[place] = self.round, self.number
        self.count += 1

    def _shift_one_by_one(self, place: int) -> None:
        self.count -= 1
        for each in range(place, self.count):
            self.rounds[each], self.numbers[each] = self.rounds[each + 1], self.numbers[each + 1]

    @compiled_as(_shift_one_by_one)
    def _remove(self, place: int) -> None:
        self.count -= 1
        if place < self.count:
            for array in (self.rounds, self.numbers):
                array[place : self.count] = array[place + 1 : self.count + 1]


def check_bidder(bidder: object) -> None:
    """Refuse to wrap what is not a bidder."""
    if not isinstance(bidder, Bidder):
        raise InputError(f"bidder is {bidder!r}: it must be a bidder, such as Truthful()")
    cls = type(bidder)
    if (
        cls.process is not Bidder.process
        or cls.install is not Bidder.install
        or bidder.logged
        or bidder.tagged
    ):
        raise InputError(
            f"{type(bidder).__name__} has a process, updates, tags or logged attributes, which no "
            "bidder that wraps it would pass on: put the budget or the entry in its own class"
        )


def check_market(bidder: Bidder, facts: Facts, unfit: tuple[str, ...] = ()) -> None:
    """Refuse a market whose bids name no bidder, and the kinds of market that are `unfit`."""
    name = type(bidder).__name__
    if facts.anonymous:
        raise InputError(
            f"{name} keeps the history of one bidder, but some of the market's bids name none: "
            "give the column of bidders, and leave out the rows in which it is empty"
        )
    if facts.kind in unfit:
        raise InputError(f"{name} cannot bid in a {facts.kind} market")
