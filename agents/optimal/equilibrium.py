"""The symmetric equilibrium of a first-price auction (Riley and Samuelson 1981)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gavelsim.agents.priors.law import Law, read_law
from gavelsim.simulator import NO_BID, Bidder, Facts, Floats, InputError, Item, meets

MOST_SHADINGS = 20_000_000
"""The most for the bidders in a round of a crowd, times the points in the distribution's table."""


@dataclass
class FirstPriceEquilibrium(Bidder):
    """Bid v − ∫ F(x)ⁿ⁻¹ dx / F(v)ⁿ⁻¹, integrating from the reserve to v, and abstain under the reserve.

    That is the equilibrium when all n bidders' values are independent draws from F. The bidder reads n and
    the reserve from each auction. With discrete values the equilibrium is mixed, and the bid is random.

    Args:
        distribution: F, as a SciPy distribution or a sample of values.
    """

    distribution: Any

    transient = ("_values", "_chances", "_shadings")

    def __post_init__(self) -> None:
        self._law, self._distribution_read = read_law("distribution", self.distribution), self.distribution

    @classmethod
    def check_together(cls, bidders: Sequence[Self]) -> None:
        """Refuse a scenario's bidders if their distributions differ: these bids are then no equilibrium."""
        first, *others = dict.fromkeys(bidder._law for bidder in bidders)
        if not all(first.same_as(law) for law in others):
            raise InputError(
                "the FirstPriceEquilibrium bidders have unequal distributions, and it knows only the "
                "equilibrium among bidders who are alike: give all one distribution, find their bids "
                "with gavelsim.scenarios.equilibrium, or let them learn, as Hedge does"
            )

    def start(self, facts: Facts, index: int) -> None:
        if facts.kind != "item":
            raise InputError(f"FirstPriceEquilibrium bids for one item, but this market is of {facts.kind!r}")
        if self.distribution is not self._distribution_read:
            self.__post_init__()
        self._least_rivals = 0 if facts.crowd else facts.bidders - 1
        rivals = range(self._least_rivals, facts.seats)
        if rivals not in self._law.tables:
            self._law.tables[rivals] = _tabulate(self._law, rivals)
        self._values, self._chances, self._shadings = self._law.tables[rivals]

    def bid(self, item: Item, value: float) -> float:
        reserve, rivals = max(item.reserve, 0.0), item.seats - 1
        if not meets(value, reserve):
            return NO_BID
        value = min(value, self._values[-1])
        if rivals == 0 or value <= reserve:
            return reserve
        shading, chance = self._shading(value, rivals, True)
        shading_at_reserve, chance_at_reserve = self._shading(reserve, rivals, False)
        if chance > 0.0:
            shading -= shading_at_reserve * (chance_at_reserve / chance) ** float(rivals)
        return max(value - shading, reserve)

    def _shading(self, value: float, rivals: int, mixing: bool) -> tuple[float, float]:
        """Return v − bid without a reserve, and F(v). Within an atom, `mixing` draws a place in its jump."""
        cell = np.searchsorted(self._values, value, side="right") - 1
        chance, run = self._chances[cell], value - self._values[cell]
        if run > 0.0:
            rise = self._chances[cell + 1] - chance
            chance += rise * run / (self._values[cell + 1] - self._values[cell])
        elif mixing and cell > 0 and self._values[cell - 1] == value:
            cell -= 1
            chance -= self.random.uniform() * (chance - self._chances[cell])
        before = self._shadings[rivals - self._least_rivals, cell]
        return _carry(before, run, self._chances[cell], chance, float(rivals)), chance


def _carry(shading: Any, run: float, chance: float, next_chance: float, rivals: Any) -> Any:
    """Carry ∫ Fᵐ / F(v)ᵐ across a stretch on which F is straight. Ratios keep it from underflowing."""
    if next_chance <= 0.0:
        return 0.0 * shading
    ratio = chance / next_chance
    kept = ratio**rivals
    if ratio > 1.0 - 1e-8:
        return shading * kept + run * 0.5 * (1.0 + kept)
    return shading * kept + run * (1.0 - kept * ratio) / ((rivals + 1.0) * (1.0 - ratio))


def _tabulate(law: Law, rivals: range) -> tuple[Floats, Floats, Floats]:
    """Return the corners of F, with two at each jump, and the shading there for each number of rivals."""
    if law.atoms is None:
        values = law.prices()
        chances = np.maximum.accumulate(1 - law.above(values))
    else:
        values = np.repeat(law.knots, 2)
        chances = 1 - np.column_stack([law.at_least(law.knots), law.above(law.knots)]).ravel()
    if len(rivals) * len(values) > MOST_SHADINGS:
        raise InputError(
            f"FirstPriceEquilibrium would need {len(values):,} bids for each of {len(rivals):,} sizes of "
            f"auction: the limit is {MOST_SHADINGS:,} in all"
        )
    counts = np.array(rivals, dtype=float)
    shadings = np.zeros((len(rivals), len(values)))
    for cell, run in enumerate(np.diff(values)):
        shadings[:, cell + 1] = _carry(shadings[:, cell], run, chances[cell], chances[cell + 1], counts)
    return values, chances, shadings
