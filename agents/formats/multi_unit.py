"""Sealed auctions of many units, with step bids.

The best steps win, and those at the margin share what is left pro rata. `item.price` and every
bidder's feedback become the clearing price: under pay-as-bid, the last accepted.
"""

import math
from dataclasses import dataclass

from gavelsim.simulator import Facts, Guarantees, Item, Outcome, Schedule, StepMechanism, check_number

from .book import PRICE_RULES, Book, check_rule
from .procurement import ceiling, check_ceiling, lower_ceiling

REVERSE_PRICE_RULES = ("highest-accepted", "lowest-rejected")


def publish(price: float, item: Item, outcome: Outcome) -> None:
    """Tell the log and every bidder the clearing price. With no offers and no ceiling, there is none."""
    if math.isfinite(price):
        item.price = price
        outcome.feedback[: item.seats] = price


@dataclass
class UnitSale(StepMechanism):
    """Sell the supply to the highest steps that reach `reserve`."""

    reserve: float = 0.0

    guarantees = Guarantees(rational="round")
    adjustable = ("reserve",)

    def __post_init__(self) -> None:
        self.reserve = check_number("reserve", self.reserve)

    def start(self, facts: Facts) -> None:
        self._book = Book(facts)

    def open(self, item: Item) -> None:
        item.reserve = max(item.reserve, self.reserve)

    def allocate(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        """Fill the book and match it with the supply."""
        self._book.load(bids, item.seats, item.reserve, item.supply)
        self._book.match(item.supply, item.reserve, outcome)


@dataclass
class PayAsBid(UnitSale):
    """The discriminatory auction: each winning step that reaches `reserve` pays its own price."""

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        self.allocate(item, bids, outcome)
        self._book.charge_bids(outcome)
        publish(self._book.lowest_accepted, item, outcome)


@dataclass
class UniformPrice(UnitSale):
    """Every unit sells at one price.

    Args:
        reserve: The lowest price accepted.
        rule: "lowest-accepted", or "highest-rejected". A step that is filled in part is both. If no
            step at or above the reserve is rejected, the highest rejected price is the reserve.
    """

    rule: str = "lowest-accepted"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rule("rule", self.rule, PRICE_RULES)

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        self.allocate(item, bids, outcome)
        price = self._book.lowest_accepted if self.rule == "lowest-accepted" else self._book.highest_rejected
        self._book.charge_all(price, item.seats, outcome)
        publish(price, item, outcome)


@dataclass
class UnitPurchase(StepMechanism):
    """Buy `item.supply` units from the lowest steps that are at most `reserve`."""

    reserve: float = math.inf

    sells = ("procurement",)
    guarantees = Guarantees(rational="round")
    adjustable = ("reserve",)

    def __post_init__(self) -> None:
        self.reserve = check_ceiling(self.reserve)

    def start(self, facts: Facts) -> None:
        self._book = Book(facts, sign=-1.0)

    def open(self, item: Item) -> None:
        lower_ceiling(item, self.reserve)

    def allocate(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        """Fill the book and match it with the quantity wanted."""
        self._book.load(bids, item.seats, -ceiling(item), item.supply)
        self._book.match(item.supply, -ceiling(item), outcome)


@dataclass
class ReversePayAsBid(UnitPurchase):
    """Buy many units: each winning step that is at most `reserve` is paid its own price."""

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        self.allocate(item, bids, outcome)
        self._book.charge_bids(outcome)
        publish(-self._book.lowest_accepted, item, outcome)


@dataclass
class ReverseUniformPrice(UnitPurchase):
    """Buy many units, all at one price.

    Args:
        reserve: The highest price accepted.
        rule: "highest-accepted", or "lowest-rejected". If no step is rejected, the lowest rejected
            price is the reserve; without a reserve, it is the highest accepted.
    """

    rule: str = "highest-accepted"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_rule("rule", self.rule, REVERSE_PRICE_RULES)

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        self.allocate(item, bids, outcome)
        price = self._book.highest_rejected
        if self.rule == "highest-accepted" or price == -math.inf:
            price = self._book.lowest_accepted
        self._book.charge_all(price, item.seats, outcome)
        publish(-price, item, outcome)
