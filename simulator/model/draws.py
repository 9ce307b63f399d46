"""Bidders' values: each is a quantile of one number, keyed by the seed, the bidder and the round."""

import functools
from typing import Any

import numpy as np

from .markers import Constant, compiled_as, unsigned
from .quantiles import look_up, place_of_bits, place_of_score
from .randomness import Block, Random, keyed_bits, uniform_of
from .round import Floats, Ints
from .sources import Source

MOST_TABLES = 2_048
"""With more distributions than this, none has a table."""

_DRAWS_BEFORE_COMPLETING, _DRAWS_A_CELL = 2**16, 8
_VALUES_AT_ONCE, _ROWS_AHEAD = 4_096, 64
_NO_SCORES = np.empty((0, 0))

# Rows a power of two apart would all compete for the same few cache lines.
_PADDING = 8


@functools.lru_cache
def _key_of(seed: int) -> int:
    return Random.named(seed, "values").key


class Draws:
    """The values of those who are seated, by a block's row and the seat.

    Once every table is complete, values are computed as they are needed: a few rounds at a time by
    compiled code, and a few thousand values at a time by Python. Until then, or if a table cannot be
    completed, the whole block's are stored.
    """

    transient = (
        "_given", "_listed", "_sources", "_kinds", "_lines", "_cells", "_firsts", "_drawn", "_is_complete",
        "_block", "_key", "_first_round", "_seated", "_scores", "_scored",
        "_ahead", "_places", "_values", "_first", "_stop",
    )  # fmt: skip

    def __init__(self, seats: int, crowd: bool) -> None:
        self._seats, self._crowd = seats, Constant(crowd)
        self._ahead, self._places = np.zeros((seats, _ROWS_AHEAD + _PADDING)), np.zeros(_ROWS_AHEAD, np.int64)
        self._given: Any = None
        self._scored, self._is_complete, self._drawn = False, False, 0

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
        self._block, self._first_round, self._key = block, block.start, _key_of(block.seed)
        self._seated, self._scores = seated, _NO_SCORES if scores is None else scores
        self._values, self._first, self._stop = self._ahead, 0, 0
        self._drawn += block.rounds * self._seats // len(self._sources)
        self._is_complete = self._is_complete or self._complete()
        if not self._is_complete:
            self._store(0, block.rounds)

    def _use(self, given: Any, scored: bool) -> None:
        self._listed = list(given) if isinstance(given, list | tuple) else [given]
        distinct = {id(each): each for each in self._listed}
        numbers = {identity: number for number, identity in enumerate(distinct)}
        self._kinds = np.array([numbers[id(each)] for each in self._listed] if len(distinct) > 1 else [0])
        few = len(distinct) <= MOST_TABLES
        self._sources = [Source(each, scored, bool(self._crowd), few) for each in distinct.values()]
        self._lines = np.array([each.line or (0.0, 0.0) for each in self._sources])
        self._cells, self._firsts = np.empty((0, 8)), np.full(len(distinct), -1)
        self._given, self._scored, self._is_complete, self._drawn = given, scored, False, 0

    def _complete(self) -> bool:
        """Build the tables on, as far as the draws so far repay it. Return whether all are complete."""
        tables: dict[int, Any] = {at: each.table for at, each in enumerate(self._sources) if not each.line}
        if tables:
            if self._drawn < _DRAWS_BEFORE_COMPLETING or not all(tables.values()):
                return False
            if not all(table.complete(self._drawn // _DRAWS_A_CELL) for table in tables.values()):
                return False
            cells = [table.cells for table in tables.values()]
            self._firsts[list(tables)] = np.cumsum([0, *map(len, cells[:-1])])
            self._cells = np.concatenate(cells)
        return True

    def _store(self, first: int, stop: int) -> None:
        self._values = np.zeros((self._seats, max(stop - first, _ROWS_AHEAD) + _PADDING))
        self._first, self._stop, rows = first, stop, np.arange(first, stop)
        if self._crowd:
            seated = self._seated[first:stop]
            rows, seats = np.nonzero(seated >= 0)
            bidders = seated[rows, seats].astype(np.int64)
            for kind, own in self._by_kind(bidders):
                if (source := self._sources[kind]).samples:
                    values = source.sample(self._block, len(own), kind)
                else:
                    values = source.values(self._all_bits(bidders[own], first + rows[own]))
                self._values[seats[own], rows[own]] = values
            return
        for kind, own in self._by_kind(np.arange(self._seats)):
            source = self._sources[kind]
            # Temporary arrays that fit the processor's cache are much quicker.
            for some in np.array_split(own, min(len(own), 1 + len(own) * len(rows) // 2**14)):
                if source.samples:
                    values = np.array([source.sample(self._block, len(rows), at) for at in some.tolist()])
                else:
                    by_row = self._scores[some, first:stop] if self._scored else None
                    values = source.values(self._all_bits(some[:, None], rows) if by_row is None else by_row)
                self._values[some, : len(rows)] = values

    def _all_bits(self, bidders: Ints, rows: Ints) -> Any:
        return keyed_bits(np.array([self._key]), bidders, self._first_round + rows)

    def _by_kind(self, bidders: Ints) -> list[tuple[int, Ints]]:
        """Return each distribution's number, with the places of those among some bidders who have it."""
        if len(self._sources) == 1 or not len(bidders):
            return [(0, np.arange(len(bidders)))] if len(bidders) else []
        order = np.argsort(kinds := self._kinds[bidders], kind="stable")
        present, firsts = np.unique(kinds[order], return_index=True)
        return list(zip(present.tolist(), np.split(order, firsts[1:]), strict=True))

    def _column(self, row: int) -> int:
        """Return where a row's values are stored, once they are."""
        if not self._first <= row < self._stop:
            count = max(_ROWS_AHEAD, _VALUES_AT_ONCE * len(self._sources) // self._seats)
            self._store(first := row - row % count, min(first + count, self._block.rounds))
        return row - self._first

    def _kind(self, bidder: int) -> int:
        return unsigned(self._kinds[unsigned(bidder)] if len(self._kinds) > 1 else 0)

    def _compute_value(self, row: int, seat: int) -> float:
        if self._first <= row < self._stop:
            return self._values[seat, unsigned(row - self._first)]
        bidder = seat
        if self._crowd:
            bidder = self._seated[row, seat]
        kind, bits = self._kind(bidder), keyed_bits(self._key, bidder, self._first_round + row)
        if self._firsts[kind] < 0:
            return self._lines[kind, 0] + self._lines[kind, 1] * uniform_of(bits)
        place = place_of_score(self._scores[seat, row]) if self._scored else place_of_bits(bits)
        return look_up(self._cells, self._firsts[kind], place)

    @compiled_as(_compute_value)
    def value(self, row: int, seat: int) -> float:
        """Return one seat's value."""
        column = self._column(row)
        return self._values[seat, column]

    def _look_ahead(self, row: int) -> None:
        """Compute a few rounds' values. One round's alone would keep the processor waiting for them."""
        self._first = first = row - row % _ROWS_AHEAD
        self._stop, key, round = first + _ROWS_AHEAD, self._key, self._first_round + first
        for seat in range(self._seats):
            kind, values = self._kind(seat), self._values[seat]
            first_cell, low, span = self._firsts[kind], self._lines[kind, 0], self._lines[kind, 1]
            if first_cell < 0:
                for at in range(_ROWS_AHEAD):
                    values[at] = low + span * uniform_of(keyed_bits(key, seat, round + at))
                continue
            places = self._places
            if self._scored:
                for at in range(_ROWS_AHEAD):
                    places[at] = place_of_score(self._scores[seat, unsigned(first + at)])
            else:
                for at in range(_ROWS_AHEAD):
                    places[at] = place_of_bits(keyed_bits(key, seat, round + at))
            for at in range(_ROWS_AHEAD):
                values[at] = look_up(self._cells, first_cell, places[at])

    def _compute_row(self, row: int, values: Floats) -> None:
        if self._crowd:
            if len(self._kinds) == 1 and self._firsts[0] < 0 and row >= self._stop:
                # Without branches, so that the seats are computed side by side.
                seated, key, round = self._seated[row], self._key, self._first_round + row
                low, span = self._lines[0, 0], self._lines[0, 1]
                for seat in range(len(values)):
                    values[seat] = low + span * uniform_of(keyed_bits(key, seated[seat], round))
            else:
                for seat in range(len(values)):
                    values[seat] = self.value(row, seat)
        else:
            if not self._first <= row < self._stop:
                self._look_ahead(row)
            column = unsigned(row - self._first)
            for seat in range(len(values)):
                values[seat] = self._values[seat, column]

    @compiled_as(_compute_row)
    def fill(self, row: int, values: Floats) -> None:
        """Write every seat's value."""
        column = self._column(row)
        values[:] = self._values[: len(values), column]
