"""Forty-eight autobidders with daily budgets and CPA targets bid for three slots, 500,000 times a day."""

import numpy as np

from gavelsim.agents import autobidders
from gavelsim.markets import AdMarket, DrawnTraffic
from gavelsim.simulator import Scenario, check_count, check_number

from ..catalog import make_mechanism

_CPAS = np.arange(60.0, 140.0, 10.0)
_BUDGET_TIMES_CPA, _REQUESTS, _ADVERTISERS = 280_000, 500_000, 48


def scenario(
    mechanism: str = "gsp",
    advertisers: int = _ADVERTISERS,
    slots: int = 3,
    per_day: float = _REQUESTS,
    budgets: float = 1.0,
    reserve: float = 0.0,
    error: float = 0.0,
    lift: float = 1.0,
) -> Scenario:
    """It has the shape of Alimama's AuctionNet (Su and others, 2024), with advertisers of our own.

    They come in categories of eight, whose CPA targets run from 60 to 130. The lower the target, the larger
    the budget, which `budgets` multiplies. Each slot is seen a fifth less often than the first. The rivals
    are "position-vcg" and "position-first-price".
    """
    numbers = np.arange(check_count("advertisers", advertisers, 1, 10_000))
    cpas = _CPAS[numbers % len(_CPAS)]
    share = check_number("per_day", per_day, low=0) / _REQUESTS * _ADVERTISERS / advertisers
    table = {
        "advertiser": [f"advertiser {number}" for number in numbers],
        "category": numbers // len(_CPAS),
        "cpa": cpas,
        "budget": check_number("budgets", budgets, low=0) * share * _BUDGET_TIMES_CPA / cpas,
        "conversion": 0.0005,
    }
    exposures = [1 - slot / 5 for slot in range(check_count("slots", slots, 1, 5))]
    market = AdMarket(table, DrawnTraffic(per_day), exposures, error=error, lift=lift)
    return Scenario(market, make_mechanism(mechanism, reserve=reserve), autobidders(market))
