"""How a bidder expects its traffic to be spread over time."""

import math
from typing import Any

import numpy as np

from gavelsim.simulator import InputError

PARTS = 24
"""How many parts a cycle has where nobody gives a forecast."""

_TRUST, _MEMORY = 30.0, 0.8
"""The first forecast weighs as much as this many requests a part. Each cycle fades the earlier ones."""


_SHORTEST_MEMORY = 32.0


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


class Forecast:
    """The share of traffic in each equal part of a cycle. Whole cycles of the bidder's own traffic revise it.

    Attributes:
        cycle: How long the pattern takes to repeat, in the unit of the bidder's period.
    """

    def __init__(self, parts: tuple[float, ...], cycle: float) -> None:
        self.cycle = cycle
        # No part is taken to be empty, so that traffic which comes there still gets some of the budget.
        shares = np.array(parts) / sum(parts) + 1e-3 / len(parts)
        self._weights = shares * _TRUST * len(parts)
        self._before = np.append(0.0, np.cumsum(shares) / shares.sum())
        self._counts, self._counting = np.zeros(len(parts)), math.inf

    def between(self, first: float, last: float) -> float:
        """Return the traffic expected between two moments, in cycles' worth."""
        return self._until(last) - self._until(first)

    def count(self, requests: float, first: float, last: float) -> None:
        """Note the requests that came from one moment to just before another."""
        parts, place = len(self._counts), first / self.cycle
        if self._counting == math.inf:
            # A cycle that the bidder joined late says nothing of its early parts.
            self._counting = place // 1.0 + (1.0 if place % 1.0 * parts > 1.0 else 0.0)
        if place >= self._counting:
            self._counts[min(int(place % 1.0 * parts), parts - 1)] += requests
        if last / self.cycle >= self._counting + 1.0:
            self._counting = last / self.cycle // 1.0
            self._revise()

    def _until(self, moment: float) -> float:
        cycles, parts = moment / self.cycle, len(self._counts)
        place = cycles % 1.0 * parts
        part = min(int(place), parts - 1)
        low, high = float(self._before[part]), float(self._before[part + 1])
        return cycles // 1.0 + low + (place - part) * (high - low)

    def _revise(self) -> None:
        for part in range(len(self._counts)):
            self._weights[part] = _MEMORY * self._weights[part] + self._counts[part] + 1e-3
            self._before[part + 1] = self._before[part] + self._weights[part]
            self._counts[part] = 0.0
        for part in range(len(self._before)):
            self._before[part] /= self._before[len(self._counts)]


class Outlook:
    """How much traffic a bidder expects: its forecast, scaled to the requests that it has had lately.

    Attributes:
        seen: Its requests so far.
        in_a_period: How many it expects in a whole period.
        requests: Those of the last interval between two plans.
        share: The same, as a share of a whole period's.
        part: The same, as a share of those from the interval's start to the period's end.
        fading: What the interval leaves of the weight of earlier ones. Memory lasts a period, or at first
            half of the time so far.
    """

    def __init__(self, forecast: Forecast, period: float) -> None:
        self._forecast, self._period = forecast, period
        self.seen = self.in_a_period = self.requests = self.share = self.part = self.fading = 0.0
        self._had = self._foreseen = 0.0

    def note(self, requests: float, first: float, last: float, ends: float) -> None:
        """Take in the requests from one moment to just before another, in a period that `ends`."""
        forecast = self._forecast
        self.requests, self.seen = requests, self.seen + requests
        self.share = requests / max(self.in_a_period, requests)
        self.fading = math.exp(-max(self.share, 2.0 * requests / (self.seen + _SHORTEST_MEMORY)))
        self._had = self.fading * self._had + requests
        self._foreseen = self.fading * self._foreseen + max(forecast.between(first, last), 1e-15)
        scale = self._had / self._foreseen
        self.in_a_period = scale * self._period / forecast.cycle
        self.part = requests / (requests + scale * max(forecast.between(last, ends), 0.0))
        forecast.count(requests, first, last)
