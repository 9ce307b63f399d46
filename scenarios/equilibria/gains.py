"""ε: what a bidder could gain by changing its strategy, measured on fresh rounds of the market itself.

The best deviation in a sample gains too much in that sample, on average, and too little in another. So the
first gives the upper limit, the second the lower, and the estimate lies half-way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gavelsim.simulator import Floats

from .deviations import FOLDS, ByBin, ByValue
from .game import Game
from .strategies import Strategy

_FIRST_ROUNDS, _MOST_ROUNDS, _AT_ONCE = 2**12, 2**19, 2**15
_ROUNDING = 1e-11


class Estimate(NamedTuple):
    """A figure, with its 95% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Gains:
    """What some strategies bring in a round, and what a change could add. Lists are by kind, for one bidder.

    Attributes:
        stakes: What ε is judged against: the utility, unless that is next to nothing.
    """

    epsilons: list[Estimate]
    utilities: list[float]
    stakes: list[float]
    rounds: int

    @property
    def relative(self) -> Estimate:
        """The largest ε, as a share of that bidder's stake."""
        return Estimate(*(np.array(self.epsilons) / np.array(self.stakes)[:, None]).max(axis=0).tolist())


def measure(game: Game, strategies: Sequence[Strategy], precision: float) -> Gains:
    """Draw more rounds until ε's interval is no wider than `precision` of the stakes, or is plainly high."""
    tallies = [
        (ByValue if game.is_linear else ByBin)(game, *pair, strategies)
        for pair in zip(game.kinds, strategies, strict=True)
    ]
    rounds, wanted = 0, round(_FIRST_ROUNDS * game.effort)
    swings = _swings(game, strategies)
    at_once = _AT_ONCE if game.trials.skips else _AT_ONCE // 16
    while True:
        while rounds < wanted:
            count = min(wanted - rounds, at_once)
            for fold in range(FOLDS):
                situations = game.dealt(count)
                profiles = game.profiles(strategies, situations[0].ranks)
                for tally, met in zip(tallies, situations, strict=True):
                    tally.add(fold, met, profiles)
            rounds += count
        gains = _conclude(game, tallies, swings, rounds)
        _, low, high = gains.relative
        if high - low <= max(precision, low / 2) or wanted >= _MOST_ROUNDS * game.effort**2:
            return gains
        wanted *= 2


def measure_revenue(game: Game, strategies: Sequence[Strategy]) -> Estimate:
    """Draw fresh rounds until the interval of the mean revenue is within 0.2% of it, or there are many."""
    drawn, count = [], round(_AT_ONCE * game.effort)
    while True:
        drawn.append(game.trials.revenues(game.profiles(strategies, game.dealt(count)[0].ranks)))
        if len(drawn) in (2, 4, 8, 16, 32):
            revenues = np.concatenate(drawn)
            mean, margin = float(revenues.mean()), 1.96 * float(revenues.std()) / len(revenues) ** 0.5
            # What buyers pay and what sellers get may differ by rounding alone.
            if abs(mean) + margin < _ROUNDING * game.size:
                return Estimate(0.0, 0.0, 0.0)
            if margin <= 0.002 * abs(mean) or len(drawn) >= 32 * game.effort:
                return Estimate(mean, mean - margin, mean + margin)


def _swings(game: Game, strategies: Sequence[Strategy]) -> list[float]:
    """Return the mean size of each kind's utility in a round, whether gain or loss."""
    situations = game.dealt(1_024)
    played = zip(game.kinds, situations, game.outcomes(strategies, situations), strict=True)
    return [
        float(np.abs(kind.enjoys(met.worths * got - paid)).mean()) for kind, met, (_, got, paid) in played
    ]


def _conclude(game: Game, tallies: Sequence[ByValue | ByBin], swings: list[float], rounds: int) -> Gains:
    from scipy.special import stdtrit

    def margin(folds: Floats, tails: int = 2) -> float:
        return float(stdtrit(FOLDS - 1, 1 - 0.05 / tails) * folds.std(ddof=1) / FOLDS**0.5)

    means = [float(tally.utility().mean()) / rounds for tally in tallies]
    usual = np.average(means, weights=[len(kind.seats) for kind in game.kinds])
    epsilons, stakes, halves = [], [], (slice(0, None, 2), slice(1, None, 2))
    for tally, kind, mean, swing in zip(tallies, game.kinds, means, swings, strict=True):
        noise = _ROUNDING * kind.enjoys(np.array([game.size]))[0]
        # A bidder may hardly ever win, or in a contest lose as much as it gains.
        stakes.append(float(max(mean if mean > swing / 10 else swing, usual / 20, 1e3 * noise)))
        inside = tally.gains(slice(None), slice(None)) / rounds
        outside = np.r_[tally.gains(*halves), tally.gains(*halves[::-1])] / rounds
        low, high = outside.mean() - margin(outside, 2 * len(tallies)), inside.mean() + margin(inside)
        figures = np.array([(inside.mean() + max(outside.mean(), 0.0)) / 2, low, high])
        epsilons.append(Estimate(*np.where(figures > noise, figures, 0.0).tolist()))
    return Gains(epsilons, means, stakes, rounds * FOLDS)
