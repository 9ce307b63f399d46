"""What the adaptive bidders share."""

import numpy as np

from gavelsim.simulator import Bidder, Facts, InputError

_RECENT, _FIRST_ROOM, _ALWAYS_KEPT, _PATIENCE = 64, 16, 2**16, 16
_SPREAD = 1_640_531_527  # 2³² ÷ φ², which scatters neighbouring rounds.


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
    """The same for any number of rounds at once. Most results come before a later round needs their place."""

    def __init__(self) -> None:
        self.rounds, self.numbers, self.overdue = np.full(_RECENT, -1, np.int64), np.zeros(_RECENT), Overdue()

    def holds(self, round: int) -> bool:
        return self.rounds[round & (_RECENT - 1)] == round or self.overdue.holds(round)

    def get(self, round: int) -> float:
        if self.rounds[round & (_RECENT - 1)] == round:
            return float(self.numbers[round & (_RECENT - 1)])
        return self.overdue.get(round) if round <= self.overdue.newest else 0.0

    def put(self, round: int, number: float) -> None:
        place = round & (_RECENT - 1)
        if self.rounds[place] != round:
            if round <= self.overdue.newest:
                self.overdue.put(round, number)
                return
            if self.rounds[place] >= 0:
                self.overdue.put(int(self.rounds[place]), float(self.numbers[place]))
        self.rounds[place], self.numbers[place] = round, number

    def pop(self, round: int) -> float:
        place, overdue = round & (_RECENT - 1), self.overdue
        if self.rounds[place] != round:
            return overdue.pop(round)
        self.rounds[place] = -1
        overdue.longest_wait = max(overdue.longest_wait, 0)
        return float(self.numbers[place])


class Overdue:
    """The rounds that lost their places, in a hash table that grows with them.

    Lost results must not fill the memory. So beyond 65,536 rounds, it forgets those that have waited 16 times
    as long as any result has taken.
    """

    growing = ("rounds", "numbers")

    def __init__(self) -> None:
        self.rounds, self.numbers = np.full(_FIRST_ROOM, -1, np.int64), np.zeros(_FIRST_ROOM)
        self.count, self.newest, self.longest_wait, self.last_forgotten = 0, -1, -1, -1

    def holds(self, round: int) -> bool:
        if self.rounds[self._find(round)] == round:
            return True
        if round <= self.last_forgotten:
            self.longest_wait = max(self.longest_wait, self.newest - round)
        return False

    def get(self, round: int) -> float:
        place = self._find(round)
        return float(self.numbers[place]) if self.rounds[place] == round else 0.0

    def put(self, round: int, number: float) -> None:
        if 2 * self.count >= len(self.rounds):
            self._make_room()
        place = self._find(round)
        if self.rounds[place] != round:
            self.count, self.newest = self.count + 1, max(self.newest, round)
        self.rounds[place], self.numbers[place] = round, number

    def pop(self, round: int) -> float:
        gap, mask = self._find(round), len(self.rounds) - 1
        number, place = float(self.numbers[gap]), (gap + 1) & mask
        self.count, self.longest_wait = self.count - 1, max(self.longest_wait, self.newest - round)
        # Move up the entries that a search would no longer reach past the gap.
        while self.rounds[place] >= 0:
            if (place - self._home(int(self.rounds[place]))) & mask >= (place - gap) & mask:
                self.rounds[gap], self.numbers[gap], gap = self.rounds[place], self.numbers[place], place
            place = (place + 1) & mask
        self.rounds[gap] = -1
        return number

    def _home(self, round: int) -> int:
        return ((round & 0xFFFFFFFF) * _SPREAD & 0xFFFFFFFF) * len(self.rounds) >> 32

    def _find(self, round: int) -> int:
        """Return a round's place, or the empty one where it would go."""
        place = self._home(round)
        while self.rounds[place] != round and self.rounds[place] >= 0:
            place = (place + 1) & (len(self.rounds) - 1)
        return place

    def _make_room(self) -> None:
        forgotten = -1
        if self.count >= _ALWAYS_KEPT and self.longest_wait >= 0:
            forgotten = max(self.newest - max(_PATIENCE * self.longest_wait, _ALWAYS_KEPT), -1)
            self.last_forgotten = max(self.last_forgotten, forgotten)
        kept = self.rounds > forgotten
        rounds, numbers, room = self.rounds[kept], self.numbers[kept], _FIRST_ROOM
        while room < 3 * len(rounds):
            room *= 2
        self.rounds = np.full(room, -1)
        self.numbers = np.zeros(room)
        self.count = len(rounds)
        for each in range(len(rounds)):
            place = self._find(int(rounds[each]))
            self.rounds[place], self.numbers[place] = rounds[each], numbers[each]


def pending(facts: Facts) -> Latest | Pending:
    """Return a bidder's memory for the rounds whose results it awaits."""
    return Latest() if facts.prompt else Pending()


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
