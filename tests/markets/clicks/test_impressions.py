import math

import pandas as pd
import pytest
from helpers import assert_engines_agree
from scipy import stats

from gavelsim.agents import (
    GSP,
    AscendingClock,
    BankAccount,
    Budgeted,
    ClickRateBidder,
    FirstPrice,
    LearnedReserve,
    MonopolyPrice,
    Myerson,
    PositionVCG,
    PostedPrice,
    SecondPrice,
    Truthful,
)
from gavelsim.markets import ClickValues, PrivateValues
from gavelsim.simulator import AgentError, Bidder, InputError, Mechanism, Scenario


def test_the_ipinyou_bidder_gets_its_published_result(shared):
    log = pd.read_csv(shared("data/ipinyou_2997.txt"), sep=" ", names=["click", "price", "rate"])
    per_click = 19_689_072 / 1_386
    bidder = Budgeted(ClickRateBidder(per_click, cap=300, whole=True), budget=1_969, period=1_000)
    market = ClickValues(per_click, log.rate, price=log.price, clicked=log.click)
    run = Scenario(market, SecondPrice(), [bidder]).run(len(log), seed=1, log="series")
    last = run.table("series").iloc[-1]
    assert (last.impressions, last.clicks, run.summary.revenue) == (14_752, 48, 307_751)


def test_a_table_is_replayed_row_by_row_and_a_tie_with_its_price_wins():
    market = ClickValues(100, [0.5, 0.25, 0.125], price=[50, 26, 0], clicked=[1, 1, 0])
    run = Scenario(market, SecondPrice(), [Truthful()]).run(3, seed=1)
    bids = run.table("bids")
    assert (bids.bid.tolist(), bids.allocation.tolist()) == ([50, 25, 12.5], [1, 0, 1])
    assert (run.summary.revenue, run.summary.welfare) == (50, 100)


def test_drawn_clicks_follow_the_click_rate():
    market = ClickValues(2, stats.uniform(), price=stats.uniform())
    bidder = Budgeted(ClickRateBidder(1), budget=1e9)
    last = (
        assert_engines_agree(Scenario(market, SecondPrice(), [bidder]), rounds=4_000).table("rounds").iloc[-1]
    )
    # A rate r wins with chance r, and is then clicked with chance r.
    assert last.impressions / 4_000 == pytest.approx(1 / 2, abs=4 * math.sqrt(1 / 4 / 4_000))
    assert last.clicks / 4_000 == pytest.approx(1 / 3, abs=4 * math.sqrt(2 / 9 / 4_000))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"click_rate": [0.1, 1.5]}, r"click_rate\[1\] is 1.5"),
        ({"click_rate": [0.1, None]}, r"click_rate\[1\] is nan"),
        ({"click_rate": ["low"]}, "column of numbers"),
        ({"click_rate": stats.norm()}, "from 0 to 1"),
        ({"click_rate": [0.1], "price": [1, 2]}, "equally long"),
        ({"click_rate": [0.1], "clicked": [0.5]}, "zeros and ones"),
    ],
)
def test_a_bad_table_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        ClickValues(1, **arguments)


def test_a_click_rate_bidder_needs_click_rates():
    with pytest.raises(InputError, match="ClickValues"):
        Scenario(PrivateValues(stats.uniform()), SecondPrice(), [ClickRateBidder(1)]).run(1, seed=1)


class Reader(Bidder):
    def bid(self, item, value):
        return max(item.reserve, 3.0)


def test_no_bidder_sees_the_outside_price_though_a_reserve_is_public():
    run = Scenario(ClickValues(1, 0.5, price=[2, 9, 5]), SecondPrice(4), [Reader()]).run(3, seed=1)
    rounds = run.table("rounds")
    assert run.table("bids").bid.tolist() == rounds.reserve.tolist() == [4, 4, 4]
    assert (rounds.rival.tolist(), rounds.revenue.tolist()) == ([2, 9, 5], [4, 0, 0])


@pytest.mark.parametrize(
    "mechanism",
    [
        SecondPrice(0.1),
        SecondPrice([0.1]),
        LearnedReserve(every=50),
        FirstPrice(),
        PostedPrice(0.1),
        MonopolyPrice(stats.uniform()),
        Myerson(stats.uniform()),
        AscendingClock(0.07),
        GSP([0.1]),
        PositionVCG(),
    ],
    ids=lambda mechanism: type(mechanism).__name__,
)
def test_no_mechanism_sells_under_the_outside_price(mechanism):
    market = ClickValues(stats.uniform(), 1, price=stats.uniform())
    run = Scenario(market, mechanism, [Truthful()]).run(200, seed=1)
    rounds, bids = run.table("rounds"), run.table("bids")
    least = rounds[["rival", "reserve"]].max(axis=1)
    assert (bids.allocation == 1).equals(bids.value >= least)
    price = bids.bid if isinstance(mechanism, FirstPrice) else least
    assert bids.payment.tolist() == pytest.approx((price * bids.allocation).tolist())


class PostsAtOpening(Mechanism):
    def open(self, item):
        item.price = max(item.reserve, 1.0)

    def clear(self, item, bids, outcome):
        if bids[0] >= item.price:
            outcome.allocation[0], outcome.payment[0] = 1.0, item.price


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_a_mechanism_that_overlooks_the_outside_price_is_stopped(engine):
    scenario = Scenario(ClickValues(5, 1, price=[2, 5, 9]), PostsAtOpening(), [Truthful()])
    with pytest.raises(AgentError, match=r"bid of 5.0 in round 2, under a hidden rival's 9.0: .* in clear"):
        scenario.run(3, seed=1, engine=engine)


def test_a_clock_goes_on_in_ticks_from_the_outside_price():
    market = ClickValues([7, 4], 1, price=[2.5, 0, 5.5, 8])
    run = Scenario(market, AscendingClock(1), [Truthful()] * 2).run(4, seed=1)
    assert run.table("rounds").revenue.tolist() == [4.5, 5, 5.5, 0]


def test_a_bank_account_refuses_an_outside_price():
    with pytest.raises(InputError, match="hidden rival"):
        Scenario(ClickValues(1, 1, price=0.5), BankAccount(stats.uniform()), [Truthful()]).run(1, seed=1)
