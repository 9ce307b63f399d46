"""Follow several starts through ever finer stages, until each settles, joins another or fails."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gavelsim.simulator import Floats

from .gains import Gains, measure
from .game import Game, Kind
from .play import Stage, play
from .polish import polish
from .strategies import Strategy, mean_of

_Step = Callable[[Game, Sequence[Strategy]], list[Strategy]]

SETTLED, _JOINED = 0.004, 0.03
"""The `distance` that a last stage may move, and that within which two starts have found one equilibrium."""

_STARTS, _MULTIPLES = 3, 2.0 ** np.arange(1, 16)


def _playing(turns: int, weight: float, bids: int, *rounds: int) -> _Step:
    return functools.partial(play, stage=Stage(turns, weight, bids, (rounds[0], rounds[-1])))


def _polishing(turns: int, rounds: int, fineness: float) -> _Step:
    return lambda game, strategies: polish(game, strategies, turns, round(rounds * game.effort), fineness)


_ROUGH = [_playing(50, 0.12, 48, 48), _playing(70, 0.08, 64, 48, 96), _playing(180, 0.03, 128, 64, 192)]
_PLAYS = [
    _playing(450, 0.012, 256, 64, 384),
    _playing(1_500, 0.004, 256, 64, 512),
    _playing(4_500, 0.0012, 320, 64, 512),
]
_POLISHES = [_polishing(180, 8_192, 1.4), _polishing(200, 24_576, 2.2), _polishing(300, 65_536, 3.0)]


class End(NamedTuple):
    """Where a start led, and the `distance` that its last stage moved."""

    strategies: list[Strategy]
    gains: Gains
    moved: float = 0.0


class Search:
    """Finds strategies whose ε is within `tolerance` of each bidder's stake, and aims for half that."""

    def __init__(self, game: Game, tolerance: float, progress: Callable[[int, int], object]) -> None:
        self.game, self.tolerance, self._progress = game, tolerance, progress
        # Each path has the stages of the rough search, and then some of which any may be the last.
        self._paths = [([], _PLAYS)] if game.is_linear else [(_POLISHES[:1], _POLISHES[1:]), ([], _PLAYS[:2])]
        self._stages, self._done = len(_ROUGH) + sum(len(a) + len(b) for a, b in self._paths), 0
        self.starts = self._starts()

    def judge(self, strategies: list[Strategy]) -> End:
        """Measure some strategies."""
        return End(strategies, measure(self.game, strategies, 0.4 * self.tolerance))

    def holds(self, end: End) -> bool:
        """Return whether an end is an equilibrium."""
        return end.gains.relative.high <= self.tolerance

    def run(self) -> list[End]:
        """Return the ends that lie apart, whether they hold or not, in the order of their starts."""
        ends: list[End] = []
        for number, start in enumerate(self.starts, 1):
            if end := self._follow(start, [each for each in ends if self.holds(each)]):
                ends.append(end)
            if number == _STARTS and not any(map(self.holds, ends)):
                self.starts += self._far_start()
            self._report(number * self._stages)
        return ends

    def _starts(self) -> list[list[Strategy]]:
        """Start from the truth, from very low bids, and with the first kind keener than the rest."""
        first, *rest = self.game.kinds
        shares = (1.0, 1.0), (0.1, 0.1), (1.0, 0.3) if rest else (0.5, 0.5)
        return [[_start(first, own), *(_start(kind, other) for kind in rest)] for own, other in shares]

    def _far_start(self) -> list[list[Strategy]]:
        """Start where bidding stops paying, if that is far above the values, as when bids are in cents."""
        game, dealt, starts = self.game, self.game.dealt(2_048), []
        tops = max(kind.signals.values[-1] for kind in game.kinds) * 2 * _MULTIPLES
        for multiple in _MULTIPLES[(tops > 0) & (tops <= game.reach[-1])]:
            outcomes = game.outcomes([_magnified(kind, multiple) for kind in game.kinds], dealt)
            gains = (met.worths * got - paid for met, (_, got, paid) in zip(dealt, outcomes, strict=True))
            if sum(map(np.sum, gains)) > 0:
                starts = [[_magnified(kind, 2 * multiple) for kind in game.kinds]]
        return starts

    def _report(self, done: int) -> None:
        self._done = done
        self._progress(done, self._stages * len(self.starts))

    def _follow(self, rough: list[Strategy], known: list[End]) -> End | None:
        """Return the best end of a start, or None if it joins a known one."""

        def take(step: _Step, strategies: list[Strategy]) -> list[Strategy]:
            strategies = step(self.game, strategies)
            self._report(self._done + 1)
            is_known = any(distance(self.game, end.strategies, strategies) <= _JOINED for end in known)
            return [] if is_known else strategies

        for step in _ROUGH:
            if not (rough := take(step, rough)):
                return None
        # Polishing stages share much of their noise, so they must agree more closely.
        ends, settled = [], SETTLED / (1 if self.game.is_linear else 2)
        for first, last in self._paths:
            strategies = rough
            for step in (*first, *last):
                before, strategies = strategies, take(step, strategies)
                if not strategies:
                    return None
                moved = distance(self.game, strategies, before)
                if self.game.seats > 2 and step in _PLAYS[1:] and moved <= settled:
                    # With several rivals, two fine stages differ by noise, which their mean lessens.
                    strategies = [mean_of(pair) for pair in zip(before, strategies, strict=True)]
                if step is last[-1] or (step in last and moved <= settled):
                    ends.append(end := self.judge(strategies)._replace(moved=moved))
                    if end.gains.relative.high <= self.tolerance / 2:
                        return end
            if self.holds(end):
                return end
        return min(ends, key=lambda end: end.gains.relative.high)


def _start(kind: Kind, share: float) -> Strategy:
    bids = kind.least + share * (kind.signals.values - kind.least)
    return Strategy(kind.signals, bids.clip(kind.least, kind.most))


def _magnified(kind: Kind, multiple: float) -> Strategy:
    bids = multiple * kind.signals.values
    entry = float(np.interp(kind.least, bids, kind.signals.ranks)) if kind.least > bids[0] else 0.0
    return Strategy(kind.signals, bids.clip(kind.least, kind.most), entry)


def distance(game: Game, one: Sequence[Strategy], other: Sequence[Strategy]) -> float:
    """Return how far apart the bids that win are, as a share of their spread and their shading."""
    situations, rows = game.dealt(round(4_096 * game.effort)), []
    plays = [game.outcomes(each, situations) for each in (one, other)]
    for kind, met, (bids, got, _), (other_bids, other_got, _) in zip(
        game.kinds, situations, *plays, strict=True
    ):
        weights = len(kind.seats) * (got + other_got) + 1e-12
        rows.append([weights, kind.signals.at(met.own), bids.clip(kind.least), other_bids.clip(kind.least)])
    weights, values, bids, other_bids = np.concatenate(rows, axis=1)

    def usual(amounts: Floats) -> float:
        return float(np.average(np.abs(amounts), weights=weights))

    scale = usual(bids - np.average(bids, weights=weights)) + usual(values - bids)
    return usual(bids - other_bids) / max(scale, 1e-3 * game.size)
