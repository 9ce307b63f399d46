"""What it costs to keep a run safe on disk, and to read it back."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from timing import Row, best_of, in_new_process, rates, seconds

from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import Scenario, open_run
from gavelsim.simulator.log import store

BIDS = 50_000_000
WORK = (("compiled", "series", 100_000_000), ("messages", "full", 100_000), ("compiled", "full", 10_000_000))

SHOW = """
import contextlib, os
from gavelsim.scenarios.cli import app
with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
    app(["show", {folder!r}, "--sql", {query!r}], standalone_mode=False)
"""


@contextlib.contextmanager
def unprotected() -> Iterator[None]:
    """Write the same files, with no checksum and no wait for the disk."""
    with mock.patch("os.fsync"), mock.patch.object(store, "Summing", return_value=None):
        yield


def _writing(scenario: Scenario, engine: str, log: str, rounds: int) -> Row:
    def timed(manner: contextlib.AbstractContextManager[None]) -> float:
        # The temporary folder may be in memory, where forcing costs nothing.
        with tempfile.TemporaryDirectory(dir=".") as folder, manner:
            return seconds(lambda: scenario.run(rounds, 1, folder, log, engine))

    scenario.run(100, 1, log=log, engine=engine)
    pairs = [(timed(contextlib.nullcontext()), timed(unprotected())) for _ in range(5)]
    safe, bare = map(min, zip(*pairs, strict=True))
    return Row(
        f"Forcing commits to disk, with checksums: {engine}, `log={log!r}`",
        f"{safe / bare - 1:+.1%} time",
        "under 5%",
        safe < 1.05 * bare,
        f"{rounds:,} rounds in {safe:.2f} s, against {bare:.2f} s",
    )


def measure() -> Iterator[Row]:
    scenario = load_scenario("second-price")
    for work in WORK:
        yield _writing(scenario, *work)
    with tempfile.TemporaryDirectory(dir=Path.cwd()) as folder:
        run = scenario.run(BIDS // len(scenario.bidders), 1, folder)
        size = sum(file.stat().st_size for file in run.path.rglob("*.parquet"))
        checking = best_of(lambda: open_run(folder).check())
        note = "Once for each table that an opened run reads"
        yield Row(f"Checking a log of {size / 1e9:.1f} GB", f"{checking:.2f} s", "", True, note)
        _, tenth, _ = in_new_process(SHOW.format(folder=folder, query=f"from bids limit {BIDS // 10}"))
        taken, whole, _ = in_new_process(SHOW.format(folder=folder, query="from bids"))
    yield Row(
        f'`show --sql "from bids"` on {BIDS:,} bids: peak memory',
        f"{whole:,.0f} MB",
        "under 1 GB",
        whole < 1_000,
        f"{tenth:,.0f} MB for a tenth of them. All print in {taken:.0f} s",
    )
    (rate,) = rates((lambda runs: [scenario.run(10, seed).summary for seed in range(runs)], 100))
    yield Row("A run of ten rounds, without `out`", f"{1e3 / rate:.1f} ms", "", True)
