"""The ascending clock auction."""

from dataclasses import dataclass

import numpy as np

from gavelsim.simulator import (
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
        self._divisible, self.most_exchanges = facts.kind == "units", self.most_ticks + 1

    def open(self, item: Item) -> None:
        item.price = item.reserve = max(item.reserve, self.reserve)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        if not item.seats:
            return
        # Auctions can overlap, so each keeps the last tick's demands and its increment in its outcome.
        before, wanted = outcome.allocation, outcome.payment
        if not item.exchange:
            before[:] = item.supply
            outcome.feedback[0] = self.increment
        increment, left, dropped = outcome.feedback[0], item.supply, 0.0
        for seat in range(item.seats):
            quantity = min(max(bids[seat], 0.0), before[seat])
            wanted[seat] = quantity if self._divisible else np.floor(quantity)
            left -= wanted[seat]
            dropped += before[seat] - wanted[seat]
        # A rival from outside wants it all below the reserve, so the clock first goes straight there.
        price = item.price
        ticks = -1 if price < item.reserve else int(np.rint((price - item.reserve) / increment))
        if ticks < 0 or left < -dust_of(item.supply):
            for seat in range(item.seats):
                before[seat] = wanted[seat]
            item.price, outcome.again = _reading(item.reserve, increment, ticks + 1), True
            return
        if ticks and left > dust_of(item.supply):
            price = _reading(item.reserve, increment, ticks - 1)
            self._share(left, dropped, before, wanted)
        for seat in range(item.seats):
            outcome.allocation[seat], outcome.payment[seat] = wanted[seat], price * wanted[seat]
        publish(price, item, outcome)

    def _share(self, left: float, dropped: float, before: Floats, wanted: Floats) -> None:
        """Give what is left to those who have just dropped it."""
        if self._divisible:
            for seat in range(len(wanted)):
                wanted[seat] += (before[seat] - wanted[seat]) * left / dropped
            return
        for _ in range(int(left)):
            lots = chosen = 0
            for seat in range(len(wanted)):
                if before[seat] > wanted[seat]:
                    lots += 1
                    chosen = seat if self.random.integer(lots) == 0 else chosen
            wanted[chosen] += 1.0


def _reading(reserve: float, increment: float, ticks: int) -> float:
    """Return the price after some ticks. Three of 0.1 make 0.3, and not 0.30000000000000004."""
    price = reserve + ticks * increment
    decimal = float(np.rint(price * 1e9)) / 1e9
    return decimal if ticks and abs(decimal - price) <= 1e-15 * abs(price) else price
