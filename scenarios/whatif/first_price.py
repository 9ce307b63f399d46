"""The values behind first-price bids, and when a log cannot reveal them.

A bid is a best reply to the rivals that its bidder expected, and those need not be the ones in the log: a
floor hides whoever values the item under it.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gavelsim.simulator import NO_BID, Floats, Ints

from .fit import Fit
from .history import History, places_by
from .inversion import first_price_values

FEWEST_BIDS = 30
"""Values are inferred only from a group of auctions with this many bids that had a rival."""

MOST_LEFT_OUT = 0.1
"""No answer is given if the values of more than this share of the auctions cannot be inferred."""

POOR_FIT = 0.15
"""Nor is one given if the fitted market misses the money that changed hands by more than this share."""

MOST_CORRELATION = 0.15
"""Nor if the ranks of rival bids are more correlated than this, and than chance allows."""

_SAME_FLOOR = 0.1  # floors within this share of the bids' interquartile range count as one
_AT_FLOOR = 0.05  # a lone bid is at the floor if it exceeds it by under this share of what most bids do
_STRAY_LONE_BIDS = 0.01
_SURE = 3.0  # standard errors
_GOLDEN = (math.sqrt(5) - 1) / 2


class FirstPriceFit(Fit):
    """What the bidders in each of a log's auctions knew, which is settled once for all parts of the log.

    Auctions are of one *kind* if they share a segment and a floor. If a kind's bids do not depend on how
    many there are, its bidders did not know that number. If they do, and lone bidders bid the floor, they
    knew it. Otherwise they knew something that the log does not show.
    """

    def __init__(self, history: History) -> None:
        self._kind = np.zeros(len(history), np.int64)
        for places in places_by(history.segment):
            self._kind[places] = places[0] + _floor_levels(history.only(places)) * len(history)
        self._counted, self._obscure = np.zeros((2, len(history)), bool)
        for places in places_by(self._kind):
            alike = history.only(places)
            if len(alike.bids) >= FEWEST_BIDS and _depend_on_their_number(alike):
                self._counted[places], self._obscure[places] = True, _lone_bidders_feared_rivals(alike)

    def revealing(self, history: History) -> History:
        keep = history.sizes == 0
        for groups, lone in self._groups(history):
            for group in groups:
                sizes = history.sizes[group]
                if sizes[sizes > 1].sum() >= FEWEST_BIDS:
                    keep[group] = keep[lone] = True
        return history.only(np.flatnonzero(keep & ~self._obscure[history.rounds]))

    def values(self, history: History) -> Floats:
        values = history.bids.copy()
        for groups, lone in self._groups(history):
            seats = [history.seats(group) for group in groups]
            for group, its_seats in zip(groups, seats, strict=True):
                values[its_seats] = first_price_values(history.bids[its_seats], history.sizes[group])
            if len(lone) and seats:
                # Whoever knows it is alone bids the floor at any value, so spread these like the others.
                spread = np.quantile(values[np.concatenate(seats)], history.rounds[lone] * _GOLDEN % 1)
                values[history.seats(lone)] = np.maximum(spread, history.floor[lone])
        return values

    def misfit(self, history: History) -> str | None:
        fitted, floor = self.revealing(history), history.side.floor
        if self._obscure[history.rounds].mean() > MOST_LEFT_OUT:
            return (
                "its bids depend on how many there are, yet lone bidders bid as if they had rivals, so "
                "bidders knew something of the competition that it does not show. If a column says how many "
                "could have bid, sort the auctions by that (by)"
            )
        if np.count_nonzero(fitted.sizes) <= (1 - MOST_LEFT_OUT) * np.count_nonzero(history.sizes):
            return (
                f"it has too few rival bids to reveal values, which takes {FEWEST_BIDS} from auctions alike "
                f"in segment, {floor} and competition. If the {floor} follows the items' size, give a column "
                "of sizes (scale)"
            )
        advice = "If its items differ, sort them into segments (by) or give a column of sizes (scale)"
        correlation, error = self._correlation(fitted)
        if correlation > max(MOST_CORRELATION, _SURE * error):
            return (
                f"rival bids have a correlation of {correlation:.2f}, so values are not independent. {advice}"
            )
        recorded, modelled = (
            (sales.revenue(NO_BID) * sales.sold(NO_BID)).sum()
            for sales in (fitted.frozen("first-price"), self.responding(fitted))
        )
        if abs(modelled - recorded) > POOR_FIT * abs(recorded):
            return (
                f"a market of independent values fitted to it has {modelled / recorded:.0%} of its "
                f"{history.side.revenue}. {advice}"
            )
        return None

    def _correlation(self, history: History) -> tuple[float, float]:
        """Return the rank correlation of two bids in one auction, and its standard error if it is 0."""
        products, pairs = 0.0, 0
        for groups, _ in self._groups(history):
            for alike in map(history.only, groups):
                ranks = _centred_ranks(alike.bids)
                products += (np.sum(_by_auction(alike, ranks) ** 2) - np.sum(ranks**2)) / 2
                pairs += int(np.sum(alike.sizes * (alike.sizes - 1) // 2))
        return 12 * products / pairs, pairs**-0.5

    def _groups(self, history: History) -> Iterator[tuple[list[Ints], Ints]]:
        """For each kind, give its groups of auctions with one bidding rule, and its knowingly lone bids."""
        bidden = np.flatnonzero(history.sizes)
        for places in places_by(self._kind[history.rounds[bidden]]):
            kind = bidden[places]
            if self._counted[history.rounds[kind[0]]]:
                rivalled = kind[history.sizes[kind] > 1]
                groups = [rivalled[each] for each in places_by(history.sizes[rivalled])]
                yield groups, kind[history.sizes[kind] == 1]
            else:
                yield [kind], kind[:0]


def _floor_levels(segment: History) -> NDArray[np.int64]:
    """Number a segment's floors, alike where they are too close to matter or lie under every bid."""
    if not len(segment.bids):
        return np.zeros(len(segment), np.int64)
    floors = np.maximum(segment.floor, segment.bids.min())
    width = _SAME_FLOOR * np.ptp(np.quantile(segment.bids, [0.25, 0.75]))
    levels = np.round((floors - np.median(floors)) / width) if width else floors
    return np.unique(levels, return_inverse=True)[1]


def _depend_on_their_number(kind: History) -> bool:
    """Test for a trend in an auction's mean rank of bid against its number of bids."""
    usual = np.average(kind.sizes, weights=kind.sizes)
    terms = _by_auction(kind, _centred_ranks(kind.bids)) * (kind.sizes - usual)
    return bool(abs(terms.sum()) > _SURE * np.linalg.norm(terms))


def _centred_ranks(bids: Floats) -> Floats:
    from scipy import stats

    return (stats.rankdata(bids) - 0.5) / len(bids) - 0.5


def _by_auction(history: History, numbers: Floats) -> Floats:
    auction = np.repeat(np.arange(len(history)), history.sizes)
    return np.bincount(auction, numbers, len(history)).astype(float)


def _lone_bidders_feared_rivals(kind: History) -> bool:
    excess, lone = kind.bids - np.repeat(kind.floor, kind.sizes), np.repeat(kind.sizes == 1, kind.sizes)
    return bool(np.sum(excess[lone] > _AT_FLOOR * np.median(excess[~lone])) > _STRAY_LONE_BIDS * len(kind))
