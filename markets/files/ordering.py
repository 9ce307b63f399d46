"""Bringing each auction's rows together, and the auctions into order, in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gavelsim.simulator import InputError, Ints

from .layout import AUCTION_ROW_LIMIT
from .source import BATCH_ROWS
from .text import quoted

_SORT_MEMORY = "768MB"

_SCATTERED = "select count(*) > count(distinct auction) from runs"

# DuckDB ranks NaN above every number, so `min` passes over a missing time.
_STARTS = "create table starts as select auction, min(line) first_line, {opens} opens from runs group by 1"
_SORTED = "select rows.* from rows left join starts using (auction) order by {opens} first_line, line"

Auctions = tuple[pa.Table, Ints]
"""The rows of some whole auctions, and the row at which each starts."""


def in_order(batches: Iterable[pa.Table]) -> Iterator[Auctions]:
    """Yield auctions by their earliest time, and then by their first line."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="gavelsim-") as folder, ExitStack() as stack:
        rows, runs = Path(folder, "rows"), Path(folder, "runs")
        may_be_in_order = _spool(_runs(batches), rows, runs)
        if not rows.exists():
            return

        def read(path: Path) -> Any:
            return pa.ipc.open_stream(stack.enter_context(pa.OSFile(str(path))))

        settings: dict[str, Any] = {"memory_limit": _SORT_MEMORY, "temp_directory": folder, "threads": 2}
        with duckdb.connect(config=settings) as database:
            database.execute("set enable_progress_bar = false")
            database.execute("set disabled_optimizers = 'build_side_probe_side'")
            database.register("runs", read(runs))
            ordered = read(rows)
            if not may_be_in_order or database.sql(_SCATTERED).fetchall()[0][0]:
                timed = "time" in ordered.schema.names
                database.register("runs", read(runs))
                database.register("rows", ordered)
                database.execute(_STARTS.format(opens="min(time)" if timed else "null"))
                ordered = database.sql(_SORTED.format(opens="opens," * timed)).to_arrow_reader(BATCH_ROWS)
            yield from _runs(pa.Table.from_batches([batch]) for batch in ordered)


def _spool(auctions: Iterable[Auctions], rows: Path, runs: Path) -> bool:
    """Write the rows, and each run's first line and time. Return False if they are plainly out of order."""
    may_be_in_order, latest = True, -np.inf
    with ExitStack() as stack:
        writers: list[Any] = []
        for table, starts in auctions:
            heads = table.select(["auction", "line"]).take(starts)
            if "time" in table.column_names:
                times = np.fmin.reduceat(table["time"].to_numpy(), starts)
                heads = heads.append_column("time", [times])
                may_be_in_order &= bool(np.all(np.diff(times, prepend=latest) >= 0))
                latest = times[-1]
            if not writers:
                may_be_in_order &= len(heads["auction"].unique()) == len(heads)
                parts = ((rows, table), (runs, heads))
                writers = [
                    stack.enter_context(pa.ipc.new_stream(str(path), part.schema)) for path, part in parts
                ]
            for writer, part in zip(writers, (table, heads), strict=True):
                writer.write_table(part)
    return may_be_in_order


def _runs(batches: Iterable[pa.Table]) -> Iterator[Auctions]:
    """Cut batches anew, so that no run of adjacent rows from one auction is split."""
    held = None
    for batch in batches:
        table = batch if held is None else pa.concat_tables([held, batch]).combine_chunks()
        ids = table["auction"].combine_chunks()
        changes = pc.not_equal(ids[1:], ids[:-1]).to_numpy(zero_copy_only=False)
        starts = np.concatenate([[0], np.flatnonzero(changes) + 1])
        sizes = np.diff(starts, append=len(table))
        if sizes.max() > AUCTION_ROW_LIMIT:
            raise InputError(
                f"auction {quoted(ids[starts[sizes.argmax()]])} has more than {AUCTION_ROW_LIMIT:,} rows, "
                "which is the limit: is the auction column the right one?"
            )
        if len(starts) > 1:
            yield table[: starts[-1]], starts[:-1]
        held = table[starts[-1] :]
    if held is not None:
        yield held, np.zeros(1, np.int64)
