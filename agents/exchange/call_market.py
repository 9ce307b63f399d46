"""A sealed market in which buyers' and sellers' curves cross at one price."""

import math
from dataclasses import dataclass

from gavelsim.agents.formats.multi_unit import publish
from gavelsim.simulator import Facts, Guarantees, Item, Outcome, Schedule, TwoSidedMechanism, check_number

from .curves import Curves


@dataclass
class CallMarket(TwoSidedMechanism):
    """Trade all that can be traded without loss, at one price. Orders at the margin share pro rata.

    The log has each round's `volume`, and its `price`, which is null if the curves do not cross.

    Args:
        k: Where a range of prices would clear the market, how far up it the price lies: 0 favours the
            buyers, and 1 the sellers. This is the k-double auction of Satterthwaite and Williams (1989).
    """

    k: float = 0.5

    guarantees = Guarantees(rational="round")
    logged = ("volume",)
    adjustable = ("k",)

    def __post_init__(self) -> None:
        self.k = check_number("k", self.k, 0, 1)

    def start(self, facts: Facts) -> None:
        self._curves, self.volume = Curves(facts), 0.0

    def open(self, item: Item) -> None:
        item.price = math.nan

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        curves = self._curves
        curves.load(bids, item.seats)
        self.volume = curves.crossing()
        if self.volume > 0.0:
            curves.match(self.volume, outcome)
            # From the nearer end, so that rounding cannot leave the range.
            gap = curves.high - curves.low
            price = curves.low + self.k * gap if self.k <= 0.5 else curves.high - (1.0 - self.k) * gap
            curves.bids.charge_all(price, item.seats, outcome)
            publish(price, item, outcome)
