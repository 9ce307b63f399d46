"""A bidder paces its budget against a truthful rival in second-price auctions."""

from scipy import stats

from gavelsim.agents import Pacing, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Scenario, check_count, check_number


def scenario(rate: float = 1 / 24, period: int = 100_000) -> Scenario:
    """With 1/24 to spend a round, it learns to bid half its value and gains 1/8 a round."""
    budget = check_number("rate", rate, low=0) * check_count("period", period, low=1)
    return Scenario(
        market=PrivateValues(stats.uniform()),
        mechanism=SecondPrice(),
        bidders={"pacer": Pacing(budget, period), "rival": Truthful()},
    )
