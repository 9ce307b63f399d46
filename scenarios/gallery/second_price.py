"""Truthful bidders with uniform values in a second-price auction with a reserve."""

from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.choices import alike
from gavelsim.simulator import Scenario


def scenario(bidders: int = 5, reserve: float = 0.0) -> Scenario:
    """Without a reserve, revenue a round is (n − 1)/(n + 1) for n bidders."""
    return Scenario(
        market=PrivateValues(stats.uniform()),
        mechanism=SecondPrice(reserve),
        bidders=alike("bidders", bidders, Truthful()),
    )
