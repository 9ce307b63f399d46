"""What the adaptive bidders share."""

from typing import Any

import numpy as np

from gavelsim.simulator import Bidder, Facts, InputError
from gavelsim.simulator.model.markers import compiled_as

OPEN_ROUNDS, _FEWEST_OPEN, _OPEN_IN_ALL = 1_024, 64, 2**24
"""How many of its bids a bidder remembers while it awaits their results. A great crowd's each keep fewer."""

_RECENT, _ROUNDS_A_STRAGGLER = 64, 1_000


class Latest:
    """A number for the one round whose result is awaited, where results come at once."""

    def __init__(self) -> None:
        self.round, self.number = -1, 0.0

    def holds(self, round: int) -> bool:
        """Return whether a round has a number."""
        return round == self.round

    def get(self, round: int) -> float:
        """Return a round's number, or 0 if it has none."""
        return self.number if round == self.round else 0.0

    def put(self, round: int, number: float) -> None:
        """Set a round's number."""
        self.round, self.number = round, number

    def pop(self, round: int) -> float:
        """Return the number of a round that has one, and forget it."""
        self.round = -1
        return self.number


class Pending:
    """The same for several rounds at once.

    Each round has a place among the first few. One that a later round displaces joins the `count` after
    them, which are in order. When those are full, the oldest is forgotten, as if its result were lost. If
    more than a few such results do come, the run stops.
    """

    def __init__(self, room: int) -> None:
        self.rounds, self.numbers = np.full(_RECENT + room, -1, np.int64), np.zeros(_RECENT + room)
        self.count, self.last_displaced, self.last_forgotten = 0, -1, -1
        self.added = self.stragglers = 0

    def holds(self, round: int) -> bool:
        if self._find(round) >= 0:
            return True
        if round <= self.last_forgotten:
            self.stragglers += 1
            if self.stragglers > self.added // _ROUNDS_A_STRAGGLER:
                raise InputError(
                    "an adaptive bidder awaits more results at once than it can remember, which is about "
                    "1,000, or fewer in a great crowd: shorten the latency or deadline, or slow the arrivals"
                )
        return False

    def get(self, round: int) -> float:
        place = self._find(round)
        return float(self.numbers[place]) if place >= 0 else 0.0

    def put(self, round: int, number: float) -> None:
        place = self._find(round)
        if place < 0:
            place, self.added = round & (_RECENT - 1), self.added + 1
            if self.rounds[place] >= 0:
                self._displace(int(self.rounds[place]), float(self.numbers[place]))
        self.rounds[place], self.numbers[place] = round, number

    def pop(self, round: int) -> float:
        place = self._find(round)
        number, self.rounds[place] = float(self.numbers[place]), -1
        if place >= _RECENT:
            self._remove(place)
        return number

    def _find(self, round: int) -> int:
        if self.rounds[round & (_RECENT - 1)] == round:
            return round & (_RECENT - 1)
        if round > self.last_displaced:
            return -1
        place = self._place_in_order(round)
        return place if place < _RECENT + self.count and self.rounds[place] == round else -1

    def _place_in_order(self, round: int) -> int:
        low, high = _RECENT, _RECENT + self.count
        while low < high:
            middle = (low + high) >> 1
            if self.rounds[middle] < round:
                low = middle + 1
            else:
                high = middle
        return low

    def _displace(self, round: int, number: float) -> None:
        if _RECENT + self.count == len(self.rounds):
            self.last_forgotten = max(self.last_forgotten, int(self.rounds[_RECENT]))
            self._remove(_RECENT)
        place = _RECENT + self.count
        while place > _RECENT and self.rounds[place - 1] > round:
            self.rounds[place], self.numbers[place] = self.rounds[place - 1], self.numbers[place - 1]
            place -= 1
        self.rounds[place], self.numbers[place] = round, number
        self.count, self.last_displaced = self.count + 1, max(self.last_displaced, round)

    def _remove(self, place: int) -> None:
        self.count -= 1
        stop = _RECENT + self.count
        _close_gap(self.rounds[place : stop + 1])
        _close_gap(self.numbers[place : stop + 1])


def _close_gap_in_turn(array: Any) -> None:
    for place in range(len(array) - 1):
        array[place] = array[place + 1]


@compiled_as(_close_gap_in_turn)
def _close_gap(array: Any) -> None:
    array[:-1] = array[1:]


def pending(facts: Facts) -> Latest | Pending:
    """Return a bidder's memory for the rounds whose results it awaits."""
    room = max(min(OPEN_ROUNDS, _OPEN_IN_ALL // facts.bidders), _FEWEST_OPEN)
    return Latest() if facts.prompt else Pending(room)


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
