"""Traders and markets with known answers, for the tests and the reproduced results."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, stats

from gavelsim.agents import CallMarket, TradeReduction, Truthful
from gavelsim.markets import TwoSidedValues
from gavelsim.simulator import Bidder, Scenario

UNIFORM = TwoSidedValues(stats.uniform(), stats.uniform())
MCAFEE = {2: 0.822, 5: 0.947, 10: 0.984, 25: 0.997}


@dataclass
class Linear(Bidder):
    intercept: float

    def bid(self, item, value):
        return self.intercept + 2 * value / 3


def bargaining():
    """Chatterjee and Samuelson's linear equilibrium."""
    return Scenario(UNIFORM, CallMarket(), [Linear(1 / 12), Linear(1 / 4)])


def trade_reduction(traders):
    return Scenario(UNIFORM, TradeReduction(), [Truthful()] * 2 * traders)


def best_permit_plan(market, issues, every=1):
    """Return the most discounted cost that these issues of permits can save, and each round's shadow price.

    It is one linear program over all rounds, for a market whose firms' tonnes are one fixed number.
    """
    rounds, firms, tranches = len(issues), len(market.abatement), market.tranches
    costs = np.minimum(np.outer(market.abatement, (np.arange(tranches) + 0.5) / tranches), market.penalty)
    weights = market.patience ** np.arange(rounds)
    used = sparse.kron(sparse.eye(rounds), np.ones((1, costs.size)))
    banked = sparse.eye(rounds) - sparse.eye(rounds, k=-1)
    limits = [(0, None if (round + 1) % every else firms * market.bank_limit) for round in range(rounds)]
    found = optimize.linprog(
        -np.r_[np.outer(weights, costs).ravel(), np.zeros(rounds)],
        sparse.hstack([used, banked]),
        issues,
        bounds=[(0, market.distribution.value / tranches)] * (rounds * costs.size) + limits,
    )
    return -found.fun, -found.ineqlin.marginals / weights
