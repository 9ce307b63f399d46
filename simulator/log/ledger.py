"""Running totals, and the series that samples them."""

import functools

import numpy as np

from ..model.markers import Constant, unsigned, view
from ..model.round import Floats, Ints
from ..model.sale import Sale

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
    """Sums of revenue and welfare; the same for each seller, if there are several; and each bidder's worth
    and payment. If the scenario discounts, they are followed by the same again, discounted.

    Folds happen at fixed rounds, so the totals don't depend on the engine or on pauses.

    Attributes:
        sold: How many rounds each seller has had.
        latest: The last round's time, and then the logged attributes as they last stood.
        next_pause: The count of rounds at which to `pause`.
    """

    transient = ("points", "series")

    def __init__(self, sellers: int, bidders: int, crowd: bool, discount: float, logged: int) -> None:
        self.discount, self.discounts = float(discount), Constant(discount < 1)
        self.several, self.sold = Constant(sellers > 1), view(np.zeros(sellers, np.int64))
        self.first_bidder = Constant(2 + 2 * sellers * self.several)
        self.crowd = Constant(crowd)
        self.width = self.first_bidder + 2 * bidders
        self.recent, self.total, self.error = map(view, np.zeros((3, self.width << self.discounts)))
        # Folding every member of a crowd would cost more than the rounds do, and each has few terms.
        self.folded = int(self.first_bidder) if crowd else len(self.recent)
        self.sampled = self.width if bidders <= SERIES_BIDDERS and not crowd else int(self.first_bidder)
        self.latest = view(np.r_[0.0, np.full(logged, np.nan)])
        self.series = view(np.zeros((_SERIES_ROWS, 2 + self.sampled + logged)))
        self.points = view(series_points())
        self.rounds = self.series_rows = self.point = 0
        self.next_pause = 1
        self.weight = 1.0

    def add(self, sale: Sale, seller: int) -> None:
        """Add one round."""
        self._add_weighted(sale, seller, 0, 1.0)
        if self.discounts:
            self._add_weighted(sale, seller, self.width, self.weight)
            self.weight = self.weight * self.discount if self.weight > _NEGLIGIBLE_WEIGHT else 0.0
        if self.several:
            self.sold[seller] += 1
        self.rounds += 1

    def _add_weighted(self, sale: Sale, seller: int, first: int, weight: float) -> None:
        recent, bidders, worth, payment = self.recent, sale.bidders, sale.worth, sale.payment
        recent[first] += weight * sale.revenue
        recent[first + 1] += weight * sale.welfare
        if self.several:
            recent[first + 2 + 2 * seller] += weight * sale.revenue
            recent[first + 3 + 2 * seller] += weight * sale.welfare
        first += self.first_bidder
        for seat in range(len(bidders)):
            place = first + 2 * (bidders[seat] if self.crowd else seat)
            recent[unsigned(place)] += weight * worth[seat]
            recent[unsigned(place + 1)] += weight * payment[seat]

    def is_full(self) -> bool:
        """Return whether the series must be taken before the next `pause`."""
        return self.series_rows == _SERIES_ROWS

    def pause(self) -> None:
        """Fold or sample, and find the next round at which to do either."""
        if self.rounds % FOLD_ROUNDS == 0:
            for place in range(self.folded):
                # Knuth's two-sum: `error` keeps what the addition rounds off.
                old, term = self.total[place], self.recent[place]
                new = old + term
                taken = new - old
                self.error[place] += (old - (new - taken)) + (term - taken)
                self.total[place], self.recent[place] = new, 0.0
        if self.rounds == self.points[self.point]:
            self.sample()
            self.point += 1
        self.next_pause = min(self.points[self.point], self.rounds - self.rounds % FOLD_ROUNDS + FOLD_ROUNDS)

    def sample(self) -> None:
        """Add a point to the series."""
        row, series = self.series_rows, self.series
        series[row, 0], series[row, 1] = self.rounds, self.latest[0]
        for place in range(self.sampled):
            series[row, 2 + place] = self.sum(place)
        for place in range(1, len(self.latest)):
            series[row, 1 + self.sampled + place] = self.latest[place]
        self.series_rows += 1

    def sum(self, place: int) -> float:
        """Return one of the totals so far."""
        return self.total[place] + (self.error[place] + self.recent[place])

    def take_series(self, final: bool = False) -> Floats:
        """Return the rows sampled since the last call: rounds, time, the sums, then logged state."""
        rows, self.series_rows = np.asarray(self.series)[: self.series_rows].copy(), 0
        if final and self.rounds and self.rounds != self.points[self.point - 1]:
            self.sample()
            return np.r_[rows, self.take_series()]
        return rows

    def sums(self) -> Floats:
        """Return the totals so far: one row, and a second of discounted totals if there is one."""
        return (np.asarray(self.total) + np.add(self.error, self.recent)).reshape(-1, self.width)
