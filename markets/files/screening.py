"""Turning raw rows into bids, and accounting for those that are something else."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError

from .account import Account
from .cells import Numbers, as_text, flags, raw_bytes
from .dressing import Dressing
from .goods import Bundles, read_bundles
from .layout import FIELD_LIMIT, GOODS_LIMIT, ID_ALLOWANCE, ID_BYTES, NAME_LIMIT, NUMBER_ROLES, Layout
from .rows import Rows
from .sides import Sides
from .source import Source, words_of
from .text import quoted
from .times import Times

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
        if len(self.known) > NAME_LIMIT and self.role == "goods":
            raise InputError(
                f"{source.name} has more than {NAME_LIMIT:,} different bundles, which is the limit"
            )
        if len(self.known) > NAME_LIMIT:
            raise InputError(
                f"{source.name} has more than {NAME_LIMIT:,} {self.role}s, which is the limit: "
                f"read it without the {self.role} column"
            )
        return numbers


class Screen:
    """Reads a source's batches, one after another."""

    def __init__(self, source: Source, layout: Layout, account: Account) -> None:
        self.source, self.layout, self.account = source, layout, account
        self.numbers = Numbers(source, layout.decimal)
        self.times = Times(self.numbers, layout.time_format)
        self.names = {role: Names(role) for role in ("bidder", "segment")}
        self._sides = Sides(source, layout) if layout.side is not None else None
        self._bundles, self._bundle_lines = Names("goods"), list[int]()
        self._room_for_ids = ID_ALLOWANCE
        self._filtered_values: dict[str, list[str]] = {}

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        """Yield `line`, `auction`, `mark`, numbered bidders and segments, and numbers, NaN where absent."""
        self.account.record("left out", "above the table", np.arange(1, self.source.header.above + 1))
        dressing = Dressing()
        for batch in self.source.batches:
            rows = Rows(batch, self.source, self.layout, self.account)
            self._check_sizes(rows)
            dressing.remove(rows)
            self._filter(rows)
            rows.reject(
                ~rows.empty("misshapen"),
                f"the row does not have the table's {len(self.source.header.names)} cells",
            )
            self._check_ids(rows)
            dressing.refuse_strays(rows)
            self._read_numbers(rows)
            dressing.remove_grand_total(rows)
            if self._sides:
                self._sides.sign(rows)
            if "goods" in rows.cells:
                self._number_bundles(rows)
            if len(rows):
                yield self._finish(rows)
        if self._sides:
            self._sides.check()
            self.account.notes.append(self._sides.note())

    def bundles(self) -> Bundles:
        """Return what the cells of goods mean, once all have been seen."""
        bundles = read_bundles(
            self._bundles.known.to_pylist(),
            lambda cell: self.source.at(self._bundle_lines[cell]),
            self.source.on_sale or self.layout.on_sale,
            " " if self.layout.cats else self.layout.goods_separator,
        )
        if len(bundles.goods) > GOODS_LIMIT:
            raise InputError(
                f"{self.source.name} has {len(bundles.goods):,} goods: the limit is {GOODS_LIMIT:,}"
            )
        return bundles

    def why_nothing(self) -> str:
        """Say why no bid was found."""
        for column, values in self._filtered_values.items():
            shown = ", ".join(map(quoted, values))
            return f"no bid in {self.source.name} passes the filter; {column} has values such as {shown}"
        return f"{self.source.name} has no bids in its column {quoted(self.source.header.name('bid'))}"

    def _check_sizes(self, rows: Rows) -> None:
        for role in self.layout.columns:
            column = rows.cells[role]
            if column.type == pa.string() and (pc.max(pc.binary_length(column)).as_py() or 0) > FIELD_LIMIT:
                long = flags(pc.greater(pc.utf8_length(column), FIELD_LIMIT))
                if long.any():
                    raise InputError(
                        f"{self.source.at(rows.lines[long][0])}: a cell in column "
                        f"{self.source.header.name(role)} is over the limit of {FIELD_LIMIT:,} characters"
                    )

    def _filter(self, rows: Rows) -> None:
        for index, (column, wanted) in enumerate(self.layout.where.items()):
            cells = rows.cells[f"where {index}"]
            passes = flags(pc.is_in(cells, as_text(pa.array(wanted, pa.string()))))
            if len(cells) and not passes.any() and column not in self._filtered_values:
                self._filtered_values[column] = pc.fill_null(cells, "").unique()[:8].to_pylist()
            if not rows.empty("misshapen").all():
                # Such a row's cells may have moved or been lost: it fails only if it has another value alone.
                passes |= ~rows.empty("misshapen") & rows.empty(f"where {index}")
                for value in wanted:
                    passes |= flags(pc.match_substring(rows.cells["misshapen"], words_of([value])))
            rows.leave_out(~passes, f"{column} is not {' or '.join(map(quoted, wanted))}")

    def _check_ids(self, rows: Rows) -> None:
        ids = [role for role in (*self.layout.auction_roles, "bidder", "segment") if role in rows.cells]
        for role in ids:
            if role != "segment" and b"+" in raw_bytes(rows.cells[role]):
                why = ", as when a spreadsheet takes an id for a number; save ids as text"
                rows.reject_cells(rows.matching(role, _ROUNDED_ID), role, "has lost digits", why)
        for role in self.layout.auction_roles:
            rows.reject(
                rows.empty(role), f"the row names no auction in column {self.source.header.name(role)}"
            )
        size = sum(rows.cells[role].nbytes for role in ids)
        self._room_for_ids = min(self._room_for_ids + ID_BYTES * len(rows) - size, ID_ALLOWANCE)
        if self._room_for_ids < 0:
            raise InputError(
                f"{self.source.name} has ids that average more than {ID_BYTES} bytes a row, which is the "
                "limit: are the columns the right ones?"
            )

    def _read_numbers(self, rows: Rows) -> None:
        for role in (*NUMBER_ROLES, *self.layout.feature_roles, "time"):
            if role in rows.cells:
                reader = self.times if role == "time" else self.numbers
                values, unreadable = reader.read(rows.cells[role], rows.lines)
                rows.cells["read"] = pa.array(values)
                rows.reject_cells(unreadable, role, *self._unreadable(role))
                rows.cells[role] = rows.cells.pop("read")
        for role in ("quantity", "supply"):
            if role in rows.cells:
                rows.reject_cells(rows.cells[role].to_numpy() < 0, role, "is negative")
        if "scale" in rows.cells:
            rows.reject_cells(rows.cells["scale"].to_numpy() <= 0, "scale", "is not above zero")
        if "quantity" in rows.cells:
            missing = np.isnan(rows.cells["quantity"].to_numpy()) & ~np.isnan(rows.cells["bid"].to_numpy())
            rows.reject(missing, "the bid has no quantity")

    def _number_bundles(self, rows: Rows) -> None:
        rows.reject(
            ~np.isnan(rows.cells["bid"].to_numpy()) & rows.empty("goods"),
            f"the bid names no goods in column {self.source.header.name('goods')}",
        )
        cells = pc.if_else(np.isnan(rows.cells["bid"].to_numpy()), None, rows.cells["goods"])
        rows.cells["goods"] = self._bundles.encode(cells, self.source)
        numbers, firsts = np.unique(rows.cells["goods"].to_numpy(), return_index=True)
        self._bundle_lines += rows.lines[firsts[numbers >= len(self._bundle_lines)]].tolist()

    def _unreadable(self, role: str) -> tuple[str, str]:
        if role == "time" and self.times.dated:
            return (
                "is not a date",
                " in the form of the others, or needs --time-format (time_format in Python)",
            )
        marks = {".": " (the file has decimal points)", ",": " (the file has decimal commas)", None: ""}
        return "is not a finite number", marks[self.numbers.mark]

    def _finish(self, rows: Rows) -> pa.RecordBatch:
        cells = rows.cells
        numbers = "line", "mark", "time", "goods", *NUMBER_ROLES, *self.layout.feature_roles
        columns = {role: cells[role] for role in numbers if role in cells}
        if parts := [cells[role] for role in self.layout.auction_roles]:
            columns["auction"] = _joined(parts)
        else:
            columns["auction"] = (
                pa.repeat("1", len(rows)) if self.layout.one_auction else cells["line"].cast(pa.string())
            )
        for role, names in self.names.items():
            if role in cells:
                columns[role] = names.encode(cells[role], self.source)
        return pa.record_batch(columns)


def _joined(parts: list[pa.Array]) -> pa.Array:
    """Make one id of several columns, such that rows that differ in any of them differ in it."""
    if len(parts) == 1:
        return parts[0]
    escaped = (pc.replace_substring(pc.replace_substring(part, "\\", "\\\\"), "|", "\\|") for part in parts)
    return pc.binary_join_element_wise(*escaped, "|")
