"""A whole table of any columns, from a DataFrame or a file, whose faults are named by row."""

import difflib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import Floats, InputError

from .cells import Numbers, as_text, flags, is_number_type
from .dressing import TOTAL_LABEL
from .headers import loosely
from .layout import Layout
from .opening import open_source
from .source import Source
from .text import quoted
from .times import Times

_SETTINGS = ("separator", "header", "decimal", "time_format", "encoding", "sheet")
_SERIALS, _LAST_SECOND = (36_000, 55_000), 1e10


@dataclass(frozen=True, kw_only=True)
class _EveryColumn(Layout):
    names: tuple[str, ...] = ()

    @property
    def columns(self) -> dict[str, str]:
        return super().columns | {f"column {at}": name for at, name in enumerate(self.names)}


class Table:
    """Reads every named column.

    Args:
        data: A DataFrame, a dict of columns, or a file's path.
        what: What messages call it, if it is not a file.
        keys: Columns of which one may mark the header. Without any, the header is the first line.
        settings: How a file is written, as in a `Layout`.
        keeps_empty: Whether rows with nothing in them count, unless they end a file.

    Attributes:
        names: The columns, as the table spells them.
    """

    def __init__(
        self,
        data: Any,
        what: str,
        keys: Sequence[str],
        settings: Mapping[str, Any],
        keeps_empty: bool = False,
    ) -> None:
        for name in settings.keys() - _SETTINGS:
            raise InputError(f"{name} is not a setting; those for reading a file are {', '.join(_SETTINGS)}")
        data = _as_frame(data, what)
        layout, source = _header_of(data, keys, settings)
        self.name = what if hasattr(data, "iloc") else source.name
        self.names = [name for name in source.header.names if name]
        for name in [name for name, count in Counter(self.names).items() if count > 1][:1]:
            raise InputError(f"{self.name} has two columns named {quoted(name)}")
        with open_source(data, _EveryColumn(**vars(layout), names=tuple(self.names))) as source:
            self._source = source = replace(source, name=self.name)
            batches = [self._whole_rows(batch) for batch in source.batches]
        if not any(each["filled"].to_numpy().any() for each in batches):
            raise InputError(f"{self.name} has no rows")
        rows = pa.concat_tables(batches)
        if not hasattr(data, "iloc"):
            rows = rows.slice(0, np.flatnonzero(rows["filled"].to_numpy())[-1] + 1)
        self._filled = rows["filled"].to_numpy()
        self._lines, self._cells = rows["line"].to_numpy(), dict(zip(self.names, rows.columns, strict=False))
        self._in_seconds = layout.time_format == "seconds"
        self._found: set[str] = set()
        self._numbers = Numbers(source, layout.decimal)
        self._times = Times(self._numbers, None if self._in_seconds else layout.time_format)
        if not keeps_empty:
            self.drop_empty_rows()

    def __len__(self) -> int:
        return len(self._lines)

    def drop_empty_rows(self) -> None:
        """Leave out the rows with nothing in them."""
        if not (filled := self._filled).all():
            self._cells = {name: cells.filter(filled) for name, cells in self._cells.items()}
            self._lines, self._filled = self._lines[filled], filled[filled]

    def at(self, row: int) -> str:
        """Name a row for a message."""
        return self._source.at(self._lines[row])

    def find(self, *spellings: str) -> str | None:
        """Return the column that has one of these names, whatever its letter case and punctuation."""
        found = [name for name in self.names if loosely(name) in map(loosely, spellings)]
        if len(found) > 1:
            raise InputError(f"{self.name} has both {quoted(found[0])} and {quoted(found[1])}: keep one")
        self._found.update(found)
        return found[0] if found else None

    def refuse_misspellings(self, absent: Iterable[str]) -> None:
        """Refuse a column that was not asked for, and that may be meant for one that is absent."""
        for column, name in itertools.product(absent, sorted(set(self.names) - self._found)):
            meant, spelled = loosely(column), loosely(name)
            if meant in spelled or difflib.get_close_matches(spelled, [meant], cutoff=0.8):
                raise InputError(
                    f"{self.name} has a column {quoted(name)}, and none named {quoted(column)}: "
                    "rename it if that is what it is, and otherwise leave it out"
                )

    def refuse_totals(self, name: str) -> None:
        """Refuse a row that a column of names labels as a total."""
        texts = self.texts(name)
        for row in np.flatnonzero(flags(pc.match_substring_regex(texts, TOTAL_LABEL)))[:1]:
            raise InputError(
                f"{self.at(row)}: {quoted(texts[row].as_py())} looks like a summary of other rows. Delete "
                "the row or, if that is a real name, add a word to it"
            )

    def texts(self, name: str, required: bool = True) -> pa.Array:
        """Return a column as text, with null for an empty cell."""
        texts = as_text(self._cells[name].combine_chunks())
        for row in np.flatnonzero(flags(texts.is_null()))[: int(required)]:
            raise InputError(f"{self.at(row)}: {quoted(name)} is empty")
        return texts

    def numbers(self, name: str, low: float = 0.0, high: float = math.inf, required: bool = True) -> Floats:
        """Return a column of numbers from `low` to `high`, with NaN for an empty cell."""
        cells = self._cells[name].combine_chunks()
        numbers, unread = self._numbers.read(cells if is_number_type(cells) else as_text(cells), self._lines)
        allowed = (
            f" from {low:g} to {high:g}" if high < math.inf else f", at least {low:g}" * (low > -math.inf)
        )
        self._refuse(
            name,
            unread | (numbers < low) | (numbers > high),
            f"a finite number{allowed}" + ", or empty" * (not required),
        )
        if required:
            self._refuse(name, np.isnan(numbers), f"a finite number{allowed}")
        return numbers

    def is_numeric(self, name: str) -> bool:
        """Return whether most of a column's cells that are not empty hold numbers."""
        cells = self._cells[name].combine_chunks()
        numbers, unread = self._numbers.read(cells if is_number_type(cells) else as_text(cells), self._lines)
        return bool(np.isfinite(numbers).sum() > unread.sum())

    def seconds(self, name: str) -> Floats:
        """Return a column of seconds, or of dates as seconds from 1970."""
        cells = self._cells[name].combine_chunks()
        is_text = "string" in str(cells.type)
        times, unread = self._times.read(as_text(cells) if is_text else cells, self._lines)
        self._refuse(name, unread | np.isnan(times), "a number of seconds or a date")
        if not self._times.dated and not self._in_seconds:
            is_serial = _SERIALS[0] < times.min() and times.max() < min(_SERIALS[1], times.min() + 400)
            if is_serial or times.max() > _LAST_SECOND:
                other = (
                    'days from a spreadsheet (time_format="excel")'
                    if is_serial
                    else "a finer unit (divide it)"
                )
                raise InputError(
                    f"{self.at(0)}: {quoted(name)} is {times[0]:.15g}, which may be seconds "
                    f'(time_format="seconds") or {other}'
                )
        return times

    def _refuse(self, name: str, rows: np.ndarray, needed: str) -> None:
        for row in np.flatnonzero(rows)[:1]:
            cell = self._cells[name][row].as_py()
            shown = "empty" if cell in (None, "") else quoted(cell) if isinstance(cell, str) else cell
            raise InputError(f"{self.at(row)}: {quoted(name)} is {shown}, and must be {needed}")

    def _whole_rows(self, batch: pa.Table) -> pa.Table:
        if "note" in batch.column_names:
            for line in batch["line"].filter(batch["misshapen"].is_valid())[:1]:
                raise InputError(f"{self._source.at(line.as_py())} has more or fewer cells than the header")
            batch = batch.filter(~flags(batch["note"].combine_chunks()))
        batch = batch.select([*(f"column {at}" for at in range(len(self.names))), "line"])
        filled = np.zeros(len(batch), bool)
        for cells in batch.columns[:-1]:
            if not filled.all():
                filled |= flags(as_text(cells.combine_chunks()).is_valid())
        return batch.append_column("filled", pa.array(filled))


def _as_frame(data: Any, what: str) -> Any:
    if isinstance(data, Mapping | list):
        import pandas as pd

        try:
            return pd.DataFrame(data)
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} cannot be made a table: {error}") from None
    if not (hasattr(data, "columns") and hasattr(data, "iloc")) and not hasattr(data, "__fspath__"):
        if not isinstance(data, str):
            raise InputError(
                f"{what} is a {type(data).__name__}: give a DataFrame, a dict of columns or a file's path"
            )
    return data


def _header_of(data: Any, keys: Sequence[str], settings: Mapping[str, Any]) -> tuple[Layout, Source]:
    """Return a layout that finds the header, and the table opened with it."""
    for key in keys:
        try:
            with open_source(data, layout := Layout(auction=None, bid=key, **settings)) as source:
                return layout, source
        except InputError as error:
            if "has no column" not in str(error):
                raise
    with open_source(data, layout := Layout(auction=None, bid=1, **{"header": 1, **settings})) as source:
        return layout, source
