"""The ascending clock auction, as rounds of messages."""

import math
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from gavelsim.simulator import (
    AgentError,
    Bids,
    ClockMechanism,
    Facts,
    Floats,
    Guarantees,
    InputError,
    Item,
    Outcome,
    check_count,
    check_number,
)

from .book import dust_of
from .multi_unit import publish


@dataclass
class AscendingClock(ClockMechanism):
    """Raise the price from `reserve` until no more is wanted than is on sale. All pay the last price.

    A bidder cannot ask for more than it did at a lower price, and silence is dropping out. If a tick
    takes demand below the supply, the price goes back one tick, and what is left goes to those who just
    dropped it: pro rata for units, and by lot for a single item.

    For one item this is the English auction, whose price is within a tick of the second-highest value.
    Every price and answer is a message, so it runs on the message engine.

    Args:
        increment: How much each tick adds to the price.
        reserve: The opening price.
        most_ticks: The run stops with an error if an auction needs more ticks than this.
    """

    increment: float
    reserve: float = 0.0
    most_ticks: int = 10_000

    sells = ("item", "units")
    guarantees = Guarantees(rational="round")
    adjustable = ("increment", "reserve")

    def __post_init__(self) -> None:
        self.increment = check_number("increment", self.increment)
        if self.increment <= 0:
            raise InputError(f"increment is {self.increment}: it must be above 0, or the clock never moves")
        self.reserve = check_number("reserve", self.reserve)
        self.most_ticks = check_count("most_ticks", self.most_ticks, low=1)

    def start(self, facts: Facts) -> None:
        self._divisible = facts.kind == "units"
        # By round, because auctions can overlap: the price, increment and demands at the last tick.
        self._last: dict[int, tuple[float, float, Floats]] = {}

    def open(self, item: Item) -> None:
        item.price = item.reserve = max(item.reserve, self.reserve)
        self._last[item.round] = item.price, self.increment, np.full(item.seats, item.supply)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        last_price, increment, before = self._last.pop(item.round)
        wanted = np.clip(bids[: item.seats], 0.0, before)
        if not self._divisible:
            wanted = np.floor(wanted)
        left = item.supply - math.fsum(wanted)
        if left < -dust_of(item.supply):
            self._last[item.round] = item.price, increment, wanted
            self._tick(item, increment)
            outcome.again = True
            return
        price = item.price
        if item.exchange and left > dust_of(item.supply):
            price = last_price
            wanted += self._share(left, before - wanted)
        outcome.allocation[: item.seats] = wanted
        outcome.payment[: item.seats] = price * wanted
        publish(price, item, outcome)

    def _tick(self, item: Item, increment: float) -> None:
        if item.exchange >= self.most_ticks:
            raise AgentError(
                f"round {item.round} still has excess demand at {item.price:g}, after {self.most_ticks:,} "
                "ticks: raise the clock's increment, reserve or most_ticks"
            )
        # In decimal, so that three ticks of 0.1 make 0.3 and a bidder who values that stays in.
        item.price = float(Decimal(str(item.reserve)) + (item.exchange + 1) * Decimal(str(increment)))

    def _share(self, left: float, dropped: Floats) -> Floats:
        if self._divisible:
            return dropped * left / dropped.sum()
        shares = np.zeros(len(dropped))
        for _ in range(int(left)):
            seats = np.flatnonzero(dropped - shares)
            shares[seats[self.random.integer(len(seats))]] += 1.0
        return shares
