"""When rounds open."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .errors import InputError, check_number
from .protocol import Market
from .randomness import Block, check_distribution
from .round import Floats


@dataclass(frozen=True)
class Poisson:
    """Rounds that arrive at random, `rate` in a unit of time on average."""

    rate: float

    def __post_init__(self) -> None:
        if check_number("rate", self.rate, low=0) == 0:
            raise InputError("rate is 0: no round would ever arrive")


def check_arrivals(arrivals: Any) -> None:
    """Refuse what is not a period, a `Poisson` process or a distribution of gaps."""
    if hasattr(arrivals, "support"):
        if check_distribution("arrivals", arrivals)[0] < 0:
            raise InputError("arrivals can draw a negative gap between rounds: use a distribution from 0 up")
    elif not isinstance(arrivals, Poisson) and check_number("arrivals", arrivals, low=0) == 0:
        raise InputError("arrivals is 0: the period between rounds must be above 0")


@dataclass
class Periodic:
    """Round r opens at r × period, a product that cannot drift as a sum would."""

    period: float

    def draw(self, block: Block, market: Market) -> None:
        """There is nothing to draw."""

    def time(self, round: int, row: int) -> float:
        return round * self.period


@dataclass
class Irregular:
    """Rounds open after random gaps, or, with no `gaps`, when the market says."""

    gaps: Any
    period = None
    start: int = -1
    first_time: float = 0.0
    times: Floats = field(default_factory=lambda: np.zeros(1))

    def draw(self, block: Block, market: Market) -> None:
        """Work out a block's times. Blocks come in order, though one may come again."""
        if block.start != self.start:
            self.start, self.first_time = block.start, float(self.times[-1])
        if self.gaps is None:
            self.times = np.array(market.times(block), dtype=float)
            if not (np.isfinite(self.times).all() and (np.diff(self.times) >= 0).all()):
                raise InputError(f"{type(market).__name__}.times must be finite, and never go back")
            return
        self.times = np.full(block.rounds + 1, self.first_time)
        if isinstance(self.gaps, Poisson):
            self.times[1:] = block.generator("arrivals").exponential(1 / self.gaps.rate, block.rounds)
        else:
            block.fill(self.times[1:], self.gaps, "arrivals")
        np.cumsum(self.times, out=self.times)

    def time(self, round: int, row: int) -> float:
        return float(self.times[row])


def timetable(arrivals: Any, market: Market, first: Block) -> Periodic | Irregular:
    """Return what tells each round's time, ready for the first block."""
    table: Periodic | Irregular
    if market.times(first) is not None:
        table = Irregular(None)
    elif isinstance(arrivals, Poisson) or hasattr(arrivals, "support"):
        table = Irregular(arrivals)
    else:
        table = Periodic(float(arrivals))
    table.draw(first, market)
    return table
