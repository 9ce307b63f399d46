"""A buyer plans her bids against a bank account whose estimate of her values is wrong."""

from dataclasses import replace

from scipy import stats

from gavelsim.agents import BestResponse, MonopolyPrice, Myerson
from gavelsim.simulator import Scenario

from . import bank_account_misspecified


def scenario(
    mechanism: str = "bank-account",
    error: float = 0.1,
    exploration: float = 0.1,
    rent: float | None = None,
    discount: float = 0.9,
) -> Scenario:
    """As `bank-account-misspecified`, but she shades her bids to keep her balance, and so her fees, low.

    She lies less as `exploration` rises, and as `error` or `discount` falls. With no error she is truthful.
    """
    truthful = bank_account_misspecified.scenario(mechanism, error, exploration, rent)
    if isinstance(truthful.mechanism, MonopolyPrice | Myerson):
        # Against a fixed price, the truth is her best response.
        return replace(truthful, discount=discount)
    buyer = BestResponse(truthful.mechanism, stats.uniform(), discount)
    return replace(truthful, bidders=[buyer], discount=discount)
