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

SEEDS = range(4)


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
    yield from _over_second_price()


def _over_second_price() -> Iterator[Claim]:
    few, many = (
        AdMarket(
            {
                "advertiser": list("abcdefghij"[:count]),
                "value": np.linspace(50, 150, count),
                "conversion": 0.001,
            }
        )
        for count in (3, 10)
    )
    # Among ten, rivalry leaves a common floor almost nothing to add, so there it has only to do no harm.
    for name, market, mechanism, least in (
        ("SecondPrice(LearnedFloor())", few, SecondPrice(LearnedFloor()), 1),
        ("SecondPrice(LearnedFloor())", many, SecondPrice(LearnedFloor()), 0.99),
        ("Myerson()", many, Myerson(), 1),
        ("BankAccount(AdPrior(market))", many, BankAccount(AdPrior(many)), 1),
        ("RentAccount()", many, RentAccount(), 1),
        ("RentAccount(AdPrior(market))", many, RentAccount(AdPrior(many)), 1),
    ):
        bidders = [Truthful()] * len(market.advertisers)
        ours, second = (
            _revenues(Scenario(market, each, bidders), 50_000) for each in (mechanism, SecondPrice())
        )
        ratios = ours / second
        yield Claim(
            f"`{name}` over second price, on 50,000 drawn requests with {len(bidders)} truthful advertisers",
            "Ours",
            f"above {least}",
            f"{ratios.mean():.3f}",
            f"{stats.sem(ratios):.3f}",
            bool(ratios.mean() - 3 * stats.sem(ratios) > least),
        )


def _revenues(scenario: Scenario, rounds: int) -> Floats:
    runs = (scenario.run(rounds, seed, log="series", engine="compiled") for seed in SEEDS)
    return np.array([run.summary.revenue / rounds for run in runs])
