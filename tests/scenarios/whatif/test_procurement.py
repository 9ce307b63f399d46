import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gavelsim.scenarios.replaying import replay
from gavelsim.scenarios.whatif import fit_market, what_if
from gavelsim.scenarios.whatif.choice import best_reserve
from gavelsim.scenarios.whatif.history import Sales
from gavelsim.simulator import InputError

TERMS = {"auction": "auction", "bid": "bid", "lowest_wins": True}


def costs(auctions):
    return pd.DataFrame(
        {"auction": np.arange(2 * auctions) // 2, "bid": np.random.default_rng(1).random(2 * auctions)}
    )


def true_cost(ceiling):
    """Two uniform suppliers and a buyer's value of 1 mirror a sale with a reserve of 1 − ceiling."""
    return 2 / 3 - (1 - ceiling) ** 2 + 4 / 3 * (1 - ceiling) ** 3


@pytest.mark.parametrize("mechanism", ["second-price", "first-price"])
def test_a_buyer_who_values_a_contract_at_one_saves_an_eighth_with_a_ceiling_of_a_half(mechanism):
    log = costs(20_000)
    if mechanism == "first-price":
        log["bid"] = (1 + log.bid) / 2
    answer = what_if(log, **TERMS, mechanism=mechanism, floor=1, buyer_value=1, confidence=0.999)
    assert answer.reserve == pytest.approx(0.5, abs=0.1) and answer.responding.verdict == "gains"
    low, high = answer.responding.gain_interval
    assert low <= 1 - true_cost(answer.reserve) / true_cost(1) <= high


def test_first_price_offers_under_a_binding_ceiling_reveal_the_saving():
    log = costs(20_000).query("bid <= 0.7")
    log = log.assign(bid=log.bid + ((1 - log.bid) ** 2 - 0.3**2) / (2 * (1 - log.bid)))
    answer = what_if(
        log, **TERMS, mechanism="first-price", floor=0.7, reserve=0.5, buyer_value=1, confidence=0.999
    )
    low, high = answer.responding.change_interval
    assert 0 < low <= 20_000 * (true_cost(0.7) - true_cost(0.5)) <= high


@pytest.mark.parametrize("mechanism", ["second-price", "first-price"])
def test_the_frozen_cost_is_a_replays_spending_and_the_contracts_not_awarded(mechanism):
    log = costs(200)
    frozen = what_if(log, **TERMS, mechanism=mechanism, floor=0.9, reserve=0.4, buyer_value=2).frozen
    for ceiling, cost in ((0.9, frozen.before), (0.4, frozen.after)):
        spent = replay(log, **TERMS, mechanism=f"reverse-{mechanism}", reserve=ceiling, engine="messages")
        unawarded = (log.groupby("auction").bid.min() > ceiling).sum()
        assert cost == pytest.approx(spent.summary.revenue + 2 * unawarded)
    assert frozen.verdict == "loses"


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1), st.integers(0, 12))
def test_the_chosen_ceiling_is_the_cheapest_by_brute_force(auctions, value):
    offers = -np.array(auctions, float)
    sales = Sales(offers.max(axis=1), offers.min(axis=1), np.ones(len(offers)), unsold=-value)
    cheapest = min(
        sum(min(ceiling, max(pair)) if min(pair) <= ceiling else value for pair in auctions)
        for ceiling in range(min(map(min, auctions)), 10)
    )
    assert -sales.revenue(best_reserve(sales, fewest=1)).sum() == cheapest


def test_nothing_is_said_of_a_higher_ceiling_and_no_market_is_fitted():
    with pytest.raises(InputError, match="nothing above 0.7"):
        what_if(costs(100), **TERMS, floor=0.7, reserve=0.8, buyer_value=1)
    with pytest.raises(InputError, match="procurement"):
        fit_market(costs(100), **TERMS)
