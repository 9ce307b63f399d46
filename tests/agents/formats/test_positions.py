"""Position auctions with qualities and floors, against hand cases and brute force."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import FirstPrice, SecondPrice, Truthful
from gavelsim.agents.formats import GSP, PositionFirstPrice, PositionVCG
from gavelsim.markets import AdMarket, DrawnTraffic, PositionValues, PrivateValues, SlotFacts
from gavelsim.simulator import NO_BID, InputError, Item, Link, Outcome, Random, Scenario


@dataclass(frozen=True, kw_only=True)
class NamedFacts(SlotFacts):
    names: tuple = ("a", "b", "c", "d", "e", "f", "g")


def clear(mechanism, bids, qualities, clicks, seed=0):
    seats = len(bids)
    mechanism.random = Random.named(seed)
    mechanism.start(NamedFacts(bidders=7, crowd=7, clicks=clicks, qualities=True))
    item = Item(0, 0.0, 0, seats, np.arange(seats), np.empty(0), qualities=np.array(qualities, float))
    mechanism.open(item)
    mechanism.clear(item, np.array(bids, float), outcome := Outcome(*np.zeros((3, seats))))
    return outcome


@pytest.mark.parametrize(
    ("mechanism", "payments", "feedback"),
    [
        # Scores of 2, 3 and 1, for slots of 100 and 50.
        (PositionFirstPrice(), [100, 300, 0], [5, 4, 8]),
        (GSP(), [50, 200, 0], [5, 4, 8]),
        (PositionVCG(), [50, 150, 0], [5, 4, 8]),
        # A floor of 5 a click puts out the third, and binds both winners.
        (GSP(5), [50, 250, 0], [5, 5, 8]),
        (PositionVCG(5), [50, 250, 0], [5, 5, 8]),
        (GSP({"a": 7}), [70, 200, 0], [7, 4, 8]),
        (PositionVCG([0, 3, 0, 0, 0, 0, 0]), [50, 175, 0], [5, 4, 8]),
    ],
)
def test_slots_go_by_bid_times_quality(mechanism, payments, feedback):
    outcome = clear(mechanism, [10, 6, 4], [0.2, 0.5, 0.25], [100, 50])
    assert outcome.allocation == pytest.approx([10, 50, 0])
    assert outcome.payment == pytest.approx(payments)
    assert outcome.feedback == pytest.approx(feedback)


@pytest.mark.parametrize("kind", [PositionFirstPrice, GSP, PositionVCG])
def test_with_nobody_or_one_bidder_or_no_quality(kind):
    assert clear(kind(1), [], [], [2, 1]).payment.size == 0
    lone = clear(kind(1), [3], [0.5], [2, 1])
    assert (lone.allocation[0], lone.payment[0], lone.feedback[0]) == (1, 3 if kind.pays_bid else 1, 1)
    unseen = clear(kind(), [9, 0, NO_BID], [0, 1, 0], [2, 1])
    assert (unseen.allocation.tolist(), unseen.payment.tolist()) == ([0, 2, 0], [0, 0, 0])
    assert unseen.feedback.tolist() == [math.inf, 0, math.inf]


SEATS = st.lists(
    st.tuples(st.integers(0, 6), st.sampled_from([0, 0.25, 0.5, 1, 2]), st.integers(0, 3)), max_size=5
)
CLICKS = st.lists(st.integers(1, 9), min_size=1, max_size=5).map(lambda clicks: sorted(clicks)[::-1])


@given(SEATS, CLICKS)
def test_vcg_is_efficient_and_charges_the_harm_done_to_others(seats, clicks):
    bids, qualities, _ = np.array(seats, float).reshape(-1, 3).T

    def best(scores):
        return max(np.dot(order[: len(clicks)], clicks[: len(order)]) for order in permutations(scores))

    outcome, scores = clear(PositionVCG(), bids, qualities, clicks), bids * qualities
    assert bids @ outcome.allocation == best(scores)
    for seat, bid in enumerate(bids):
        others = best(scores) - bid * outcome.allocation[seat]
        assert outcome.payment[seat] == best(np.delete(scores, seat)) - others


@given(SEATS.filter(len), CLICKS, st.floats(0, 9))
def test_under_personal_floors_no_lie_gains_in_vcg(seats, clicks, lie):
    bids, qualities, floors = np.array(seats, float).T

    def utility(bid):
        outcome = clear(PositionVCG(np.resize(floors, 7)), [bid, *bids[1:]], qualities, clicks)
        return bids[0] * outcome.allocation[0] - outcome.payment[0]

    assert utility(lie) <= utility(bids[0]) + 1e-9


@given(SEATS.filter(len), CLICKS)
def test_feedback_is_the_bid_at_which_a_slot_is_won_or_lost_and_gsp_charges_it(seats, clicks):
    bids, qualities, floors = np.array(seats, float).T
    clicks = [each + len(clicks) - slot for slot, each in enumerate(clicks)]

    def bidding(bid):
        return clear(GSP(np.resize(floors, 7)), [bid, *bids[1:]], qualities, clicks)

    outcome = bidding(bids[0])
    won, to_beat = outcome.allocation[0], outcome.feedback[0]
    if qualities[0]:
        assert outcome.payment[0] == pytest.approx(won * to_beat)
        assert bidding(to_beat + 0.01).allocation[0] >= max(won, qualities[0] * clicks[-1])
        assert bidding(to_beat - 0.01).allocation[0] < max(won, 1e-9)


@pytest.mark.parametrize("clicks", [[4, 3, 2], [5, 4, 3, 2]])
def test_every_order_of_tied_scores_is_as_likely(clicks):
    qualities = np.array([1, 2, 1, 4, 0.5, 1])
    draws = Counter(
        tuple(clear(GSP(), [1, 1, 9, 0.5, 4, 2], qualities, clicks, seed).allocation / qualities)
        for seed in range(1_200)
    )
    assert {(each[0], each[2]) for each in draws} == {(0, clicks[0])}
    assert len(draws) == math.perm(4, len(clicks) - 1)
    assert stats.chisquare(list(draws.values())).pvalue > 0.001


def test_a_quality_of_two_makes_a_rival_of_twice_the_value():
    market = PositionValues(stats.uniform(), [1], quality=[1, 2])
    rounds = Scenario(market, GSP(), [Truthful()] * 2).run(4_000, seed=1).table("rounds")
    assert rounds.revenue.mean() == pytest.approx(5 / 12, abs=4 * rounds.revenue.sem())


def test_drawn_qualities_in_an_overlapping_crowd_survive_a_checkpoint(tmp_path):
    market = PositionValues(
        stats.uniform(), [4, 3, 2, 1], quality=stats.uniform(), participants=stats.binom(6, 0.6)
    )
    scenario = Scenario(market, PositionVCG(np.arange(9) / 20), [Truthful()] * 9, network=Link(latency=1.25))
    whole = assert_engines_agree(scenario, 530)
    scenario.run(300, seed=1, out=tmp_path / "run")
    assert_same_log(scenario.resume(tmp_path / "run", 530), whole)
    bids = whole.table("bids")
    assert abs(bids.quality.corr(bids.value)) < 4 / math.sqrt(len(bids))
    assert (bids.payment >= bids.allocation * bids.bidder / 20 - 1e-12).all()


def test_the_engines_agree_at_first_price():
    market = PositionValues(stats.uniform(), [3, 2, 1], quality=stats.uniform())
    assert_engines_agree(Scenario(market, PositionFirstPrice(0.2), [Truthful()] * 9), 200)


def test_first_price_takes_a_floor_for_each_bidder():
    market = PrivateValues([stats.uniform(3, 1e-9), stats.uniform(2, 1e-9)])
    run = Scenario(market, FirstPrice([4, 1]), [Truthful()] * 2).run(1, seed=1)
    assert run.summary.payments == pytest.approx([0, 2])


@pytest.mark.parametrize(
    ("reserve", "quality", "message"),
    [
        ([1, 2, 3], 1, "3 numbers for 2 bidders"),
        ([1, math.nan], 1, r"reserve\[1\] is nan"),
        ([[1, 2]], 1, "one number for each bidder"),
        ({"a": 1}, 1, "the market does not: give a list"),
        ("high", 1, "reserve is 'high'"),
        (0, [1, -1], r"quality\[1\] can be -1"),
        (0, stats.norm(), "at least 0"),
        (0, [1, 1, 1], "3 entries for 2 bidders"),
    ],
)
def test_bad_floors_and_qualities_are_refused(reserve, quality, message):
    with pytest.raises(InputError, match=message):
        Scenario(PositionValues(1, [1], quality=quality), GSP(reserve), [Truthful()] * 2).run(1, seed=1)


def test_a_floor_for_a_stranger_is_refused():
    with pytest.raises(InputError, match="names 'z', who is not among a, b"):
        clear(GSP({"z": 1}), [1], [1], [1])


@pytest.mark.parametrize("named", [dict, pd.Series])
@pytest.mark.parametrize(("auction", "price"), [(GSP, 2.5), (SecondPrice, 2.5), (FirstPrice, 3)])
def test_floors_with_names_go_to_those_advertisers_in_any_order(named, auction, price):
    market = AdMarket(
        {"advertiser": ["cora", "acme"], "value": [6, 2], "conversion": 0.5},
        DrawnTraffic(kinds=1, contrast=0, spread=0),
    )
    run = Scenario(market, auction(named({"acme": 4, "cora": 2.5})), [Truthful()] * 2).run(1, seed=1)
    assert run.summary.payments == pytest.approx([price, 0])


def test_a_floor_may_name_an_advertiser_only_once():
    with pytest.raises(InputError, match="twice"):
        GSP(pd.Series([1, 2], ["acme", "acme"]))
