"""A regulator's auction of emission permits."""

import math
from dataclasses import dataclass

from gavelsim.agents.flags import check_flag
from gavelsim.simulator import (
    Facts,
    InputError,
    Item,
    Outcome,
    Schedule,
    StepMechanism,
    check_count,
    check_number,
)

from .book import PRICE_RULES, Book, check_rule, dust_of
from .multi_unit import publish


@dataclass
class PermitAuction(StepMechanism):
    """Sell `cap` new permits a round in a sealed auction, with the usual controls on its price.

    The log has each round's permits `sold`, those of them `released` from the containment reserve, and
    the stock of `unsold` permits waiting to roll over. Its `supply` is all that was put on sale.

    Args:
        cap: The new permits in the first round.
        floor: The lowest price accepted.
        rule: A uniform price at the "lowest-accepted" or "highest-rejected" bid, or "pay-as-bid".
        containment: The size of the cost-containment reserve. If more is bid for at `trigger` than is on
            sale, the reserve makes up the difference as far as it can, and nothing sells for less.
        trigger: The price at which the reserve is released.
        refill: The reserve is topped up to its full size every so many rounds; never, if 0.
        rollover: Whether unsold permits are offered again. If not, they are cancelled.
        rollover_limit: The most unsold permits that one auction offers again.
        decline: How many fewer new permits each round has than the one before, down to none.
    """

    cap: float
    floor: float = 0.0
    rule: str = "lowest-accepted"
    containment: float = 0.0
    trigger: float = math.inf
    refill: int = 1
    rollover: bool = False
    rollover_limit: float = math.inf
    decline: float = 0.0

    sells = ("permits",)
    sequential = True
    logged = ("sold", "released", "unsold")
    adjustable = ("cap", "floor", "rule", "containment", "trigger", "rollover", "rollover_limit", "decline")

    def __post_init__(self) -> None:
        self.cap = check_number("cap", self.cap, low=0)
        self.floor = check_number("floor", self.floor, low=0)
        check_rule("rule", self.rule, (*PRICE_RULES, "pay-as-bid"))
        self.containment = check_number("containment", self.containment, low=0)
        self.decline = check_number("decline", self.decline, low=0)
        if self.trigger != math.inf:
            self.trigger = check_number("trigger", self.trigger, low=self.floor)
        elif self.containment:
            raise InputError("a containment reserve needs a trigger, the price at which it is released")
        self.refill = check_count("refill", self.refill)
        self.rollover = check_flag("rollover", self.rollover)
        if self.rollover_limit != math.inf:
            self.rollover_limit = check_number("rollover_limit", self.rollover_limit, low=0)
            if not self.rollover:
                raise InputError("rollover_limit has no effect without rollover=True")

    def start(self, facts: Facts) -> None:
        self._book = Book(facts)
        self._contained, self._trigger = self.containment, self.trigger
        self.sold = self.released = self.unsold = 0.0

    def open(self, item: Item) -> None:
        if self.refill and item.own_round % self.refill == 0:
            self._contained = self.containment
        again = min(self.unsold, self.rollover_limit)
        self.unsold -= again
        item.supply = max(self.cap - self.decline * item.own_round, 0.0) + again
        item.reserve = max(item.reserve, self.floor)
        self._trigger = max(item.reserve, self.trigger)

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        book, limit, trigger = self._book, item.reserve, self._trigger
        book.load(bids, item.seats, limit, item.supply)
        shortage = book.demand(trigger) - item.supply
        self.released = min(shortage, self._contained) if shortage > dust_of(item.supply) else 0.0
        if self.released > 0.0:
            self._contained -= self.released
            item.supply += self.released
            limit = trigger
        book.match(item.supply, limit, outcome)
        self.sold = book.sold
        if self.rollover and item.supply - self.sold > dust_of(item.supply):
            self.unsold += item.supply - self.sold
        price = book.highest_rejected if self.rule == "highest-rejected" else book.lowest_accepted
        if self.rule == "pay-as-bid":
            book.charge_bids(outcome)
        else:
            book.charge_all(price, item.seats, outcome)
        publish(price, item, outcome)
