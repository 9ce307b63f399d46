"""One round as a game: the kinds of bidder, the situations that they face, and what each bid would bring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gavelsim.simulator import NO_BID, Floats, Ints

from .dealer import Dealer
from .strategies import Signals, Strategy
from .trials import Pieces, Trials

_CLOSE = 0.03


@dataclass
class Kind:
    """Bidders who are alike, and so share a strategy.

    Attributes:
        utility: A function of the gain in a round, or None for the gain itself.
        least: The lowest bid worth making, such as a reserve.
        most: The highest that the mechanism takes.
    """

    seats: list[int]
    signals: Signals
    utility: Callable[[Floats], Floats] | None
    least: float = 0.0
    most: float = np.inf

    def enjoys(self, gains: Floats) -> Floats:
        """Return the utility of some gains."""
        return self.utility(gains) if self.utility else gains


class Situations(NamedTuple):
    """Rounds as one kind of bidder meets them: everyone's rank, and its own seat, rank and worth."""

    ranks: Floats
    seats: Ints
    own: Floats
    worths: Floats
    weights: Floats

    def only(self, rows: slice | np.ndarray) -> "Situations":
        """Return some of them."""
        return Situations(
            self.ranks[rows], self.seats[rows], self.own[rows], self.worths[rows], self.weights[rows]
        )


@dataclass
class Game:
    """A market and a mechanism, ready to be searched.

    Attributes:
        is_independent: Whether values are known to be private and independent.
        size: A usual size for a value.
        reach: Bids from the lowest to the highest that a bidder is taken to have.
        may_abstain: Whether the mechanism can take `NO_BID`.
        effort: The share of the usual work to do, which is less where a round is slow.
    """

    kinds: list[Kind]
    trials: Trials
    dealer: Dealer
    generator: np.random.Generator
    is_independent: bool
    size: float
    reach: Floats
    may_abstain: bool = True
    effort: float = 1.0

    @property
    def seats(self) -> int:
        return sum(len(kind.seats) for kind in self.kinds)

    @property
    def is_linear(self) -> bool:
        """Whether a bid's expected allocation and payment tell what it is worth to every value."""
        return self.is_independent and not any(kind.utility for kind in self.kinds)

    def situations(self, count: int, pooled: bool = False) -> list[Situations]:
        """Return fresh situations for each kind, in the way that is best for a search.

        Args:
            pooled: Whether each will serve for every signal, so that the bidder's own rank goes unused.
        """
        if self.is_independent:
            return [self._spread_evenly(kind, count, pooled) for kind in self.kinds]
        return self.dealt(count)

    def dealt(self, count: int) -> list[Situations]:
        """Return situations for each kind from the market's own next rounds."""
        deal, rows, found = self.dealer.deal(count), np.arange(count), []
        ranks = np.empty(deal.signals.shape)
        for kind in self.kinds:
            ranks[:, kind.seats] = kind.signals.rank(deal.signals[:, kind.seats], self.generator)
        for kind in self.kinds:
            seats = np.array(kind.seats)[rows % len(kind.seats)]
            found.append(
                Situations(ranks, seats, ranks[rows, seats], deal.worths[rows, seats], np.ones(count))
            )
        return found

    def _spread_evenly(self, kind: Kind, count: int, pooled: bool) -> Situations:
        """Spread the best rival's rank evenly, and favour low ones, or low bids would never win."""
        rows, rivals = np.arange(count), self.seats - 1
        # The plastic number's sequence fills a square evenly, and so does each stretch of it.
        even, own = (
            np.outer([0.7548776662466927, 0.5698402909980532], rows) + self.generator.random((2, 1))
        ) % 1
        seats, weights = (
            np.array(kind.seats)[self.generator.integers(len(kind.seats), size=count)],
            np.ones(count),
        )
        if rivals > 1:
            best = np.linspace(0, 1, 1_025)
            chances = (best + best**rivals) / 2
            cells = np.searchsorted(chances[1:-1], even)
            weights = (np.diff(best**rivals) / np.diff(chances))[cells]
            ranks = self.generator.random((count, self.seats))
            ranks[rows, seats] = 0.0
            if rivals == 2 and pooled:
                # The spare coordinate can spread the second rival evenly.
                ranks[rows, np.where(seats == 0, 1, 0)] = np.minimum(2 * own, 1)
                ranks[rows, np.where(seats == 2, 1, 2)] = np.minimum(2 - 2 * own, 1)
            ranks *= (np.interp(even, chances, best) / ranks.max(axis=1))[:, None]
        else:
            ranks = np.repeat(even[:, None], self.seats, axis=1)
        if not pooled:
            # A small change of bid tells most in a close race, so half the rounds have one.
            best = ranks.max(axis=1)
            own = np.where(own < 0.5, 2 * own, best + _CLOSE * (4 * own - 3)) % 1
            weights /= 0.5 + (np.abs((own - best + 0.5) % 1 - 0.5) <= _CLOSE) / (4 * _CLOSE)
        return Situations(ranks, seats, own, kind.signals.at(own), weights)

    def profiles(self, strategies: Sequence[Strategy], ranks: Floats) -> Floats:
        """Return everyone's bids."""
        bids = np.empty(ranks.shape)
        for kind, strategy in zip(self.kinds, strategies, strict=True):
            bids[:, kind.seats] = strategy.at(ranks[:, kind.seats])
        return bids

    def outcomes(self, strategies: Sequence[Strategy], dealt: list[Situations]) -> list[Floats]:
        """Return each kind's bids, allocations and payments in some rounds that were `dealt`."""
        profiles, found = self.profiles(strategies, dealt[0].ranks), []
        for met in dealt:
            bids = profiles[np.arange(len(profiles)), met.seats]
            found.append(np.r_[[bids], self.trials.outcomes(profiles, met.seats, bids[:, None])[:, :, 0]])
        return found

    def grid(self, strategies: Sequence[Strategy], count: int) -> Floats:
        """Return bids that are closest together where the strategies' are, and reach to the highest value."""
        least, shares = min(kind.least for kind in self.kinds), np.linspace(0, 1, 33)
        made = np.concatenate([each.bids[each.signals.ranks >= each.entry] for each in strategies])
        values = np.concatenate([kind.signals.values for kind in self.kinds]).clip(least)
        (low, high), usual = np.quantile(made, [0.08, 0.92]), np.quantile(values, 0.92)
        margin = 0.2 * (high - low) + 0.02 * abs(usual - high)
        # Among many bidders, the bids that win lie in a narrow range.
        best = self.profiles(strategies, self.generator.random((2_048, self.seats))).max(axis=1).clip(least)
        parts = (
            (0.5 * self.seats**-0.3, np.quantile(made, shares)),
            (0.6 - 0.5 * self.seats**-0.3, np.quantile(best, shares)),
            (0.2, np.linspace(max(low - margin, least), high + margin, 33)),
            (0.08, np.quantile(values, shares)),
            (0.12, np.linspace(least, max(usual, high + margin, least + self.size), 33)),
        )
        corners = np.unique(np.concatenate([part for _, part in parts]))
        passed = sum(weight * np.interp(corners, part, shares) for weight, part in parts)
        return self.as_grid(np.interp(np.linspace(0, 1, count), passed, corners))

    def as_grid(self, bids: Floats) -> Floats:
        """Return some bids in order, with abstention and the limits of each kind."""
        limits = [limit for kind in self.kinds for limit in (kind.least, kind.most) if limit < np.inf]
        return np.unique(np.r_[[NO_BID] * self.may_abstain, limits, bids[bids > NO_BID]])


def totals(pieces: Pieces, groups: Ints, amounts: Floats, shape: tuple[int, int]) -> Floats:
    """Add up an amount for each piece, by its group and each bid that it covers."""
    starts, size = groups * (shape[1] + 1), shape[0] * (shape[1] + 1)
    changes = np.bincount(starts + pieces.first, amounts, size) - np.bincount(
        starts + pieces.stop, amounts, size
    )
    return changes.reshape(shape[0], -1)[:, :-1].cumsum(axis=1, dtype=float)


def payments(pieces: Pieces, groups: Ints, weights: Floats, grid: Floats, count: int) -> Floats:
    """Return the total payment by group and bid. `groups` and `weights` are by piece."""
    shape, bids = (count, len(grid)), np.where(grid > NO_BID, grid, 0.0)
    fees = totals(pieces, groups, weights * pieces.fee, shape)
    return fees + bids * totals(pieces, groups, weights * pieces.rate, shape)


def utilities(kind: Kind, pieces: Pieces, met: Situations, groups: Ints, grid: Floats, count: int) -> Floats:
    """Return the total utility by group and bid. `groups` is by situation."""
    groups, weights = groups[pieces.row], met.weights[pieces.row]
    worths = met.worths[pieces.row] * pieces.allocation
    if not kind.utility:
        gained = totals(pieces, groups, weights * worths, (count, len(grid)))
        return gained - payments(pieces, groups, weights, grid, count)
    table, bids = np.zeros(count * len(grid)), np.where(grid > NO_BID, grid, 0.0)
    for some in np.array_split(np.arange(len(groups)), 1 + len(groups) * len(grid) // 2**19):
        lengths = pieces.stop[some] - pieces.first[some]
        each = np.repeat(some, lengths)
        at = np.arange(len(each)) + np.repeat(pieces.stop[some] - lengths.cumsum(), lengths)
        enjoyed = kind.utility((worths - pieces.fee)[each] - pieces.rate[each] * bids[at])
        table += np.bincount(groups[each] * len(grid) + at, weights[each] * enjoyed, len(table))
    return table.reshape(count, -1)
