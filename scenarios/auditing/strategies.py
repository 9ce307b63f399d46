"""Audit bidders who play an equilibrium: a lie is then a false value, given to the bidder's own strategy."""

from dataclasses import dataclass

from gavelsim.agents import Tabulated
from gavelsim.simulator import NO_BID, Bidder, Facts, Item

from .liar import Liar

NOTE = (
    "Bidders kept their tabulated strategies, and a lie was a false value given to one. So this tests those "
    "strategies, and not whether the mechanism is truthful."
)


@dataclass(kw_only=True)
class StrategicLiar(Liar):
    """Bid as `strategy` would for the value that a `Liar` would report."""

    strategy: Tabulated

    def start(self, facts: Facts, index: int) -> None:
        super().start(facts, index)
        self.strategy.random = self.random

    def bid(self, item: Item, value: float) -> float:
        reported = super().bid(item, value)
        return NO_BID if reported == NO_BID else self.strategy.bid(item, reported)


def in_place_of(bidder: Bidder, liar: Liar) -> Liar:
    """Return the liar to seat for a scenario's bidder."""
    return StrategicLiar(**vars(liar), strategy=bidder) if isinstance(bidder, Tabulated) else liar
