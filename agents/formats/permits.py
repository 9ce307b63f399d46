"""A regulator's auction of emission permits."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from gavelsim.agents.flags import check_flag
from gavelsim.markets.permits.plan import ANNOUNCED, PermitFacts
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


def total_cap(cap: float, decline: float, rounds: int) -> float:
    """Return the sum of some rounds' caps, each `decline` below the one before and none below 0."""
    counted = min(float(rounds), cap // decline + 1.0) if decline > 0.0 else float(rounds)
    return counted * (cap - decline * (counted - 1.0) / 2) if cap > 0.0 else 0.0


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
        free: The share of each round's new permits that is given to the firms, and not sold.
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
    free: float = field(default=0.0, kw_only=True)

    sells: ClassVar[tuple[str, ...]] = ("permits",)
    sequential = True
    logged = ("sold", "released", "unsold")
    tagged = ANNOUNCED
    adjustable = (
        "cap", "floor", "rule", "containment", "trigger", "rollover", "rollover_limit", "decline", "free",
    )  # fmt: skip

    def __post_init__(self) -> None:
        self.cap = check_number("cap", self.cap, low=0)
        self.floor = check_number("floor", self.floor, low=0)
        check_rule("rule", self.rule, (*PRICE_RULES, "pay-as-bid"))
        self.containment = check_number("containment", self.containment, low=0)
        self.decline = check_number("decline", self.decline, low=0)
        self.free = check_number("free", self.free, 0, 1)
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

    def steps_used(self, facts: Facts) -> int:
        is_plain = not (self.decline or self.free)
        return facts.plain_steps if is_plain and isinstance(facts, PermitFacts) else facts.steps

    def open(self, item: Item) -> None:
        self.issue(item, 1)

    def issue(self, item: Item, every: int) -> None:
        """Announce the plan and, once in `every` rounds, give out or offer the permits for them all."""
        if self.refill and item.own_round % self.refill == 0:
            self._contained = self.containment
        tags, cap, is_issue = item.tags, self.cap - self.decline * item.own_round, item.own_round % every == 0
        issued = total_cap(cap, self.decline, every) if is_issue else 0.0
        again = min(self.unsold, self.rollover_limit) if is_issue else 0.0
        self.unsold -= again
        item.supply = issued - issued * self.free + again
        item.reserve = max(item.reserve, self.floor)
        self._trigger = max(item.reserve, self.trigger)
        tags.cap_now = max(cap, 0.0)
        if self.decline:
            tags.cap_decline = self.decline
        if self.free:
            tags.given, tags.free_share = issued * self.free, self.free
        if self.containment:
            tags.release_price = self._trigger
            tags.release_size = self.containment * min(every / self.refill, 1.0) if self.refill else 0.0

    def keep_unsold(self, item: Item) -> None:
        """Roll over what was on sale and not bought, if that is the rule."""
        if self.rollover and item.supply - self.sold > dust_of(item.supply):
            self.unsold += item.supply - self.sold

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
        self.keep_unsold(item)
        price = book.highest_rejected if self.rule == "highest-rejected" else book.lowest_accepted
        if self.rule == "pay-as-bid":
            book.charge_bids(outcome)
        else:
            book.charge_all(price, item.seats, outcome)
        if self.free == 1.0 and not item.supply:
            item.price = math.nan
        else:
            publish(price, item, outcome)
