import math

import pytest
from helpers import assert_engines_agree
from hypothesis import given
from hypothesis import strategies as st

from gavelsim import agents
from gavelsim.agents import FirstPrice, Hedge, Shading, Truthful
from gavelsim.markets import Fixed, PermitMarket, PositionValues, PrivateCosts, PrivateValues, UnitValues
from gavelsim.simulator import NO_BID, Bidder, Scenario, meets

ITEM, SLOT, UNIT = PrivateValues(Fixed(3)), PositionValues(3, clicks=[1]), UnitValues(3, 1, quantities=[1])


def revenue(market, mechanism, bidder):
    return Scenario(market, mechanism, [bidder]).run(1, seed=1).summary.revenue


@given(st.integers(-(10**13), 10**13), st.integers(1, 999))
def test_rounding_meets_a_price_and_a_cent_less_does_not(cents, scale):
    price = cents / 100
    assert meets(price / scale * scale, price) and meets(price, price / scale * scale)
    assert not meets(price - 0.01, price)
    assert meets(price, NO_BID) and not meets(NO_BID, price) and not meets(price, math.inf)


@pytest.mark.parametrize(
    ("market", "mechanism"),
    [
        (ITEM, FirstPrice(2.1)),
        (ITEM, agents.SecondPrice(2.1)),
        (ITEM, agents.LearnedReserve(2.1)),
        (ITEM, agents.PostedPrice(2.1)),
        (ITEM, agents.MonopolyPrice([2.1])),
        (ITEM, agents.Myerson([2.1])),
        (ITEM, agents.RentAccount([2.1])),
        (ITEM, agents.AscendingClock(0.1, reserve=2.1)),
        (SLOT, agents.GSP(2.1)),
        (SLOT, agents.PositionVCG(2.1)),
        (UNIT, agents.PayAsBid(2.1)),
        (UNIT, agents.UniformPrice(2.1, rule="highest-rejected")),
    ],
    ids=lambda each: type(each).__name__,
)
def test_seven_tenths_of_three_meets_a_price_of_two_point_one(market, mechanism):
    assert 0.7 * 3 < 2.1
    assert revenue(market, mechanism, Shading(0.7)) == pytest.approx(2.1, rel=1e-14)
    assert revenue(market, mechanism, Shading(0.7 - 1e-12)) == 0


def test_a_bank_accounts_prices_are_met_up_to_rounding():
    # The posted price and the monopoly price, each with a weight of a third.
    assert revenue(ITEM, agents.BankAccount([2.1]), Shading(0.7)) == pytest.approx(1.4)


@pytest.mark.parametrize("terms", [{"floor": 2.1}, {"trigger": 2.1, "containment": 1}])
def test_a_permit_floor_and_trigger_are_met_up_to_rounding(terms):
    class TwoPermits(Bidder):
        def bid_steps(self, item, values, bids):
            bids.add(0.7 * 3, 2.0)

    market = PermitMarket(10, abatement=5, penalty=10)
    sold = 1 + terms.get("containment", 0)
    assert revenue(market, agents.PermitAuction(1, **terms), TwoPermits()) == pytest.approx(2.1 * sold)


@pytest.mark.parametrize(
    "mechanism",
    [agents.ReverseFirstPrice, agents.ReverseSecondPrice, agents.ReversePayAsBid, agents.ReverseUniformPrice],
)
def test_an_offer_keeps_to_a_ceiling_up_to_rounding(mechanism):
    assert 1.1 * 3 > 3.3
    assert revenue(PrivateCosts(3), mechanism(3.3), Shading(1.1)) == pytest.approx(3.3, rel=1e-14)
    assert revenue(PrivateCosts(3), mechanism(3.3), Shading(1.1 + 1e-12)) == 0


def test_hedge_learns_that_a_bid_at_the_reserve_wins_on_both_engines():
    scenario = Scenario(ITEM, FirstPrice(2.1), [Hedge([0.5, 0.7, 0.9], relative=True), Shading(0.1)])
    assert assert_engines_agree(scenario, 300).table("rounds").revenue[200:].median() == pytest.approx(2.1)


def test_a_markets_reserve_at_a_value_of_the_prior_is_not_lifted_past_it():
    class Floored(PrivateValues):
        def announce(self, item):
            item.reserve = 2.1

    seller = agents.MonopolyPrice([0.7 * 3] * 9 + [3])
    assert revenue(Floored(Fixed(0.7 * 3)), seller, Truthful()) == pytest.approx(2.1)
