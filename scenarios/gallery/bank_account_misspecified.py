"""A bank account whose seller overrates or underrates a truthful buyer, who still never loses."""

from scipy import stats

from gavelsim.agents import Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.sellers import seller
from gavelsim.simulator import Scenario, check_number


def scenario(
    mechanism: str = "bank-account", error: float = 0.1, exploration: float = 0.1, rent: float | None = None
) -> Scenario:
    """Values are uniform on [0, 1], but the seller takes each to be `error` higher.

    An estimate that is too high keeps the balance near 0. One that is too low lets it grow unspent.
    """
    estimate = stats.uniform(check_number("error", error, -1, 1), 1)
    return Scenario(
        market=PrivateValues(stats.uniform()),
        mechanism=seller(mechanism, estimate, exploration=exploration, rent=rent),
        bidders=[Truthful()],
    )
