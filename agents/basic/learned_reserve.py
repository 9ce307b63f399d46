"""A seller who learns a reserve price from past bids."""

from dataclasses import dataclass

import numpy as np

from gavelsim.simulator import (
    NO_BID,
    Bids,
    Facts,
    Floats,
    Guarantees,
    Item,
    Outcome,
    Update,
    check_count,
    check_number,
    highest,
)

from .single_item import SecondPrice


def best_reserve(highest_bids: Floats, second_bids: Floats) -> tuple[float, float]:
    """Return the reserve that would have earned most in some second-price auctions, and that revenue.

    Revenue rises with the reserve until it passes a highest bid, so only those, and 0, need trying.
    """
    first, second = np.sort(highest_bids), np.sort(np.maximum(second_bids, 0.0))
    reserves = np.r_[0.0, first[first > 0]]
    sold = len(first) - np.searchsorted(first, reserves, "left")
    below = np.searchsorted(second, reserves, "right")
    paid_by_rivals = np.r_[np.cumsum(second[::-1])[::-1], 0.0][below]
    revenue = paid_by_rivals + reserves * (sold - (len(second) - below))
    best = int(np.argmax(revenue))
    return float(reserves[best]), float(revenue[best])


@dataclass
class LearnedReserve(SecondPrice):
    """Second price, with the reserve that would have earned most on recent bids.

    A bidder can lower later reserves by bidding less, so truth is best only within a round.

    Args:
        reserve: The reserve until the first update.
        every: The rounds between snapshots.
        delay: The simulated time that learning takes. The old reserve sells meanwhile.
        memory: How many of the latest auctions are kept.
    """

    every: int = 1_000
    delay: float = 0.0
    memory: int = 10_000

    guarantees = Guarantees(rational="round")
    adjustable = ("reserve", "every")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.every, self.memory = check_count("every", self.every, 1), check_count("memory", self.memory, 1)
        self.delay = check_number("delay", self.delay, low=0)

    def start(self, facts: Facts) -> None:
        self.next_update, self.seen = self.every, 0
        self.top_bids = np.full((2, self.memory), NO_BID)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        self.sell(item, bids, outcome)
        place = self.seen % self.memory
        _, self.top_bids[0, place], self.top_bids[1, place] = highest(bids, self.random)
        self.seen += 1

    def learn(self) -> Update:
        self.next_update += self.every
        auctions = min(self.seen, self.memory)
        bids = self.top_bids[:, :auctions]
        reserve = best_reserve(*bids)[0] if (bids > NO_BID).any() else self.reserve
        return Update(reserve, {"reserve": reserve, "auctions": auctions})

    def install(self, policy: float) -> None:
        self.reserve = policy
