"""When an episode starts and ends, and where its blocks do: by rounds, or on the clock."""

import math
from typing import Any

import numpy as np

from gavelsim.agents.adaptive.purse import Period, check_period, seconds_in
from gavelsim.simulator import Facts, InputError, Seller, Simulation, check_count

_SPARE_DEVIATIONS = 7
"""A run by the clock plans this many standard deviations more rounds than it expects."""


def length_of(period: Period) -> float:
    """Return a period in its own unit: rounds, or seconds."""
    period = check_period(period)
    return seconds_in(period) if isinstance(period, str) else float(period)


class Timeline:
    """An episode's limits. A *moment* is a round's number or, if the episode is `by_clock`, a time.

    Attributes:
        start: The moment at which the warm-up ends, and the seats take over.
        blocks: How many blocks there are; 0 if a step is a round.
        rounds: How many rounds the run plans. One by the clock is stopped before the last.
    """

    def __init__(
        self,
        seller: Seller,
        facts: Facts,
        rounds: int | None,
        duration: Period | None,
        block: Period | None,
        warm_up: Period | None,
    ) -> None:
        if rounds is None and duration is None:
            raise InputError('an episode needs a length: give rounds=1_000, or duration="day"')
        rounds = None if rounds is None else check_count("rounds", rounds, low=1)
        self.by_clock = duration is not None
        self.start = self._read("warm_up", warm_up) if warm_up else 0.0
        self.length = float(rounds or 0) if duration is None else self._read("duration", duration)
        self.end = self.start + self.length
        self._block = self.length if block is None else self._read("block", block)
        if self._block > self.length:
            raise InputError(f"block is {block!r}, which is longer than an episode")
        self.blocks = 0 if block is None else math.ceil(self.length / self._block * (1 - 1e-12))
        self.rounds = (
            (rounds or self._enough_rounds(seller.market, facts)) if self.by_clock else int(self.end)
        )
        listed = np.size(seller.arrivals) if np.ndim(seller.arrivals) else None  # type: ignore[arg-type]
        self._may_run_short = self.by_clock and self.rounds not in (facts.rounds, listed)
        # No part of a day is taken to be empty, so that every period has some traffic to divide by.
        parts = np.array(getattr(facts, "forecast", None) or [1.0])
        self._so_far = np.r_[0, np.cumsum(parts + 1e-6 * parts.mean())]
        self._day, self._edges = facts.day, np.linspace(0, facts.day, len(parts) + 1)

    @property
    def whole(self) -> Period:
        """The length of the warm-up and the episode together."""
        return f"{self.end!r} seconds" if self.by_clock else int(self.end)

    def moment(self, round: int, time: float) -> float:
        """Return where a round falls."""
        return time if self.by_clock else float(round)

    def boundary(self, blocks: int) -> float:
        """Return the moment at which so many blocks have passed."""
        return self.end if blocks >= self.blocks else self.start + blocks * self._block

    def run_to(self, simulation: Simulation, moment: float) -> None:
        """Play the rounds before a moment."""
        if self.by_clock:
            simulation.run_to(self.rounds, moment)
        else:
            simulation.run_to(int(moment))

    def check_end(self, simulation: Simulation) -> None:
        """Refuse an episode that has used up its rounds, when more would have come in its time."""
        if self._may_run_short and simulation.round == self.rounds and simulation.env.now < self.end:
            raise InputError(
                f"all {self.rounds:,} rounds had opened by time {simulation.env.now:,g}, and the episode "
                f"lasts until {self.end:,g}: give more rounds"
            )

    def traffic(self, first: float, last: float, by_clock: bool) -> float:
        """Return the traffic expected between two times, or two rounds, on some scale."""
        return self._until(last) - self._until(first) if by_clock and self._day else last - first

    def coming_traffic(self, blocks: int) -> float:
        """Return the traffic expected after so many blocks and before the next, as a multiple of the mean."""
        coming = self.traffic(self.boundary(blocks), self.boundary(blocks + 1), self.by_clock)
        return coming * self.blocks / self.traffic(self.start, self.end, self.by_clock)

    def periods(self, period: Period | None, round: int, time: float) -> float:
        """Return how many periods have passed, counting a part of one by its share of the expected traffic.

        A period of None is the episode.
        """
        if period is None:
            by_clock, count, begins, length = self.by_clock, 0.0, self.start, self.length
            moment = min(self.moment(round, time), self.end)
        else:
            by_clock, length = isinstance(period, str), length_of(period)
            moment = time if by_clock else round
            begins = (count := moment // length) * length
        return count + self.traffic(begins, moment, by_clock) / self.traffic(
            begins, begins + length, by_clock
        )

    def _until(self, time: float) -> float:
        days, time_of_day = divmod(time, self._day)
        return float(days * self._so_far[-1] + np.interp(time_of_day, self._edges, self._so_far))

    def _read(self, name: str, given: Period) -> float:
        try:
            is_time = isinstance(check_period(given), str)
        except InputError as error:
            raise InputError(str(error).replace("period", name, 1)) from None
        if self.by_clock and not is_time:
            raise InputError(
                f'{name} is {given!r}: an episode on the clock needs a time, such as "30 minutes"'
            )
        if is_time and not self.by_clock:
            raise InputError(
                f"{name} is {given!r}, but the episode is counted in rounds: give a number of rounds, or "
                'give the episode a duration, such as duration="day"'
            )
        return length_of(given)

    def _enough_rounds(self, market: Any, facts: Facts) -> int:
        if not (facts.day and hasattr(market, "requests")):
            raise InputError(
                f"{type(market).__name__} cannot say how many rounds a duration brings: give rounds as well, "
                "as the most that there can be"
            )
        expected = market.requests(self.end / facts.day)
        if facts.rounds and market.requests(max(self.end / facts.day - 1, 0)) >= facts.rounds:
            raise InputError("the traffic ends a day or more before an episode would: shorten the duration")
        enough = math.ceil(expected + _SPARE_DEVIATIONS * (math.sqrt(expected) + 2))
        return min(enough, facts.rounds or enough)
