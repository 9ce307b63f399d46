"""Sealed markets with two sides, and permits that trade."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from two_sided_cases import MCAFEE, bargaining, best_permit_plan, trade_reduction

from gavelsim.agents import PermitAuction, PermitTrading, Truthful
from gavelsim.markets import PermitMarket
from gavelsim.simulator import Scenario

from .claim import Claim
from .known_results import estimate

TITLE = "Two sides, and permits that trade"


def claims() -> Iterator[Claim]:
    """Measure each result afresh."""
    rounds = bargaining().run(2_000_000, 1).sql("select welfare, volume from rounds")
    setting, source = (
        "A uniform buyer and seller in the linear equilibrium",
        "Chatterjee and Samuelson (1983)",
    )
    yield estimate(f"{setting}: their gains", source, 9 / 64, rounds.welfare, "9/64 = 0.14063")
    yield estimate(f"{setting}: the chance of trade", source, 9 / 32, rounds.volume, "9/32 = 0.28125")
    for traders, expected in MCAFEE.items():
        runs = (
            trade_reduction(traders).start(100_000, seed, engine="compiled").finish() for seed in range(30)
        )
        shares = np.array([run.summary.welfare for run in runs]) / 100_000 / (traders**2 / (4 * traders + 2))
        yield Claim(
            f"Trade reduction's share of the best gains, with {traders} uniform traders a side",
            "McAfee (1992), recomputed",
            f"{expected:.1%}",
            f"{shares.mean():.2%}",
            f"{stats.sem(shares):.2%}",
            bool(abs(shares.mean() - expected) <= 4 * stats.sem(shares) + 0.0005),
        )
    yield from _independence()
    yield _banking()


def _independence() -> Iterator[Claim]:
    market = PermitMarket(stats.norm(100, 30), [31, 73, 157], penalty=200, entitlements=[6, 3, 1])
    auctioned, traded, kept = (
        Scenario(market, design, [Truthful()] * 3).run(1_000, 1).table("bids").firm_emitted
        for design in (PermitAuction(150), PermitTrading(150, free=1), PermitAuction(150, free=1))
    )
    source, gap, apart = "Coase (1960); Montgomery (1972)", (traded - auctioned).abs().max(), kept - auctioned
    statement = "Firms that resell free permits emit as under an auction: the largest gap in tonnes"
    yield Claim(statement, source, "0", f"{gap:.9f}", "exact", bool(gap < 1e-9))
    statement = "Without resale they do not: the mean gap"
    error = stats.sem(apart.abs().to_numpy().reshape(-1, 3).mean(axis=1))
    holds = bool(apart.abs().mean() > 4 * error)
    yield Claim(statement, source, "above 0", f"{apart.abs().mean():.1f}", f"{error:.1f}", holds)


def _banking() -> Claim:
    market = PermitMarket(100, [60, 140], penalty=500, bank_limit=1e9, tranches=50)
    scenario = Scenario(market, PermitTrading(230, decline=12), [Truthful()] * 2, discount=market.patience)
    best, _ = best_permit_plan(market, np.maximum(230 - 12 * np.arange(40), 0))
    share = scenario.run(40, 1).summary.discounted.welfare / best
    statement = "Firms that bank under a falling cap save as much as the best plan, from a linear program"
    return Claim(statement, "Rubin (1996)", "100%, to 0.05%", f"{share:.3%}", "exact", abs(share - 1) < 5e-4)
