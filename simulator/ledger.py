"""Running totals, and the series that samples them."""

import functools
from typing import Any

import numpy as np

from .compiler.markers import Constant
from .log.sheet import BidColumn, RoundColumn
from .protocol import Facts
from .round import Floats, Ints

FOLD_ROUNDS = 256
"""Plain sums run this long before they are folded into compensated totals."""

SERIES_BIDDERS = 100
"""The most bidders for which the series keeps each one's totals."""

_SERIES_ROWS = 512
_NEGLIGIBLE_WEIGHT = 1e-300


@functools.cache
def series_points() -> Ints:
    """Return the counts of rounds at which the series is sampled, whatever the horizon.

    Points are at most 1% apart, which suits linear and log axes. They include every 2ᵏ − 1, where
    doubling phases end.
    """
    leading = np.r_[100:200, 200:500:2, 500:1000:5]
    decades = np.outer(10 ** np.arange(16), leading).ravel()
    return np.unique(np.r_[1:100, decades, 2 ** np.arange(1, 60) - 1])


class Ledger:
    """Sums of revenue, welfare, and each bidder's worth and payment, in that order; then, if the
    scenario discounts, the same again discounted.

    Folds happen at fixed rounds, so the totals don't depend on the engine or on pauses.
    """

    transient = ("points",)

    def __init__(self, facts: Facts, discount: float, logged: int) -> None:
        self.bidders, self.discount = facts.bidders, float(discount)
        self.discounts = Constant(discount < 1)
        self.width = 2 + 2 * facts.bidders
        self.recent = np.zeros(self.width * (1 + self.discounts))
        self.total, self.error = np.zeros_like(self.recent), np.zeros_like(self.recent)
        # Folding every member of a crowd would cost more than the rounds do, and each has few terms.
        self.folded = 2 if facts.crowd else len(self.recent)
        self.sampled = self.width if facts.bidders <= SERIES_BIDDERS and not facts.crowd else 2
        self.series = np.zeros((_SERIES_ROWS, 2 + self.sampled + logged))
        self.points = series_points()
        self.rounds = self.series_rows = self.point = self.horizon = 0
        self.next_pause = 1
        self.weight = 1.0

    def add(self, bidders: Ints, worth: Floats, payment: Floats, revenue: float, welfare: float) -> None:
        """Add one round. `add_many` does the same sums in the same order."""
        self._add_weighted(0, 1.0, bidders, worth, payment, revenue, welfare)
        if self.discounts:
            self._add_weighted(self.width, self.weight, bidders, worth, payment, revenue, welfare)
            self.weight = self.weight * self.discount if self.weight > _NEGLIGIBLE_WEIGHT else 0.0
        self.rounds += 1

    def _add_weighted(
        self,
        first: int,
        weight: float,
        bidders: Ints,
        worth: Floats,
        payment: Floats,
        revenue: float,
        welfare: float,
    ) -> None:
        recent = self.recent
        recent[first] += weight * revenue
        recent[first + 1] += weight * welfare
        for seat in range(len(worth)):
            place = np.uint64(first + 2 + 2 * bidders[seat])
            recent[place] += weight * worth[seat]
            recent[place + np.uint64(1)] += weight * payment[seat]

    def add_many(self, rounds: Floats, bids: Floats, logged: int) -> None:
        """Add the rounds of a sheet, no more than `series` has room for."""
        seats = rounds[RoundColumn.SEATS].astype(int)
        ends = np.r_[0, np.cumsum(seats)]
        done = 0
        while done < len(seats):
            stop = min(len(seats), done + self.next_pause - self.rounds)
            some = rounds[:, done:stop], bids[:, ends[done] : ends[stop]]
            self._add_columns(self.recent, *some, 1.0, 1.0)
            if self.discounts:
                weights = np.cumprod(np.r_[self.weight, np.full(stop - done, self.discount)])
                weights[1:][weights[:-1] <= _NEGLIGIBLE_WEIGHT] = 0.0
                self.weight, weights = float(weights[-1]), weights[:-1]
                self._add_columns(self.recent[self.width :], *some, weights, weights.repeat(seats[done:stop]))
            self.rounds += stop - done
            done = stop
            if self.rounds == self.next_pause:
                state = rounds[len(RoundColumn) - 1 : len(RoundColumn) + logged, stop - 1]
                self.pause(rounds[RoundColumn.TIME, stop - 1], state)

    @staticmethod
    def _add_columns(sums: Floats, rounds: Floats, bids: Floats, by_round: Any, by_bid: Any) -> None:
        first = np.zeros(rounds.shape[1], int)
        places = 2 + 2 * bids[BidColumn.BIDDER].astype(int)
        np.add.at(sums, first, by_round * rounds[RoundColumn.REVENUE])
        np.add.at(sums, first + 1, by_round * rounds[RoundColumn.WELFARE])
        np.add.at(sums, places, by_bid * bids[BidColumn.WORTH])
        np.add.at(sums, places + 1, by_bid * bids[BidColumn.PAYMENT])

    def pause(self, time: float, state: Any) -> None:
        """Fold or sample, once `rounds` reaches `next_pause`. `state` starts with a filler."""
        if self.rounds % FOLD_ROUNDS == 0:
            for place in range(self.folded):
                # Knuth's two-sum: `error` keeps what the addition rounds off.
                old, term = self.total[place], self.recent[place]
                new = old + term
                taken = new - old
                self.error[place] += (old - (new - taken)) + (term - taken)
                self.total[place], self.recent[place] = new, 0.0
        on_the_grid = self.rounds == self.points[self.point]
        if on_the_grid or self.rounds == self.horizon:
            row, series = self.series_rows, self.series
            series[row, 0], series[row, 1] = self.rounds, time
            for place in range(self.sampled):
                series[row, 2 + place] = self.total[place] + (self.error[place] + self.recent[place])
            for place in range(1, len(state)):
                series[row, 1 + self.sampled + place] = state[place]
            self.series_rows += 1
        if on_the_grid:
            self.point += 1
        self.plan_pause()

    def plan_pause(self) -> None:
        """Find the next fold, point of the series, or end of the run."""
        self.next_pause = min(
            int(self.points[self.point]), self.rounds - self.rounds % FOLD_ROUNDS + FOLD_ROUNDS
        )
        if self.rounds < self.horizon < self.next_pause:
            self.next_pause = self.horizon

    def take_series(self) -> Floats:
        """Return the rows sampled since the last call: rounds, time, the sums, then logged state."""
        rows, self.series_rows = self.series[: self.series_rows].copy(), 0
        return rows

    def sums(self) -> Floats:
        """Return the totals so far: one row, and a second of discounted totals if there is one."""
        return (self.total + (self.error + self.recent)).reshape(-1, self.width)
