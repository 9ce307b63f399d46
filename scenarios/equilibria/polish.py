"""Polish a strategy by its first-order condition: a slightly higher bid must gain as much as it loses.

Where each signal needs rounds of its own, the best bid of a sample is too noisy for fine work. So each
strategy becomes a spline, whose coefficients follow the gain from bidding a little higher, and not lower.
"""

from collections.abc import Sequence

import numpy as np

from gavelsim.simulator import NO_BID, Floats

from .game import Game, Kind, Situations
from .strategies import Strategy, mean_of

_PIECES, _DEGREE = 10, 2
_STEP, _WIDTH, _CURVED_WIDTH = 0.5, 0.14, 0.1
_NEAR_ENTRY = 0.03

# Differences of two widths cancel the error of a kink, as where the winner's curse sets in.
_STENCIL, _DIFFERENCE = np.array([-2.0, -1, 1, 2]), np.array([0.5, -2, 2, -0.5])


def polish(
    game: Game, strategies: Sequence[Strategy], turns: int, rounds: int, fineness: float
) -> list[Strategy]:
    """Return the average of the later turns. With more `fineness`, steps are smaller."""
    splines = [_Spline(*pair, fineness) for pair in zip(game.kinds, strategies, strict=True)]
    kept = []
    for turn in range(turns):
        strategies = [spline.strategy() for spline in splines]
        for spline, met in zip(splines, game.situations(rounds), strict=True):
            spline.learn(game, met, game.profiles(strategies, met.ranks))
        if 3 * turn >= turns:
            kept.append(strategies)
    return [mean_of(each) for each in zip(*kept, strict=True)]


class _Spline:
    def __init__(self, kind: Kind, strategy: Strategy, fineness: float) -> None:
        self.kind, self.entry, self.fineness, signals = kind, strategy.entry, fineness, kind.signals
        self._lay_out()
        weights = np.sqrt(np.gradient(signals.ranks) * (signals.ranks >= self.entry) + 1e-12)
        self.coefficients = np.linalg.lstsq(self.basis * weights[:, None], strategy.bids * weights)[0]
        self.sizes = self.last = np.zeros(len(self.coefficients) + 1)
        self.overlaps = np.zeros((len(self.coefficients),) * 2)
        self.margins = np.zeros((2, len(self.coefficients)))
        self._tidy()

    def _lay_out(self) -> None:
        from scipy.interpolate import BSpline

        signals, shares = self.kind.signals, np.linspace(0, 1, _PIECES + 1)
        shares = (shares + np.sin(shares * np.pi / 2) ** 2) / 2
        knots = np.interp(min(self.entry, 0.999) * (1 - shares) + shares, signals.ranks, signals.places)
        padded = np.r_[[knots[0]] * _DEGREE, knots, [knots[-1]] * _DEGREE]
        self.basis = BSpline.design_matrix(
            signals.places.clip(knots[0], knots[-1]), padded, _DEGREE
        ).toarray()

    def _tidy(self) -> None:
        rising = (
            np.maximum.accumulate(self.coefficients) + np.minimum.accumulate(self.coefficients[::-1])[::-1]
        )
        self.coefficients = (rising / 2).clip(self.kind.least, self.kind.most)

    def strategy(self) -> Strategy:
        return Strategy(
            self.kind.signals,
            (self.basis @ self.coefficients).clip(self.kind.least, self.kind.most),
            self.entry,
        )

    def learn(self, game: Game, met: Situations, profiles: Floats) -> None:
        """Step by the net gain from bidding higher, as a share of all that changes hands."""
        gaps = np.gradient(self.coefficients)
        usual = max(np.median(gaps), 0.1 * gaps.mean(), 1e-4 * game.size)
        gaps = np.minimum(gaps, 3 * usual) + 0.2 * usual
        # A utility may bend sharply where the gain runs out, so steps and trials stay well short of that.
        gaps = (self.margins[0] / self.margins[1].clip(1e-300)).clip(gaps / 5, gaps)
        pulls, sizes = np.c_[self._on_bids(game, met, profiles, gaps), self._on_entry(game, met, profiles)]
        self.sizes = np.where(self.sizes > 0, 0.9 * self.sizes + 0.1 * sizes, sizes)
        pull = (pulls / np.where(self.sizes > 0, self.sizes, 1.0)).clip(-3, 3)
        # Neighbouring coefficients share their evidence. Undoing part of that lets the ends settle too.
        shared, own = self.overlaps / self.overlaps.sum(axis=1, keepdims=True).clip(1e-300), self.fineness**-2
        pull[:-1] = np.linalg.solve((1 - own) * shared + own * np.eye(len(shared)), pull[:-1])
        # Counting the latest pull twice damps the waves that would otherwise travel along the spline.
        step, self.last = (2 * pull - self.last) * _STEP / self.fineness, pull
        self.coefficients = self.coefficients + step[:-1] * gaps
        self._tidy()
        if self.entry:
            self.entry = float(np.clip(self.entry + step[-1] * _NEAR_ENTRY / 2, 0, 1))
            self._lay_out()

    def _on_bids(self, game: Game, met: Situations, profiles: Floats, gaps: Floats) -> Floats:
        kind, count = self.kind, len(self.basis)
        corners = (kind.signals.along(np.arange(float(count)), met.own) + 0.5).astype(np.int64)
        gaps = self.basis @ gaps
        widths = gaps * (_CURVED_WIDTH if kind.utility else _WIDTH)
        bids = kind.signals.along(self.strategy().bids, met.own)
        tried = (bids[:, None] + widths[corners, None] * _STENCIL).clip(kind.least, kind.most)
        allocations, payments = game.trials.outcomes(profiles, met.seats, tried)
        gains = met.worths[:, None] * allocations - payments
        enjoyed, weights = kind.enjoys(gains), met.weights * (met.own >= self.entry)
        changes = (np.abs(each[:, 2] - each[:, 1]) for each in (enjoyed, allocations))
        pulls, sizes, moved, *margin = (
            np.bincount(corners, weights * each, count)
            for each in (enjoyed @ _DIFFERENCE, *changes, np.abs(gains[:, 1]), allocations[:, 1])
        )
        self.margins = 0.9 * self.margins + np.array(margin) @ self.basis
        scales = sizes + 2 * moved * kind.enjoys(gaps)
        self.overlaps = 0.9 * self.overlaps + self.basis.T @ (scales[:, None] * self.basis)
        return np.array([pulls, scales]) @ self.basis

    def _on_entry(self, game: Game, met: Situations, profiles: Floats) -> Floats:
        if not self.entry or not (near := np.abs(met.own - self.entry) < _NEAR_ENTRY / self.fineness).any():
            return np.zeros(2)
        met = met.only(near)
        bids = np.interp(met.own, self.kind.signals.ranks, self.strategy().bids)
        got, paid = game.trials.outcomes(profiles[near], met.seats, np.c_[np.full(len(bids), NO_BID), bids])
        losses = met.weights * (self.kind.enjoys(met.worths[:, None] * got - paid) @ np.array([1.0, -1.0]))
        return np.array([losses.sum(), np.abs(losses).sum()])
