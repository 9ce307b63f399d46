"""What other bids would have brought one kind of bidder, added up in separate folds of the rounds.

Where the mechanism cannot take `NO_BID`, a last column of zeros stands for staying away.
"""

from collections.abc import Sequence

import numpy as np

from gavelsim.simulator import Floats, Ints

from .game import Game, Kind, Situations, payments, totals, utilities
from .strategies import Strategy, dense_at_the_ends

FOLDS = 16

_CELLS, _BINS, _BIDS = 384, 48, 384
_SHIFTS = np.array([0.0, -0.2, 0.2, -0.5, 0.5, -1.2, 1.2])


class ByValue:
    """In a linear game, every round tells each value what each bid would bring."""

    def __init__(self, game: Game, kind: Kind, strategy: Strategy, strategies: Sequence[Strategy]) -> None:
        edges = np.unique(np.r_[dense_at_the_ends(_CELLS), kind.signals.jumps, strategy.entry])
        self.game, self.masses, ranks = game, np.diff(edges), (edges[1:] + edges[:-1]) / 2
        self.values, bids = kind.signals.at(ranks), strategy.at(ranks)
        self.grid = game.as_grid(np.r_[bids, game.grid(strategies, _BIDS), game.reach])
        self.made = np.searchsorted(self.grid, bids)
        self.got, self.paid = np.zeros((2, FOLDS, len(self.grid) + (not game.may_abstain)))

    def add(self, fold: int, met: Situations, profiles: Floats) -> None:
        pieces = self.game.trials.trace(profiles, met.seats, self.grid)
        group = np.zeros(len(pieces.row), np.int64)
        count = len(self.grid)
        self.got[fold, :count] += totals(pieces, group, pieces.allocation, (1, count))[0]
        self.paid[fold, :count] += payments(pieces, group, np.ones(len(group)), self.grid, 1)[0]

    def _utility(self, bids: Ints, folds: slice) -> Floats:
        return (self.values * self.got[folds, bids] - self.paid[folds, bids]) @ self.masses

    def utility(self) -> Floats:
        """Return the strategy's total utility in each fold."""
        return self._utility(self.made, slice(None))

    def gains(self, choosing: slice, judging: slice) -> Floats:
        """Return the gain in each of some folds, from the deviation that is best in some folds."""
        payoffs = np.outer(self.values, self.got[choosing].sum(axis=0)) - self.paid[choosing].sum(axis=0)
        return self._utility(payoffs.argmax(axis=1), judging) - self._utility(self.made, judging)


class ByBin:
    """Otherwise each bin of signals may keep its bids, shift them all a little, or make one bid instead."""

    def __init__(self, game: Game, kind: Kind, strategy: Strategy, strategies: Sequence[Strategy]) -> None:
        self.edges = (dense_at_the_ends(_BINS) + np.linspace(0, 1, _BINS + 1)) / 2
        self.game, self.kind = game, kind
        self.grid = game.as_grid(np.r_[game.grid(strategies, _BIDS), game.reach])
        bids = np.interp(self.edges.clip(1e-3, 1 - 1e-3), strategy.signals.ranks, strategy.bids)
        self.shifts = np.outer(np.diff(bids), _SHIFTS)
        self.tried = np.zeros((FOLDS, _BINS, len(_SHIFTS) + len(self.grid) + (not game.may_abstain)))

    def add(self, fold: int, met: Situations, profiles: Floats) -> None:
        trials, bins = self.game.trials, np.searchsorted(self.edges[1:-1], met.own)
        pieces = trials.trace(profiles, met.seats, self.grid, draws := trials.rounds)
        on_grid = slice(len(_SHIFTS), len(_SHIFTS) + len(self.grid))
        self.tried[fold, :, on_grid] += utilities(self.kind, pieces, met, bins, self.grid, _BINS)
        bids = profiles[np.arange(len(bins)), met.seats, None]
        shifted = np.maximum(bids + self.shifts[bins], np.minimum(bids, self.kind.least))
        got, paid = trials.outcomes(profiles, met.seats, shifted, draws)
        for at, enjoyed in enumerate(self.kind.enjoys(met.worths[:, None] * got - paid).T):
            self.tried[fold, :, at] += np.bincount(bins, enjoyed, _BINS)

    def utility(self) -> Floats:
        return self.tried[:, :, 0].sum(axis=1)

    def gains(self, choosing: slice, judging: slice) -> Floats:
        best = self.tried[choosing].sum(axis=0).argmax(axis=1)
        return (self.tried[judging, np.arange(_BINS), best] - self.tried[judging, :, 0]).sum(axis=1)
