"""The benchmarks of an ad market: the pacing equilibrium, the best liquid welfare, and hindsight."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from gavelsim.agents import Autobidder, SecondPrice, Truthful, best_liquid_welfare, pacing_equilibrium
from gavelsim.markets import PrivateValues
from gavelsim.scenarios import best_in_hindsight, load_scenario
from gavelsim.simulator import Scenario

from .claim import Claim

TITLE = "Benchmarks for ad markets"

_CONITZER = "Conitzer and others 2022"
_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def claims() -> Iterator[Claim]:
    yield _three_bidders()
    if (_DATA / "auctionnet_sample_fppe.csv").exists():
        yield _auctionnet()
    yield from _a_marketplace_day()
    yield _hindsight()


def _three_bidders() -> Claim:
    found = pacing_equilibrium([[8, 4, 2], [4, 6, 3], [2, 2, 4]], [4, 3, 10])
    multipliers, prices = (", ".join(f"{x:.9g}" for x in each) for each in (found.multipliers, found.prices))
    expected, ours = "multipliers 0.5, 0.5, 1; prices 4, 3, 4", f"multipliers {multipliers}; prices {prices}"
    statement = (
        "The first-price pacing equilibrium of values (8, 4, 2), (4, 6, 3), (2, 2, 4), budgets 4, 3, 10"
    )
    return Claim(statement, _CONITZER, expected, ours, "exact", ours == expected)


def _auctionnet() -> Claim:
    chances, advertisers, known = (
        pd.read_csv(_DATA / f"auctionnet_{name}.csv")
        for name in ("sample_pvalues", "advertisers", "sample_fppe")
    )
    found = pacing_equilibrium((chances.drop(columns="tick") * advertisers.cpa.to_numpy()).T, known.budget)
    expected = "revenue 35.730145; 45 paced"
    ours = f"revenue {found.revenue:.6f}; {(found.multipliers < 1).sum()} paced"
    statement = "The same, for 48 advertisers and 498 impressions from Alimama's AuctionNet"
    return Claim(statement, "the Eisenberg–Gale program", expected, ours, "exact", ours == expected)


def _a_marketplace_day() -> Iterator[Claim]:
    market = load_scenario("marketplace").market
    values, budgets = market.values(market.requests(1), seed=1), market.advertisers.budget.to_numpy()
    found = pacing_equilibrium(values, budgets)
    used = found.allocation @ found.prices / budgets
    off = max(np.abs(used[found.multipliers < 1] - 1).max(), used.max() - 1)
    yield Claim(
        "In a day of `marketplace` with one slot, every paced budget is spent, and none is overspent",
        _CONITZER,
        "to within 1e-9",
        f"to within {off:.0e}, with {(found.multipliers < 1).sum()} of 48 paced",
        "exact",
        off <= 1e-9,
    )
    best = best_liquid_welfare(values, budgets)
    yield Claim(
        "Its revenue is at least half of the best liquid welfare",
        "weak duality",
        "from 0.5 to 1",
        f"{found.revenue / best.bound:.4f} to {found.revenue / best.welfare:.4f}",
        "bounds",
        best.bound / 2 <= found.revenue <= best.bound,
    )


def _hindsight() -> Claim:
    scenario = Scenario(
        PrivateValues(stats.uniform()), SecondPrice(), [Autobidder(target_roas=1.5), Truthful()]
    )
    best = pd.Series(
        [best_in_hindsight(scenario.run(100_000, seed)).best_value[0] / 100_000 for seed in range(10)]
    )
    return Claim(
        "Against a uniform price, the best value in hindsight at a ROAS of 1.5 is √3/4 a round",
        "closed form",
        f"{3**0.5 / 4:.4f}",
        f"{best.mean():.4f}",
        f"{best.sem():.4f}",
        abs(best.mean() - 3**0.5 / 4) < 4 * best.sem(),
    )
