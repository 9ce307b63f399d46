"""Replaying a large CSV file of bids, against a pandas script that finds the same total."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import Row, best_of, in_new_process, rates

from gavelsim.scenarios.replaying import replay

BIDS = 10_000_000
COLUMNS = {"auction": "auction", "bidder": "bidder", "bid": "bid"}


def write_bids(path: Path, bids: int, shuffled: bool = False) -> None:
    """Write auctions of five bids each, from 10,000 bidders."""
    generator = np.random.default_rng(1)
    names = pa.array([f"user{number}" for number in range(10_000)])
    columns = {
        "auction": 1_000_000 + (generator.permutation(bids) if shuffled else np.arange(bids)) // 5,
        "bidder": names.take(generator.integers(len(names), size=bids)),
        "bid": generator.uniform(0, 100, bids).round(2),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def with_pandas(path: Path) -> float:
    """Return the second-price revenue, counting each bidder's highest bid in an auction."""
    bids = pd.read_csv(path).sort_values(["auction", "bid"], ascending=[True, False])
    return bids.drop_duplicates(["auction", "bidder"]).groupby("auction").bid.nth(1).sum()


def with_gavelsim(path: Path) -> float:
    """Return the same total from a replay, which also writes a full log."""
    return replay(path, **COLUMNS).summary.revenue


def _against_pandas(path: Path, compiling: float) -> tuple[Row, float]:
    totals: list[float] = []
    runs = [
        (lambda _, total=total: totals.append(total(path)), BIDS) for total in (with_gavelsim, with_pandas)
    ]
    ours, theirs = (BIDS / rate for rate in rates(*runs, repeats=3))
    agrees = math.isclose(min(totals), max(totals), rel_tol=1e-12)
    row = Row(
        f"Replay 10 million bids from CSV, rows {path.stem}, full log",
        f"{ours:.1f} s" if agrees else f"totals from {min(totals):,.2f} to {max(totals):,.2f}",
        f"under pandas' {theirs:.1f} s",
        agrees and ours < theirs,
        f"{compiling:.1f} s of compiling apart",
    )
    return row, ours


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        small, grouped, shuffled = (Path(folder, f"{name}.csv") for name in ("small", "grouped", "shuffled"))
        write_bids(small, BIDS // 10)
        write_bids(grouped, BIDS)
        write_bids(shuffled, BIDS, shuffled=True)
        code = f"from replay import *; print(replay({str(shuffled)!r}, **COLUMNS).summary.compile_seconds)"
        _, megabytes, compiling = in_new_process(code)
        tenth = best_of(lambda: with_gavelsim(small), repeats=4)
        row, seconds = _against_pandas(grouped, float(compiling))
        yield row
        yield _against_pandas(shuffled, float(compiling))[0]
    growth = seconds / tenth
    yield Row("Replay ten times the rows", f"{growth:.1f}× the time", "at most 12×", growth <= 12)
    yield Row("Replay: peak memory, rows shuffled", f"{megabytes:,.0f} MB", "under 2 GB", megabytes < 2_000)
