"""Writing a run's table, or the result of a query, to a file."""

import json
import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from gavelsim.simulator import InputError, Run, open_run
from gavelsim.simulator.model.text import printable

if TYPE_CHECKING:
    import duckdb
    import pyarrow as pa

__all__ = ["export"]

SHEET_ROW_LIMIT = 1_048_575
SHEET_CELL_LIMIT = 32_767

_BATCH_ROWS = 65_536
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"


def export(
    run: Run | str | PathLike[str],
    table: str,
    path: str | PathLike[str],
    *,
    overwrite: bool = False,
    verbatim: bool = False,
    skip: int = 0,
) -> int:
    """Write a table or a query's result to a file, in bounded memory, and return how many rows it has.

    Args:
        run: A run, or its folder.
        table: A table's name, or a query. `by_advertiser`, `by_day`, `by_advertiser_day` and the like name
            the tables of `ad_results`.
        path: The file, whose name ends in .csv, .parquet or .xlsx. It appears whole or not at all.
        overwrite: Whether to replace a file that exists.
        verbatim: In a CSV file, leave out the apostrophe that stops a spreadsheet from running text that
            starts with =, +, - or @ as a formula.
        skip: How many days to leave out at the start of a table of `ad_results`.
    """
    import duckdb
    import pyarrow as pa

    from gavelsim.simulator.log.disk import replacing

    run = run if isinstance(run, Run) else open_run(run)
    target = Path(path).expanduser()
    _check_target(target, run, overwrite)
    with run.connect(table) as connection:
        try:
            reader = _relation(connection, run, table, skip).to_arrow_reader(_BATCH_ROWS)
            with replacing(target) as file:
                return _WRITERS[target.suffix.lower()](reader, file, verbatim)
        except (duckdb.Error, pa.ArrowException) as error:
            raise InputError(f"the query failed: {error}") from None
        except OSError as error:
            raise InputError(f"cannot write {target}: {error.strerror or error}") from None


def _check_target(target: Path, run: Run, overwrite: bool) -> None:
    if target.suffix.lower() not in _WRITERS:
        raise InputError(f"{target.name} names no format: it must end in {', '.join(_WRITERS)}")
    if run.path is not None and target.resolve().parent in [run.path / name for name in run.tables]:
        raise InputError(f"{target.parent} holds one of the run's own tables: export to another folder")
    if target.exists() and not overwrite:
        raise InputError(
            f"{target} exists: choose another name, or replace it with --overwrite (overwrite=True)"
        )


def _relation(
    connection: "duckdb.DuckDBPyConnection", run: Run, table: str, skip: int
) -> "duckdb.DuckDBPyRelation":
    import duckdb

    if re.fullmatch(r"by(_[a-z]+)+", table):
        from .advertising import ad_results

        return connection.from_df(ad_results(run, skip).by(*table.split("_")[1:]))
    if skip:
        raise InputError("skip applies only to advertisers' results, such as by_advertiser or by_day")
    if table in run.tables or table in run.manifest["parts"] or table == "events":
        return connection.table(table)
    if len(table.split()) < 2:
        names = run.tables + ["by_advertiser", "by_day", "by_advertiser_day"] * bool(run.manifest.get("day"))
        raise InputError(f'the run has no table "{table}"; its tables are {", ".join(names)}')
    if [statement.type for statement in connection.extract_statements(table)] != [
        duckdb.StatementType.SELECT
    ]:
        raise InputError("export takes one query that returns rows, such as: select * from bids")
    return connection.sql(table)


def _write_parquet(reader: "pa.RecordBatchReader", file: BinaryIO, verbatim: bool) -> int:
    import pyarrow.parquet

    names = reader.schema.names
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f'the query has two columns called "{twice[0]}": rename one with `as`')
    with pyarrow.parquet.ParquetWriter(file, reader.schema) as writer:
        return _write_each(reader, writer.write_batch)


def _write_csv(reader: "pa.RecordBatchReader", file: BinaryIO, verbatim: bool) -> int:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    def guarded(column: "pa.Array") -> "pa.Array":
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        return pc.replace_substring_regex(column, _FORMULA, r"'\1") if is_text and not verbatim else column

    names = guarded(pa.array(reader.schema.names)).to_pylist()

    def write(batch: "pa.RecordBatch", header: bool = False) -> None:
        table = pa.table([guarded(_flat(column)) for column in batch.columns], names)
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=header))

    write(pa.RecordBatch.from_pylist([], reader.schema), header=True)
    return _write_each(reader, write)


def _write_xlsx(reader: "pa.RecordBatchReader", file: BinaryIO, verbatim: bool) -> int:
    import openpyxl

    batches = list(_within_a_sheet(reader))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("gavelsim")
    sheet.append([_cell(sheet, name) for name in reader.schema.names])

    def write(batch: "pa.RecordBatch") -> None:
        for row in zip(*(_flat(column).to_pylist() for column in batch.columns), strict=True):
            sheet.append([_cell(sheet, value) for value in row])

    try:
        return _write_each(batches, write)
    finally:
        book.save(file)  # which also removes the library's temporary file


def _within_a_sheet(reader: "pa.RecordBatchReader") -> Iterator["pa.RecordBatch"]:
    rows = 0
    for batch in reader:
        rows += len(batch)
        if rows > SHEET_ROW_LIMIT:
            raise InputError(
                f"a sheet holds {SHEET_ROW_LIMIT:,} rows and there are more: use .csv or .parquet"
            )
        yield batch


def _cell(sheet: Any, value: Any) -> Any:
    """Return a value as a cell. Text is marked as text, so that it is never a formula, a number or a date."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if not _needs_text(value):
        return value
    text = ILLEGAL_CHARACTERS_RE.sub(lambda match: printable(match[0]), str(value))
    if len(text) > SHEET_CELL_LIMIT:
        raise InputError(
            f"a sheet's cell holds {SHEET_CELL_LIMIT:,} characters and one has more: use .csv or .parquet"
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type, cell.number_format = "s", "@"
    return cell


def _needs_text(value: Any) -> bool:
    """Whether a sheet would change a value. Its numbers have 15 digits, and its dates no zone."""
    if isinstance(value, int | Decimal):
        return abs(float(value)) >= 1e15 or Decimal(f"{float(value):.15g}") != value
    if isinstance(value, float):
        return not math.isfinite(value)
    return isinstance(value, str | bytes) or bool(getattr(value, "tzinfo", None))


def _flat(column: "pa.Array") -> "pa.Array":
    """Return a column that fits in cells: lists and records become JSON."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if not pa.types.is_nested(column.type):
        return column
    cells = [
        None if cell is None else json.dumps(cell, default=str, ensure_ascii=False)
        for cell in column.to_pylist()
    ]
    return pa.array(cells, pa.string())


def _write_each(batches: Any, write: Callable[["pa.RecordBatch"], None]) -> int:
    rows = 0
    for batch in batches:
        write(batch)
        rows += len(batch)
    return rows


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".xlsx": _write_xlsx}
