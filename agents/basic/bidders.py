"""Bidders who follow a fixed rule."""

from dataclasses import dataclass

from gavelsim.simulator import Bidder, Item, check_number


@dataclass
class Truthful(Bidder):
    """Bid the value."""

    memoryless = True

    def bid(self, item: Item, value: float) -> float:
        return value


@dataclass
class Shading(Bidder):
    """Bid the value times `factor`."""

    factor: float

    memoryless = True
    adjustable = ("factor",)

    def __post_init__(self) -> None:
        self.factor = check_number("factor", self.factor, low=0)

    def bid(self, item: Item, value: float) -> float:
        return self.factor * value
