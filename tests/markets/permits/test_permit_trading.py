from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_engines_agree
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from two_sided_cases import best_permit_plan

from gavelsim.agents import PermitAuction, PermitTrading, Truthful
from gavelsim.markets import PermitMarket
from gavelsim.scenarios.gallery import permit_trading
from gavelsim.simulator import AgentError, Bidder, InputError, Scenario

FIRMS = PermitMarket(stats.norm(100, 30), abatement=[31, 73, 157], penalty=200)


def run_of(market, mechanism, rounds):
    firms = [Truthful()] * len(market.abatement)
    return Scenario(market, mechanism, firms, discount=market.patience).start(rounds, 1, log="full").finish()


@given(st.floats(10, 400), st.floats(0, 1), st.lists(st.integers(0, 9), min_size=3, max_size=3).filter(any))
def test_with_resale_each_firm_emits_what_it_would_under_an_auction(cap, free, entitlements):
    auctioned = run_of(FIRMS, PermitAuction(cap), 5).table("bids")
    traded = run_of(replace(FIRMS, entitlements=entitlements), PermitTrading(cap, free=free), 5).table("bids")
    assert traded.firm_emitted.to_numpy() == pytest.approx(auctioned.firm_emitted, abs=1e-9)


def test_without_resale_each_firm_emits_what_it_was_given_and_abating_costs_more():
    market = PermitMarket(100, abatement=[50, 150], penalty=200, tranches=200, entitlements=[3, 1])
    kept, traded = (run_of(market, design(120, free=1), 1) for design in (PermitAuction, PermitTrading))
    assert kept.table("bids").firm_emitted.tolist() == pytest.approx([90, 30])
    assert kept.table("rounds").price.isna().all()
    # At a price of 30 they emit 100(1 − 30/50) and 100(1 − 30/150).
    assert traded.table("bids").firm_emitted.tolist() == pytest.approx([40, 80], abs=0.5)
    assert traded.summary.payments == pytest.approx([-50 * 30, 50 * 30], rel=0.02)
    assert traded.summary.welfare - kept.summary.welfare == pytest.approx(
        (25 + 3_675) - (900 + 300), rel=1e-3
    )


def assert_conserved(run, caps):
    rounds, bids = run.table("rounds").fillna({"given": 0, "price": 0}), run.table("bids").groupby("round")
    used = rounds.emitted - rounds.short + rounds.lapsed
    assert (rounds.given + rounds.sold - used).cumsum().to_numpy() == pytest.approx(rounds.banked, abs=1e-6)
    issued = (rounds.given + rounds.sold - rounds.released).sum() + rounds.unsold.iloc[-1]
    assert issued == pytest.approx(caps)
    assert bids.allocation.sum().to_numpy() == pytest.approx(rounds.sold, abs=1e-6)
    assert bids.payment.sum().to_numpy() == pytest.approx(rounds.sold * rounds.price, abs=1e-6)
    assert rounds.revenue.to_numpy() == pytest.approx(rounds.sold * rounds.price, abs=1e-6)
    return rounds


def test_money_and_permits_are_conserved_on_both_engines():
    design = PermitTrading(
        700, 20, containment=100, trigger=60, refill=8, rollover=True, decline=10, free=0.4, every=4
    )
    scenario = replace(permit_trading.scenario(bank_limit=40), mechanism=design)
    rounds = assert_conserved(assert_engines_agree(scenario, 80), 700 * 71 / 2)
    assert min(rounds.resold.max(), rounds.released.max(), rounds.unsold.max()) > 0
    assert not rounds.sold[rounds["round"] % 4 > 0].any() and rounds.resold[rounds["round"] % 4 > 0].any()
    assert rounds.banked[3::4].max() <= 6 * 40 + 1e-9 < rounds.banked.max()


@given(
    st.floats(0, 600),
    st.floats(0, 90),
    st.floats(0, 1),
    st.integers(1, 4),
    st.floats(0, 200),
    st.floats(0, 1),
)
def test_any_design_conserves_them(cap, decline, free, every, bank_limit, patience):
    design = PermitTrading(cap, floor=10, rollover=True, decline=decline, free=free, every=every)
    run = run_of(replace(FIRMS, bank_limit=bank_limit, patience=patience), design, 12)
    assert_conserved(run, np.maximum(cap - decline * np.arange(12), 0).sum())


@pytest.mark.parametrize(
    ("design", "bank_limit"),
    [
        (PermitAuction(230, decline=12), 1e9),
        (PermitTrading(230, decline=12, free=1), 40),
        (PermitTrading(230, decline=12, every=5), 1e9),
        (PermitTrading(230, decline=12, every=5), 0),
    ],
)
def test_firms_that_look_ahead_follow_the_best_plan_for_a_falling_cap(design, bank_limit):
    market = PermitMarket(100, [60, 140], penalty=500, bank_limit=bank_limit, tranches=50)
    every = getattr(design, "every", 1)
    issues = np.zeros(40)
    issues[::every] = np.maximum(230 - 12 * np.arange(40), 0).reshape(-1, every).sum(axis=1)
    best, prices = best_permit_plan(market, issues, every)
    run = run_of(market, design, 40)
    if every == 1:
        assert run_of(replace(market, foresight=0), design, 40).summary.discounted.welfare < 0.97 * best
    assert run.summary.discounted.welfare == pytest.approx(best, rel=2e-4)
    # A tranche's step in cost is up to 2.8.
    assert run.table("rounds").price[:18].fillna(0).to_numpy() == pytest.approx(prices[:18], abs=1.5)


def test_a_firm_that_cannot_trade_spreads_its_own_permits_over_time():
    market = PermitMarket(100, [60, 140], penalty=500, bank_limit=1e9, tranches=50, entitlements=[3, 1])
    run, caps = run_of(market, PermitAuction(230, decline=12, free=1), 60), 230 - 12 * np.arange(60)
    best = [
        best_permit_plan(replace(market, abatement=[cost]), share * caps.clip(0))[0]
        for cost, share in ((60, 0.75), (140, 0.25))
    ]
    assert run.summary.discounted.utilities == pytest.approx(best, rel=5e-4)


@pytest.mark.parametrize(
    ("design", "tonnes", "abatement", "bank_limit"),
    [
        (PermitTrading, [100, 100], [60, 140], [0, 1e9]),
        (PermitTrading, [100, 100, 0], [60, 140, 10], [0, 0, 1e9]),
        (PermitAuction, [100, 100, 0], [60, 140, 1e6], 1e9),
    ],
)
def test_the_best_plan_survives_a_firm_with_no_bank_or_no_emissions(design, tonnes, abatement, bank_limit):
    market = PermitMarket(100, [60, 140], penalty=1e6, bank_limit=1e9, tranches=50)
    best, _ = best_permit_plan(market, np.maximum(230 - 12 * np.arange(40), 0))
    market = replace(market, distribution=tonnes, abatement=abatement, bank_limit=bank_limit)
    run = run_of(market, design(230, decline=12), 40)
    assert run.summary.discounted.welfare == pytest.approx(best, rel=2e-4)


def test_a_firm_does_not_hoard_free_permits_for_a_price_at_which_it_cannot_sell():
    market = PermitMarket(100, [60, 140], penalty=500, bank_limit=1e9, entitlements=[1, 0])
    run = run_of(market, PermitAuction(100, free=0.9), 10)
    assert run.table("rounds").price.min() > 60
    assert run.table("bids").firm_emitted.tolist() == pytest.approx([90, 10] * 10)


@pytest.mark.parametrize(
    ("tag", "value"), [("given", -1), ("given", np.inf), ("issue_every", 0), ("issue_every", 2.5)]
)
def test_an_impossible_announcement_is_refused(tag, value):
    class Announcing(PermitAuction):
        def open(self, item):
            super().open(item)
            setattr(item.tags, tag, value)

    with pytest.raises(AgentError, match=f"tag {tag} must be"):
        run_of(FIRMS, Announcing(100), 1)


def test_a_firm_cannot_sell_permits_that_it_does_not_hold():
    class Short(Bidder):
        def bid_steps(self, item, values, bids):
            bids.add(1.0, -500.0)

    with pytest.raises(AgentError, match="sold more permits than it holds"):
        Scenario(FIRMS, PermitTrading(30, free=1), [Short(), Truthful(), Truthful()]).run(1, 1)


def test_bad_designs_are_refused():
    with pytest.raises(InputError, match="free is 1.5"):
        PermitAuction(1, free=1.5)
    with pytest.raises(InputError, match="rule is 'pay-as-bid'"):
        PermitTrading(1, rule="pay-as-bid")
    with pytest.raises(InputError, match="entitlements are all 0"):
        replace(FIRMS, entitlements=[0, 0, 0])
    with pytest.raises(InputError, match="as far as the next issue"):
        run_of(replace(FIRMS, foresight=2), PermitTrading(100, every=4), 1)
