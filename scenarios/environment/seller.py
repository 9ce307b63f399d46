"""The seller's seat: it changes the mechanism's settings between blocks, and gains the revenue."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, InputError, Mechanism, Simulation, check_number
from gavelsim.simulator.code.origins import is_ours

from .player import ratio

SELLER = "seller"


class Dials:
    """Some settings of a mechanism, and the range of each.

    Attributes:
        names: What each entry of the seller's observation is.
    """

    def __init__(self, ranges: Any, simulation: Simulation) -> None:
        if not isinstance(ranges, Mapping) or not ranges:
            raise InputError(
                f'seller is {ranges!r}: it must give settings and ranges, as in {{"reserve": (0, 1)}}'
            )
        mechanism, self.settings = simulation.mechanism, list(ranges)
        self._is_count = [_is_count(mechanism, name) for name in ranges]
        self.low, self.high = np.array([_check_range(*each) for each in ranges.items()]).T
        for ends in (self.low, self.high):
            self.turn(mechanism, ends)
        self.counts_wins = "wins" in simulation.market.statement()
        self.names = ["time_left", "next_traffic", *(f"last_{name}" for name in ranges)]
        self.names += ["last_traffic", "last_revenue", "last_price", *["last_sold"] * self.counts_wins]

    def turn(self, mechanism: Mechanism, numbers: Floats) -> None:
        """Change the settings, from the next round to open."""
        for name, number, is_count in zip(self.settings, numbers.tolist(), self._is_count, strict=True):
            setattr(mechanism, name, round(number) if is_count else number)
        mechanism.adjust()


class SellerPlayer:
    """Takes over the mechanism of a run that has had its warm-up."""

    def __init__(self, simulation: Simulation, dials: Dials) -> None:
        self._simulation, self.dials = simulation, dials
        self._first = self._before = self._now = self._totals()

    def act(self, numbers: Floats) -> None:
        """Change the settings, unless the numbers are those of an abstention."""
        if np.isfinite(numbers).all():
            self.dials.turn(self._simulation.mechanism, numbers)

    def collect(self) -> float:
        """End a block, and return its reward."""
        self._before, self._now = self._now, self._totals()
        return self._simulation.facts.trade.sign * float(self._now[1] - self._before[1])

    def observe(self, blocks: int) -> tuple[dict[str, float], dict[str, float]]:
        """Return its own entries of an observation after so many blocks, and the last block's figures."""
        dials, mechanism = self.dials, self._simulation.mechanism
        rounds, revenue, wins = (self._now - self._before).tolist()
        all_rounds, all_revenue, _ = (self._now - self._first).tolist()
        seen = {
            f"last_{name}": ratio(getattr(mechanism, name) - low, high - low)
            for name, low, high in zip(dials.settings, dials.low, dials.high, strict=True)
        }
        seen |= {
            "last_traffic": ratio(rounds * blocks, all_rounds),
            "last_revenue": ratio(revenue * all_rounds, all_revenue * rounds),
            "last_price": ratio(revenue, rounds * max(abs(dials.low[0]), abs(dials.high[0]))),
            "last_sold": ratio(wins, rounds * len(getattr(self._simulation.facts, "clicks", (1,)))),
        }
        return seen, {"rounds": rounds, "revenue": revenue}

    def _totals(self) -> Floats:
        simulation = self._simulation
        wins = simulation.market.statement()["wins"].sum() if self.dials.counts_wins else 0.0
        return np.array([simulation.round, simulation.revenue, wins])


def _is_count(mechanism: Mechanism, name: str) -> bool:
    """Refuse a setting that a seat cannot change, and return whether it is a whole number."""
    cls, adjustable = type(mechanism), mechanism.adjustable
    owners = [base for base in cls.__mro__ if name in getattr(base, "__dataclass_fields__", ())]
    is_built_in = any(is_ours(base.__module__) for base in owners or [cls])
    if not hasattr(mechanism, name) or (is_built_in and name not in adjustable):
        advice = f"it can set {', '.join(adjustable)}" if adjustable else "check the name"
        raise InputError(f"the seller's seat cannot set {cls.__name__}'s {name}: {advice}")
    if not isinstance(setting := getattr(mechanism, name), Real):
        raise InputError(
            f"{cls.__name__}'s {name} is {setting!r}: for the seller's seat, start it at a number"
        )
    return is_built_in and isinstance(setting, int)


def _check_range(name: str, ends: Any) -> tuple[float, float]:
    if np.shape(ends) != (2,):
        raise InputError(f"seller[{name!r}] is {ends!r}: it must be the least and the greatest, as in (0, 1)")
    low = check_number(f"seller[{name!r}][0]", ends[0])
    return low, check_number(f"seller[{name!r}][1]", ends[1], low=math.nextafter(low, math.inf))
