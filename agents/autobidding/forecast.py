"""How a bidder expects its traffic and its spending to be spread over time."""

import math
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, InputError

_MEMORY = 0.8
"""What each cycle leaves of the earlier ones. The first forecast counts as one request a part."""

_ELASTICITY = 1.5
"""Spending is taken to grow as this power of the multiplier. A wrong guess only slows the learning."""

_WINS = 20.0
"""A cycle with this many wins a part moves the spending halfway to what it showed."""

_FEWEST_PARTS, _LEAST_TILT, _SHORTEST_MEMORY, _ABSENT = 24, 0.05, 32.0, 20.0


def check_forecast(forecast: Any) -> tuple[float, ...]:
    """Return a forecast as a tuple of numbers that are at least 0, and not all 0."""
    try:
        parts = np.asarray(forecast, float)
    except (TypeError, ValueError):
        parts = np.zeros(0)
    if parts.ndim != 1 or not np.isfinite(parts).all() or (parts < 0).any() or not parts.any():
        raise InputError(
            "forecast must list the traffic expected in each equal part of a period: finite numbers that "
            "are at least 0, and not all 0"
        )
    return tuple(parts.tolist())


def finely(parts: tuple[float, ...]) -> tuple[float, ...]:
    """Return the same forecast in enough parts to learn how one hour differs from the next."""
    return tuple(np.repeat(parts, math.ceil(_FEWEST_PARTS / len(parts))).tolist())


class Profile:
    """A weight for each equal part of a cycle, which repeats."""

    def __init__(self, weights: Floats, cycle: float) -> None:
        self.weights, self._cycle, self._before = weights, cycle, np.zeros(len(weights) + 1)
        self.add_up()

    def add_up(self) -> None:
        """Take in a change to the weights."""
        # NumPy's sum adds in another order when compiled, and a controller would magnify the difference.
        total = sum(self.weights)
        for part in range(len(self.weights)):
            self._before[part + 1] = self._before[part] + self.weights[part] / total

    def share(self, part: int) -> float:
        """Return a part's share of the cycle's weight."""
        return float(self._before[part + 1] - self._before[part])

    def until(self, moment: float) -> float:
        """Return the weight before a moment, in cycles' worth."""
        cycles = moment / self._cycle
        place = (cycles - int(cycles)) * len(self.weights)
        part = min(int(place), len(self.weights) - 1)
        return int(cycles) + float(self._before[part]) + (place - part) * self.share(part)


class Forecast:
    """The traffic in each part of a cycle, and the spending that one steady multiplier would bring there.

    Both start as the given `parts`. Each cycle revises them: the traffic by the bidder's own requests,
    and the spending by its payments, less where the multiplier was high and more where it was low.

    Attributes:
        cycle: How long the pattern takes to repeat, in the unit of the bidder's period.
    """

    def __init__(self, parts: tuple[float, ...], cycle: float) -> None:
        # No part is taken to be empty, so that traffic which comes there still gets some of the budget.
        shares = np.array(parts) / sum(parts) + 1e-3 / len(parts)
        self.cycle, self._counting = cycle, 0.0
        self.traffic, self.spending = Profile(shares * len(parts), cycle), Profile(shares, cycle)
        self._requests, self._paid, self._levels = (np.zeros(len(parts)) for _ in range(3))
        self._tilts, self._wins = np.ones(len(parts)), 0.0

    def count(self, first: float, requests: float, paid: float, wins: float, level: float) -> None:
        """Note an interval that began at `first`, and the log of the multiplier that stood in it."""
        part = min(int(first / self.cycle % 1.0 * len(self._requests)), len(self._requests) - 1)
        self._requests[part] += requests
        self._paid[part] += paid
        self._levels[part] += level * requests
        self._wins += wins

    def move_to(self, moment: float) -> None:
        """Learn from the cycle that was being counted, if it has ended."""
        if moment / self.cycle < self._counting + 1.0:
            return
        self._counting = moment / self.cycle // 1.0
        if self._wins > 0.0 and sum(self._paid) > 0.0:
            self._revise_tilts()
        for part in range(len(self._requests)):
            self.traffic.weights[part] = _MEMORY * self.traffic.weights[part] + self._requests[part] + 1e-3
            self.spending.weights[part] = self.traffic.weights[part] * self._tilts[part]
            self._requests[part] = self._paid[part] = self._levels[part] = 0.0
        self._wins = 0.0
        self.traffic.add_up()
        self.spending.add_up()

    def _revise_tilts(self) -> None:
        """Move each part's spending for a request, relative to the cycle's, towards what was just seen."""
        requests, parts = sum(self._requests), len(self._requests)
        usual_level, usual_paid = sum(self._levels) / requests, sum(self._paid) / requests
        weight = self._wins / (self._wins + _WINS * parts)
        for part in range(parts):
            if self._requests[part] > 0.0:
                above = self._levels[part] / self._requests[part] - usual_level
                steady = self._paid[part] * math.exp(-min(max(_ELASTICITY * above, -1.0), 1.0))
                tilt = max(steady / self._requests[part] / usual_paid, _LEAST_TILT)
                self._tilts[part] += weight * (tilt - self._tilts[part])


class Outlook:
    """What a bidder expects: its forecast, scaled to the requests that it has had lately.

    Attributes:
        seen: Its requests so far.
        in_a_period: How many it expects in a whole period.
        requests: Those of the last interval between two plans.
        share: The interval's share of a whole period's spending.
        part: Its share of the spending from its start to the period's end.
        fading: What it leaves of the weight of earlier intervals. Memory lasts a period, or at first half of
            the time so far.
    """

    def __init__(self, forecast: Forecast, period: float) -> None:
        self._forecast, self._cycles = forecast, period / forecast.cycle
        self.seen = self.in_a_period = self.requests = self.share = self.part = self.fading = 0.0
        self._had = self._foreseen = self._in_a_cycle = self._first = 0.0

    def note(self, requests: float, first: float, last: float, ends: float) -> None:
        """Take in the requests from one moment to just before another, in a period that `ends`."""
        traffic, spending = self._forecast.traffic, self._forecast.spending
        self.requests, self.seen, self._first = requests, self.seen + requests, first
        foreseen = max(traffic.until(last) - traffic.until(first), 1e-15)
        # A long silence is an absence, which the bidder should not make up for in one step.
        absence = max(self._in_a_cycle * foreseen / (_ABSENT * requests), 1.0)
        self._had = self.fading * self._had + requests
        self._foreseen = self.fading * self._foreseen + foreseen
        self._in_a_cycle = self._had / self._foreseen
        self.in_a_period = self._in_a_cycle * self._cycles
        passed = min(foreseen / self._cycles, 1.0)
        self.fading = math.exp(-max(passed, 2.0 * requests / (self.seen + _SHORTEST_MEMORY)))
        due = max(spending.until(last) - spending.until(first), 1e-15) / absence
        self.share = min(due / self._cycles, 1.0)
        self.part = due / (due + max(spending.until(ends) - spending.until(last), 0.0))

    def record(self, last: float, paid: float, wins: float, level: float) -> None:
        """Add what the interval cost to the forecast's evidence."""
        # Shorter periods have budgets of their own, so their multipliers need not be alike.
        self._forecast.count(self._first, self.requests, paid, wins if self._cycles >= 1.0 else 0.0, level)
        self._forecast.move_to(last)
