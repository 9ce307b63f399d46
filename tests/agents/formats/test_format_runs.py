"""Whole runs of each format, against closed forms."""

import numpy as np
import pytest
from helpers import assert_engines_agree
from scipy import stats

from gavelsim.agents import (
    GSP,
    AscendingClock,
    Budgeted,
    PayAsBid,
    PositionVCG,
    ReverseFirstPrice,
    ReversePayAsBid,
    ReverseSecondPrice,
    ReverseUniformPrice,
    SecondPrice,
    Shading,
    Truthful,
    UniformPrice,
)
from gavelsim.markets import CorrelatedValues, PositionValues, PrivateCosts, PrivateValues, UnitValues
from gavelsim.simulator import AgentError, Bidder, InputError, Link, Scenario

UNIFORM = stats.uniform()
SLOTS = PositionValues(UNIFORM, [2, 1])


# The k-th highest of four uniform values has the mean (5 − k)/5.
@pytest.mark.parametrize(
    ("market", "mechanism", "revenue", "welfare"),
    [
        (PrivateCosts(UNIFORM), ReverseFirstPrice(), 1 / 5, -1 / 5),
        (PrivateCosts(UNIFORM, buyer_value=1), ReverseSecondPrice(), 2 / 5, 4 / 5),
        (PrivateCosts(UNIFORM, demand=2), ReversePayAsBid(), 3 / 5, -3 / 5),
        (PrivateCosts(UNIFORM, demand=2), ReverseUniformPrice(rule="lowest-rejected"), 6 / 5, -3 / 5),
        (SLOTS, GSP(), 8 / 5, 11 / 5),
        (SLOTS, PositionVCG(), 7 / 5, 11 / 5),
        (UnitValues(UNIFORM, supply=2), PayAsBid(), 7 / 5, 7 / 5),
        (UnitValues(UNIFORM, supply=2), UniformPrice(), 6 / 5, 7 / 5),
    ],
    ids=lambda each: type(each).__name__,
)
def test_four_truthful_uniform_bidders_pay_their_order_statistics(market, mechanism, revenue, welfare):
    rounds = assert_engines_agree(Scenario(market, mechanism, [Truthful()] * 4)).table("rounds")
    assert rounds.revenue.mean() == pytest.approx(revenue, abs=4 * rounds.revenue.sem())
    assert rounds.welfare.mean() == pytest.approx(welfare, abs=4 * rounds.welfare.sem())


@pytest.mark.parametrize(("mechanism", "payments"), [(GSP(), [800, 200, 0]), (PositionVCG(), [600, 200, 0])])
def test_the_published_position_auction_example(mechanism, payments):
    run = Scenario(PositionValues([10, 4, 2], [200, 100]), mechanism, [Truthful()] * 3).run(1, seed=1)
    assert list(run.summary.payments) == payments
    assert run.summary.welfare == 2_400


def test_a_supplier_gains_its_payment_less_its_cost():
    summary = (
        Scenario(PrivateCosts([3, 5], buyer_value=9), ReverseSecondPrice(), [Truthful()] * 2)
        .run(1, 1)
        .summary
    )
    assert (summary.revenue, list(summary.utilities), summary.welfare) == (5, [2, 0], 6)


def test_a_mechanism_refuses_a_market_of_another_kind():
    with pytest.raises(InputError, match="SecondPrice does not fit PrivateCosts"):
        Scenario(PrivateCosts(UNIFORM), SecondPrice(), [Truthful()] * 2).run(1, seed=1)


def test_an_auction_of_one_contract_refuses_a_buyer_who_wants_several():
    with pytest.raises(InputError, match=r"buys one unit a round.*demand is 2"):
        Scenario(PrivateCosts(UNIFORM, demand=2), ReverseSecondPrice(), [Truthful()] * 3).run(1, seed=1)


@pytest.mark.parametrize("network", [Link(), Link(latency=0.3)], ids=["instant", "overlapping"])
def test_a_clock_ends_within_a_tick_of_the_second_price(network):
    def rounds(mechanism):
        scenario = Scenario(PrivateValues(UNIFORM), mechanism, [Truthful()] * 3, network=network)
        return scenario.run(150, seed=1).table("rounds").sort_values("round", ignore_index=True)

    clock, sealed = rounds(AscendingClock(0.02, reserve=0.3)), rounds(SecondPrice(0.3))
    assert (clock.revenue - sealed.revenue).abs().max() <= 0.02
    assert (sealed.welfare - clock.welfare).between(0, 0.02).all()


def test_every_tick_of_a_clock_is_an_exchange_of_messages():
    run = Scenario(CorrelatedValues([0.3, 0.9]), AscendingClock(0.1), [Truthful()] * 2).run(1, seed=1)
    assert sorted(set(run.table("exchanges").price)) == [0, 0.1, 0.2, 0.3, 0.4]
    assert list(run.summary.payments) == [0, 0.4]


def test_bidders_who_drop_out_together_draw_lots():
    run = Scenario(CorrelatedValues(1), AscendingClock(0.75), [Truthful()] * 2).run(400, seed=1)
    assert run.summary.revenue == 300
    assert run.table("bids").query("bidder == 0").allocation.sum() == pytest.approx(200, abs=40)


def test_a_clock_for_units_rations_the_last_tick():
    market = UnitValues([10, 6.5], supply=5, quantities=[2, 4], factors=[1, 0.5])
    bids = Scenario(market, AscendingClock(1), [Truthful()] * 2).run(1, seed=1).table("bids")
    assert bids.allocation.tolist() == [3, 2]
    assert bids.payment.tolist() == [15, 10]


def test_a_bidder_that_left_the_clock_cannot_come_back():
    class Sniper(Bidder):
        def demand(self, item, values):
            return float(item.price >= 2)

    run = Scenario(CorrelatedValues([5, 3, 9]), AscendingClock(1), [Truthful(), Truthful(), Sniper()]).run(
        1, 1
    )
    assert np.array_equal(run.summary.payments, [4, 0, 0])


def test_a_clock_that_would_run_too_long_says_so():
    with pytest.raises(AgentError, match="increment"):
        Scenario(CorrelatedValues(1e6), AscendingClock(1, most_ticks=50), [Truthful()] * 2).run(1, seed=1)


@pytest.mark.parametrize(
    "market",
    [
        PrivateValues(stats.uniform(), participants=stats.randint(0, 4)),
        UnitValues(stats.uniform(), 3, [1, 2]),
    ],
)
def test_a_clock_gives_the_same_log_compiled(market):
    bidders = [Truthful(), Shading(0.8), Budgeted(Truthful(), 30)]
    assert (
        len(
            assert_engines_agree(Scenario(market, AscendingClock(0.1, 0.05), bidders), 300).table("exchanges")
        )
        > 1_000
    )
