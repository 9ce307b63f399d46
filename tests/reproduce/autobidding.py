"""Autobidders: closed forms, the pacing equilibrium, the marketplace, late results and wrong predictions."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from gavelsim.agents import (
    Autobidder,
    FirstPrice,
    PIDBidder,
    SecondPrice,
    Truthful,
    autobidders,
    pacing_equilibrium,
)
from gavelsim.markets import AdMarket, DrawnTraffic, PrivateValues, read_traffic
from gavelsim.scenarios.gallery import marketplace
from gavelsim.simulator import Link, Scenario

from .claim import Claim

TITLE = "Autobidders"

_UNIFORM, _DAY, _ROUNDS = stats.uniform(), 86_400, 1_000_000
_OURS = "a target of ours"


def claims() -> Iterator[Claim]:
    yield from _targets_at_second_price()
    yield from _shading()
    yield from _pacing_equilibria()
    yield from _marketplaces()
    yield _against_pid()
    yield _late_results()
    yield from _wrong_predictions()


def _summary(mechanism, bidders, distributions=_UNIFORM, rounds=_ROUNDS, **settings):
    scenario = Scenario(PrivateValues(distributions), mechanism, bidders, **settings)
    return scenario.run(rounds, seed=1, log="series", engine="compiled").summary


def _days(scenario, days, first):
    """Return each bidder's totals over the whole days from `first`, and those days' rounds."""
    run = scenario.run(scenario.market.requests(1.02 * days + 0.05), seed=1, log="series", engine="compiled")
    accounts = run.table("accounts").set_index("bidder")
    before, after = (accounts[accounts.time == day * _DAY] for day in (first, days))
    return (after - before)[["payment", "value", "granted"]], range(before.rounds[0], after.rounds[0])


def _targets_at_second_price() -> Iterator[Claim]:
    # A round's value and payment have standard deviations under 0.35.
    error = 0.35 / math.sqrt(_ROUNDS)
    summary = _summary(SecondPrice(), [Autobidder(target_roas=1.5), Truthful()])
    spend = summary.payments[0] / _ROUNDS
    value = spend + summary.utilities[0] / _ROUNDS
    yield Claim(
        "Against a uniform rival at second price, with a target ROAS of 1.5: value and spend a round",
        "closed form", "0.4330, 0.2887", f"{value:.4f}, {spend:.4f}", f"{error:.4f}",
        max(abs(value - 0.4330), abs(spend - 0.2887)) < 4 * error,
    )  # fmt: skip
    revenue = _summary(SecondPrice(), [Autobidder(target_roas=1)] * 2).revenue / _ROUNDS
    yield Claim(
        "Two such bidders with a target of 1 bid twice their values: revenue",
        "closed form", "0.6667", f"{revenue:.4f}", f"{error:.4f}", abs(revenue - 2 / 3) < 4 * error,
    )  # fmt: skip


def _shading() -> Iterator[Claim]:
    def learned(own, rival):
        return _summary(FirstPrice(), [Autobidder(), Truthful()], [own, rival]).utilities[0] / _ROUNDS

    def best(own, rival):
        values = own.ppf((np.arange(4_000) + 0.5) / 4_000)[:, None]
        bids = rival.ppf(np.linspace(0, 1 - 1e-6, 2_000))
        return ((values - bids) * rival.cdf(bids)).max(axis=1).mean()

    utility = learned(_UNIFORM, _UNIFORM)
    yield Claim(
        "Learned shading against a uniform rival at first price earns what bids of v/2 do, within 1%",
        "closed form", "0.0833", f"{utility:.4f}", "0.0002", abs(utility * 12 - 1) < 0.01,
    )  # fmt: skip
    for words, own, rival, least in (
        (
            "values and rival bids are lognormal, with σ = 1.5 and 0.5",
            stats.lognorm(1.5),
            stats.lognorm(0.5),
            0.97,
        ),
        (
            "values are U[0, 2] and the rival bids U[0.5, 0.6]",
            stats.uniform(0, 2),
            stats.uniform(0.5, 0.1),
            0.8,
        ),
    ):
        share = learned(own, rival) / best(own, rival)
        yield Claim(
            f"Its share of the best utility where {words}",
            "brute force", f"at least {least:.0%}", f"{share:.1%}", "one run", share >= least,
        )  # fmt: skip


def _pacing_equilibria() -> Iterator[Claim]:
    copies, names = 2_000, ["a", "b", "c"]
    chances = pd.DataFrame(np.tile([[8, 4, 2], [4, 6, 3], [2, 2, 4]], copies).T / 10, columns=names)
    three = {"advertiser": names, "value": 10, "budget": np.array([4, 3, 10]) * copies}
    draws = np.random.default_rng(1)
    twenty = {"advertiser": range(20), "conversion": 0.01, "budget": draws.lognormal(3.5, 1, 20)}
    for words, market in (
        ("three bidders and three kinds of item", AdMarket(three, read_traffic(chances, repeat=True))),
        ("20 advertisers and drawn traffic", AdMarket(twenty, DrawnTraffic(20_000))),
    ):
        bidders = autobidders(market, target_roas=1, shading=False)
        totals, rounds = _days(Scenario(market, FirstPrice(), bidders), days=6, first=5)
        found = pacing_equilibrium(market.values(len(rounds), 1, rounds.start), market.advertisers.budget)
        revenue, paced = totals.payment.sum(), (found.multipliers < 1).sum()
        yield Claim(
            f"At first price, with a target of 1 and no shading, day 6 earns within 3% of the pacing "
            f"equilibrium: {words}, {paced} of them paced",
            "Conitzer and others 2022", f"{found.revenue:,.1f}", f"{revenue:,.1f}", "one run",
            abs(revenue / found.revenue - 1) < 0.03,
        )  # fmt: skip


def _marketplaces() -> Iterator[Claim]:
    cases = [(name, 500_000, 5, 3) for name in ("gsp", "position-first-price", "position-vcg")]
    for mechanism, per_day, days, first in [*cases, ("gsp", 1_000, 60, 10)]:
        totals, _ = _days(marketplace.scenario(mechanism, per_day=per_day), days, first)
        # Values are CPA targets, so each target is a ROAS of 1. Whoever beats it must be held by its budget.
        roas, used = totals.value / totals.payment, totals.payment / totals.granted
        bound = used[roas > 1.03]
        yield Claim(
            f"`marketplace` under `{mechanism}`, with {per_day:,} requests a day, over days {first + 1} to "
            f"{days}: the least used of the budgets that bind, and the lowest ROAS ÷ target",
            _OURS, "at least 97%, 97%", f"{bound.min():.1%} of {len(bound)}, {roas.min():.1%}", "one run",
            bound.min() >= 0.97 and roas.min() >= 0.97,
        )  # fmt: skip


def _against_pid() -> Claim:
    shares = []
    for per_day, budgets, days in ((100_000, 1, 8), (1_000, 0.3, 40)):
        dual = marketplace.scenario(per_day=per_day, budgets=budgets)
        pid = replace(dual, bidders=autobidders(dual.market, PIDBidder))
        values = [_days(each, days, days // 4)[0].value.sum() for each in (pid, dual)]
        shares.append(values[0] / values[1])
    return Claim(
        "The value that `PIDBidder`s win in `marketplace`, over that of `Autobidder`s: with 100,000 "
        "requests a day, and with 1,000 and budgets of 0.3",
        _OURS, "at least 90%", ", ".join(f"{share:.1%}" for share in shares), "one run", min(shares) >= 0.9,
    )  # fmt: skip


def _late_results() -> Claim:
    period, used, value = 100_000, [], []
    for late in (1_000, 5_000):
        bidders = [Autobidder(period / 24, period), Truthful()]
        summary = _summary(SecondPrice(), bidders, rounds=2 * period, network=Link(late / 2))
        used.append(summary.payments[0] / (period / 12))
        value.append((summary.payments[0] + summary.utilities[0]) / (period / 3))
    return Claim(
        "With results 1,000 and 5,000 rounds late, in periods of 100,000: the budget used, and the share won "
        "of the value that prompt results allow",
        _OURS, "97% to 100% used",
        "; ".join(f"{each:.1%} used, {won:.0%} won" for each, won in zip(used, value, strict=True)),
        "one run", 0.97 <= min(used) and max(used) <= 1,
    )  # fmt: skip


def _wrong_predictions() -> Iterator[Claim]:
    table = {"advertiser": range(20), "cpa": 100, "conversion": 0.003}
    for words, error, bias in (
        ("right", 0.0, 1.0),
        ("noisy, with `error=0.5`", 0.5, 1.0),
        ("50% too high", 0.0, 1.5),
    ):
        market = AdMarket(
            table | {"bias": bias}, DrawnTraffic(40_000), error=error, conversion_delay=stats.expon(0, _DAY)
        )
        roas = []
        for correcting in (False, True):
            scenario = Scenario(
                market, FirstPrice(), autobidders(market, shading=False, correcting=correcting)
            )
            totals, _ = _days(scenario, days=40, first=30)
            roas.append(totals.value.sum() / totals.payment.sum())
        yield Claim(
            f"True ROAS ÷ target over days 31 to 40, without and with correction, where conversions come "
            f"a day late and predictions are {words}",
            _OURS, "within 3% with it", f"{roas[0]:.1%}, {roas[1]:.1%}", "one run", abs(roas[1] - 1) < 0.03,
        )  # fmt: skip
