"""A distribution's quantiles, exactly or from a table of polynomials.

A *chance* is a probability that keeps its precision in both tails: p for the quantile at p, and −p for
that at 1 − p. A *place* is a position in a table: a cell's number, followed by `CELL_BITS` bits.
"""

import warnings
from typing import Any

import numpy as np

from .errors import InputError
from .markers import unsigned
from .round import Floats, Ints

CELL_BITS = 48
MOST_CELLS = 2**18

_WITHIN = 2**CELL_BITS - 1
_SPLIT_BITS, _PARTS = 4, 16
_TOLERANCE, _ROUNDING, _NARROWEST = 5e-11, 2.0**-52, 2.0**-50
_JUMP_MARGIN, _STEEP = 1e-11, 2.0**500

# A cell holds six coefficients, and its least and greatest value. Without a polynomial, the greatest
# is NaN, and the least is its first part's number or one of these.
_LEAST, _GREATEST = 6, 7
_UNBUILT, _EXACT = -1, -2

# Chebyshev's points, skewed so that two jumps cannot hide each other. Six would fit any function;
# the other two test the fit.
_NODES = (1 - np.cos(np.linspace(0, np.pi, 8))) / 2
_NODES += 0.03 * _NODES * (1 - _NODES)
_POWERS = np.vander(_NODES, 6, increasing=True)
_FIT = np.linalg.pinv(_POWERS)
_FIT_AND_MISFIT = np.r_[_FIT, _POWERS @ _FIT - np.eye(8)]


def quantile(distribution: Any, chances: Floats) -> Floats:
    """Return the exact quantiles of a SciPy distribution of either generation, or of an object with `ppf`."""
    lower = getattr(distribution, "ppf", None) or getattr(distribution, "icdf", None)
    if lower is None:
        raise InputError(f"{type(distribution).__name__} needs quantiles here: give it a method ppf")
    upper = getattr(distribution, "isf", None) or getattr(distribution, "iccdf", lambda p: lower(1 - p))
    values = np.empty(chances.shape)
    for function, other, side in ((lower, upper, chances > 0), (upper, lower, chances < 0)):
        if side.any():
            try:
                values[side] = function(np.abs(chances[side]))
            except TypeError:
                # SciPy's newer distributions fail so, far out in a tail for which they have no formula.
                values[side] = other(1 - np.abs(chances[side]))
    return values


def is_discrete(distribution: Any) -> bool:
    """Return whether a distribution is one of SciPy's that have only atoms."""
    kinds = type(getattr(distribution, "dist", distribution)).__mro__
    return any(kind.__name__ in ("rv_discrete", "DiscreteDistribution") for kind in kinds)


def has_slow_quantiles(distribution: Any) -> bool:
    """Return whether SciPy searches for one quantile at a time, and not among a bounded set of atoms."""
    method = getattr(getattr(distribution, "dist", distribution), "_ppf", None)
    if getattr(method, "__qualname__", "") != "rv_generic._ppf":
        return False
    return not (is_discrete(distribution) and np.isfinite(distribution.support()).all())


def place_of_bits(bits: Any) -> Any:
    """Return where 64 random bits fall in a `Table`: their chance's sign, exponent and fraction."""
    word = np.float64((np.int64(bits) >> 11) | 1).view(np.int64)
    return (word & (2**58 - 1)) | ((word >> 63) & 2**58)


def place_of_score(score: Any) -> Any:
    """Return where a standard normal score falls in a `ScoreTable`."""
    return np.int64((np.minimum(np.maximum(score, -8.18), 8.18) + 8.25) * 2.0**53)


def _polynomial(terms: Any, place: Any) -> Any:
    t = (place & _WITHIN) * 2.0**-CELL_BITS
    square = t * t
    return terms[0] + (
        t * terms[1] + square * ((terms[2] + t * terms[3]) + square * (terms[4] + t * terms[5]))
    )


def look_up(cells: Floats, first: int, place: int) -> float:
    """Do what `Table.values` does for one place, in a complete table whose cells start at `first`."""
    cell = cells[unsigned(first + (place >> CELL_BITS))]
    while cell[_GREATEST] != cell[_GREATEST]:
        place = (place & _WITHIN) << _SPLIT_BITS
        cell = cells[unsigned(first + int(cell[_LEAST]) + (place >> CELL_BITS))]
    value = _polynomial(cell, place)
    value = value if value > cell[_LEAST] else cell[_LEAST]
    return value if value < cell[_GREATEST] else cell[_GREATEST]


class Table:
    """Quantiles as pieces of degree five, 16 to each halving of the chance, down to 2⁻⁵³ in both tails.

    A cell that no polynomial fits, as at a gap or a kink, is split into 16, and so on. If none of the 16
    fits, they use the exact quantile. Cells are built when they are first needed, and each depends on
    nothing but its own limits, so no value depends on what was asked for before.

    Attributes:
        roots: The cells that are not parts of others.
        is_linear: Whether chances are spread evenly over a cell.
    """

    roots = np.flatnonzero((np.arange(2048) // 16 + 1) % 64 < 52)
    is_linear = True

    def __init__(self, distribution: Any) -> None:
        self._distribution, self._discrete = distribution, is_discrete(distribution)
        self._support = distribution.support()
        self._size = int(self.roots[-1]) + 1
        # A search for the furthest atoms can add up chances until memory runs out.
        self._hopeless = self._discrete and has_slow_quantiles(distribution)
        self._cells = np.full((self._size, 8), np.nan)
        self._cells[self.roots, _LEAST] = _UNBUILT
        self._starts, self._widths = np.arange(self._size) << CELL_BITS, np.ones(self._size)

    @property
    def cells(self) -> Floats:
        """The cells, for `look_up`."""
        return self._cells[: self._size]

    @staticmethod
    def chances(roots: Ints, fractions: Floats) -> Floats:
        """Return the chances at some fractions of the way through cells that are not parts of others."""
        least = np.ldexp(1.0 - 2 * (roots >> 10), ((roots >> 4) + 1 & 63) - 53)
        return least * (1 + ((roots & 15) + fractions) / 16)

    @classmethod
    def chances_at(cls, places: Ints) -> Floats:
        """Return the chances that some places stand for."""
        return cls.chances(places >> CELL_BITS, (places & _WITHIN) * 2.0**-CELL_BITS)

    def values(self, places: Ints) -> Floats:
        """Return the quantiles at a row of places."""
        numbers, within, waiting = places >> CELL_BITS, places.copy(), np.arange(len(places))
        while len(waiting := waiting[np.isnan(self._cells[numbers[waiting], _GREATEST])]):
            own = numbers[waiting]
            self._build(np.unique(own[self._cells[own, _LEAST] == _UNBUILT]))
            marks = np.where(np.isnan(self._cells[own, _GREATEST]), self._cells[own, _LEAST], _EXACT)
            split, waiting = waiting[marks > 0], waiting[marks != _EXACT]
            within[split] = deeper = (within[split] & _WITHIN) << _SPLIT_BITS
            numbers[split] = marks[marks > 0].astype(np.int64) + (deeper >> CELL_BITS)
        cells = self._cells.take(numbers, axis=0).T
        values = np.minimum(np.maximum(_polynomial(cells, within), cells[_LEAST]), cells[_GREATEST])
        if (exact := np.isnan(values)).any():
            values[exact] = quantile(self._distribution, self.chances_at(places[exact]))
        return values

    def complete(self, most: int) -> bool:
        """Build on, up to about `most` cells. Return whether every place now has a polynomial."""
        while not self._hopeless:
            marks = np.where(np.isnan(self.cells[:, _GREATEST]), self.cells[:, _LEAST], 0)
            unbuilt = np.flatnonzero(marks == _UNBUILT)
            self._hopeless = bool((marks == _EXACT).any()) or self._size > MOST_CELLS
            if self._hopeless or not len(unbuilt) or self._size > most:
                return not (self._hopeless or len(unbuilt))
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._build(unbuilt[:2048])
            except (ArithmeticError, RuntimeError, ValueError):
                # SciPy can fail so far out in a tail that no run will ever draw there.
                self._hopeless = True
        return False

    def _build(self, numbers: Ints) -> None:
        """Fit roots that have not been tried, and split cells that have."""
        tried = self._cells[numbers, 0] == 0
        roots, parents = numbers[~tried], numbers[tried]
        if not len(numbers):
            return
        widths = np.repeat(self._widths[parents] / _PARTS, _PARTS)
        steps = np.tile(np.arange(_PARTS), len(parents)) * widths * 2.0**CELL_BITS
        starts = np.repeat(self._starts[parents], _PARTS) + steps.astype(np.int64)
        fitted = self._fit(np.r_[self._starts[roots], starts], np.r_[self._widths[roots], widths])
        self._cells[roots], parts = fitted[: len(roots)], fitted[len(roots) :]
        parts[np.repeat(np.isnan(parts[:, _GREATEST]).reshape(-1, _PARTS).all(axis=1), _PARTS), _LEAST] = (
            _EXACT
        )
        first, self._size = self._size, self._size + len(parts)
        if self._size > len(self._cells):
            self._cells = np.resize(self._cells, (2 * self._size, 8))
            self._starts, self._widths = (
                np.resize(each, 2 * self._size) for each in (self._starts, self._widths)
            )
        new = slice(first, self._size)
        self._cells[new], self._starts[new], self._widths[new] = parts, starts, widths
        self._cells[parents, _LEAST] = np.arange(first, self._size, _PARTS)

    def _fit(self, starts: Ints, widths: Floats) -> Floats:
        """Return a cell for each interval. One that no polynomial fits is unbuilt, with a first term of 0."""
        fractions = (starts & _WITHIN) * 2.0**-CELL_BITS + _NODES[:, None] * widths
        chances = self.chances(starts >> CELL_BITS, fractions)
        with np.errstate(all="ignore"):
            exact = quantile(self._distribution, chances).clip(*self._support)
            least, greatest = exact.min(axis=0), exact.max(axis=0)
            # A product of matrices might round otherwise for another number of cells.
            terms: Any = sum(_FIT_AND_MISFIT[:, [at]] * (exact[at] - exact[0]) for at in range(1, 8))
            spread, span = greatest - least, np.abs(np.abs(chances[-1]) - np.abs(chances[0]))
            # A chance's own rounding excuses a misfit, but not a jump that splitting has cornered.
            blur = np.minimum(_ROUNDING / span, np.where(widths < 1, 1e-3, np.inf))
            allowed = _TOLERANCE * np.abs(exact).max(axis=0) + spread * blur
            fits = spread == 0 if self._discrete else np.abs(terms[6:]).max(axis=0) <= allowed
        cells = np.c_[exact[0] + terms[0], terms[1:6].T, least, greatest]
        narrow = ~fits & (span <= _NARROWEST)
        cells[narrow] = exact[3, narrow, None] * [1, 0, 0, 0, 0, 0, 1, 1]
        fits |= narrow
        if self._discrete and self.is_linear:
            one_jump = np.flatnonzero(~fits & ((exact == least) | (exact == greatest)).all(axis=0))
            fits[one_jump], cells[one_jump, :6] = self._jumps(chances[:, one_jump], exact[:, one_jump])
        cells[~fits | ~np.isfinite(cells).all(axis=1)] = 0, 0, 0, 0, 0, 0, _UNBUILT, np.nan
        return cells

    def _jumps(self, chances: Floats, exact: Floats) -> tuple[Any, Floats]:
        """Return whether each cell goes straight from one atom to another, and a line as steep as that."""
        given, middle, sign = self._distribution, (exact[0] + exact[-1]) / 2, np.sign(chances[0])
        if not len(middle):
            return False, np.zeros(6)
        above = getattr(given, "sf", None) or given.ccdf
        jump = np.where(sign > 0, given.cdf(middle), above(middle))
        margin = (_JUMP_MARGIN * jump + _NARROWEST / 2) * [[-1], [1]]
        limits = np.abs(chances[[0, -1]])
        beside = quantile(given, sign * (jump + margin).clip(*limits))
        within = np.floor((jump - limits[0]) / (limits[1] - limits[0]) * 2.0**CELL_BITS) + 0.5
        terms = np.zeros((len(jump), 6))
        terms[:, 1] = np.sign(exact[-1] - exact[0]) * _STEEP
        terms[:, 0] = -terms[:, 1] * within * 2.0**-CELL_BITS
        return (beside == exact[[0, -1]]).all(axis=0), terms


class ScoreTable(Table):
    """The quantiles that standard normal scores stand for, 32 pieces to a standard deviation."""

    roots = np.arange(2, 526)
    is_linear = False

    @staticmethod
    def chances(roots: Ints, fractions: Floats) -> Floats:
        from scipy.special import ndtr

        scores = (roots - 264 + fractions) / 32
        return np.where(roots < 264, 1, -1) * ndtr(-np.abs(scores))
