"""What the adaptive bidders share."""

import numpy as np

from gavelsim.simulator import NEVER, Bidder, Facts, InputError

OPEN_ROUNDS = 1_024
"""How many rounds back a bidder remembers a bid whose result it has not heard."""


class Pending:
    """A number for each round whose result is awaited. With slow messages, several are open at once."""

    def __init__(self) -> None:
        self.rounds = np.full(OPEN_ROUNDS, -1, np.int64)
        self.numbers = np.zeros(OPEN_ROUNDS)

    def holds(self, round: int) -> bool:
        """Return whether a round has a number."""
        return self.rounds[round % OPEN_ROUNDS] == round

    def get(self, round: int) -> float:
        """Return a round's number, or 0 if it has none."""
        return self.numbers[round % OPEN_ROUNDS] if self.holds(round) else 0.0

    def put(self, round: int, number: float) -> None:
        """Set a round's number."""
        self.rounds[round % OPEN_ROUNDS] = round
        self.numbers[round % OPEN_ROUNDS] = number

    def pop(self, round: int) -> float:
        """Return the number of a round that has one, and forget it."""
        self.rounds[round % OPEN_ROUNDS] = -1
        return self.numbers[round % OPEN_ROUNDS]


def check_bidder(bidder: object) -> None:
    """Refuse to wrap what is not a bidder."""
    if not isinstance(bidder, Bidder):
        raise InputError(f"bidder is {bidder!r}: it must be a bidder, such as Truthful()")
    has_process, learns = type(bidder).process is not Bidder.process, bidder.next_update != NEVER
    if has_process or learns or bidder.logged or bidder.tagged:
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
