"""Ways to drive a mechanism by hand, and random priors to drive it with."""

import copy

import numpy as np
from hypothesis import strategies as st
from scipy import stats

from gavelsim.markets import ContextualValues
from gavelsim.simulator import NO_BID, Facts, Item, Outcome, Random

samples = st.lists(st.integers(0, 40).map(lambda step: step / 40), min_size=1, max_size=8)
continuous = st.builds(stats.beta, st.floats(0.5, 5), st.floats(0.5, 5))
priors = samples | continuous


def started(mechanism, bidders=1, facts=None, seed=1):
    mechanism = copy.deepcopy(mechanism)
    mechanism.random = Random.named(seed, "mechanism")
    mechanism.start(facts or Facts(bidders=bidders))
    return mechanism


def item_for(seats=1, round=0, bound=1.0, reserve=NO_BID, features=(), state=0):
    return Item(
        round, 0.0, 0, seats, np.arange(seats), np.array(features, float), state, bound, reserve=reserve
    )


def play(mechanism, *bids, **item):
    """Run one round, and return its outcome."""
    item, outcome = item_for(len(bids), **item), Outcome(*np.zeros((3, len(bids))))
    mechanism.open(item)
    mechanism.clear(item, np.array(bids, float), outcome)
    return outcome


def utility(mechanism, value, *bids, **item):
    """Return the first bidder's utility from one round, leaving the mechanism as it was."""
    outcome = play(copy.deepcopy(mechanism), *bids, **item)
    return value * outcome.allocation[0] - outcome.payment[0]


def small_market(**changes):
    settings = {
        "preferences": [0.5, 0.3],
        "features": [1.0, stats.uniform(-0.5, 1)],
        "noise": stats.logistic(scale=0.1),
    }
    return ContextualValues(**settings | changes)
