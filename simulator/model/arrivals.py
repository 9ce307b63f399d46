"""When rounds open."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from .agents import NEVER, Market
from .errors import InputError, check_number
from .markers import Constant
from .randomness import Block, Distribution, check_distribution
from .round import Floats

MAX_REJECTED = 1_000_000
"""A rate that is a function has ended once its peak would have brought this many rounds, and it none."""


@dataclass(frozen=True)
class Poisson:
    """Rounds that arrive at random, `rate` in a unit of time on average.

    Args:
        rate: A number; a list of rates that take turns and then start again; or a function of the time.
        every: How long each rate of a list lasts.
        peak: A limit on a rate that is a function.
    """

    rate: float | Sequence[float] | Callable[[float], float]
    every: float = 1.0
    peak: float | None = None

    def __post_init__(self) -> None:
        if callable(self.rate):
            if self.peak is None:
                raise InputError(
                    "rate is a function: give the most that it can be, as in Poisson(rate, peak=50)"
                )
            rates = [check_number("peak", self.peak, low=0)]
        elif np.ndim(self.rate) == 1:
            rates = [check_number(f"rate[{at}]", each, low=0) for at, each in enumerate(self.rate)]  # type: ignore[arg-type]
            object.__setattr__(self, "rate", tuple(rates))
        else:
            rates = [check_number("rate", self.rate, low=0)]
        if not any(rates) or check_number("every", self.every, low=0) == 0:
            raise InputError("rate is 0, or lasts no time: no round would ever arrive")

    def after(self, time: float, rounds: int, generator: np.random.Generator) -> Floats:
        """Draw the times of the next rounds."""
        if callable(self.rate):
            return self._thinned(self.rate, time, rounds, generator)
        if isinstance(self.rate, Real):
            return np.cumsum(np.r_[time, generator.exponential(1 / float(self.rate), rounds)])[1:]
        # Rounds come at rate 1 on the scale of their expected count.
        rates = np.array(self.rate)
        counts, cycle = np.r_[0, np.cumsum(rates * self.every)], len(rates) * self.every
        turns = self.every * np.arange(len(counts))
        so_far = np.interp(time % cycle, turns, counts) + generator.standard_exponential(rounds).cumsum()
        cycles = np.floor(so_far / counts[-1])
        times = (time // cycle + cycles) * cycle + np.interp(so_far - cycles * counts[-1], counts, turns)
        # Rounding must not turn the clock back.
        return times if (np.diff(times, prepend=time) >= 0).all() else np.maximum.accumulate(times.clip(time))

    def _thinned(
        self, rate: Callable[[float], float], time: float, rounds: int, generator: np.random.Generator
    ) -> Floats:
        times: list[float] = []
        peak, rejected = float(self.peak or 0), 0
        while len(times) < rounds and rejected < MAX_REJECTED and time < math.inf:
            gaps, levels = generator.exponential(1 / peak, 256), peak * generator.random(256)
            for gap, level in zip(gaps.tolist(), levels.tolist(), strict=True):
                time += gap
                if not 0 <= (now := rate(time)) <= peak:
                    raise InputError(
                        f"the rate is {now} at time {time:g}: it must be from 0 to the peak, {peak:g}"
                    )
                rejected = 0 if level < now else rejected + 1
                times += [time] * (level < now)
        return np.r_[times, np.full(rounds, math.inf)][:rounds]


Arrivals: TypeAlias = float | Poisson | Distribution | Sequence[float] | Floats
"""A period, a Poisson process, a distribution of the gaps between rounds, or each round's time."""


def check_arrivals(arrivals: Any) -> None:
    """Refuse what is not `Arrivals`."""
    if hasattr(arrivals, "support"):
        if check_distribution("arrivals", arrivals)[0] < 0:
            raise InputError("arrivals can draw a negative gap between rounds: use a distribution from 0 up")
    elif np.ndim(arrivals):
        _listed_times(arrivals)
    elif not isinstance(arrivals, Poisson) and check_number("arrivals", arrivals, low=0) == 0:
        raise InputError("arrivals is 0: the period between rounds must be above 0")


def _listed_times(arrivals: Any) -> Floats:
    times = np.asarray(arrivals)
    if times.ndim != 1 or not times.size or times.dtype.kind not in "iuf":
        raise InputError(
            "arrivals must list a number for each round's time. For dates, take the seconds since a start, "
            "as in (dates - dates.min()).dt.total_seconds()"
        )
    for at in np.flatnonzero(~np.isfinite(times) | np.r_[False, times[1:] < times[:-1]])[:1]:
        raise InputError(f"arrivals[{at}] is {times[at]}: times must be finite, and never go back")
    return times.astype(float)


class Timetable:
    """The times of one seller's rounds, a block at a time.

    Attributes:
        period: The time between rounds, or 0 if that varies.
        available: How many rounds the market and the arrivals can supply.
        opened: How many have opened.
        open_auctions: How many of those have not closed.
        first: The first of the block.
        stop: The first of the next block.
    """

    transient = ("_arrivals",)

    def __init__(self, arrivals: Any, market: Market, available: int | None, first: Block) -> None:
        self.available = NEVER if available is None else available
        if market.times(first) is not None:
            arrivals = None
        elif np.ndim(arrivals):
            arrivals = _listed_times(arrivals)
            self.available = min(self.available, len(arrivals))
        self._arrivals = arrivals
        self.period = float(arrivals) if isinstance(arrivals, Real) else 0.0
        self._periodic = Constant(self.period > 0)
        self.opened, self.open_auctions, self.first, self.stop = 0, 0, -1, 0
        self._times, self._first_time = np.zeros(1), 0.0
        self.draw(first, market)

    def draw(self, block: Block, market: Market) -> None:
        """Work out a block's times, and the one after. Blocks come in order, though one may come again."""
        arrivals = self._arrivals
        if block.start != self.first:
            self.first, self.stop, self._first_time = block.start, block.stop, float(self._times[-1])
        if arrivals is None:
            self._times = np.array(market.times(block), dtype=float)
            if not (np.isfinite(self._times).all() and (np.diff(self._times) >= 0).all()):
                raise InputError(f"{type(market).__name__}.times must be finite, and never go back")
        elif isinstance(arrivals, np.ndarray) and arrivals.ndim:
            self._times = arrivals.take(range(block.start, block.stop + 1), mode="clip")
        elif isinstance(arrivals, Poisson):
            # A steady rate opens round 0 at time 0. One that varies may be 0 then.
            waits = block.start == 0 and not isinstance(arrivals.rate, Real)
            later = arrivals.after(self._first_time, block.rounds + waits, block.generator("arrivals"))
            self._times = later if waits else np.r_[self._first_time, later]
        elif not self._periodic:
            self._times = np.full(block.rounds + 1, self._first_time)
            block.fill(self._times[1:], arrivals, "arrivals")
            np.cumsum(self._times, out=self._times)

    def time(self, row: int) -> float:
        """Return when a round of the block opens. A product cannot drift, as a sum would."""
        if self._periodic:
            return (self.first + row) * self.period
        return float(self._times[row])

    def rate(self) -> float:
        """Return about how many rounds open in a unit of time, or 0 if the block's all open at once."""
        rounds = min(self.stop, self.available) - self.first
        span = self.time(rounds) - self.time(0)
        return rounds / span if span > 0 else 0.0

    def next_time(self) -> float:
        """Return when the next round opens: never, if there are no more."""
        return self.time(self.opened - self.first) if self.opened < self.available else math.inf
