"""Spreadsheets: xlsx, and the older xls."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import IO, Any

from gavelsim.simulator import InputError

from .headers import HEAD_ROWS, Row, find_header, likeliest_header, named_columns, names_found
from .layout import Layout
from .source import Source, gather
from .text import LOST_DIGITS, option, quoted

Sheet = Callable[[], Iterable[Sequence[Any]]]
"""Gives a sheet's rows, from the top."""


def open_xlsx(file: IO[bytes], name: str, layout: Layout) -> Source:
    """Start reading the sheet that has the columns."""
    import openpyxl

    def rows(sheet: Any) -> Any:
        sheet.reset_dimensions()  # some programs state a size that cuts the table short
        return sheet.values

    with warnings.catch_warnings(action="ignore"):  # about styles and other things that are not read
        sheets = openpyxl.load_workbook(file, True, data_only=True).worksheets
    return _open_sheet({sheet.title: partial(rows, sheet) for sheet in sheets}, name, layout)


def open_xls(file: IO[bytes], name: str, layout: Layout) -> Source:
    """Start reading the sheet that has the columns."""
    import xlrd

    book = xlrd.open_workbook(file_contents=file.read(), logfile=io.StringIO(), ragged_rows=True)
    # The format holds each of these as a number.
    readers = {
        xlrd.XL_CELL_DATE: partial(xlrd.xldate_as_datetime, datemode=book.datemode),
        xlrd.XL_CELL_BOOLEAN: bool,
        xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get,
    }

    def rows(sheet: Any) -> Iterator[list[Any]]:
        for row in sheet.get_rows():
            yield [readers[cell.ctype](cell.value) if cell.ctype in readers else cell.value for cell in row]

    return _open_sheet({sheet.name: partial(rows, sheet) for sheet in book.sheets()}, name, layout)


def _open_sheet(sheets: Mapping[str, Sheet], name: str, layout: Layout) -> Source:
    if layout.sheet is not None and layout.sheet not in sheets:
        raise InputError(f"{name} has no sheet {quoted(layout.sheet)}; its sheets are {', '.join(sheets)}")
    heads = {
        title: list(islice(_numbered(sheet), HEAD_ROWS + (layout.header or 0)))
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
    rows = islice(_numbered(sheets[title]), max(header.line, header.above), None)
    return Source(name, header, gather(rows, header, ragged=True), "row", decimal_point=False)


def _numbered(sheet: Sheet) -> Iterator[Row]:
    for line, cells in enumerate(sheet(), 1):
        # A spreadsheet keeps 15 digits of any number, whole or not.
        yield (
            line,
            [float(cell) if type(cell) is int and abs(cell) >= LOST_DIGITS else cell for cell in cells],
        )
