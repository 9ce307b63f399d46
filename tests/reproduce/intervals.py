"""Do the intervals of `compare` cover known answers as often as they say?"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import stats

from gavelsim.agents import BankAccount, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.comparing import compare
from gavelsim.simulator import Scenario

from .claim import Claim

TITLE = "Confidence intervals"

TRIALS, SEEDS, ROUNDS = 500, 4, 64


def bank_revenue(rounds: int, cells: int = 2_000) -> float:
    """Return `BankAccount`'s expected revenue a round from a uniform buyer, without simulating it.

    Three times the balance is a queue: each round it pays a fee of up to ½, and gains a uniform bid. Its
    distribution is carried forward on a grid with `cells` steps to the unit.
    """
    from scipy.signal import fftconvolve

    bid = np.r_[0.5, np.ones(cells - 1), 0.5] / cells
    chances, total = np.ones(1), 0.0
    for _ in range(rounds):
        fee = np.minimum(np.arange(len(chances)) / cells, 0.5)
        price = 1 - np.sqrt(2 * fee)
        total += chances @ (fee + price * (1 - price) + 1 / 4) / 3
        emptied = cells // 2 + 1
        chances = fftconvolve(np.r_[chances[:emptied].sum(), chances[emptied:]], bid)
    return total / rounds


def claims() -> Iterator[Claim]:
    market = PrivateValues(stats.uniform())
    rivals = {
        "plain": SecondPrice(),
        "reserve": SecondPrice(0.5),
        "bank": Scenario(market, BankAccount(stats.uniform()), [Truthful()]),
    }
    answers = {
        "second price's revenue, 1/3": ("plain", "revenue", "ci", 1 / 3),
        "the paired gain from a reserve of ½, 1/12": ("reserve", "revenue", "difference", 1 / 12),
        "the slope of a linear regret, 1": ("plain", "regret", "slope", 1.0),
        "a bank account's revenue, from its balance's distribution": (
            "bank",
            "revenue",
            "ci",
            bank_revenue(ROUNDS),
        ),
        "its buyer's utility, 5/24": ("bank", "utility", "ci", 5 / 24),
    }
    scenario, covered = Scenario(market, SecondPrice(), [Truthful()] * 2), dict.fromkeys(answers, 0)
    for trial in range(TRIALS):
        seeds = range(trial * SEEDS, (trial + 1) * SEEDS)
        comparison = compare(scenario, rivals, rounds=ROUNDS, seeds=seeds, benchmark=1.0, workers=1)
        rows = comparison.set_index(["mechanism", "metric"])
        for what, (mechanism, metric, kind, answer) in answers.items():
            row = rows.loc[mechanism, metric]
            covered[what] += bool(row[f"{kind}_low"] <= answer <= row[f"{kind}_high"])
    for what, count in covered.items():
        share = count / TRIALS
        yield Claim(
            f"In {TRIALS} trials of {SEEDS} seeds and {ROUNDS} rounds, 95% intervals cover {what}",
            "gavelsim",
            "92% to 98%",
            f"{share:.1%}",
            f"{math.sqrt(share * (1 - share) / TRIALS):.1%}",
            0.92 <= share <= 0.98,
        )
