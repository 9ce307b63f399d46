import itertools
from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import assert_engines_agree
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats
from two_sided_cases import MCAFEE, UNIFORM, bargaining, trade_reduction

from gavelsim.agents import CallMarket, SecondPrice, TradeReduction, Truthful
from gavelsim.markets import TwoSidedValues
from gavelsim.simulator import (
    AgentError,
    Bidder,
    InputError,
    Item,
    Link,
    Outcome,
    Scenario,
    Schedule,
    TwoSidedMechanism,
)

PRICES = st.integers(-2, 6).map(float)


def clear(mechanism, orders, bound=6.0):
    """Clear one (price, quantity) from each seat. Return the price, the allocation and the payments."""
    seats = len(orders)
    mechanism.start(UNIFORM.start(2 * seats))
    item, outcome = (
        Item(0, 0.0, 0, seats, np.arange(seats), np.zeros(0), bound=bound),
        Outcome(*np.zeros((3, seats))),
    )
    mechanism.open(item)
    mechanism.clear_steps(item, [Schedule(np.array([p]), np.array([q]), 1) for p, q in orders], outcome)
    return item.price, outcome.allocation, outcome.payment


def one_round(market, mechanism, bidders):
    return Scenario(market, mechanism, bidders).start(1, 1, log="full").finish()


@settings(max_examples=300)
@given(
    st.lists(st.tuples(PRICES, st.sampled_from([-2.0, -1.0, 1.0, 2.0])), min_size=1, max_size=6),
    st.floats(0, 1),
)
def test_a_call_market_takes_the_best_gains_at_a_price_that_everyone_accepts(orders, k):
    price, allocation, payment = clear(CallMarket(k), orders)
    limits, quantities = np.transpose(orders)
    choices = itertools.product(*(range(int(min(q, 0)), int(max(q, 0)) + 1) for q in quantities))
    assert limits @ allocation == pytest.approx(max(limits @ each for each in choices if not sum(each)))
    assert (allocation.sum(), payment.sum()) == pytest.approx((0, 0), abs=1e-12)
    assert (limits * allocation - payment >= -1e-12).all()
    assert np.isnan(price) == (not allocation.any())
    eager = (limits - price) * quantities > 0
    assert allocation[eager] == pytest.approx(quantities[eager])


@settings(max_examples=150)
@given(st.lists(st.tuples(PRICES, st.sampled_from([-1.0, 1.0])), min_size=1, max_size=7), PRICES, PRICES)
@example([(-1, -1), (-2, -1), (5, 1)], 3, 6)
@example([(4, 1), (5, 1), (1, -1)], 0, 1)
def test_under_trade_reduction_no_lie_pays_and_nobody_loses(orders, lowest, bound):
    _, allocation, payment = clear(TradeReduction(lowest), orders, bound)
    utilities = np.transpose(orders)[0] * allocation - payment
    assert allocation.sum() == pytest.approx(0, abs=1e-12)
    assert min(*utilities, payment.sum()) >= -1e-12
    assert allocation.clip(0).sum() >= clear(CallMarket(), orders)[1].clip(0).sum() - 1 - 1e-12
    value, side = orders[0]
    for lie in np.arange(-3, 7.5, 0.5):
        _, allocation, payment = clear(TradeReduction(lowest), [(lie, side), *orders[1:]], bound)
        assert value * allocation[0] - payment[0] <= utilities[0] + 1e-12


def test_k_places_the_price_between_the_tightest_orders_on_either_side():
    orders = [(10, 1), (8, 1), (4, 1), (1, -1), (3, -1), (7, -1)]
    assert [clear(CallMarket(k), orders)[0] for k in (0, 0.5, 1)] == [4, 5.5, 7]


def test_a_remainder_of_rounding_does_not_set_the_price():
    assert clear(CallMarket(0), [(10, 0.1), (10, 0.2), (5, -0.3), (8, -1)])[0] == 5
    assert clear(CallMarket(1), [(10, 0.3), (6, 1), (5, -0.1), (5, -0.2)])[0] == 10


@pytest.mark.parametrize("real", [0.0, 1e-9])
def test_a_trader_who_crosses_with_itself_leaves_only_the_real_trade(real):
    class Churner(Bidder):
        def bid_steps(self, item, values, bids):
            for quantity in 0.1, 0.2, 10.0, -10.0, -0.3:
                bids.add(5.0, quantity)
            bids.add(9.0, real)

    class Roomy(TwoSidedValues):
        def start(self, bidders):
            return replace(super().start(bidders), steps=6)

    run = one_round(Roomy([9], [1], quantities=real), CallMarket(), [Churner(), Truthful()])
    assert run.table("bids").allocation.tolist() == pytest.approx([real, -real], rel=1e-4, abs=0)
    assert run.summary.revenue == 0


def test_many_orders_rank_as_few_do():
    orders = [(float(price), side) for price in range(41) for side in (1.0, -1.0)]
    price, allocation, _ = clear(CallMarket(), orders)
    assert (price, allocation.clip(0).sum()) == (20, 21)


def test_curves_that_do_not_cross_give_no_trade_and_no_price():
    for mechanism in CallMarket(), TradeReduction():
        run = one_round(TwoSidedValues([1, 2], [3, 4]), mechanism, [Truthful()] * 4)
        row = run.table("rounds").iloc[0]
        assert (row.volume, row.welfare, row.revenue, np.isnan(row.price)) == (0, 0, 0, True)


def test_bargainers_who_split_the_difference_gain_nine_sixty_fourths():
    rounds = bargaining().run(12_000, seed=1).table("rounds")
    assert rounds.welfare.mean() == pytest.approx(9 / 64, abs=4 * rounds.welfare.sem())
    assert rounds.volume.mean() == pytest.approx(9 / 32, abs=4 * rounds.volume.sem())


def test_trade_reduction_reaches_its_share_of_the_best_gains():
    assert_engines_agree(trade_reduction(5), 300)
    for traders, share in MCAFEE.items():
        run = trade_reduction(traders).run(1_000, seed=1)
        values, costs = np.sort(run.table("bids").value.to_numpy().reshape(-1, 2, traders)).swapaxes(0, 1)
        lost = (values[:, ::-1] - costs).clip(0).sum(axis=1) - run.table("rounds").welfare
        shares = 1 - lost / (traders**2 / (4 * traders + 2))
        assert shares.mean() == pytest.approx(share, abs=4 * shares.sem() + 0.0005)


def test_a_call_market_keeps_nothing_when_orders_are_late_or_lost():
    market = TwoSidedValues(stats.lognorm(2), stats.norm(1, 3), buyers=3, quantities=[0.1, 0.7, 2, 0.3, 1e3])
    network = Link(latency=stats.expon(scale=0.1), loss=0.1)
    run = assert_engines_agree(Scenario(market, CallMarket(), [Truthful()] * 5, 1, network, 0.5), 400)
    bids = run.table("bids")
    assert run.summary.revenue == 0 < run.summary.welfare
    assert not bids[bids.status != "on time"].allocation.any()


def test_the_story_tells_who_offers_and_who_is_paid():
    story = one_round(TwoSidedValues([9], [3], quantities=2), CallMarket(), [Truthful()] * 2).story(0)
    assert "bidder 0 bids for 2 at 9" in story and "bidder 1 offers 2 at 3" in story
    assert "bidder 1 is told that it sells 2 and is paid 12" in story


@dataclass
class Decree(TwoSidedMechanism):
    allocation: tuple

    def clear_steps(self, item, bids, outcome):
        outcome.allocation[:] = self.allocation


@pytest.mark.parametrize(
    ("allocation", "cause"),
    [
        ((1, 0), "gave buyers 1.0 more than it took from sellers"),
        ((0, -1), "took 1.0 more from sellers"),
        ((np.nan, 0), "allocated nan to bidder 0"),
        ((2, -2), "sold more than it has"),
        ((-1, 1), "sold more than it has"),
    ],
)
def test_a_mechanism_can_neither_make_nor_lose_units(allocation, cause):
    with pytest.raises(AgentError, match=cause):
        one_round(UNIFORM, Decree(allocation), [Truthful()] * 2)


def test_units_past_a_buyers_quantity_are_worth_nothing():
    class Greedy(Bidder):
        def bid_steps(self, item, values, bids):
            bids.add(values.prices[0], 3.0)

    run = one_round(TwoSidedValues([9], [2], quantities=[1, 3]), CallMarket(), [Greedy(), Truthful()])
    assert run.summary.welfare == 9 - 3 * 2


@pytest.mark.parametrize(
    ("market", "mechanism", "bidders", "cause"),
    [
        (UNIFORM, CallMarket(), 3, "give buyers"),
        (TwoSidedValues([1, 2], 0), CallMarket(), 2, "leave a side empty"),
        (TwoSidedValues([1, 2], [0]), CallMarket(), 4, "costs has 1 entries for 2 sellers"),
        (TwoSidedValues(1, 0, quantities=2), TradeReduction(), 2, "exactly one unit"),
        (UNIFORM, SecondPrice(), 2, "trades between buyers and sellers"),
    ],
)
def test_what_does_not_fit_is_refused(market, mechanism, bidders, cause):
    with pytest.raises(InputError, match=cause):
        one_round(market, mechanism, [Truthful()] * bidders)
