"""Buying one item: the lowest offer wins. Each supplier is told the offer that it had to undercut."""

import math
from dataclasses import dataclass

import numpy as np

from gavelsim.markets.values.costs import CostFacts
from gavelsim.simulator import (
    NO_BID,
    Bids,
    Facts,
    Guarantees,
    InputError,
    Item,
    Mechanism,
    Outcome,
    check_number,
    highest,
    meets,
)


def check_ceiling(reserve: float | None) -> float:
    """Return a buyer's reserve as a float, which is infinite if there is none."""
    return math.inf if reserve is None or reserve == math.inf else check_number("reserve", reserve)


def ceiling(item: Item) -> float:
    """Return the most that the buyer will pay for a unit."""
    return math.inf if item.reserve == NO_BID else item.reserve


def lower_ceiling(item: Item, reserve: float) -> None:
    """Apply the buyer's reserve, unless the market's is lower."""
    if reserve < ceiling(item):
        item.reserve = reserve


@dataclass
class ReverseSealedBid(Mechanism):
    """The lowest offer wins if it is at most `reserve`. A subclass says what the winner is paid."""

    reserve: float = math.inf

    sells = ("procurement",)
    adjustable = ("reserve",)

    def __post_init__(self) -> None:
        self.reserve = check_ceiling(self.reserve)

    def start(self, facts: Facts) -> None:
        if isinstance(facts, CostFacts) and facts.demand > 1:
            raise InputError(
                f"{type(self).__name__} buys one unit a round, and the market's demand is {facts.demand:g}: "
                "use ReversePayAsBid or ReverseUniformPrice"
            )
        self._negated = np.empty(facts.seats)

    def open(self, item: Item) -> None:
        lower_ceiling(item, self.reserve)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        for seat in range(item.seats):
            self._negated[seat] = NO_BID if bids[seat] == NO_BID else -bids[seat]
        winner, best, second = highest(self._negated[: item.seats], self.random)
        limit = ceiling(item)
        outcome.feedback[: item.seats] = min(-best, limit)
        if best > NO_BID and meets(limit, -best):
            to_beat = min(-second, limit)
            outcome.allocation[winner] = 1.0
            outcome.payment[winner] = self.pay(-best, to_beat)
            outcome.feedback[winner] = to_beat

    def pay(self, offer: float, to_beat: float) -> float:
        """Return what the winner is paid. `to_beat` is infinite with neither a rival nor a reserve."""
        raise NotImplementedError


@dataclass
class ReverseFirstPrice(ReverseSealedBid):
    """The lowest offer wins, if it is at most `reserve`, and is paid what it asked."""

    guarantees = Guarantees(rational="round")

    def pay(self, offer: float, to_beat: float) -> float:
        return offer


@dataclass
class ReverseSecondPrice(ReverseSealedBid):
    """The lowest offer wins, and is paid the second lowest or `reserve`, whichever is less.

    With neither a rival nor a reserve, the supplier is paid what it asked, and so can name its price.
    """

    guarantees = Guarantees(truthful=True, rational="round")

    def pay(self, offer: float, to_beat: float) -> float:
        return to_beat if to_beat < math.inf else offer
