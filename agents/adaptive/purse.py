"""A budget that renews by rounds or by the clock, and is never overspent."""

import math
import re
from datetime import timedelta

import numpy as np

from gavelsim.markets.units import SlotFacts
from gavelsim.simulator import Bidder, Constant, Facts, InputError, Item, Result, check_count

from .common import check_market, pending

Period = int | str | timedelta
"""A number of rounds, or a time such as "day" or a timedelta. A unit of the clock counts as a second."""

_SECONDS = {"second": 1.0, "minute": 60.0, "hour": 3_600.0, "day": 86_400.0, "week": 604_800.0}
_TIME = rf"(\d+\.?\d*(?:e[-+]?\d+)?)? *({'|'.join(_SECONDS)})s?"


def check_period(period: Period) -> int | str:
    """Return a period as a number of rounds, or as the words for a time."""
    if isinstance(period, np.timedelta64):
        period = f"{float(period / np.timedelta64(1, 's'))!r} seconds"
    elif isinstance(period, timedelta):
        period = f"{period.total_seconds()!r} seconds"
    if not isinstance(period, str):
        return check_count("period", period, low=1)
    seconds_in(period)
    return period


def seconds_in(period: str) -> float:
    """Return the length of a time such as "day" or "6 hours"."""
    match = re.fullmatch(_TIME, period.strip())
    if match and 0 < float(match[1] or 1) < math.inf:
        return float(match[1] or 1) * _SECONDS[match[2]]
    raise InputError(
        f'period is {period!r}: it must be a number of rounds, or a time above 0 such as "day", "6 hours" '
        "or a timedelta"
    )


class Spender(Bidder):
    """A bidder with a purse. Money is set aside from each bid until its result comes.

    A round's *moment* is its number, or its time if the period is on the clock. A payment belongs to the
    period in which its round opened.

    Attributes:
        budget: What may be spent in a period.
        spent: The payments so far in this period.
    """

    budget: float

    def open_purse(self, facts: Facts, period: Period | None) -> None:
        """Start the first period. If `period` is None, it never ends."""
        check_market(self, facts, unfit=("procurement", "markov"))
        period = None if period is None else check_period(period)
        self._by_clock, self._waits = Constant(isinstance(period, str)), Constant(not facts.prompt)
        self._length = seconds_in(period) if isinstance(period, str) else float(period or math.inf)
        self._top_slot = facts.clicks[0] if isinstance(facts, SlotFacts) else 1.0
        self._stakes, self._open_bids = pending(facts), 0
        self._begins, self._ends = 0.0, self._length
        self.spent = self._staked = self._granted_before = 0.0
        self._granted = self.budget

    def statement(self) -> dict[str, float]:
        if self._granted == math.inf:
            return {"budget": math.nan, "granted": math.nan}
        return {"budget": self._granted, "granted": self._granted_before + self._granted}

    def moment(self, item: Item) -> float:
        """Return where a round falls, in the unit of the period."""
        return item.time if self._by_clock else float(item.round)

    def move_to(self, moment: float) -> None:
        """Renew the budget if a new period has begun."""
        if moment >= self._ends:
            count = max(moment // self._length, round(self._ends / self._length))
            if self._granted < math.inf:
                self._granted_before += self._granted * (count - round(self._begins / self._length))
            self._begins, self._ends = min(count * self._length, moment), (count + 1.0) * self._length
            self._open_bids = 0
            self.spent = self._staked = 0.0
        # A budget that a process changes as a period ends belongs to the next one.
        self._granted = self.budget

    def available(self, item: Item) -> float:
        """Return what can be staked in a round, renewing the budget if a new period has begun."""
        moment = self.moment(item)
        self.move_to(moment)
        if not self._waits:
            return max(self.budget - self.spent, 0.0)
        if moment < self._begins:
            return 0.0
        return max(self.budget - self.spent - self._staked + self._stakes.get(item.round), 0.0)

    def stake(self, item: Item, amount: float) -> None:
        """Set aside the most that a round can cost."""
        if self._waits and self.moment(item) >= self._begins:
            staked = self._stakes.get(item.round)
            if amount > staked:
                if staked == 0.0:
                    self._open_bids += 1
                self._staked += amount - staked
                self._stakes.put(item.round, amount)

    def settle(self, item: Item, result: Result) -> None:
        """Count a payment, and free its stake."""
        is_current = self.moment(item) >= self._begins
        if is_current:
            self.spent += result.payment
        if self._waits and self._stakes.holds(item.round):
            stake = self._stakes.pop(item.round)
            if is_current:
                self._open_bids -= 1
                # Back to exactly zero, so that rounding never eats into the budget.
                self._staked = self._staked - stake if self._open_bids else 0.0
