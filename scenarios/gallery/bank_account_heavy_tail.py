"""Heavy-tailed values, on which the published bank account earns twice what any static mechanism can."""

from scipy import stats

from gavelsim.agents import Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.sellers import seller
from gavelsim.simulator import Scenario, check_number


def scenario(mechanism: str = "bank-account", top: float = 1_000.0, rent: float | None = None) -> Scenario:
    """P(value ≥ v) is about 1/v, from 1 to `top`, so no posted price earns more than 1 a round.

    The mean is about ln(top), which is 6.9 by default, and the bank account tends to (6.9 + 1)/3 = 2.6.
    """
    values = stats.truncpareto(1, check_number("top", top, low=2))
    return Scenario(PrivateValues(values), seller(mechanism, values, rent=rent), [Truthful()])
