"""Spreadsheets, JSON Lines, Parquet and DataFrames."""

import json
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any, TextIO

import numpy as np
import pyarrow as pa

from gavelsim.simulator import InputError

from .delimited import whole_lines
from .headers import (
    HEAD_ROWS,
    Header,
    Row,
    find_header,
    likeliest_header,
    loosely,
    named_columns,
    names_found,
)
from .layout import NUMBER_ROLES, Layout
from .source import BATCH_ROWS, Source, gather
from .text import LOST_DIGITS, cell_text, option, quoted

_KEYED_LINES = 10_000


def open_workbook(file: IO[bytes], name: str, layout: Layout) -> Source:
    """Start reading the sheet that has the columns."""
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles and other things that are not read
        sheets = {
            sheet.title: sheet for sheet in openpyxl.load_workbook(file, True, data_only=True).worksheets
        }
    if layout.sheet is not None and layout.sheet not in sheets:
        raise InputError(f"{name} has no sheet {quoted(layout.sheet)}; its sheets are {', '.join(sheets)}")
    heads = {
        title: list(islice(_sheet_rows(sheet), HEAD_ROWS + (layout.header or 0)))
        for title, sheet in sheets.items()
        if layout.sheet in (None, title)
    }
    found = {title: names_found(likeliest_header(head, layout)[1], layout) for title, head in heads.items()}
    fitting = [title for title in heads if heads[title] and found[title] == len(named_columns(layout))]
    if len(fitting) > 1:
        raise InputError(
            f"{name} has these columns on the sheets {', '.join(map(quoted, fitting))}: "
            f"choose one, as with {option('sheet', fitting[0])}"
        )
    title = fitting[0] if fitting else max(found, key=found.__getitem__)
    header = find_header(heads[title], layout, name)
    rows = islice(_sheet_rows(sheets[title]), max(header.line, header.above), None)
    return Source(name, header, gather(rows, header, ragged=True), "row", decimal_point=False)


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a size that cuts the table short
    for line, cells in enumerate(sheet.values, 1):
        # A spreadsheet keeps 15 digits of any number, whole or not.
        yield (
            line,
            [float(cell) if type(cell) is int and abs(cell) >= LOST_DIGITS else cell for cell in cells],
        )


def open_json_lines(text: TextIO, name: str, layout: Layout) -> Source:
    """Start reading a JSON object from each line. The keys of the first lines are the columns."""
    records = _records(text, name)
    head = list(islice(records, _KEYED_LINES))
    keys = list(dict.fromkeys(key for _, record in head for key in record))
    if not keys:
        raise InputError(f"{name} is empty")
    if not any(len({loosely(key) for key in record}) < len(record) for _, record in head):
        keys = list({loosely(key): key for key in reversed(keys)}.values())[::-1]
    header = Header.of(keys, layout, name)
    used = {position: keys[position] for position in header.positions.values()}

    def cells(record: dict[str, Any]) -> list[Any]:
        row = [None] * (max(used) + 1)
        for position, key in used.items():
            spellings = (each for each in record if loosely(each) == loosely(key) and each not in keys)
            row[position] = record[key] if key in record else record.get(next(spellings, key))
        return row

    rows = ((line, cells(record)) for line, record in chain(head, records))
    return Source(name, header, gather(rows, header, ragged=True))


def _records(text: TextIO, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, content in enumerate(whole_lines(text, name), 1):
        try:
            record = json.loads(content) if content.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"{name}, line {line}, is not a JSON object: JSON Lines has one on each line")
        yield line, record


def open_parquet(file: IO[bytes], name: str, layout: Layout) -> Source:
    """Start reading the wanted columns of a Parquet file."""
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
    names = parquet.schema_arrow.names
    header = Header.of(names, layout, name)
    wanted = {role: names[position] for role, position in header.positions.items()}
    batches = parquet.iter_batches(BATCH_ROWS, columns=list(set(wanted.values())), use_threads=False)
    tables = ({role: batch[column] for role, column in wanted.items()} for batch in batches)
    return Source(name, header, _numbered(tables), "row")


def open_frame(frame: Any, layout: Layout) -> Source:
    """Start reading a DataFrame. A named index counts as columns."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    header = Header.of(list(frame.columns), layout, "the DataFrame")
    tables = (
        {
            role: _from_pandas(frame.iloc[start : start + BATCH_ROWS, position], role in NUMBER_ROLES)
            for role, position in header.positions.items()
        }
        for start in range(0, len(frame), BATCH_ROWS)
    )
    return Source("the DataFrame", header, _numbered(tables), "row")


def _from_pandas(column: Any, number: bool) -> pa.Array:
    if column.dtype.kind in "biufM" or str(column.dtype).startswith("str"):
        return pa.array(column)
    cells = column.astype(object).where(column.notna(), None)
    return pa.array([cell_text(cell, number) for cell in cells], pa.string())


def _numbered(batches: Iterable[dict[str, pa.Array]]) -> Iterator[pa.Table]:
    line = 1
    for columns in batches:
        table = pa.table(columns)
        yield table.append_column("line", pa.array(np.arange(line, line + len(table))))
        line += len(table)
