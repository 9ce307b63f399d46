"""Telling the orders to buy from those to sell, by a column with two values."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError

from .cells import flags
from .layout import Layout
from .rows import Rows
from .source import Source
from .text import option, quoted

_VALUES_KEPT = 8


class Sides:
    """Reads the side column, without regard to letter case."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self._source, self._layout = source, layout
        self._buy, self._sell = pc.utf8_lower(pa.array([layout.buy, layout.sell], pa.string())).to_pylist()
        self._firsts: dict[str, tuple[str, int]] = {}
        self._counts: Counter[str] = Counter()

    def sign(self, rows: Rows) -> None:
        """Give each row a quantity, which is negative if it sells."""
        priced = ~np.isnan(rows.cells["bid"].to_numpy())
        if "quantity" in rows.cells:
            rows.reject(
                ~priced & (rows.cells["quantity"].to_numpy() > 0),
                "the order has a quantity and no price: an order at any price needs the market's limit",
            )
            priced = ~np.isnan(rows.cells["bid"].to_numpy())
        column = self._source.header.name("side")
        rows.reject(priced & rows.empty("side"), f"the order names no side in column {column}")
        sides = pc.utf8_lower(rows.cells["side"])
        self._count(rows, sides)
        if self._sell is not None:
            other = ~flags(pc.is_in(sides, pa.array([self._buy, self._sell]))) & ~rows.empty("side")
            if other.any():
                fault = f"is neither {quoted(self._layout.buy)} nor {quoted(self._layout.sell)}"
                rows.reject_cells(other, "side", fault)
                sides = pc.utf8_lower(rows.cells["side"])
        elif self._buy in self._firsts:
            self._refuse_a_third()
        sizes = rows.cells["quantity"].to_numpy() if "quantity" in rows.cells else np.ones(len(rows))
        rows.cells["quantity"] = pa.array(np.where(flags(pc.equal(sides, self._buy)), sizes, -sizes))

    def check(self) -> None:
        """Refuse a file in which nobody buys, once all its rows have been seen."""
        if self._firsts and self._buy not in self._firsts and self._sell is None:
            unit = self._source.unit
            found = ", ".join(f"{quoted(text)} ({unit} {line})" for text, line in self._firsts.values())
            raise InputError(
                f"no row of {self._source.name} has {quoted(self._layout.buy)} in column "
                f"{self._source.header.name('side')}, which has {found}: give the buyers' as --buy (buy)"
            )

    def note(self) -> str:
        """Say which values were taken for the two sides."""
        sell = self._sell or next(iter(self._counts), "")
        buyers, sellers = (
            f"rows with {quoted(self._firsts[side][0])} {verb}" if side in self._firsts else f"no row {verb}s"
            for side, verb in ((self._buy, "buy"), (sell, "sell"))
        )
        return f"In column {self._source.header.name('side')}, {buyers}, and {sellers}."

    def _count(self, rows: Rows, sides: pa.Array) -> None:
        counts = sides.drop_null().value_counts()
        named = self._buy, self._sell
        wanted = flags(pc.is_in(counts.field("values"), pa.array(named, pa.string())))
        for each in counts.filter(wanted | (np.arange(len(counts)) < _VALUES_KEPT)).to_pylist():
            side = each["values"]
            if side not in self._firsts and (len(self._firsts) < _VALUES_KEPT or side in named):
                row = pc.index(sides, side).as_py()
                self._firsts[side] = rows.cells["side"][row].as_py(), int(rows.lines[row])
            if side in self._firsts and side != self._buy:
                self._counts[side] += each["counts"]

    def _refuse_a_third(self) -> None:
        """Take the commonest other value for the sellers', since a slip may come before any of them."""
        if len(self._counts) > 1:
            sell = self._counts.most_common(1)[0][0]
            text, line = self._firsts[next(side for side in self._counts if side != sell)]
            usual, usual_line = self._firsts[sell]
            raise InputError(
                f"{self._source.at(line)}: {quoted(text)} in column {self._source.header.name('side')} is a "
                f"third side, beside {quoted(self._layout.buy)} and {quoted(usual)} ({self._source.unit} "
                f"{usual_line}). Correct it, or leave out such rows with {option('sell', usual)} and "
                f"{option('skip_bad_rows')}"
            )
