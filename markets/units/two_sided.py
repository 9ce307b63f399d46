"""Buyers and sellers of one good."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gavelsim.markets.stages import Stages
from gavelsim.markets.values import CorrelatedValues
from gavelsim.markets.values.correlated import as_distribution
from gavelsim.simulator import (
    AgentError,
    Block,
    Facts,
    InputError,
    Item,
    Market,
    Outcome,
    Values,
    check_count,
    check_distribution,
    check_number,
)
from gavelsim.simulator.model.rules import SUPPLY_TOLERANCE


@dataclass(frozen=True, kw_only=True)
class TwoSidedFacts(Facts):
    """The facts of a market whose first `buyers` bidders buy, and whose others sell."""

    buyers: int
    kind: str = "two-sided"
    steps: int = 1


@dataclass
class TwoSidedValues(Market):
    """Each round, every buyer draws its value for a unit, and every seller its cost of supplying one.

    The scenario's bidders are the buyers and then the sellers. A seller's `value` is its cost, and its
    quantity, allocation and payment are negative. So welfare is the gains from trade. Units that a trader
    buys beyond its quantity are worth nothing to it, and it cannot sell more than it has.

    Args:
        values: A SciPy distribution or a number, or a list with one for each buyer.
        costs: The same for the sellers.
        buyers: How many of the bidders buy. By default, as a list above implies, or else half.
        quantities: How many units a trader wants to trade: a number, or a list with one for each.
        correlation: As in `CorrelatedValues`, between any two traders.
        persistence: As in `CorrelatedValues`.
    """

    values: Any
    costs: Any
    buyers: int | None = None
    quantities: Any = 1.0
    correlation: Any = field(default=0.0, kw_only=True)
    persistence: float = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        self.values, self.costs = _check_side("values", self.values), _check_side("costs", self.costs)
        if self.buyers is not None:
            self.buyers = check_count("buyers", self.buyers, 1)
        if np.ndim(self.quantities):
            pairs = enumerate(self.quantities)
            self.quantities = tuple(check_number(f"quantities[{at}]", each, low=0) for at, each in pairs)
        else:
            self.quantities = check_number("quantities", self.quantities, low=0)
        self.private_values = self._drawing(0.0)

    def start(self, bidders: int) -> Facts:
        buyers = self._count_buyers(bidders)
        sides = _each("values", self.values, buyers, "buyers")
        sides += _each("costs", self.costs, bidders - buyers, "sellers")
        self.private_values = self._drawing(sides)
        self.private_values.start(bidders)
        self._quantities = np.array(_each("quantities", self.quantities, bidders, "traders"), float)
        self._quantities[buyers:] *= -1
        return TwoSidedFacts(bidders=bidders, buyers=buyers)

    def draw(self, block: Block) -> None:
        self.private_values.draw(block)

    def announce(self, item: Item) -> None:
        self.private_values.announce(item)
        item.supply = 0.0

    def reveal(self, item: Item, values: Values) -> None:
        self.private_values.reveal(item, values)
        for seat in range(item.seats):
            values.schedules[seat].add(values.value[seat], self._quantities[seat])

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        for seat in range(item.seats):
            traded, quantity = outcome.allocation[seat], self._quantities[seat]
            if traded < min(quantity, 0.0) - SUPPLY_TOLERANCE * abs(quantity):
                raise AgentError(
                    "a trader sold more than it has: a seller has its quantity, and a buyer none"
                )
            values.worth[seat] = values.value[seat] * min(traded, max(quantity, 0.0))

    def _drawing(self, distribution: Any) -> CorrelatedValues:
        return CorrelatedValues(distribution, correlation=self.correlation, persistence=self.persistence)

    def _count_buyers(self, bidders: int) -> int:
        if self.buyers is not None:
            buyers = self.buyers
        elif isinstance(self.values, tuple):
            buyers = len(self.values)
        elif isinstance(self.costs, tuple):
            buyers = bidders - len(self.costs)
        elif bidders % 2:
            raise InputError(f"{bidders} bidders do not split into two equal sides: give buyers")
        else:
            buyers = bidders // 2
        if not 0 < buyers < bidders:
            raise InputError(
                f"the scenario's {bidders} bidders leave a side empty: list the buyers, and then the sellers"
            )
        return buyers


def _check_side(name: str, given: Any) -> Any:
    if isinstance(given, Stages):
        raise InputError(f"{name} is given in Stages, which a market with two sides does not take")
    given = as_distribution(list(given) if isinstance(given, range) else given)
    for at, each in enumerate(given) if isinstance(given, tuple) else [(None, given)]:
        check_distribution(name if at is None else f"{name}[{at}]", each)
    return given


def _each(name: str, given: Any, count: int, whom: str) -> tuple[Any, ...]:
    if not isinstance(given, tuple):
        return (given,) * count
    if len(given) != count:
        raise InputError(f"{name} has {len(given)} entries for {count} {whom}: give one each, or one for all")
    return given
