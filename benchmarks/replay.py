"""Replaying a large CSV file of bids, against a pandas script that finds the same total."""

import math
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import Row

from gavelsim.scenarios.replaying import replay

BIDS = 10_000_000


def write_bids(path: Path, bids: int) -> None:
    """Write auctions of five bids each, from 10,000 bidders."""
    generator = np.random.default_rng(1)
    names = pa.array([f"user{number}" for number in range(10_000)])
    columns = {
        "auction": 1_000_000 + np.arange(bids) // 5,
        "bidder": names.take(generator.integers(len(names), size=bids)),
        "bid": generator.uniform(0, 100, bids).round(2),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def with_pandas(path: Path) -> float:
    """Return the second-price revenue, counting each bidder's highest bid in an auction."""
    bids = pd.read_csv(path).sort_values(["auction", "bid"], ascending=[True, False])
    return bids.drop_duplicates(["auction", "bidder"]).groupby("auction").bid.nth(1).sum()


def with_gavelsim(path: Path, log: str) -> float:
    """Return the same total from a replay."""
    return replay(path, auction="auction", bidder="bidder", bid="bid", log=log).summary.revenue


def timed(function, *arguments) -> tuple[float, float]:
    """Return a total, and the least wall time of two calls."""
    times = []
    for _ in range(2):
        started = time.perf_counter()
        total = function(*arguments)
        times.append(time.perf_counter() - started)
    return total, min(times)


def replays(small: Path, large: Path) -> dict:
    """Time the replays, and find the peak memory of the process that runs them."""
    compiling = replay(small, auction="auction", bidder="bidder", bid="bid").summary.compile_seconds
    results = {log: timed(with_gavelsim, large, log) for log in ("series", "full")}
    results |= {"small": timed(with_gavelsim, small, "full"), "compiling": compiling}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return results | {"gigabytes": peak / 1e9}


def apart(function, *arguments):
    """Call a function in a new process, so that no job inherits another's memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.csv"), Path(folder, "large.csv")
        apart(write_bids, small, BIDS // 10)
        apart(write_bids, large, BIDS)
        expected, baseline = apart(timed, with_pandas, large)
        ours = apart(replays, small, large)
    for log in ("series", "full"):
        total, seconds = ours[log]
        agrees = math.isclose(total, expected, rel_tol=1e-12)
        yield Row(
            f"Replay 10 million bids from CSV, {log} log",
            f"{seconds:.1f} s" if agrees else f"a total of {total:,.2f}, not {expected:,.2f}",
            f"under pandas' {baseline:.1f} s",
            agrees and seconds < baseline,
            f"{ours['compiling']:.1f} s of compiling apart",
        )
    growth = ours["full"][1] / ours["small"][1]
    yield Row("Replay ten times the rows", f"{growth:.1f}× the time", "at most 12×", growth <= 12)
    yield Row("Replay's peak memory", f"{ours['gigabytes']:.2f} GB", "under 2 GB", ours["gigabytes"] < 2)
