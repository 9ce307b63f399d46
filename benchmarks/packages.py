"""Package auctions: finding the winners, and their payments."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from baselines import plain_simpy
from engines import runner
from scipy import sparse, stats
from scipy.optimize import Bounds, LinearConstraint, milp
from timing import Row, rates, seconds

from gavelsim.agents import CoreSelecting, PackageVCG, Truthful
from gavelsim.markets import GSVM
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.scenarios.replaying import replay_scenario
from gavelsim.simulator import Scenario

GSVM_FILE = Path(__file__).resolve().parents[2] / "shared" / "data" / "gsvm_seed1.cats"


def cold_vcg(bids: pd.DataFrame) -> Callable[[], float]:
    """Return a function that finds VCG's revenue: one program for all bids, and one without each winner."""
    goods = bids.goods.reset_index(drop=True).explode()
    owners, prices = pd.factorize(bids.bidder)[0], bids.price.to_numpy()
    holds = sparse.csc_array((np.ones(len(goods)), (pd.factorize(goods)[0], goods.index)))
    makes = sparse.csc_array((np.ones(len(bids)), (owners, np.arange(len(bids)))))
    matrix = sparse.vstack([holds, makes], format="csc")

    def winners(rows: Any) -> Any:
        limits = {"bounds": Bounds(0, 1), "constraints": LinearConstraint(matrix[:, rows], ub=1)}
        return rows[milp(-prices[rows], integrality=1, options={"mip_rel_gap": 0}, **limits).x > 0.5]

    def revenue() -> float:
        won = winners(np.arange(len(bids)))
        without = [prices[winners(np.flatnonzero(owners != owners[row]))].sum() for row in won]
        return sum(without) - (len(won) - 1) * prices[won].sum()

    return revenue


def against_milp(work: str, scenario: Scenario, target: float = 0, repeats: int = 3) -> Row:
    """Time a run of one auction from start to result, as Python, against the programs alone."""
    run = scenario.run(1, 1, engine="messages")
    baseline, found = cold_vcg(run.table("packages")), []
    ours, theirs = rates(
        (runner(scenario, "series", "messages"), 1), (lambda _: found.append(baseline()), 1), repeats=repeats
    )
    assert np.isclose(found[0], run.table("rounds").revenue[0], rtol=1e-9)
    return Row(
        work,
        f"{ours / theirs:.3g}× solving each program cold with `milp`",
        f"{target}×" if target else "",
        ours / theirs >= target,
        f"{1 / ours:.3g} s against {1 / theirs:.3g} s",
    )


def regions(bidders: int = 200, side: int = 16, seed: int = 1) -> pd.DataFrame:
    """Return bids on patches of a square of goods, in the manner of the regions of CATS."""
    random, rows = np.random.default_rng(seed), []
    common = stats.uniform(1, 99).rvs(side * side, random)
    for bidder in range(bidders):
        own, home = common * random.uniform(0.5, 1.5, side * side), random.integers(side, size=2)
        size = random.integers(2, 9)
        for _ in range(6):
            place, goods = home, set()
            while len(goods) < size:
                goods.add(int(place @ [side, 1]))
                place = (place + random.permutation([0, random.choice([-1, 1])])).clip(0, side - 1)
            rows.append((1, bidder, own[list(goods)].sum() + size**1.2, " ".join(map(str, sorted(goods)))))
    return pd.DataFrame(rows, columns=["auction", "bidder", "bid", "goods"])


def _llg() -> Row:
    ours, simpy = rates((runner(load_scenario("llg"), "series", "compiled"), 3_000_000), (plain_simpy, 5_000))
    return Row(
        "`llg`, with core-selecting payments and running totals",
        f"{ours / simpy:,.0f}× plain SimPy",
        "100×",
        ours / simpy >= 100,
        f"{ours:,.0f} against {simpy:,.0f} rounds a second",
    )


def measure() -> Iterator[Row]:
    if GSVM_FILE.exists():
        yield against_milp("VCG on `gsvm_seed1.cats`", replay_scenario(GSVM_FILE), 2)
    else:
        yield against_milp("VCG on a draw of GSVM", Scenario(GSVM(), PackageVCG(), [Truthful()] * 7), 2)
    yield _llg()
