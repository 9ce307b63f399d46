"""Budgets, and the pacing that spreads one over its period."""

import math
from dataclasses import dataclass, field

from gavelsim.markets.units import SlotFacts
from gavelsim.simulator import NEVER, NO_BID, Bidder, Facts, Item, Result, Schedule, check_count, check_number

from .common import Pending, check_bidder, check_market


@dataclass
class Budgeted(Bidder):
    """Bid as another bidder would, but never more than the budget that is left.

    A bid is cut to what could be paid if it won, and a step bid loses its last quantities. The money
    stays set aside until the result comes, so overlapping auctions cannot overspend, and a result that
    is lost counts as a win until the period ends. A fee that a mechanism charges whatever the bid is
    counted, but cannot be avoided.

    Args:
        bidder: The strategy.
        budget: What may be spent in a period. Money left over is not carried forward.
        period: How many rounds a budget lasts, counted from round 0. If None, it is never renewed.

    Attributes:
        spent: The payments so far in this period.
    """

    bidder: Bidder
    budget: float
    period: int | None = None

    adjustable = ("budget",)

    def __post_init__(self) -> None:
        check_bidder(self.bidder)
        self.budget = check_number("budget", self.budget, low=0)
        if self.period is not None:
            self.period = check_count("period", self.period, low=1)

    def nested_bidders(self) -> list[Bidder]:
        return [self.bidder, *self.bidder.nested_bidders()]

    def start(self, facts: Facts, index: int) -> None:
        check_market(self, facts, unfit=("procurement", "markov"))
        self.bidder.random = self.random
        self.bidder.start(facts, index)
        self._clicks = facts.clicks[0] if isinstance(facts, SlotFacts) else 0.0
        self._first_round = self._open_bids = 0
        self._stakes = Pending(facts)
        self.spent = self._staked = 0.0

    def bid(self, item: Item, value: float) -> float:
        most_won = self._clicks if self._clicks else 1.0
        bid = min(self.bidder.bid(item, value), self.available(item) / most_won)
        if item.round < self._first_round:
            return NO_BID
        self.stake(item, max(bid, 0.0) * most_won)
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

    def settle(self, item: Item, result: Result) -> None:
        """Count the payment, free the stake, and pass the result on."""
        if item.round >= self._first_round:
            self.spent += result.payment
            if self._stakes.holds(item.round):
                self._open_bids -= 1
                stake = self._stakes.pop(item.round)
                # Back to exactly zero, so that rounding never eats into the budget.
                self._staked = self._staked - stake if self._open_bids else 0.0
        self.bidder.observe(item, result)

    def available(self, item: Item) -> float:
        """Return what can be staked in a round, renewing the budget if a new period has begun."""
        if self.period is not None and item.round - self._first_round >= self.period:
            self._first_round = item.round - item.round % self.period
            self._open_bids = 0
            self.spent = self._staked = 0.0
        if item.round < self._first_round:
            return 0.0
        return max(self.budget - self.spent - self._staked + self._stakes.get(item.round), 0.0)

    def stake(self, item: Item, amount: float) -> None:
        """Set aside the most that a round can cost."""
        staked = self._stakes.get(item.round)
        if amount > staked and item.round >= self._first_round:
            if staked == 0.0:
                self._open_bids += 1
            self._staked += amount - staked
            self._stakes.put(item.round, amount)


@dataclass
class Throttle(Bidder):
    """Bid the value ÷ (1 + `multiplier`), and move the multiplier to spend `budget` in each `period`."""

    budget: float
    period: int
    step: float
    multiplier: float

    def start(self, facts: Facts, index: int) -> None:
        self._results = self._earliest = self._latest = self._period_end = 0
        self._allotted, self._exit = 0.0, NEVER

    def foresee_exit(self, round: int) -> None:
        """Plan to have spent the budget before this round."""
        self._exit = min(self._exit, round)

    def bid(self, item: Item, value: float) -> float:
        return value / (1.0 + self.multiplier)

    def observe(self, item: Item, result: Result) -> None:
        attendance = self.attend(item.round)
        excess = result.payment - self.allot(item.round, attendance)
        if self.budget > 0.0:
            stay = max(self.end(item.round) - max(self._earliest, self._period_end - self.period), 1)
            move = self.step * math.sqrt(attendance * stay / self.period) * excess * self.period / self.budget
            self.multiplier = max(self.multiplier + move, 0.0)

    def attend(self, round: int) -> float:
        """Count a result, and return the share of rounds since its first that the bidder has been in."""
        self._earliest = min(self._earliest, round) if self._results else round
        self._latest = max(self._latest, round)
        self._results += 1
        return self._results / (self._latest - self._earliest + 1)

    def end(self, round: int) -> int:
        """Return the round before which this period's budget must be spent."""
        return self._exit if round < self._exit < self._period_end else self._period_end

    def allot(self, round: int, attendance: float) -> float:
        """Return a round's part of the budget: what is not yet allotted, over the rounds still expected."""
        if round >= self._period_end:
            self._period_end, self._allotted = round - round % self.period + self.period, 0.0
        if round < self._period_end - self.period:  # a late result, from a period that is over
            return self.budget / (self.period * attendance)
        expected = 1.0 + attendance * (self.end(round) - 1 - round)
        part = max(self.budget - self._allotted, 0.0) / expected
        self._allotted += part
        return part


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
        self.bidder.budget = self.budget  # A process may have changed it.
        self.settle(item, result)
