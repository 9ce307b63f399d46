"""Turning raw rows into bids, and accounting for those that are something else."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError

from .account import Account
from .cells import Numbers, as_text, flags, is_number_type, raw_bytes
from .headers import loosely
from .layout import FIELD_LIMIT, NAME_LIMIT, NUMBER_ROLES, Layout
from .source import Source
from .text import option, quoted
from .times import Times
from .totals import TOTAL

_ROUNDED_ID = r"^\d(\.\d+)?[eE]\+\d+$"


class Names:
    """Numbers distinct texts in the order they appear. An empty cell is the name ""."""

    def __init__(self, role: str) -> None:
        self.role = role
        self.known = pa.array([], pa.string())

    def encode(self, text: pa.Array, source: Source) -> pa.Array:
        """Return each cell's number."""
        coded = pa.concat_arrays([self.known, pc.fill_null(text, "")]).dictionary_encode()
        numbers, self.known = coded.indices[len(self.known) :], coded.dictionary
        if len(self.known) > NAME_LIMIT:
            raise InputError(
                f"{source.name} has more than {NAME_LIMIT:,} {self.role}s, which is the limit: "
                f"read it without the {self.role} column"
            )
        return numbers


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # which always copies


class Screen:
    """Reads a source's batches, one after another."""

    def __init__(self, source: Source, layout: Layout, account: Account) -> None:
        self.source, self.layout, self.account = source, layout, account
        self.numbers = Numbers(source, layout.decimal)
        self.times = Times(self.numbers, layout.time_format)
        self.names = {role: Names(role) for role in ("bidder", "segment")}
        self._cells: dict[str, pa.Array] = {}
        self._bids_seen, self._sum_of_bids = 0, 0.0
        self._filtered_values: dict[str, list[str]] = {}

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        """Yield `line`, `auction`, numbered bidders and segments, and numbers that are NaN where absent."""
        self.account.record("left out", "above the table", np.arange(1, self.source.header.above + 1))
        for batch in self.source.batches:
            self._cells = {role: self._tidy(role, _whole(batch[role])) for role in batch.column_names}
            self._check_sizes()
            self._drop_what_is_not_a_bid()
            self._filter()
            self._check_ids()
            self._read_numbers()
            if len(self._lines):
                self._drop_total_that_adds_up()
            if len(self._lines):
                yield self._finish()

    def why_nothing(self) -> str:
        """Say why no bid was found."""
        for column, values in self._filtered_values.items():
            shown = ", ".join(map(quoted, values))
            return f"no bid in {self.source.name} passes the filter; {column} has values such as {shown}"
        return f"{self.source.name} has no bids in its column {quoted(self.source.header.name('bid'))}"

    @property
    def _lines(self) -> np.ndarray:
        return self._cells["line"].to_numpy()

    def _tidy(self, role: str, column: pa.Array) -> pa.Array:
        dates = role == "time" and (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))
        numbers = role in (*NUMBER_ROLES, "time") and is_number_type(column)
        unread = role in ("line", "note", "misshapen") or (
            role == "first" and "string" not in str(column.type)
        )
        return column if dates or numbers or unread else as_text(column)

    def _empty(self, role: str) -> np.ndarray:
        column = self._cells.get(role)
        if column is None or not column.null_count:
            return np.full(len(self._lines), column is None)
        return flags(column.is_null())

    def _matching(self, role: str, pattern: str) -> np.ndarray:
        """Find the cells that match a pattern, which bare numbers never do."""
        column = self._cells.get(role)
        if column is None or column.type != pa.string() or not raw_bytes(column).strip(b"0123456789"):
            return np.zeros(len(self._lines), bool)
        return flags(pc.match_substring_regex(column, pattern))

    def _leave_out(self, rows: np.ndarray, reason: str) -> None:
        if rows.any():
            self.account.record("left out", reason, self._lines[rows])
            keep = pa.array(~rows)
            self._cells = {role: column.filter(keep) for role, column in self._cells.items()}

    def _reject(self, rows: np.ndarray, reason: str, detail: Callable[[int], str] | None = None) -> None:
        if rows.any() and not self.layout.skip_bad_rows:
            row = int(np.argmax(rows))
            raise InputError(
                f"{self.source.at(self._lines[row])}: {detail(row) if detail else reason}. "
                f"Correct it, or leave out such rows with {option('skip_bad_rows')}"
            )
        self._leave_out(rows, reason)

    def _reject_cells(self, rows: np.ndarray, role: str, fault: str, why: str = "") -> None:
        column, cells = self.source.header.name(role), self._cells[role]
        self._reject(
            rows, f"the {role} {fault}", lambda row: f"{quoted(cells[row])} in column {column} {fault}{why}"
        )

    def _check_sizes(self) -> None:
        for role, column in self._cells.items():
            if column.type == pa.string() and (pc.max(pc.binary_length(column)).as_py() or 0) > FIELD_LIMIT:
                long = flags(pc.greater(pc.utf8_length(column), FIELD_LIMIT))
                if long.any():
                    raise InputError(
                        f"{self.source.at(self._lines[long][0])}: a cell in column "
                        f"{self.source.header.name(role)} is over the limit of {FIELD_LIMIT:,} characters"
                    )

    def _drop_what_is_not_a_bid(self) -> None:
        header = self.source.header
        if "note" in self._cells:
            self._leave_out(flags(self._cells["note"]), "a note")
            misshapen = flags(self._cells["misshapen"])
            self._reject(misshapen, f"the row does not have the table's {len(header.names)} cells")
        if self._cells["bid"].null_count:
            self._leave_out(np.all([self._empty(role) for role in header.positions], axis=0), "blank")
            bare = self._empty("bid") & self._empty("bidder")
            self._leave_out(bare & self._matching("first", r"^#\s*\D"), "a note")
            if "auction" in self._cells:
                self._leave_out(self._empty("auction") & self._empty("bid") & self._empty("bidder"), "a note")
        if header.line and self._cells["bid"].type == pa.string():
            again = flags(pc.equal(self._cells["bid"], header.name("bid")))
            if again.any():
                self._check_same_columns(again)
            self._leave_out(again, "a repeated header")
        self._leave_out(self._totals_without_ids(), "a total")

    def _check_same_columns(self, headers: np.ndarray) -> None:
        for role in self.layout.columns:
            names, wanted = self._cells[role].filter(headers), self.source.header.name(role)
            for name in names.unique().to_pylist():
                if loosely(str(name or "")) != loosely(wanted):
                    line = self._lines[headers][names.to_pylist().index(name)]
                    raise InputError(
                        f"{self.source.at(line)}: a second header has {quoted(name or '')} where the first "
                        f"has {quoted(wanted)}. Give the tables the same columns, in the same order"
                    )

    def _totals_without_ids(self) -> np.ndarray:
        """Find rows labelled as totals. Total is also a firm's name, so a row with ids of its own stays."""
        positions = self.source.header.positions
        by_bidder = positions["first"] == positions.get("bidder")
        rows = np.zeros(len(self._lines), bool)
        if self._empty("bidder").any():
            rows |= self._matching("auction", TOTAL) & self._empty("bidder")
        if self._empty("auction").any() and not (by_bidder and "auction" not in positions):
            rows |= (
                self._matching("first", TOTAL) & self._empty("auction") & (by_bidder | self._empty("bidder"))
            )
        return rows

    def _drop_total_that_adds_up(self) -> None:
        """Find a total that has ids, as when every column was summed: it is the sum of the bids above."""
        bids = self._cells["bid"].to_numpy()
        bids = np.where(np.isnan(bids), 0.0, bids)
        row = int(np.argmax(bids))
        if self._bids_seen + row > 1 and math.isclose(bids[row], self._sum_of_bids + bids[:row].sum()):
            labelled = self._matching("first", TOTAL) | self._matching("auction", TOTAL)
            self._leave_out(labelled & (np.arange(len(bids)) == row), "a total")
        self._bids_seen += len(bids)
        self._sum_of_bids += bids.sum()

    def _filter(self) -> None:
        for index, (column, wanted) in enumerate(self.layout.where.items()):
            values = as_text(pa.array(wanted, pa.string()))
            cells = self._cells[f"where {index}"]
            passes = flags(pc.is_in(cells, values))
            if len(cells) and not passes.any() and column not in self._filtered_values:
                self._filtered_values[column] = pc.fill_null(cells, "").unique()[:8].to_pylist()
            self._leave_out(~passes, f"{column} is not {' or '.join(map(quoted, wanted))}")

    def _check_ids(self) -> None:
        for role in ("auction", "bidder"):
            if role in self._cells and b"+" in raw_bytes(self._cells[role]):
                why = ", as when a spreadsheet takes an id for a number; save ids as text"
                self._reject_cells(self._matching(role, _ROUNDED_ID), role, "has lost digits", why)
        if "auction" in self._cells:
            self._reject(self._empty("auction"), "the row names no auction")

    def _read_numbers(self) -> None:
        for role in (*NUMBER_ROLES, "time"):
            if role in self._cells:
                reader = self.times if role == "time" else self.numbers
                values, unreadable = reader.read(self._cells[role], self._lines)
                self._cells["read"] = pa.array(values)
                self._reject_cells(unreadable, role, *self._unreadable(role))
                self._cells[role] = self._cells.pop("read")
        for role in ("quantity", "supply"):
            if role in self._cells:
                self._reject_cells(self._cells[role].to_numpy() < 0, role, "is negative")
        if "scale" in self._cells:
            self._reject_cells(self._cells["scale"].to_numpy() <= 0, "scale", "is not above zero")
        if "quantity" in self._cells:
            missing = np.isnan(self._cells["quantity"].to_numpy()) & ~np.isnan(self._cells["bid"].to_numpy())
            self._reject(missing, "the bid has no quantity")

    def _unreadable(self, role: str) -> tuple[str, str]:
        if role == "time" and self.times.dated:
            return (
                "is not a date",
                " in the form of the others, or needs --time-format (time_format in Python)",
            )
        marks = {".": " (the file has decimal points)", ",": " (the file has decimal commas)", None: ""}
        return "is not a finite number", marks[self.numbers.mark]

    def _finish(self) -> pa.RecordBatch:
        columns = {
            role: self._cells[role]
            for role in ("line", "auction", "time", *NUMBER_ROLES)
            if role in self._cells
        }
        if "auction" not in columns:
            columns["auction"] = columns["line"].cast(pa.string())
        for role, names in self.names.items():
            if role in self._cells:
                columns[role] = names.encode(self._cells[role], self.source)
        return pa.record_batch(columns)
