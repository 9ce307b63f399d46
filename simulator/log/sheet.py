"""The buffer in which both engines put rounds, column by column, until they are stored."""

from enum import IntEnum

import numpy as np

from ..protocol import Facts
from ..round import Floats

SHEET_ROWS = 2**19
"""The bids in one part of the log."""


class RoundColumn(IntEnum):
    """A round's own columns. Logged attributes follow, and then the item's features."""

    ROUND = 0
    SEATS = 1
    TIME = 2
    CLOSED = 3
    REVENUE = 4
    WELFARE = 5
    STATE = 6
    BOUND = 7
    SUPPLY = 8
    RESERVE = 9
    PRICE = 10
    ALLOCATION = 11
    SELLER_REWARD = 12


class BidColumn(IntEnum):
    """A bid's own columns. Attributes logged by bidder follow."""

    BIDDER = 0
    VALUE = 1
    BID = 2
    ALLOCATION = 3
    PAYMENT = 4
    WORTH = 5
    CALLED = 6
    RECEIVED = 7
    NOTIFIED = 8


STEP_COLUMNS = ("round", "bidder", "price", "quantity")
EXCHANGE_COLUMNS = (
    "round",
    "exchange",
    "bidder",
    "price",
    "quantity",
    "sent",
    "called",
    "received",
    "closed",
)

TAKEN_NAMES = {name.lower() for name in (*RoundColumn.__members__, *BidColumn.__members__)} | {
    "features",
    "payments",
    "rounds",
    "status",
    "utilities",
}


class Sheet:
    """Rows of `rounds`, `bids` and `steps`, all held as floats."""

    def __init__(self, facts: Facts, rounds: int, logged: int, logged_by_bidder: int, steps: int) -> None:
        self.seats, self.steps_a_round = facts.seats, facts.seats * steps
        self.is_used = rounds > 0
        bids = min(rounds * facts.seats, max(SHEET_ROWS, facts.seats))
        round_columns = len(RoundColumn) + logged + facts.features
        round_rows = min(
            rounds, 8 * SHEET_ROWS // round_columns + 1, bids // (1 if facts.crowd else facts.seats)
        )
        # The padding keeps columns from competing for the same cache lines.
        self.rounds = np.empty((round_columns, round_rows + 8))
        self.bids = np.empty((len(BidColumn) + logged_by_bidder, bids + 8))
        self.steps = np.empty(
            (len(STEP_COLUMNS), min(rounds * self.steps_a_round, SHEET_ROWS + self.steps_a_round))
        )
        self.round_rows = self.bid_rows = self.step_rows = 0

    def is_full(self) -> bool:
        """Return whether one more round might not fit."""
        return (
            self.round_rows == self.rounds.shape[1]
            or self.bid_rows + self.seats > self.bids.shape[1]
            or self.step_rows + self.steps_a_round > self.steps.shape[1]
        )

    def extend(self, rounds: Floats, bids: Floats, steps: Floats) -> bool:
        """Append rows, or return False if they don't fit."""
        starts = self.round_rows, self.bid_rows, self.step_rows
        parts = list(zip((self.rounds, self.bids, self.steps), starts, (rounds, bids, steps), strict=True))
        if any(start + new.shape[1] > held.shape[1] for held, start, new in parts):
            return False
        for held, start, new in parts:
            held[:, start : start + new.shape[1]] = new
        self.round_rows, self.bid_rows, self.step_rows = (start + new.shape[1] for _, start, new in parts)
        return True

    def take(self) -> tuple[Floats, Floats, Floats]:
        """Hand over the rows so far, and start on fresh arrays."""
        taken = (
            self.rounds[:, : self.round_rows],
            self.bids[:, : self.bid_rows],
            self.steps[:, : self.step_rows],
        )
        self.rounds, self.bids, self.steps = map(np.empty_like, (self.rounds, self.bids, self.steps))
        self.round_rows = self.bid_rows = self.step_rows = 0
        return taken
