"""Bidders' values: each is a quantile of one number, keyed by the seed, the bidder and the round."""

from typing import Any

import numpy as np

from ..code.origins import is_users
from .markers import Constant, compiled_as, unsigned
from .quantiles import ScoreTable, Table, look_up, place_of_bits, place_of_score, quantile
from .randomness import Block, Random, keyed_bits, uniform_of
from .round import Floats, Ints

MOST_TABLES = 2_048
"""With more distributions than this, every quantile is computed exactly."""

_DRAWS_BEFORE_COMPLETING, _DRAWS_A_CELL = 2**16, 8
_VALUES_AT_ONCE = 4_096
_NOTHING = np.empty((0, 0))

# How compiled code gets a value.
_STORED, _ONE_LINE, _ONE_TABLE, _EACH = range(4)


def _line(distribution: Any, scored: bool) -> tuple[float, float] | None:
    """Return the least value and the range, if quantiles are a straight line that cannot change."""
    if is_users(type(distribution).__module__):
        return None
    low, high = map(float, distribution.support())
    family = type(getattr(distribution, "dist", distribution)).__name__
    is_uniform = family in ("uniform_gen", "Uniform") and not scored
    return (low, high - low) if is_uniform or low == high else None


def _only_samples(distribution: Any) -> bool:
    """Return whether a distribution has no quantiles, or only SciPy's search for one number at a time."""
    family = getattr(distribution, "dist", distribution)
    ppf, rvs = (getattr(getattr(family, name, None), "__qualname__", "") for name in ("_ppf", "_rvs"))
    searches = ppf in ("rv_continuous._ppf", "rv_discrete._ppf") and rvs != "rv_generic._rvs"
    return searches or not (hasattr(distribution, "ppf") or hasattr(distribution, "icdf"))


class _Source:
    """One distribution, and the quickest way to its values."""

    def __init__(self, distribution: Any, scored: bool, tabled: bool) -> None:
        self.distribution, self.line = distribution, _line(distribution, scored)
        self.samples = not (self.line or scored) and _only_samples(distribution)
        self._scale = ScoreTable if scored else Table
        # A user's own object may be changed in place, which a table would miss.
        tabled = tabled and not (self.line or self.samples or is_users(type(distribution).__module__))
        self.table = self._scale(distribution) if tabled else None

    def values(self, numbers: Any) -> Floats:
        """Return the values for some random bits, or some scores."""
        scored = self._scale is ScoreTable
        if self.line:
            return self.line[0] + self.line[1] * (np.zeros(len(numbers)) if scored else uniform_of(numbers))
        places = place_of_score(numbers) if scored else place_of_bits(numbers)
        if self.table:
            return self.table.values(places)
        return quantile(self.distribution, self._scale.chances_at(places))


class Draws:
    """The values of those who are seated, by a block's row and the seat.

    Once every table is complete, compiled code computes a value when it is asked for, and Python a few
    thousand at a time. Until then, or if a table cannot be completed, the block's values are stored.
    """

    transient = (
        "_given", "_listed", "_sources", "_kinds", "_drawn", "_block", "_key", "_first_round", "_seated",
        "_scores", "_scored", "_way", "_cells", "_firsts", "_lines", "_values", "_rows", "_low", "_range",
    )  # fmt: skip

    def __init__(self, seats: int, crowd: bool) -> None:
        self._seats, self._crowd = seats, Constant(crowd)
        self._given: Any = None
        self._scored = False

    def uses(self, given: Any) -> bool:
        """Return whether the last block was drawn from this distribution, or list of them."""
        if isinstance(given, list) and given is self._given:
            return list(map(id, given)) == list(map(id, self._listed))
        return given is self._given is not None

    def draw(self, block: Block, given: Any, seated: Any = None, scores: Floats | None = None) -> None:
        """Get ready for a block.

        Args:
            given: A distribution, or a list with one for each bidder.
            seated: In a crowd, the bidder by row and seat, or −1.
            scores: Normal scores by bidder and row, to choose the quantiles in place of keyed numbers.
        """
        if not self.uses(given) or self._scored != (scores is not None):
            self._use(given, scores is not None)
        self._block, self._first_round, self._key = block, block.start, Random.named(block.seed, "values").key
        self._seated, self._scores = seated, _NOTHING if scores is None else scores
        self._values, self._rows = _NOTHING, range(0)
        self._drawn += block.rounds * self._seats // len(self._sources)
        if self._way == _STORED and not self._go_inline():
            self._store(range(block.rounds))

    def _use(self, given: Any, scored: bool) -> None:
        self._listed = list(given) if isinstance(given, list | tuple) else [given]
        distinct = {id(each): each for each in self._listed}
        numbers = {identity: number for number, identity in enumerate(distinct)}
        self._kinds = np.array([numbers[id(each)] for each in self._listed] if len(distinct) > 1 else [0])
        self._sources = [_Source(each, scored, len(distinct) <= MOST_TABLES) for each in distinct.values()]
        self._lines = np.array([each.line or (0.0, 0.0) for each in self._sources])
        self._low, self._range = self._lines[0].tolist()
        self._cells, self._firsts = np.empty((0, 8)), np.full(len(distinct), -1)
        self._given, self._scored, self._way, self._drawn = given, scored, _STORED, 0

    def _go_inline(self) -> bool:
        """Complete the tables, as far as the draws so far repay it. Return whether all are complete."""
        tables = {kind: each.table for kind, each in enumerate(self._sources) if not each.line}
        if tables:
            if self._drawn < _DRAWS_BEFORE_COMPLETING or not all(tables.values()):
                return False
            if not all(table and table.complete(self._drawn // _DRAWS_A_CELL) for table in tables.values()):
                return False
            cells = [table.cells for table in tables.values() if table]
            self._firsts[list(tables)] = np.cumsum([0, *map(len, cells[:-1])])
            self._cells = np.concatenate(cells)
        self._way = _EACH if len(self._sources) > 1 else _ONE_TABLE if tables else _ONE_LINE
        return True

    def _store(self, rows: range) -> None:
        self._values, self._rows = np.zeros((len(rows), self._seats)), rows
        own = slice(rows.start, rows.stop)
        bidders = self._seated[own].astype(np.int64) if self._crowd else np.arange(self._seats)[None]
        if self._scored:
            numbers = self._scores[:, own].T
        else:
            rounds = self._first_round + np.arange(rows.start, rows.stop)[:, None]
            numbers = keyed_bits(np.array([self._key]), bidders, rounds)
        values, numbers, bidders = self._values, numbers, bidders.ravel()
        if self._crowd:
            values, numbers = values.reshape(1, -1), numbers.reshape(1, -1)
        for kind, columns in self._columns_by_kind(bidders):
            source = self._sources[kind]
            if not source.samples:
                values[:, columns] = source.values(numbers[:, columns].ravel()).reshape(len(values), -1)
            elif self._crowd:
                self._block.fill(drawn := np.empty(len(columns)), source.distribution, "values", kind)
                values[0, columns] = drawn
            else:
                for bidder in columns.tolist():
                    self._block.fill(drawn := np.empty(len(rows)), source.distribution, "values", bidder)
                    values[:, bidder] = drawn

    def _columns_by_kind(self, bidders: Ints) -> list[tuple[int, Ints]]:
        taken = np.flatnonzero(bidders >= 0)
        if len(self._sources) == 1 or not len(taken):
            return [(0, taken)] if len(taken) else []
        kinds = self._kinds[bidders[taken]]
        order = np.argsort(kinds, kind="stable")
        present, firsts = np.unique(kinds[order], return_index=True)
        return list(zip(present.tolist(), np.split(taken[order], firsts[1:]), strict=True))

    def _row(self, row: int) -> Floats:
        if row not in self._rows:
            count = _VALUES_AT_ONCE * len(self._sources) // self._seats + 1
            self._store(range(first := row - row % count, min(first + count, self._block.rounds)))
        return self._values[row - self._rows.start]

    def _bidder(self, row: int, seat: int) -> int:
        if self._crowd:
            return self._seated[row, seat]
        return seat

    def _bits(self, row: int, seat: int) -> Any:
        return keyed_bits(self._key, self._bidder(row, seat), self._first_round + row)

    def _compute(self, row: int, seat: int) -> float:
        if self._way == _STORED:
            return self._values[row, seat]
        kind = unsigned(self._kinds[self._bidder(row, seat)] if self._way == _EACH else 0)
        if self._firsts[kind] < 0:
            return self._lines[kind, 0] + self._lines[kind, 1] * uniform_of(self._bits(row, seat))
        place = (
            place_of_score(self._scores[seat, row]) if self._scored else place_of_bits(self._bits(row, seat))
        )
        return look_up(self._cells, self._firsts[kind], place)

    @compiled_as(_compute)
    def value(self, row: int, seat: int) -> float:
        """Return one seat's value."""
        return self._row(row)[seat]

    def _compute_all(self, row: int, values: Floats) -> None:
        if self._way == _ONE_LINE:
            for seat in range(len(values)):
                values[seat] = self._low + self._range * uniform_of(self._bits(row, seat))
        elif self._way == _ONE_TABLE and not self._scored:
            for seat in range(len(values)):
                values[seat] = look_up(self._cells, 0, place_of_bits(self._bits(row, seat)))
        else:
            for seat in range(len(values)):
                values[seat] = self._compute(row, seat)

    @compiled_as(_compute_all)
    def fill(self, row: int, values: Floats) -> None:
        """Write every seat's value."""
        values[:] = self._row(row)[: len(values)]
