"""A seller learns a reserve price while bids cross a slow, lossy network."""

from scipy import stats

from gavelsim.agents import LearnedReserve, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.choices import alike
from gavelsim.simulator import Link, Scenario, check_number


def scenario(
    bidders: int = 2, every: int = 5_000, delay: float = 500.0, latency: float = 0.05, loss: float = 0.01
) -> Scenario:
    """The best reserve for uniform values is 1/2. Latency is exponential, and bids are due after 0.5."""
    mean = check_number("latency", latency, low=0)
    return Scenario(
        market=PrivateValues(stats.uniform()),
        mechanism=LearnedReserve(every=every, delay=delay),
        bidders=alike("bidders", bidders, Truthful()),
        network=Link(stats.expon(scale=mean) if mean else 0.0, loss),
        deadline=0.5,
    )
