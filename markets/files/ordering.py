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

# DuckDB ranks NaN above every number, so `min` passes over a missing time.
_SORTED = """
    select rows.* from rows
    left join (select auction, min(time) as opens, min(line) as starts from runs group by auction)
    using (auction)
    order by opens, starts, line
"""

Auctions = tuple[pa.Table, Ints]
"""The rows of some whole auctions, and the row at which each starts."""


def in_order(batches: Iterable[pa.Table]) -> Iterator[Auctions]:
    """Yield auctions by their earliest time, and then by their first line."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="gavelsim-") as folder, ExitStack() as stack:
        rows, runs = Path(folder, "rows"), Path(folder, "runs")
        chronological = _spool(_runs(batches), rows, runs)
        if not rows.exists():
            return

        def read(path: Path) -> Any:
            return pa.ipc.open_stream(stack.enter_context(pa.OSFile(str(path))))

        settings: dict[str, Any] = {"memory_limit": _SORT_MEMORY, "temp_directory": folder, "threads": 2}
        with duckdb.connect(config=settings) as database:
            database.execute(
                "set enable_progress_bar = false; set disabled_optimizers = 'build_side_probe_side'"
            )
            database.register("runs", read(runs))
            scattered = database.sql("select count(*) > count(distinct auction) from runs").fetchall()[0][0]
            ordered = read(rows)
            if scattered or not chronological:
                database.register("runs", read(runs))
                database.register("rows", ordered)
                ordered = database.sql(_SORTED).to_arrow_reader(BATCH_ROWS)
            yield from _runs(pa.Table.from_batches([batch]) for batch in ordered)


def _spool(auctions: Iterable[Auctions], rows: Path, runs: Path) -> bool:
    """Write the rows, and the first line and time of each run of them. Return whether times never fall."""
    chronological, latest = True, -np.inf
    with ExitStack() as stack:
        writers: list[Any] = []
        for table, starts in auctions:
            timed = "time" in table.column_names
            times = np.fmin.reduceat(table["time"].to_numpy(), starts) if timed else np.zeros(len(starts))
            chronological &= bool(np.all(np.diff(times, prepend=latest) >= 0))
            latest = times[-1]
            parts = {
                rows: table,
                runs: table.select(["auction", "line"]).take(starts).append_column("time", [times]),
            }
            writers = writers or [
                stack.enter_context(pa.ipc.new_stream(str(path), part.schema)) for path, part in parts.items()
            ]
            for writer, part in zip(writers, parts.values(), strict=True):
                writer.write_table(part)
    return chronological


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
