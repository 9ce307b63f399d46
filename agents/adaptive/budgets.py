"""Budgets, and the pacing that spreads one over its period."""

import math
from dataclasses import dataclass, field

from gavelsim.simulator import NEVER, NO_BID, Bidder, Facts, Item, Result, Schedule, check_count, check_number

from .common import check_bidder
from .purse import Period, Spender, check_period

_PLANS = 16
"""A pacer plans anew once this part of its time so far, or of the time left, has passed."""


@dataclass
class Budgeted(Spender):
    """Bid as another bidder would, but never more than the budget that is left.

    A bid is cut to what could be paid if it won, and a step bid loses its last quantities. The money
    stays set aside until the result comes, so overlapping auctions cannot overspend, and a result that
    is lost counts as a win until the period ends. A fee that a mechanism charges whatever the bid is
    counted, but cannot be avoided.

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
            price = bids.prices[step]
            if price > 0.0:
                bids.quantities[step] = min(bids.quantities[step], max(available - cost, 0.0) / price)
                cost += price * bids.quantities[step]
        self.stake(item, cost)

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
class Throttle(Bidder):
    """Bid the value ÷ (1 + `multiplier`), and move the multiplier to spend `budget` in each `period`."""

    budget: float
    period: int
    step: float
    multiplier: float

    def start(self, facts: Facts, index: int) -> None:
        self._results = self._earliest = self._latest = self._period_end = self.next_plan = 0
        self._allotted = self._rate = self._gain = 0.0
        self._exit = NEVER

    def foresee_exit(self, round: int) -> None:
        """Plan to have spent the budget before this round."""
        self._exit = min(self._exit, round)

    def statement(self) -> dict[str, float]:
        return {"multiplier": 1.0 / (1.0 + self.multiplier)}

    def bid(self, item: Item, value: float) -> float:
        return value / (1.0 + self.multiplier)

    def observe(self, item: Item, result: Result) -> None:
        self._results += 1
        if item.round >= self.next_plan or self._results < _PLANS:
            self.plan(item.round)
        if item.round >= self._period_end - self.period:
            self._allotted += self._rate
        self.multiplier = max(self.multiplier + self._gain * (result.payment - self._rate), 0.0)

    def plan(self, round: int) -> None:
        """Spread what is not yet allotted over the rounds that the bidder still expects to be in."""
        self._earliest = min(self._earliest, round) if self._results > 1 else round
        self._latest = round = max(self._latest, round)
        attendance = min(self._results / (round - self._earliest + 1), 1.0)
        if round >= self._period_end:
            self._period_end, self._allotted = round - round % self.period + self.period, 0.0
        end = self._exit if round < self._exit < self._period_end else self._period_end
        self._rate = max(self.budget - self._allotted, 0.0) / (1.0 + attendance * (end - 1 - round))
        stay = max(end - max(self._earliest, self._period_end - self.period), 1)
        share = attendance * stay / self.period
        self._gain = self.step * math.sqrt(share) * self.period / self.budget if self.budget else 0.0
        self.next_plan = round + 1 + min(round - self._earliest, end - 1 - round) // _PLANS


@dataclass
class Pacing(Budgeted):
    """Adaptive pacing (Balseiro and Gur 2019): shade all bids alike, so that the budget just lasts.

    The bid is value ÷ (1 + μ), within the budget as for `Budgeted`. After each round the multiplier μ
    moves by `step` × (payment ÷ ρ − 1), where ρ is the budget for one round, and stays at or above 0.
    It carries over from one period to the next. For a bidder who expects to be in only a share s of a
    period's rounds, ρ is the budget not yet allotted over those still to come, and the step is `step` ÷ √s.

    Args:
        budget: What may be spent in a period.
        period: How many rounds a budget lasts.
        step: How fast the multiplier moves; by default 1/√period. The paper's ε is `step` ÷ ρ.
        initial: The first multiplier.
    """

    bidder: Throttle = field(init=False, repr=False, compare=False)
    period: int = field()  # Required here, so the inherited default must go.
    step: float | None = None
    initial: float = 0.0

    def __post_init__(self) -> None:
        self.budget = check_number("budget", self.budget, low=0)
        self.period = check_count("period", self.period, low=1)
        if self.step is not None:
            self.step = check_number("step", self.step, low=0)
        self.initial = check_number("initial", self.initial, low=0)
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
