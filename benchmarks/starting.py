"""Starting up: whole commands, from start to finish, each in a new process."""

import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from timing import Row, seconds

PYTHON, GAVELSIM = [sys.executable, "-c"], [str(Path(sys.executable).with_name("gavelsim"))]
EBAY = Path(__file__).resolve().parents[2] / "shared" / "data" / "ebay.csv"

_SCRIPT = (
    "from gavelsim.scenarios.catalog import load_scenario;"
    "load_scenario('second-price').run(1000, 1, engine='{}').summary.revenue"
)
_WITH_PANDAS = """
import sys, pandas
bids = pandas.read_csv(sys.argv[1], keep_default_na=False).sort_values("bid", ascending=False)
revenue = bids.drop_duplicates(["auctionid", "bidder"]).groupby("auctionid").bid.nth(1).sum()
print(f"{revenue:,.2f}")
"""


def _output(command: list[str], cache: str) -> str:
    # An installed package has its bytecode, so a checkout is allowed it too.
    settings = {"GAVELSIM_CACHE": cache, "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.check_output(command, env=os.environ | settings, text=True)


def _compare(work: str, ours: list[str], baseline: str, theirs: list[str], most: float, cache: str) -> Row:
    """Time two commands in turn, once each has run."""
    runs = [functools.partial(_output, command, cache) for command in (ours, theirs)]
    _, *later = ([seconds(run) for run in runs] for _ in range(8))
    mine, other = map(min, zip(*later, strict=True))
    note = f"{mine:.2f} against {other:.2f} s"
    return Row(work, f"{mine / other:.2f}× {baseline}", f"{most:g}×", mine <= most * other, note)


def _like_ebay(path: Path) -> Path:
    """Write as many bids as the eBay file has, in as many auctions, with about half of them repeats."""
    generator, bids = np.random.default_rng(1), 10_681
    auctions = np.sort(generator.integers(628, size=bids))
    columns = {
        "auctionid": 1_638_000_000 + auctions,
        "bid": generator.lognormal(5, 1, bids).round(2),
        "bidtime": generator.uniform(0, 7, bids).round(6),
        "bidder": [f"user{number}" for number in 5 * auctions + generator.integers(11, size=bids)],
        **{name: generator.integers(500, size=bids) for name in ("bidderrate", "openbid", "price")},
        "item": "Cartier wristwatch",
        "auction_type": "7 day auction",
    }
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def _replay(cache: str) -> Row:
    path = EBAY if EBAY.exists() else _like_ebay(Path(cache, "generated.csv"))
    ours = [*GAVELSIM, "replay", str(path), "--auction", "auctionid", "--bid", "bid", "--bidder", "bidder"]
    theirs = [*PYTHON, _WITH_PANDAS, str(path)]
    work, total = f"A second replay of 10,681 bids, `{path.name}`", _output(theirs, cache).strip()
    if total not in _output(ours, cache).split():
        return Row(work, f"a total other than pandas' {total}", "2×", False)
    return _compare(work, ours, "a pandas script", theirs, 2, cache)


def measure() -> Iterator[Row]:
    run, numpy, stats = (
        [*GAVELSIM, "run", "second-price"],
        [*PYTHON, "import numpy"],
        [*PYTHON, "import scipy.stats"],
    )
    auto, messages = ([*PYTHON, _SCRIPT.format(engine)] for engine in ("auto", "messages"))
    with tempfile.TemporaryDirectory() as cache:
        yield _compare("`gavelsim --help`", [*GAVELSIM, "--help"], "importing NumPy", numpy, 2, cache)
        # It picks the message engine, so the 5% is for noise.
        yield _compare("A 1,000-round script", auto, "its time on messages", messages, 1.05, cache)
        first = seconds(lambda: _output(run, cache))
        yield Row("A first `gavelsim run second-price`", f"{first:.1f} s", "", True, "It compiles")
        yield _compare(
            "A second `gavelsim run second-price`", run, "importing `scipy.stats`", stats, 2, cache
        )
        yield _replay(cache)
