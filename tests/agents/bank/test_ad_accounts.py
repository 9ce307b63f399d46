"""Bank accounts and Myerson's auction in an ad market."""

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log
from scipy import stats

from gavelsim.agents import (
    Autobidder,
    BankAccount,
    Budgeted,
    Entrant,
    Myerson,
    RentAccount,
    SecondPrice,
    Truthful,
)
from gavelsim.agents.priors import AdLearner, AdPrior
from gavelsim.markets import AdMarket, DrawnTraffic, read_traffic
from gavelsim.scenarios import split
from gavelsim.simulator import InputError, Item, Scenario

TRAFFIC = DrawnTraffic(2_000, kinds=5, features=1)


def market_of(values, traffic=TRAFFIC, reach=1.0, **settings):
    names = [f"a{at}" for at in range(len(values))]
    table = {"advertiser": names, "value": values, "conversion": 0.01, "reach": reach}
    return AdMarket(table, traffic, **settings)


def revenues(market, mechanism, rounds):
    bidders = [Truthful()] * len(market.advertisers)
    return Scenario(market, mechanism, bidders).run(rounds, seed=1, engine="messages").table("rounds").revenue


@pytest.mark.parametrize(
    ("spread", "error"), [(0.5, 0), (1.5, 0), (0.3, 0.4), (stats.uniform(), 0), (stats.binom(30, 0.05), 0)]
)
def test_the_prior_expects_the_surplus_that_the_markets_own_values_leave(spread, error):
    traffic = DrawnTraffic(kinds=1, contrast=0, spread=spread)
    market = market_of([3, 10, 20, 0], traffic, error=error, lift=0.5)
    prior, item = AdPrior(market), Item(0, 0.0, 0, 4, np.arange(4), np.zeros(0))
    prior.start(market.start(4))
    prior.prepare(item)
    values = market.values(100_000, seed=1, predicted=True)
    for seat in range(4):
        prior.focus(item, seat, 0.0)
        for price in 0.0, 0.08:
            gains = (values[seat] - np.maximum(np.delete(values, seat, 0).max(axis=0), price)).clip(0)
            # The grid adds its own error, most where values fall on a few points.
            tolerance = (
                4 * stats.sem(gains) + 0.02 * gains.mean() + (2e-4 if hasattr(spread, "pmf") else 1e-6)
            )
            assert prior.surplus(price) == pytest.approx(gains.mean(), abs=tolerance)
        assert prior.surplus(prior.price_leaving(prior.mean / 2)) == pytest.approx(prior.mean / 2, abs=1e-6)


def test_myerson_earns_what_theory_says_from_unlike_uniform_advertisers():
    # U[0, 1] against U[0, 2] gives 31/48.
    market = market_of([50, 100], DrawnTraffic(kinds=1, contrast=0, spread=stats.uniform()))
    earned = revenues(market, Myerson(AdPrior(market)), 4_000)
    assert earned.mean() == pytest.approx(31 / 48, abs=4 * earned.sem())


@pytest.mark.parametrize("advertisers", [1, 3])
@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize("kind", [RentAccount, BankAccount])
def test_an_account_earns_more_than_second_price_though_not_everyone_bids(kind, told, advertisers):
    market = market_of([50, 100, 70][:advertisers], reach=0.8)
    mechanism = kind(AdPrior(market) if told else AdLearner())
    gains = revenues(market, mechanism, 800) - revenues(market, SecondPrice(), 800)
    assert gains.mean() > 4 * gains.sem()


def test_the_learner_expects_less_surplus_where_values_move_together():
    random = np.random.default_rng(1)
    chances = 0.001 * random.lognormal(0, 1, (1_500, 1)) * random.lognormal(0, 0.2, (1_500, 3))
    market = AdMarket({"advertiser": list("abc")}, read_traffic(pd.DataFrame(chances, columns=list("abc"))))
    earned, second = (revenues(market, each, 1_500) for each in (RentAccount(), SecondPrice()))
    assert earned.sum() > second.sum()


@pytest.mark.parametrize("kind", [RentAccount, pytest.param(Myerson, marks=pytest.mark.slow)])
@pytest.mark.parametrize("told", [pytest.param(True, marks=pytest.mark.slow), False])
def test_the_engines_agree_and_a_checkpoint_loses_nothing(kind, told, tmp_path):
    market = market_of([50, 100, 70], reach=0.8)
    scenario = Scenario(market, kind(AdPrior(market) if told else None), [Truthful()] * 3)
    whole = assert_engines_agree(scenario, 420)
    scenario.run(300, seed=1, out=tmp_path / "run")
    assert_same_log(scenario.resume(tmp_path / "run", 420), whole)


@pytest.mark.parametrize(
    ("settings", "bidder", "message"),
    [
        ({}, Autobidder(budget=5), "cannot sell to Autobidder: its fees"),
        ({}, Autobidder(target_roas=2), "cannot sell to Autobidder"),
        ({}, Entrant(Budgeted(Truthful(), 5), leaves=0.1), "break a budget"),
        ({"slots": [1, 0.5]}, Truthful(), "one item a round, and the market has ranked slots"),
        ({"per": "click"}, Truthful(), "one item a round, and the market has clicks"),
    ],
)
def test_an_account_refuses_what_it_cannot_do(settings, bidder, message):
    with pytest.raises(InputError, match=message):
        Scenario(market_of([1, 2], **settings), RentAccount(), [bidder] * 2).run(1, seed=1)


def test_the_told_prior_needs_its_own_market_and_a_known_distribution():
    with pytest.raises(InputError, match="AdLearner"):
        AdPrior(market_of([1], learned=True))
    with pytest.raises(InputError, match=r"give AdPrior\(market\)"):
        RentAccount(market_of([1]))
    with pytest.raises(InputError, match="another market"):
        revenues(market_of([1, 2]), RentAccount(AdPrior(market_of([1]))), 1)
    fewer_kinds = market_of([1, 2], DrawnTraffic(2_000, kinds=1))
    with pytest.raises(InputError, match="its requests differ"):
        revenues(market_of([1, 2], DrawnTraffic(2_000, kinds=200)), Myerson(AdPrior(fewer_kinds)), 50)


def test_the_told_prior_refuses_a_best_price_that_no_capped_chance_could_reach():
    table = {"advertiser": ["a", "b"], "conversion": 0.002}
    market = AdMarket(table, DrawnTraffic(kinds=1, contrast=0, spread=3))
    with pytest.raises(InputError, match="seldom reach 1"):
        revenues(market, Myerson(AdPrior(market)), 1)


def test_an_account_in_one_arm_refuses_that_arms_budgets_and_no_others():
    market, paced = market_of([1, 2]), [Autobidder(budget=1.0)] * 2
    control = Scenario(market, SecondPrice(), paced)
    with pytest.raises(InputError, match="cannot sell to Autobidder"):
        split({"a": control, "b": Scenario(market, RentAccount(), paced)}).run(1, seed=1)
    allowed = split({"a": control, "b": Scenario(market, RentAccount(), [Truthful()] * 2)}, by="budget")
    assert allowed.run(20, seed=1).summary.revenue > 0
