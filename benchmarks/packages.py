"""Package auctions: finding the winners, and their payments."""

import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from baselines import plain_simpy
from engines import runner
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp
from timing import Row, rates

from gavelsim.agents import CoreSelecting, PackageVCG, Truthful
from gavelsim.agents.packages.program import _WHOLE
from gavelsim.markets import GSVM
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.scenarios.replaying import replay_scenario
from gavelsim.simulator import Mechanism, Scenario

GSVM_FILE = Path(__file__).resolve().parents[2] / "shared" / "data" / "gsvm_seed1.cats"

# `milp` gets our settings of HiGHS. Presolve only slows it here, and without that there are no restarts.
_TUNED = {name: value for name, value in _WHOLE.items() if name != "mip_allow_restart"} | {"presolve": False}


def cold_vcg(bids: pd.DataFrame) -> Callable[[], float]:
    """Return a function that finds VCG's revenue: one program for all bids, and one without each winner."""
    goods = bids.goods.reset_index(drop=True).explode()
    owners, prices = pd.factorize(bids.bidder)[0], bids.price.to_numpy()
    holds = sparse.csc_array((np.ones(len(goods)), (pd.factorize(goods)[0], goods.index)))
    makes = sparse.csc_array((np.ones(len(bids)), (owners, np.arange(len(bids)))))
    matrix = sparse.vstack([holds, makes], format="csc")

    def winners(rows: Any) -> Any:
        limits = {"bounds": Bounds(0, 1), "constraints": LinearConstraint(matrix[:, rows], ub=1)}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Unrecognized options")  # it passes them on to HiGHS
            return rows[milp(-prices[rows], integrality=1, options=dict(_TUNED), **limits).x > 0.5]

    def revenue() -> float:
        won = winners(np.arange(len(bids)))
        without = [prices[winners(np.flatnonzero(owners != owners[row]))].sum() for row in won]
        return sum(without) - (len(won) - 1) * prices[won].sum()

    return revenue


def _once(scenario: Scenario, mechanism: Mechanism) -> Callable[[int], float]:
    """Return a function that runs one auction on the message engine, from start to revenue."""
    return lambda _: (
        replace(scenario, mechanism=mechanism).run(1, 1, log="series", engine="messages").summary.revenue
    )


def _against_milp(name: str, scenario: Scenario, solvers: dict[str, float], repeats: int) -> Iterator[Row]:
    """Time VCG under each solver, against the programs alone. A solver's target is 0 if it has none."""
    run = scenario.run(1, 1, engine="messages")
    baseline, revenues = cold_vcg(run.table("packages")), [run.summary.revenue]
    functions = [*(_once(scenario, PackageVCG(solver=solver)) for solver in solvers), lambda _: baseline()]
    *ours, theirs = rates(*((lambda _, f=f: revenues.append(f(1)), 1) for f in functions), repeats=repeats)
    assert np.allclose(revenues, revenues[0], rtol=1e-9)
    for (solver, target), rate in zip(solvers.items(), ours, strict=True):
        yield Row(
            f"VCG on {name}" + ', with `solver="highs"`' * (solver == "highs"),
            f"{rate / theirs:.3g}× solving each program cold with `milp`",
            f"{target}×" if target else "",
            rate / theirs >= target,
            f"{1 / rate:.3g} s against {1 / theirs:.3g} s",
        )


def stretches(bidders: int = 220, goods: int = 256, choices: int = 5) -> pd.DataFrame:
    """Return bids on stretches of a row of goods. Each bidder would take any of a few that overlap."""
    random, rows = np.random.default_rng(1), []
    common = random.uniform(1, 100, goods)
    for bidder in range(bidders):
        own, size = common * random.uniform(0.5, 1.5, goods), random.choice([1, 2, 3, 4, 6, 9, 14, 20])
        for first in random.integers(goods - size - choices) + np.arange(choices):
            wanted = range(first, first + size)
            rows.append((bidder, own[wanted].sum() * size**0.04, " ".join(map(str, wanted))))
    return pd.DataFrame(rows, columns=["bidder", "bid", "goods"])


def _many_goods() -> Iterator[Row]:
    scenario = replay_scenario(stretches(), bidder="bidder", bid="bid", goods="goods", one_auction=True)
    yield from _against_milp("1,100 bids for 256 goods", scenario, {"auto": 0}, 1)
    started = time.perf_counter()
    run = replace(scenario, mechanism=CoreSelecting()).run(1, 1)
    taken, winners = time.perf_counter() - started, run.table("packages").won.sum()
    yield Row("The core's payments for those bids", f"{taken:.3g} s", "", True, f"{winners} winners")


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
        name, scenario = "`gsvm_seed1.cats`", replay_scenario(GSVM_FILE)
    else:
        name, scenario = "a draw of GSVM", Scenario(GSVM(), PackageVCG(), [Truthful()] * 7)
    yield from _against_milp(name, scenario, {"auto": 2, "highs": 0}, 3)
    yield from _many_goods()
    yield _llg()
