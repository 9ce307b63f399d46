"""Budgets, and the pacing that spreads one over its period."""

import math
from dataclasses import dataclass, field

from gavelsim.simulator import NO_BID, Bidder, Facts, Item, Packages, Result, Schedule, check_number

from .common import check_bidder
from .purse import Period, Spender, check_period, seconds_in
from .throttles import ClockThrottle, Throttle


@dataclass
class Budgeted(Spender):
    """Bid as another bidder would, but never more than the budget that is left.

    A bid is cut to what could be paid if it won, and a step bid loses its last quantities. The money
    stays set aside until the result comes, so overlapping auctions cannot overspend, and a result that
    is lost counts as a win until the period ends. A fee that a mechanism charges whatever the bid is
    counted, but cannot be avoided. What the bidder is paid for a sale may be spent again.

    Args:
        bidder: The strategy.
        budget: What may be spent in a period. Money left over is not carried forward.
        period: How long a budget lasts: a number of rounds, or a time on the clock such as "day", "6 hours"
            or a timedelta. Periods are counted from 0. If None, the budget is never renewed.

    Attributes:
        spent: The payments so far in this period.
    """

    bidder: Bidder
    budget: float
    period: Period | None = None

    adjustable = ("budget",)

    def __post_init__(self) -> None:
        check_bidder(self.bidder)
        self.budget = check_number("budget", self.budget, low=0)
        if self.period is not None:
            self.period = check_period(self.period)

    def nested_bidders(self) -> list[Bidder]:
        return [self.bidder, *self.bidder.nested_bidders()]

    def start(self, facts: Facts, index: int) -> None:
        self.open_purse(facts, self.period)
        self.bidder.random = self.random
        self.bidder.start(facts, index)

    def statement(self) -> dict[str, float]:
        return self.bidder.statement() | super().statement()

    def bid(self, item: Item, value: float) -> float:
        bid, available = self.bidder.bid(item, value), self.available(item)
        if self.moment(item) < self._begins:
            return NO_BID
        most_won = self._top_slot * item.quality
        if most_won > 0.0:
            bid = min(bid, available / most_won)
            self.stake(item, bid * most_won)
        return bid

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        self.bidder.bid_steps(item, values, bids)
        available, cost = self.available(item), 0.0
        for step in range(bids.steps):
            price, quantity = bids.prices[step], bids.quantities[step]
            # An offer to sell costs money only at a price below 0, and frees none until it is taken.
            if price > NO_BID and price * quantity > 0.0:
                affordable = max(available - cost, 0.0) / price
                bids.quantities[step] = (
                    min(quantity, affordable) if price > 0.0 else max(quantity, affordable)
                )
                cost += price * bids.quantities[step]
        self.stake(item, cost)

    def bid_packages(self, item: Item, values: Packages, bids: Packages) -> None:
        self.bidder.bid_packages(item, values, bids)
        available = self.available(item)
        if self.moment(item) < self._begins:
            available = NO_BID
        for row in range(bids.count):
            if bids.prices[row] > available:
                bids.prices[row] = available
        self.stake(item, max(bids.highest(), 0.0))

    def demand(self, item: Item, values: Schedule) -> float:
        quantity, available = self.bidder.demand(item, values), self.available(item)
        if item.price > 0.0 and quantity > 0.0:
            quantity = min(quantity, available / item.price)
            self.stake(item, quantity * item.price)
        return quantity

    def observe(self, item: Item, result: Result) -> None:
        self.settle(item, result)
        self.bidder.observe(item, result)


@dataclass
class Pacing(Budgeted):
    """Adaptive pacing (Balseiro and Gur 2019): shade all bids alike, so that the budget just lasts.

    The bid is value ÷ (1 + μ), within the budget as for `Budgeted`. After each round the multiplier μ
    moves by `step` × (payment ÷ ρ − 1), where ρ is the budget for one round, and stays at or above 0.
    It carries over from one period to the next. For a bidder who expects to be in only a share s of a
    period's rounds, ρ is the budget not yet allotted over those still to come, and the step is `step` ÷ √s.

    Args:
        budget: What may be spent in a period.
        period: How long a budget lasts, as for `Budgeted`.
        step: How fast the multiplier moves; by default 1/√(a period's rounds). The paper's ε is `step` ÷ ρ.
        initial: The first multiplier.
    """

    bidder: Throttle = field(init=False, repr=False, compare=False)
    period: Period = field()  # Required here, so the inherited default must go.
    step: float | None = None
    initial: float = 0.0

    def __post_init__(self) -> None:
        self.budget = check_number("budget", self.budget, low=0)
        self.period = check_period(self.period)
        if self.step is not None:
            self.step = check_number("step", self.step, low=0)
        self.initial = check_number("initial", self.initial, low=0)
        if isinstance(self.period, str):
            self.bidder = ClockThrottle(self.budget, seconds_in(self.period), self.step, self.initial)
        else:
            step = 1 / math.sqrt(self.period) if self.step is None else self.step
            self.bidder = Throttle(self.budget, self.period, step, self.initial)

    @property
    def multiplier(self) -> float:
        """The current μ."""
        return self.bidder.multiplier

    def observe(self, item: Item, result: Result) -> None:
        if self.bidder.budget != self.budget:  # A process has changed it.
            self.bidder.budget, self.bidder.next_plan = self.budget, 0
        super().observe(item, result)
