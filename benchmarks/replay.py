"""Replaying a large CSV file of bids, against a pandas script that finds the same total."""

import json
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import Row, best_of, in_new_process

from gavelsim.scenarios.replaying import replay

BIDS = 10_000_000
REPEATS = {"grouped": 2, "shuffled": 2}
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


def timed(function: Callable[[Path], float], path: Path, repeats: int) -> tuple[float, float]:
    """Return a file's total, and the least time taken to find it."""
    totals = []
    seconds = best_of(lambda: totals.append(function(path)), repeats)
    return totals[0], seconds


def print_replays(folder: str) -> None:
    """Time a replay of each file, after one that compiles."""
    compiling = replay(Path(folder, "small.csv"), **COLUMNS).summary.compile_seconds
    repeats = {"small": 2, **REPEATS}
    times = {name: timed(with_gavelsim, Path(folder, f"{name}.csv"), n) for name, n in repeats.items()}
    print(json.dumps(times | {"compiling": compiling}))


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        write_bids(Path(folder, "small.csv"), BIDS // 10)
        baselines = {}
        for order, repeats in REPEATS.items():
            write_bids(Path(folder, f"{order}.csv"), BIDS, shuffled=order == "shuffled")
            baselines[order] = timed(with_pandas, Path(folder, f"{order}.csv"), repeats)
        _, megabytes, printed = in_new_process(f"import replay; replay.print_replays({folder!r})")
    ours = json.loads(printed)
    for order, (expected, baseline) in baselines.items():
        total, seconds = ours[order]
        agrees = math.isclose(total, expected, rel_tol=1e-12)
        yield Row(
            f"Replay 10 million bids from CSV, rows {order}, full log",
            f"{seconds:.1f} s" if agrees else f"a total of {total:,.2f}, not {expected:,.2f}",
            f"under pandas' {baseline:.1f} s",
            agrees and seconds < baseline,
            f"{ours['compiling']:.1f} s of compiling apart",
        )
    growth = ours["grouped"][1] / ours["small"][1]
    yield Row("Replay ten times the rows", f"{growth:.1f}× the time", "at most 12×", growth <= 12)
    yield Row("Replay: peak memory", f"{megabytes:,.0f} MB", "under 2 GB", megabytes < 2_000)
