"""Permits that firms resell to each other."""

import math
from dataclasses import dataclass, field

from gavelsim.agents.formats.book import PRICE_RULES, check_rule, dust_of
from gavelsim.agents.formats.multi_unit import publish
from gavelsim.agents.formats.permits import PermitAuction
from gavelsim.simulator import Facts, Item, Outcome, Schedule, TwoSidedMechanism, check_count

from .curves import Curves


@dataclass
class PermitTrading(PermitAuction, TwoSidedMechanism):
    """Firms buy and sell permits in a call market each round. In a round of issue, so does the regulator.

    It takes the arguments of `PermitAuction`. The regulator offers its permits at the `floor`, and the
    containment reserve at the `trigger`; firms may trade at any price. The `rule` takes the highest price
    that clears the market ("lowest-accepted"), or the lowest. The log also has the permits `resold` by firms,
    and its `price` is null if no orders cross.

    Args:
        every: Permits are issued once in so many rounds, for them all. Firms keep what they hold until the
            next issue, and only then are held to their `bank_limit`.
    """

    every: int = field(default=1, kw_only=True)

    logged = (*PermitAuction.logged, "resold")  # type: ignore[assignment]

    def __post_init__(self) -> None:
        check_rule("rule", self.rule, PRICE_RULES)
        super().__post_init__()
        self.every = check_count("every", self.every, 1)

    def start(self, facts: Facts) -> None:
        super().start(facts)
        self._curves, self.resold = Curves(facts), 0.0

    def steps_used(self, facts: Facts) -> int:
        return facts.steps

    def open(self, item: Item) -> None:
        self.issue(item, self.every)
        item.tags.resale, item.tags.issue_every, item.price = 1.0, float(self.every), math.nan

    def clear_steps(self, item: Item, bids: list[Schedule], outcome: Outcome) -> None:
        curves, asks = self._curves, self._curves.asks
        curves.load(bids, item.seats)
        firms_steps = asks.steps
        asks.add_own(item.reserve, item.supply)
        asks.add_own(self._trigger, self._contained if item.own_round % self.every == 0 else 0.0)
        volume = curves.crossing()
        self.sold = self.released = self.resold = 0.0
        if volume > 0.0:
            curves.match(volume, outcome)
            for seat in range(item.seats):
                self.resold -= min(outcome.allocation[seat], 0.0)
            price = curves.low if self.rule == "highest-rejected" else curves.high
            curves.bids.charge_all(price, item.seats, outcome)
            publish(price, item, outcome)
            for step in range(firms_steps, asks.steps):
                self.sold += asks.awards[step]
        if self.sold - item.supply > dust_of(self.sold):
            self.released = min(self.sold - item.supply, self._contained)
            self._contained -= self.released
            item.supply += self.released
        self.keep_unsold(item)
