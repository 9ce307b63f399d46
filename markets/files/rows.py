"""One batch of a table's rows, from which those that are not bids are taken away."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError

from .account import Account
from .cells import as_label, as_text, flags, is_number_type, raw_bytes
from .headers import is_aside
from .layout import Layout, holds_numbers
from .source import Source
from .text import option, quoted


class Rows:
    """The rows that are still in, as a column for each role."""

    def __init__(self, batch: pa.Table, source: Source, layout: Layout, account: Account) -> None:
        self.source, self.layout, self.account = source, layout, account
        self.cells = {role: _tidy(role, _whole(batch[role])) for role in batch.column_names}

    def __len__(self) -> int:
        return len(self.cells["line"])

    @property
    def lines(self) -> np.ndarray:
        """Where each row is in the file."""
        return self.cells["line"].to_numpy()

    def empty(self, *roles: str) -> np.ndarray:
        """Find the rows with nothing in any of these columns, as in one that the table lacks."""
        empty = np.ones(len(self), bool)
        for role in self.cells.keys() & roles:
            column = self.cells[role]
            empty &= flags(column.is_null()) if column.null_count else False
        return empty

    def matching(self, role: str, pattern: str) -> np.ndarray:
        """Find the cells that match a pattern, which bare numbers never do."""
        column = self.cells.get(role)
        if column is None or column.type != pa.string() or not raw_bytes(column).strip(b"0123456789."):
            return np.zeros(len(self), bool)
        return flags(pc.match_substring_regex(column, pattern))

    def leave_out(self, rows: np.ndarray, reason: str) -> None:
        """Take rows away, and account for them."""
        if rows.any():
            self.account.record("left out", reason, self.lines[rows])
            keep = pa.array(~rows)
            self.cells = {role: column.filter(keep) for role, column in self.cells.items()}

    def reject(self, rows: np.ndarray, reason: str, detail: Callable[[int], str] | None = None) -> None:
        """Refuse the file for these rows or, if the user allows, leave them out."""
        if rows.any() and not self.layout.skip_bad_rows:
            row = int(np.argmax(rows))
            raise InputError(
                f"{self.source.at(self.lines[row])}: {detail(row) if detail else reason}. "
                f"Correct it, or leave out such rows with {option('skip_bad_rows')}"
            )
        self.leave_out(rows, reason)

    def reject_cells(self, rows: np.ndarray, role: str, fault: str, why: str = "") -> None:
        """Reject rows for a fault in one column."""
        column, cells = self.source.header.name(role), self.cells[role]
        self.reject(
            rows,
            f"the {'first cell' if role == 'first' else role.split()[0]} {fault}",
            lambda row: f"{quoted(cells[row])} in column {column} {fault}{why}",
        )


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies


def _tidy(role: str, column: pa.Array) -> pa.Array:
    if is_aside(role):
        return as_label(column)
    dates = role == "time" and (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))
    numbers = (holds_numbers(role) or role == "time") and is_number_type(column)
    return column if dates or numbers or role in ("line", "note", "misshapen") else as_text(column)
