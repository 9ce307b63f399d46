"""Other distributions beside uniform values: five truthful bidders, compiled, with the series log."""

from collections.abc import Iterator

import numpy as np
from engines import runner
from scipy import stats
from timing import Row, rates

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import CorrelatedValues, PrivateValues
from gavelsim.simulator import Scenario

ROUNDS = 30_000_000


def measure() -> Iterator[Row]:
    histogram = np.histogram(np.random.default_rng(1).lognormal(0, 0.5, 10_000), bins=50)
    markets = {
        "Uniform": (PrivateValues(stats.uniform()), 1.0),
        "Lognormal": (PrivateValues(stats.lognorm(0.5)), 0.5),
        "Beta": (PrivateValues(stats.beta(2, 5)), 0.5),
        "Truncated normal": (PrivateValues(stats.truncnorm(-2, 2, 1, 0.5)), 0.5),
        "A histogram of 50 bins": (PrivateValues(stats.rv_histogram(histogram, density=False)()), 0.5),
        "Discrete: Poisson with a mean of 20": (PrivateValues(stats.poisson(20)), 0.5),
        "Correlated beta": (CorrelatedValues(stats.beta(2, 5), correlation=0.5), 0.2),
    }
    scenarios = [Scenario(market, SecondPrice(), [Truthful()] * 5) for market, _ in markets.values()]
    uniform, *others = rates(*((runner(each, "series", "compiled"), ROUNDS) for each in scenarios), repeats=3)
    for (work, (_, target)), rate in zip(list(markets.items())[1:], others, strict=True):
        note = f"{rate / 1e6:.0f} against {uniform / 1e6:.0f} million rounds a second"
        yield Row(
            work, f"{rate / uniform:.0%} of uniform's speed", f"{target:.0%}", rate >= target * uniform, note
        )
