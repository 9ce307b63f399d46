"""Seat a liar. If the bidder plays an equilibrium, a lie is a false value, given to its own strategy."""

from dataclasses import dataclass

from gavelsim.agents import Tabulated
from gavelsim.simulator import NO_BID, Bidder, Facts, Item, PackageFacts

from .liar import Liar, NotingLiar
from .packages import PackageLiar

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

    def play(self, item: Item, claim: float) -> float:
        return NO_BID if claim == NO_BID else self.strategy.bid(item, claim)


@dataclass(kw_only=True)
class StrategicNotingLiar(StrategicLiar, NotingLiar):
    """The same, for each step of a schedule."""


@dataclass(kw_only=True)
class StrategicPackageLiar(StrategicLiar, PackageLiar):
    """The same, for each bundle."""


def in_place_of(bidder: Bidder, liar: Liar, facts: Facts, rounds: int) -> Liar:
    """Return the liar to seat for a scenario's bidder. Its class does not depend on the lie."""
    settings = dict(vars(liar))
    classes: tuple[type[Liar], type[Liar]] = Liar, StrategicLiar
    if isinstance(facts, PackageFacts):
        classes = PackageLiar, StrategicPackageLiar
    elif facts.steps and not facts.crowd:
        classes, settings["rounds"] = (NotingLiar, StrategicNotingLiar), rounds
    if is_tabulated := isinstance(bidder, Tabulated):
        settings["strategy"] = bidder
    return classes[is_tabulated](**settings)
