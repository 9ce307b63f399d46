"""Refusing a file whose amounts show that it has totals among its bids, where no label settles it.

Any bid may equal the sum of others by chance. So no row is left out here, and the evidence is never one
ordinary row: it is a kind of row that mostly adds up, or the sum of a whole table at its end.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa

from gavelsim.simulator import InputError, Ints

from .source import Source
from .text import option, quoted

_ROUNDING = 1e-3
_LEAST_ROWS = 32_768
_NO_CHANCE = 5
"""From this many bids or auctions on, a sum is no chance."""

Columns = dict[str, np.ndarray]


class Mark(IntEnum):
    """Why a row may be a total."""

    NONE = 0
    GAP = 1  # it lacks a bidder or, in a table without bidders, a cell that most rows have
    MENTION = 2  # a cell has a word such as "total"
    LABEL = 3  # a cell says nothing else
    MEAN = 4  # a cell starts with "average"
    BIDDER = 5  # the bidder's name has such a word; each of these bidders is a kind of its own


def close(amounts: Any, sums: Any) -> Any:
    """Whether amounts are these sums, as a spreadsheet would round them."""
    return np.abs(amounts - sums) < _ROUNDING * np.abs(amounts)


@dataclass
class _Tally:
    """How often some rows add up, the first line that does, and its like. A tie is a sum of one bid."""

    rows: int = 0
    sums: int = 0
    ties: int = 0
    line: int = 0
    amounts: set[float] = field(default_factory=set)
    bidders: set[int] = field(default_factory=set)


class Subtotals:
    """Watches a column of amounts: the bids, or the quantities.

    Args:
        side: With two sides, which have totals of their own, 1 for the buyers' rows or -1 for the sellers'.
        sums_are_usual: Whether honest rows add up, as when one buyer stands for a whole market or a package
            is worth its parts. Only a row that is marked in some way is then doubted.
    """

    def __init__(self, role: str, side: int, sums_are_usual: bool) -> None:
        self._role, self._side, self._sums_are_usual = role, side, sums_are_usual
        self._held: list[tuple[Columns, Ints]] = []
        self._kinds: dict[int, _Tally] = {}
        self._edges = {"first": _Tally(), "last": _Tally()}
        self._ends: list[tuple[int, float, bool]] = []
        self._count, self._total, self._unmarked_total = 0, 0.0, 0.0
        self._run = np.zeros(2)

    def watch(self, rows: pa.RecordBatch, starts: Ints) -> None:
        """Take some whole auctions."""
        columns = {name: rows[name].to_numpy() for name in {"line", "mark", "bidder"} & {*rows.column_names}}
        columns["amount"] = rows[self._role].to_numpy()
        if self._role == "quantity":  # sellers' are negative
            columns["amount"] = np.abs(columns["amount"])
        counted = np.abs(columns["amount"]) > 0
        if self._side:
            counted &= self._side * rows["quantity"].to_numpy() > 0
        if not counted.all():
            columns = {name: column[counted] for name, column in columns.items()}
        sizes = np.add.reduceat(counted, starts, dtype=np.int64)
        if sizes.any():
            self._held.append((columns, sizes[sizes > 0]))
        if sum(len(each["line"]) for each, _ in self._held) >= _LEAST_ROWS:
            self._look()

    def check(self, source: Source, bidders: pa.Array) -> None:
        """Refuse a file that has totals, once all its auctions have been seen."""
        if self._held:
            self._look()
        if finding := self._by_kind(bidders) or (not self._sums_are_usual and self._by_place()):
            line, cause = finding
            raise InputError(
                f"{source.at(line)}: {cause} in column {source.header.name(self._role)}. Delete such rows if "
                f"they are totals, or say that the table has none with {option('no_totals')}"
            )

    def _look(self) -> None:
        held, self._held = self._held, []
        columns = {name: np.concatenate([each[name] for each, _ in held]) for name in held[0][0]}
        sizes = np.concatenate([each for _, each in held])
        starts = np.cumsum(sizes) - sizes
        self._tally_edges(columns, starts, sizes)
        self._tally_kinds(columns, starts)
        lines, amounts, marks = columns["line"], columns["amount"], columns["mark"]
        self._count, self._total = self._count + len(amounts), self._total + amounts.sum()
        self._unmarked_total += amounts.sum(where=marks == 0)
        self._ends += [(lines[row], amounts[row], marks[row] > 0) for row in (lines.argmin(), lines.argmax())]
        self._ends = [min(self._ends), max(self._ends)]

    def _tally_edges(self, columns: Columns, starts: Ints, sizes: Ints) -> None:
        """Hold each auction's first row, and its last, against the rest."""
        amounts = columns["amount"]
        sums = np.add.reduceat(amounts, starts)
        for tally, edge in zip(self._edges.values(), (starts, starts + sizes - 1), strict=True):
            found = edge[(sizes > 2) & close(amounts[edge], sums - amounts[edge])]
            tally.rows, tally.sums = tally.rows + int(np.count_nonzero(sizes > 2)), tally.sums + len(found)
            if len(found) and len(tally.amounts) < _NO_CHANCE:
                tally.line = tally.line or columns["line"][found[0]]
                tally.amounts.update(amounts[found])
                tally.bidders.update(columns["bidder"][found] if "bidder" in columns else ())

    def _tally_kinds(self, columns: Columns, starts: Ints) -> None:
        """Hold each marked row against the rest of its auction, and against the rows up to the next marks."""
        amounts, marks = columns["amount"], columns["mark"]
        found = np.flatnonzero(marks)
        if not len(found):
            self._run += amounts.sum(), len(amounts)
            return
        unmarked = np.array([np.where(marks, 0.0, amounts), marks == 0])
        runs = np.add.reduceat(np.pad(unmarked, ((0, 0), (1, 0))), np.append(0, found + 1), axis=1)
        runs[:, 0] += self._run
        self._run = runs[:, -1]
        auction, own = np.searchsorted(starts, found, side="right") - 1, amounts[found]
        rivals = np.add.reduceat(unmarked, starts, axis=1)[:, auction]
        totals, counts = np.stack([rivals, runs[:, :-1], runs[:, 1:]], axis=1)
        equal = close(own, totals / np.where(marks[found] == Mark.MEAN, np.maximum(counts, 1), 1))
        sums = (equal & (counts > 1)).any(axis=0)
        sums |= close(own, np.add.reduceat(amounts, starts)[auction] - own) & (counts[0] > 0) & ~equal[0]
        ties = equal[0] & ~sums
        telling = sums | ties | ~equal.any(axis=0)  # a tie with another auction's row says nothing
        kinds = marks[found].astype(np.int64)
        if "bidder" in columns:
            kinds += np.where(kinds == Mark.BIDDER, columns["bidder"][found], 0)
        lines = pa.array(columns["line"][found], mask=~(sums | ties))
        table = pa.table({"kind": kinds, "rows": telling, "sums": sums, "ties": ties, "line": lines})
        wanted = [("rows", "sum"), ("sums", "sum"), ("ties", "sum"), ("line", "min")]
        for each in table.group_by("kind", use_threads=False).aggregate(wanted).to_pylist():
            tally = self._kinds.setdefault(each["kind"], _Tally())
            tally.rows, tally.line = tally.rows + each["rows_sum"], tally.line or each["line_min"]
            tally.sums, tally.ties = tally.sums + each["sums_sum"], tally.ties + each["ties_sum"]

    def _by_kind(self, bidders: pa.Array) -> tuple[int, str] | None:
        for kind, tally in self._kinds.items():
            if 2 * (tally.sums + tally.ties) > tally.rows and (tally.sums or tally.ties > 1):
                if kind >= Mark.BIDDER:
                    often = "always" if tally.sums + tally.ties == tally.rows else "mostly"
                    who = quoted(bidders[kind - Mark.BIDDER])
                    return tally.line, f"the bidder {who} {often} bids the sum of other rows"
                sign = "has an empty cell" if kind == Mark.GAP else "is labelled like a total"
                return (
                    tally.line,
                    f"the row {sign}, and the {'mean' if kind == Mark.MEAN else 'sum'} of others",
                )
        return None

    def _by_place(self) -> tuple[int, str] | None:
        subtotals = False
        for edge, tally in self._edges.items():
            enough = 2 if len(tally.bidders) < 2 else _NO_CHANCE
            if 4 * tally.sums >= 3 * tally.rows and len(tally.amounts) >= enough:
                return tally.line, f"in {tally.sums:,} auctions, the {edge} row has the sum of the others"
            subtotals |= tally.sums >= max(tally.rows - 1, 2)  # a grand total hides one
        for line, amount, marked in self._ends:
            others = self._total - amount
            sums = [others, self._unmarked_total * marked, others / 2 * subtotals]
            if close(amount, np.array(sums)).any() and self._count > (2 if marked else _NO_CHANCE):
                return line, "the row has the sum of all the others"
        return None
