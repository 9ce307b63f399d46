"""Fictitious play: each signal makes the bid that would have done best against the recent past.

A best response to the last round alone swings ever wider at first price. One to a long average settles, and
the average of the bids, put in order, is the strategy. Since it looks at every bid, it finds thresholds,
jumps and mixing as well as smooth shading.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gavelsim.simulator import NO_BID, Floats, Ints

from .game import Game, Kind, Situations, payments, totals, utilities
from .strategies import Strategy

_BINS, _BIDS_AT_ONCE = 16, 2**18
_TREMBLE = 0.15
_ROUNDING = 1e-12
_PLAY_THE_LATEST = 0.5


class Stage(NamedTuple):
    """How long to play, the weight of the latest turn in beliefs, the bids on offer, and a turn's rounds.

    The rounds are for two bidders and for more, among whom they cannot be spread so evenly.
    """

    turns: int
    weight: float
    bids: int
    rounds: tuple[int, int]


def play(game: Game, strategies: Sequence[Strategy], stage: Stage) -> list[Strategy]:
    """Return the average play in the later turns, starting from beliefs that fit some strategies."""
    grid = game.grid(strategies, stage.bids)
    rounds = max(4, round(game.effort * (stage.rounds[game.seats > 2] if game.is_linear else 32 * _BINS)))
    players = [_Player(game, kind, grid, stage.weight) for kind in game.kinds]
    for player, met in zip(
        players, game.situations(round(rounds / stage.weight), game.is_linear), strict=True
    ):
        player.learn(met, game.profiles(strategies, met.ranks), 1.0)
    # Every kind's bid by turn and cell of rank. Row 0 stands for all the turns before the first.
    history = np.empty((stage.turns + 1, sum(len(player.masses) for player in players)))
    history[0] = np.concatenate(
        [each.at(player.middles) for each, player in zip(strategies, players, strict=True)]
    )
    for turns in np.array_split(
        np.arange(stage.turns), 1 + stage.turns * rounds * game.seats // _BIDS_AT_ONCE
    ):
        situations = game.situations(rounds * len(turns), game.is_linear)
        places = [_places(game, met.ranks, np.repeat(turns + 1, rounds), stage.weight) for met in situations]
        for at, turn in enumerate(turns.tolist()):
            best = [player.respond(turn, 3 * turn >= stage.turns) for player in players]
            history[turn + 1], rows = grid[np.concatenate(best)], slice(at * rounds, (at + 1) * rounds)
            for player, met, place in zip(players, situations, places, strict=True):
                player.learn(met.only(rows), history.take(place[rows]), stage.weight)
    return [player.average() for player in players]


def _places(game: Game, ranks: Floats, latest: Ints, weight: float) -> Ints:
    """Return where in the history each seat's bid is, in each round.

    If several rivals all made their latest bids, they would seem to move together. So some make earlier ones.
    """
    turns = np.repeat(latest[:, None], game.seats, axis=1)
    if game.seats > 2:
        chances = (1 - game.generator.random(turns.shape)) / (1 - _PLAY_THE_LATEST)
        lags = -np.log(chances.clip(max=1)) / (weight * _PLAY_THE_LATEST)
        turns = (turns - np.ceil(lags).astype(np.int64)).clip(0)
    firsts = np.cumsum([0, *(len(kind.signals.ranks) - 1 for kind in game.kinds)])
    places = turns * firsts[-1]
    for kind, first in zip(game.kinds, firsts, strict=False):
        places[:, kind.seats] += first + kind.signals.cells(ranks[:, kind.seats])
    return places


class _Player:
    """One kind's beliefs, as rows with an entry for each bid. A signal's payoffs are a mix of two rows.

    In a linear game the rows are the expected allocation and payment. Otherwise each is a bin of signals.
    """

    def __init__(self, game: Game, kind: Kind, grid: Floats, weight: float) -> None:
        self.game, self.kind, self.grid, signals = game, kind, grid, kind.signals
        self.masses, self.played = np.diff(signals.ranks), np.zeros(len(grid))
        self.middles = signals.ranks[:-1] + self.masses / 2
        self.beliefs = self.hopes = np.zeros((2 if game.is_linear else _BINS, len(grid)))
        values = (signals.values[1:] + signals.values[:-1]) / 2
        if game.is_linear:
            self.mixes = np.c_[signals.values, -np.ones(len(signals.values))]
        else:
            ranks = (np.arange(_BINS * 64) + 0.5) / (_BINS * 64)
            centres = np.interp(ranks, signals.ranks, signals.places).reshape(_BINS, -1).mean(axis=1)
            below = np.searchsorted(centres[1:-1], signals.places)
            along = ((signals.places - centres[below]) / np.diff(centres)[below]).clip(-1, 2)
            self.mixes = (1 - along[:, None]) * np.eye(_BINS)[below] + along[:, None] * np.eye(_BINS)[
                below + 1
            ]
        self.slopes, self.mixes = np.diff(self.mixes, axis=0), self.mixes[:-1]
        # Of bids that do equally well, take the nearest under the signal, which is not a dominated one.
        distances = np.maximum(values[:, None] - grid, 100 * (grid - values[:, None]))
        distances[:, grid == NO_BID] = np.where(values < kind.least, 0.0, 2 * np.ptp(grid[grid > NO_BID]))[
            :, None
        ]
        distances[:, (grid > NO_BID) & ((grid < kind.least) | (grid > kind.most))] = np.inf
        self.reluctance = _ROUNDING * distances * kind.enjoys(np.array([game.size]))[0] / game.size
        # The cells of an atom would all make one bid, and swing together. Small shocks set them apart.
        self.tied = np.flatnonzero(np.diff(signals.values) == 0)
        self.overbids = grid > values[self.tied, None]
        shocks = game.generator.gumbel(size=(len(self.tied), 4 * len(grid)))
        self.shocks = (
            _TREMBLE * weight * signals.atoms[self.tied, None] * kind.enjoys(np.array([game.size])) * shocks
        )

    def learn(self, met: Situations, profiles: Floats, weight: float) -> None:
        """Move beliefs towards what each bid would have brought in some rounds."""
        pieces, grid = self.game.trials.trace(profiles, met.seats, self.grid), self.grid
        if self.game.is_linear:
            group, weights = np.zeros(len(pieces.row), np.int64), met.weights[pieces.row]
            allocations = totals(pieces, group, weights * pieces.allocation, (1, len(grid)))
            latest = np.concatenate([allocations, payments(pieces, group, weights, grid, 1)])
        else:
            bins = (met.own * _BINS).astype(np.int64).clip(max=_BINS - 1)
            latest = _BINS * utilities(self.kind, pieces, met, bins, grid, _BINS)
        step = weight * (latest / len(met.seats) - self.beliefs)
        self.beliefs = self.beliefs + step
        # Counting the latest turn twice damps the cycles that would otherwise grow.
        self.hopes = self.beliefs + step * (weight < 1)

    def respond(self, turn: int, counts: bool) -> Ints:
        """Return the best bid's number for each cell of rank, at a point in it that varies by turn."""
        shift = turn * 0.6180339887498949 % 1
        payoffs = (self.mixes + shift * self.slopes) @ self.hopes
        payoffs -= self.reluctance
        if len(self.tied):
            first = int(shift * 3 * len(self.grid))
            # An overbid that gains nothing would only drive the winner's price up.
            is_idle = self.overbids & (payoffs[self.tied] <= 0)
            payoffs[self.tied] += np.where(is_idle, -np.inf, self.shocks[:, first : first + len(self.grid)])
        best = payoffs.argmax(axis=1)
        if counts:
            self.played += np.bincount(best, self.masses, len(self.grid))
        return best

    def average(self) -> Strategy:
        """Return the rising strategy that makes each bid as often as it was played."""
        kind, shares, made = self.kind, self.played / self.played.sum(), self.grid > NO_BID
        entry, bids, shares = float(shares[~made].sum()), self.grid[made], shares[made]
        if not shares.any():
            return Strategy(kind.signals, np.full(len(kind.signals.ranks), kind.least), 1.0)
        # A bid beat half of those that it tied with, so it marks the middle of its share. But at a limit,
        # such as a reserve, a whole share may truly pool.
        halves = shares / 2 * np.isin(bids, [kind.least, kind.most])
        middles = entry + shares.cumsum() - shares / 2
        used = np.flatnonzero(shares)
        kept = slice(used[0], used[-1] + 1)
        ranks = np.maximum.accumulate(np.r_[np.c_[middles - halves, middles + halves][kept].ravel(), 1.0])
        # The top share spreads upwards too, or it would leave a pool that is worth outbidding.
        top = min(bids[used[-1]] + np.diff(bids, prepend=bids[0])[used[-1]] / 2, kind.most)
        heights = np.r_[np.repeat(bids[kept], 2), top]
        return Strategy(kind.signals, np.interp(kind.signals.ranks, ranks, heights), entry)
