"""What learned floors and bank accounts earn, beside the optimum and beside second price."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from gavelsim.agents import (
    AdPrior,
    BankAccount,
    FirstPrice,
    LearnedFloor,
    Myerson,
    RentAccount,
    SecondPrice,
    Truthful,
)
from gavelsim.markets import AdMarket, PrivateValues
from gavelsim.simulator import NO_BID, Bidder, Floats, Item, Scenario

from .claim import Claim

TITLE = "Floors and bank accounts in ad auctions"

SEEDS = range(5)


class AnswersTheFloor(Bidder):
    """The equilibrium of two uniform bidders at first price, under the reserve that it is shown."""

    def bid(self, item: Item, value: float) -> float:
        return (value**2 + item.reserve**2) / (2 * value) if value > item.reserve else NO_BID


def claims() -> Iterator[Claim]:
    """Measure each result afresh."""
    for name, kind, bidder in ("second", SecondPrice, Truthful()), ("first", FirstPrice, AnswersTheFloor()):
        earned = _revenues(
            Scenario(PrivateValues(stats.uniform()), kind(LearnedFloor()), [bidder] * 2), 10**6
        )
        yield Claim(
            f"Revenue of a million rounds at {name} price with a `LearnedFloor`, from two uniform bidders in "
            "equilibrium. No floor earns 1/3",
            "Myerson (1981)",
            "within 3% of 5/12 = 0.4167",
            f"{earned.mean():.4f}",
            f"{stats.sem(earned):.4f}",
            bool(earned.mean() > 0.97 * 5 / 12),
        )
    market = AdMarket(
        {"advertiser": list("abcdefghij"), "value": np.linspace(50, 150, 10), "conversion": 0.001}
    )
    second = _revenues(Scenario(market, SecondPrice(), [Truthful()] * 10), 50_000)
    for name, mechanism in {
        "SecondPrice(LearnedFloor())": SecondPrice(LearnedFloor()),
        "Myerson()": Myerson(),
        "BankAccount(AdPrior(market))": BankAccount(AdPrior(market)),
        "RentAccount()": RentAccount(),
        "RentAccount(AdPrior(market))": RentAccount(AdPrior(market)),
    }.items():
        ratios = _revenues(Scenario(market, mechanism, [Truthful()] * 10), 50_000) / second
        yield Claim(
            f"`{name}` over second price, on 50,000 drawn requests with ten truthful advertisers",
            "Ours",
            "above 1",
            f"{ratios.mean():.3f}",
            f"{stats.sem(ratios):.3f}",
            bool(ratios.mean() - 3 * stats.sem(ratios) > 1),
        )


def _revenues(scenario: Scenario, rounds: int) -> Floats:
    runs = (scenario.run(rounds, seed, log="series", engine="compiled") for seed in SEEDS)
    return np.array([run.summary.revenue / rounds for run in runs])
