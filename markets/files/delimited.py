"""CSV, TSV and their kin. Arrow parses each stretch whose lines are all whole rows, and `csv` the others."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from gavelsim.simulator import InputError

from .headers import (
    HEAD_ROWS,
    Header,
    Row,
    TooWide,
    check_width,
    filled,
    find_header,
    likeliest_header,
    named_columns,
    names_found,
)
from .layout import FIELD_LIMIT, Layout
from .source import Source, gather

LINE_LIMIT = 16 * 2**20
"""The most characters in a line."""

STRETCH = 4 * 2**20
_HEAD_CHARACTERS = 2**20

# Where two fit, the earlier is meant: in "1;2,5" the comma is a decimal mark.
_SEPARATORS = "\t;|, "


def open_delimited(text: TextIO, name: str, layout: Layout) -> Source:
    """Find the separator and the header, and start reading."""
    head = _head(text, name, layout.header or 0)
    separator = layout.separator or _separator(head, layout, name)
    rows = list(_rows(head, separator, 0, name, strict=False))
    header = find_header(rows, layout, name)
    start = next((line for line, _ in rows if line > max(header.line, header.above)), len(head) + 1)
    batches = _batches("".join(head[start - 1 :]), text, start, separator, header, name)
    return Source(name, header, batches, decimal_point=separator in ", ")


def whole_lines(text: TextIO, name: str) -> Iterator[str]:
    """Yield lines, and refuse an endless one before it fills memory."""
    while line := text.readline(LINE_LIMIT + 1):
        if len(line) > LINE_LIMIT:
            raise InputError(f"{name} has a line of more than {LINE_LIMIT:,} characters, which is the limit")
        yield line


def _head(text: TextIO, name: str, header: int) -> list[str]:
    """Return the first lines; fewer, if they are very long."""
    head, size = [], 0
    for line in islice(whole_lines(text, name), HEAD_ROWS + header):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) > header:
            break
    return head


def _separator(head: list[str], layout: Layout, name: str) -> str:
    """Return the separator that reveals the named columns or, with none named, splits most lines alike."""
    fits, too_wide = {}, None
    for separator in _SEPARATORS:
        rows: list[Row] = []
        try:
            rows.extend(_rows(head, separator, 0, name, strict=False))
        except InputError as error:  # the wrong separator can make a cell too long, or a row too wide
            too_wide = error if isinstance(error, TooWide) else too_wide
        fits[separator] = _fit(rows, layout)
    if too_wide and max(fits.values())[0] < max(len(named_columns(layout)), 1):
        raise too_wide
    # A space parts the words of any title, so it is the last resort.
    best = max(_SEPARATORS[:-1], key=fits.__getitem__)
    if not named_columns(layout):
        return " " if fits[" "] > fits[best] else best
    found, cells = fits[best]
    return " " if found < fits[" "][0] and (cells < 2 or fits[" "][0] == len(named_columns(layout))) else best


def _fit(rows: list[Row], layout: Layout) -> tuple[int, int]:
    if named_columns(layout):
        cells = likeliest_header(rows, layout)[1]
        return names_found(cells, layout), filled(cells)
    widths = Counter(len(cells) for _, cells in rows if filled(cells))
    width, count = max(widths.items(), key=lambda pair: pair[1], default=(0, 0))
    needed = max(map(int, layout.columns.values()))
    return width >= max(needed, 2) and 2 * count > widths.total(), width >= needed


def _rows(
    lines: Iterable[str], separator: str, before: int, name: str, strict: bool = True, stop: float = np.inf
) -> Iterator[Row]:
    """Yield the rows that start in the first `stop` lines."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    while (done := reader.line_num) < stop:
        try:
            cells = next(reader, None)
        except csv.Error as error:
            long = "field limit" in str(error)
            cause = (
                f"a cell is over the limit of {FIELD_LIMIT:,} characters" if long else "a quote is misplaced"
            )
            raise InputError(
                f"{name}, line {before + done + 1}: {cause}, or a quote is never closed"
            ) from None
        if cells is None:
            return
        check_width(len(cells), name, before + done + 1)
        yield before + done + 1, cells


def _batches(
    stretch: str, text: TextIO, line: int, separator: str, header: Header, name: str
) -> Iterator[pa.Table]:
    rest = whole_lines(text, name)
    while stretch := stretch + text.read(STRETCH) + next(rest, ""):
        if not stretch.endswith("\n"):
            stretch += "\n"
        table = _parse_regular(stretch, separator, header)
        if table is not None:
            yield table.append_column("line", pa.array(np.arange(line, line + len(table))))
            line += len(table)
        else:
            lines = list(io.StringIO(stretch))
            # A quoted cell may run on past the stretch.
            yield from gather(
                _rows(chain(lines, _noting(rest, lines)), separator, line - 1, name, stop=len(lines)), header
            )
            line += len(lines)
        stretch = ""


def _noting(lines: Iterator[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _parse_regular(stretch: str, separator: str, header: Header) -> pa.Table | None:
    """Parse lines at speed, if each is one row as wide as the header."""
    if '"' in stretch and (f'{separator} "' in stretch or _ends_inside_quotes(stretch, separator)):
        return None
    names = [str(position) for position in range(len(header.names))]
    wanted = {names[position]: pa.string() for position in header.positions.values()}
    data = stretch.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")):
        return None
    return pa.table({role: table[names[position]] for role, position in header.positions.items()})


def _ends_inside_quotes(stretch: str, separator: str) -> bool:
    last = stretch[stretch.rfind("\n", 0, -1) + 1 :]
    try:
        next(csv.reader([last], delimiter=separator, strict=True))
    except csv.Error:
        return True
    return False
