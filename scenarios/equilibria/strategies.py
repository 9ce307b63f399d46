"""Signals by rank, and strategies that rise with them.

A *rank* is a signal's place in its distribution, from 0 to 1. Within an atom it is drawn at random, so a
strategy that is a function of rank can mix.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gavelsim.simulator import NO_BID, Floats, Ints

_CELLS = 128
_TAIL = np.array([1e-7, 1e-6, 4e-6, 1.5e-5, 5e-5])
_BISECTIONS, _SHORTCUTS = 44, 2**13


def dense_at_the_ends(cells: int) -> Floats:
    """Return the edges of some cells of rank."""
    return np.sin(np.linspace(0, np.pi / 2, cells + 1)) ** 2


@dataclass(frozen=True)
class Signals:
    """A distribution as the corners of its graph. An atom repeats a value, and a jump repeats a rank."""

    ranks: Floats
    values: Floats

    @classmethod
    def of(cls, quantile: Callable[[Floats], Floats]) -> "Signals":
        """Tabulate a quantile function."""
        ranks = np.r_[_TAIL, dense_at_the_ends(_CELLS)[1:-1], 1 - _TAIL[::-1]]
        values = quantile(ranks)
        atoms = values[:-1][np.diff(values) == 0]
        ranks, values = _with_edges_of(atoms, ranks, values, quantile)
        ranks[0], ranks[-1] = 0.0, 1.0
        return cls(ranks, values)

    @cached_property
    def has_atoms(self) -> bool:
        return bool((np.diff(self.values) == 0).any())

    @property
    def jumps(self) -> Floats:
        """The ranks at which an atom begins or ends."""
        return self.ranks[1:][np.diff(self.ranks) == 0]

    @cached_property
    def places(self) -> Floats:
        """A coordinate that is a straight line in the value, except that it also moves on within an atom."""
        steps, spread = np.diff(self.values), np.ptp(self.at(np.array([0.05, 0.95]))) or 1.0
        return np.r_[0.0, np.where(steps == 0, np.diff(self.ranks), steps / spread).cumsum()]

    @property
    def atoms(self) -> Floats:
        """The chance of the value at which each cell starts."""
        values = self.values[:-1]
        last = np.searchsorted(self.values, values, side="right") - 1
        return self.ranks[last] - self.ranks[np.searchsorted(self.values, values)]

    def cells(self, ranks: Floats) -> Ints:
        """Return the number of the corner below each rank."""
        cells = self._shortcuts[(ranks * _SHORTCUTS).astype(np.int64)]
        unsure = cells < 0
        cells[unsure] = np.searchsorted(self.ranks[1:-1], ranks[unsure], side="right")
        return cells

    @cached_property
    def _shortcuts(self) -> Ints:
        """The cell of each short stretch of ranks, or −1 if it spans two. A search is much slower."""
        cells = np.searchsorted(self.ranks[1:-1], np.arange(_SHORTCUTS + 2) / _SHORTCUTS, side="right")
        return np.where(np.diff(cells) == 0, cells[:-1], -1)

    def along(self, heights: Floats, ranks: Floats) -> Floats:
        """Interpolate between a height at each corner."""
        cells, slopes = self.cells(ranks), np.diff(heights) / np.diff(self.ranks).clip(1e-100)
        return heights[cells] + slopes[cells] * (ranks - self.ranks[cells])

    def at(self, ranks: Floats) -> Floats:
        """Return the signals with these ranks."""
        return self.along(self.values, ranks)

    def rank(self, signals: Floats, generator: np.random.Generator) -> Floats:
        """Return the ranks of these signals."""
        ranks = np.interp(signals, self.values, self.ranks)
        if self.has_atoms:
            least = -np.interp(-signals, -self.values[::-1], -self.ranks[::-1])
            ranks -= generator.random(ranks.shape) * (ranks - least)
        return ranks


def _with_edges_of(
    atoms: Floats, ranks: Floats, values: Floats, quantile: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Add a corner on each side of each end of an atom."""
    rises = np.diff(values) > 0
    ends, starts = (np.flatnonzero(rises & np.isin(side, atoms)) for side in (values[:-1], values[1:]))
    cells = np.r_[ends, starts]
    low, high = ranks[cells], ranks[cells + 1]
    for _ in range(_BISECTIONS * bool(len(cells))):
        found = quantile(middle := (low + high) / 2)
        is_below = np.r_[found[: len(ends)] <= values[ends], found[len(ends) :] < values[starts + 1]]
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    corners = np.c_[np.r_[ranks, low, low], np.r_[values, quantile(np.r_[low, high])]]
    ranks, values = np.unique(corners, axis=0).T
    return ranks.copy(), np.maximum.accumulate(values)


@dataclass(frozen=True)
class Strategy:
    """A bid at each corner of some signals, and straight lines between. Ranks under `entry` abstain."""

    signals: Signals
    bids: Floats
    entry: float = 0.0

    def at(self, ranks: Floats) -> Floats:
        """Return the bids at these ranks."""
        bids = self.signals.along(self.bids, ranks)
        return np.where(ranks < self.entry, NO_BID, bids) if self.entry else bids


def mean_of(strategies: Sequence[Strategy]) -> Strategy:
    """Return the average of some strategies for the same signals."""
    bids, entry = (
        np.mean([each.bids for each in strategies], axis=0),
        np.mean([each.entry for each in strategies]),
    )
    return Strategy(strategies[0].signals, bids, float(entry))
