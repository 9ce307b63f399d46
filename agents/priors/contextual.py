"""The seller's estimate in a contextual market, from a vector of preferences."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.markets.contextual import ContextualFacts, predicted_share, read_preferences
from gavelsim.simulator import Facts, Floats, InputError, Item

from .law import Law, read_law
from .prior import Prior

# Noise this far out puts a value at 0 or at the bound, so clipping it changes nothing.
_NOISE_REACH = 1e3
_CELLS_PER_UNIT = 512
_CELLS = 4 * _CELLS_PER_UNIT


class NoiseTable:
    """What one distribution of noise implies for values clip(share + noise, 0, 1), at every share."""

    transient = ("_best",)

    def __init__(self, law: Law) -> None:
        self.curve, self.top = law.curve, law.top
        noises = law.prices()
        chances = law.at_least(noises)
        self.median = float(noises[chances >= 0.5][-1])
        self._least_share = -1.5 - self.median
        shares = self._least_share + np.arange(_CELLS + 1) / _CELLS_PER_UNIT
        # For each share: the noise of the marginal buyer at the monopoly price, and the chance of a sale.
        self._best = np.column_stack([1 - shares, law.at_least(1 - shares)])
        windows = np.searchsorted(noises, np.column_stack([-shares, 1 - shares]))
        for cell, (first, stop) in enumerate(windows):
            revenues = (noises[first:stop] + shares[cell]) * chances[first:stop]
            if len(revenues) and revenues.max() >= self._best[cell, 1]:
                best = first + int(np.argmax(revenues >= revenues.max() * (1 - 1e-12)))
                self._best[cell] = noises[best], chances[best]

    def excess_over(self, noise: float) -> float:
        """Return E(ε − noise)⁺."""
        return self.curve.area_beyond(noise)

    def noise_leaving(self, excess: float) -> float:
        """Invert `excess_over`."""
        return self.curve.point_leaving(excess) if excess > 0.0 else self.top

    def monopoly_price(self, share: float) -> float:
        """Return the better of the prices that are best for the two nearest shares in the table."""
        share = min(max(share, self._least_share), self._least_share + _CELLS / _CELLS_PER_UNIT)
        cell = min(int((share - self._least_share) * _CELLS_PER_UNIT), _CELLS - 1)
        higher = min(share + self._best[cell, 0], 1.0)
        lower = min(share + self._best[cell + 1, 0], 1.0)
        better = higher if higher * self._best[cell, 1] > lower * self._best[cell + 1, 1] else lower
        return max(better, 0.0)


def noise_laws(facts: ContextualFacts) -> list[Law]:
    """Read each distribution that the market's noise may have."""
    return [read_law("noise", noise, -_NOISE_REACH, _NOISE_REACH) for noise in facts.noises]


class ContextualEstimate(Prior):
    """Values bound × clip(⟨estimate, features⟩ + noise, 0, 1), for some estimate of the preferences."""

    estimate: Floats
    top = 1.0  # never used: a contextual market always announces a bound

    def read_market(self, facts: Facts) -> ContextualFacts:
        """Tabulate the market's noise, or refuse a market that doesn't fit."""
        name = type(self).__name__
        if not isinstance(facts, ContextualFacts):
            raise InputError(
                f"{name} needs a ContextualValues market: in any other, give the mechanism a prior, "
                "such as prior=stats.uniform() or a sample of past bids"
            )
        if facts.bidders != 1:
            raise InputError(f"{name} describes one buyer, but there are {facts.bidders}")
        self._laws = noise_laws(facts)
        self._noises = [NoiseTable(law) for law in self._laws]
        self._noise = 0
        self._bound = self._floor = self._share = self._clipped = self.mean = 0.0
        return facts

    def focus(self, item: Item, seat: int, floor: float) -> None:
        self._noise, self._bound, self._floor = item.state, item.bound, floor
        self._share = predicted_share(self.estimate, item.features)
        self._clipped = self._noises[self._noise].excess_over(1.0 - self._share)
        self.mean = self.surplus(floor)

    def surplus(self, price: float) -> float:
        if price >= self._bound:
            return 0.0
        excess = self._noises[self._noise].excess_over(price / self._bound - self._share)
        return self._bound * max(excess - self._clipped, 0.0)

    def price_leaving(self, surplus: float) -> float:
        if surplus >= self.mean:
            return self._floor
        excess = surplus / self._bound + self._clipped if surplus > 0.0 else 0.0
        noise = self._noises[self._noise].noise_leaving(excess)
        return max(self._bound * min(self._share + noise, 1.0), self._floor)

    def monopoly_price(self) -> float:
        return max(self._bound * self._noises[self._noise].monopoly_price(self._share), self._floor)


@dataclass
class ContextualPrior(ContextualEstimate):
    """A seller who is told the preferences in a `ContextualValues` market, rightly or wrongly.

    Args:
        preferences: What the seller takes σ to be.
    """

    preferences: Any

    def __post_init__(self) -> None:
        read_preferences(self.preferences)

    def start(self, facts: Facts) -> None:
        self.read_market(facts)
        self.estimate = read_preferences(self.preferences)
        if len(self.estimate) != facts.features:
            raise InputError(
                f"ContextualPrior has {len(self.estimate)} preferences for {facts.features} features"
            )
