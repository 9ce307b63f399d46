"""What experiments report where the truth is known, and whether their intervals cover it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from scipy import stats

from gavelsim.agents import FirstPrice, Pacing, SecondPrice, Truthful, autobidders
from gavelsim.markets import AdMarket, DrawnTraffic, PrivateValues
from gavelsim.scenarios import experiment
from gavelsim.simulator import Scenario

from .claim import Claim

TITLE = "Experiments"

SEEDS, DAYS, TRIALS = 8, 10, 100
ADVERTISERS = {
    "advertiser": ["acme", "bolt", "cord", "dune", "echo"],
    "value": [10, 12, 14, 16, 18],
    "conversion": 0.02,
    "budget": [300, 250, 200, 150, 100],
}


def error_of(row, quantity: str) -> float:
    return (row[f"{quantity}_high"] - row[quantity]) / stats.t.ppf(0.975, SEEDS - 1)


def binding_budgets() -> Iterator[Claim]:
    market = AdMarket(ADVERTISERS, DrawnTraffic(10_000))
    control = Scenario(market, FirstPrice(), autobidders(market, shading=False))
    designs = {"traffic": {}, "budget": {}, "time": {}, "daily": {"by": "time", "slot": 86_400}}
    rows = experiment(
        control, replace(market, lift=1.1), market.requests(DAYS), seeds=SEEDS, designs=designs, workers=1
    ).relative
    rows = rows[rows.metric == "revenue"].set_index("design")
    setting = "First price, all budgets binding, values up 10%: the true effect on revenue"
    for statement, design, quantity, expected, low, high in [
        (setting, "traffic", "truth", "0", -0.001, 0.001),
        ("What a traffic split reports there", "traffic", "estimate", "about +10%", 0.09, 0.11),
        ("A budget split", "budget", "estimate", "0", -0.01, 0.01),
        ("A time split by hours, which share a day's budget", "time", "estimate", "0 to +10%", 0.0, 0.1),
        ("A time split by days, which share none", "daily", "estimate", "0", -0.01, 0.01),
    ]:
        ours, error = rows[quantity][design], error_of(rows.loc[design], quantity)
        yield Claim(statement, "Closed form", expected, f"{ours:+.2%}", f"{error:.2%}", low <= ours <= high)


def no_interference() -> Iterator[Claim]:
    control = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Truthful()] * 2)
    rows = experiment(control, SecondPrice(0.5), 500_000, seeds=SEEDS, metrics="revenue", workers=1).absolute
    for _, row in rows.iterrows():
        error = error_of(row, "estimate")
        yield Claim(
            f"Two truthful uniform bidders: a {row.design} split finds the gain from a reserve of ½",
            "Myerson (1981)",
            "1/12 = 0.0833",
            f"{row.estimate:.4f}",
            f"{error:.4f}",
            abs(row.estimate - 1 / 12) <= 4 * error,
        )


def coverage() -> Iterator[Claim]:
    paced = Scenario(PrivateValues(stats.uniform()), FirstPrice(), [Pacing(4, 20)] * 2)
    covered = tried = 0
    for trial in range(TRIALS):
        seeds = range(3 * trial, 3 * trial + 3)
        rows = experiment(paced, paced, 100, seeds=seeds, metrics="revenue", workers=1).relative
        covered += ((rows.estimate_low <= 0) & (rows.estimate_high >= 0)).sum()
        tried += len(rows)
    share = covered / tried
    yield Claim(
        f"In {TRIALS} A/A tests of 3 seeds with pacing bidders, the three designs' 95% intervals cover 0",
        "gavelsim",
        "91% to 99%",
        f"{share:.1%}",
        f"{math.sqrt(share * (1 - share) / tried):.1%}",
        0.91 <= share <= 0.99,
    )


def claims() -> Iterator[Claim]:
    yield from binding_budgets()
    yield from no_interference()
    yield from coverage()
