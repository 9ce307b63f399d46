import pandas as pd
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Scenario


def assert_same_log(first, second, views=True):
    assert first.tables == second.tables
    for name in first.tables if views else first.manifest["parts"]:
        pd.testing.assert_frame_equal(first.table(name), second.table(name), rtol=1e-12, atol=1e-13, obj=name)


def assert_engines_agree(scenario, rounds=2_000, seed=1):
    """Run on both engines, compare every table, and return the compiled run."""
    compiled = scenario.run(rounds, seed, engine="compiled")
    assert_same_log(scenario.run(rounds, seed, engine="messages"), compiled)
    return compiled


def uniform_auction(mechanism=None, bidders=2, **settings):
    """Return a scenario with uniform values: by default, two truthful bidders in a second-price auction."""
    bidders = [Truthful()] * bidders if isinstance(bidders, int) else bidders
    return Scenario(PrivateValues(stats.uniform()), mechanism or SecondPrice(), bidders, **settings)
