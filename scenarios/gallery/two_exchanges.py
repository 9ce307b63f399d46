"""Advertisers pace one budget each across two exchanges, one of which has a floor."""

from scipy import stats

from gavelsim.agents import Pacing, SecondPrice
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Link, Poisson, Scenario, Seller, check_count, check_number


def scenario(floor: float = 0.3, rate: float = 0.05, period: int = 10_000, latency: float = 0.0) -> Scenario:
    """Four advertisers may each spend `rate` a round, counting the rounds of both exchanges."""
    budget = check_number("rate", rate, low=0) * check_count("period", period, low=1)
    floor = check_number("floor", floor)
    return Scenario(
        sellers={
            "open": Seller(PrivateValues(stats.uniform()), SecondPrice(), Poisson(2)),
            "premium": Seller(PrivateValues(stats.uniform(0, 1.5)), SecondPrice(floor), Poisson(1)),
        },
        bidders=[Pacing(budget, period)] * 4,
        network=Link(latency),
    )
