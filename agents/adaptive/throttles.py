"""The strategies inside `Pacing`."""

import math
from dataclasses import dataclass
from typing import Any

from gavelsim.simulator import NEVER, Bidder, Facts, Item, Result

_PLANS = 16
"""A pacer plans anew once this part of its time so far, or of the time left, has passed."""


@dataclass
class Throttle(Bidder):
    """Bid the value ÷ (1 + `multiplier`), and move the multiplier to spend `budget` in each `period`."""

    budget: float
    period: Any
    step: Any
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
class ClockThrottle(Throttle):
    """The same for a `period` in seconds. It expects rounds to keep coming as often as they have so far."""

    def start(self, facts: Facts, index: int) -> None:
        super().start(facts, index)
        self._first_time, self._now, self._renews_at = math.inf, 0.0, 0.0

    def observe(self, item: Item, result: Result) -> None:
        self._results += 1
        self._first_time, self._now = min(self._first_time, item.time), max(self._now, item.time)
        if self._now >= self._renews_at:
            self._renews_at, self._allotted = (self._now // self.period + 1.0) * self.period, 0.0
        if self._now > self._first_time and self.budget > 0.0:
            frequency = (self._results - 1) / (self._now - self._first_time)
            rounds = max(frequency * self.period, 1.0)
            rate = max(self.budget - self._allotted, 0.0) / (1.0 + frequency * (self._renews_at - self._now))
            step = 1.0 / math.sqrt(rounds) if self.step is None else self.step
            self._allotted += rate
            self.multiplier = max(
                self.multiplier + step * rounds * (result.payment - rate) / self.budget, 0.0
            )
