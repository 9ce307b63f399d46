import json

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree
from hypothesis import given
from hypothesis import strategies as st

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.scenarios.replaying import replay
from gavelsim.scenarios.whatif import fit_market, what_if
from gavelsim.scenarios.whatif.choice import best_reserve
from gavelsim.scenarios.whatif.history import Sales
from gavelsim.simulator import InputError, Scenario

COLUMNS = {"auction": "auction", "bid": "bid"}


def uniform_pairs(auctions, seed=1, factor=1.0):
    bids = factor * np.random.default_rng(seed).random(2 * auctions)
    return pd.DataFrame({"auction": np.arange(2 * auctions) // 2, "bid": bids})


def true_gain(reserve):
    return 3 * reserve**2 - 4 * reserve**3


def covers(estimate, truth):
    return estimate.gain_interval[0] <= truth <= estimate.gain_interval[1]


def test_two_uniform_bidders_call_for_a_reserve_near_a_half():
    answer = what_if(uniform_pairs(20_000), **COLUMNS, floor=0, confidence=0.999)
    assert answer.reserve == pytest.approx(0.5, abs=0.07)
    assert (answer.earlier, answer.later, answer.frozen.verdict) == (10_000, 10_000, "gains")
    assert covers(answer.frozen, true_gain(answer.reserve))


def test_the_frozen_answer_is_a_replay_of_the_later_auctions_alone():
    frame = uniform_pairs(400).assign(day=lambda frame: -frame.auction)
    answer = what_if(frame, **COLUMNS, time="day", floor=0.1)
    later = frame[frame.auction < 200]
    totals = [
        replay(later, **COLUMNS, reserve=r, engine="messages").summary.revenue for r in (0.1, answer.reserve)
    ]
    assert [answer.frozen.before, answer.frozen.after] == pytest.approx(totals)
    frame.loc[later.index, "bid"] *= 3
    assert what_if(frame, **COLUMNS, time="day", floor=0.1).reserve == answer.reserve


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(1, 3)), min_size=1))
def test_the_chosen_reserve_is_the_best_by_brute_force(auctions):
    first, second, scale = np.array(auctions, float).T
    sales = Sales(np.maximum(first, second), np.minimum(first, second), scale)
    best = max(
        sum(size * max(reserve, min(bids)) for *bids, size in auctions if max(bids) >= reserve)
        for reserve in range(11)
    )
    assert sales.revenue(best_reserve(sales, fewest=1)).sum() == best


@pytest.mark.parametrize(("mechanism", "factor"), [("second-price", 1.0), ("first-price", 0.5)])
def test_the_interval_covers_the_true_gain_about_as_often_as_it_says(mechanism, factor):
    terms = {"mechanism": mechanism, "reserve": 0.4, "floor": 0, "confidence": 0.8}
    answers = [what_if(uniform_pairs(600, seed, factor), **COLUMNS, **terms) for seed in range(60)]
    share = np.mean([covers(answer.responding, true_gain(0.4)) for answer in answers])
    assert share == pytest.approx(0.8, abs=3 * np.sqrt(0.8 * 0.2 / 60))


def test_dependent_auctions_widen_the_interval():
    independent = uniform_pairs(100)
    repeated = pd.DataFrame({"auction": np.arange(5_000) // 2})
    repeated["bid"] = independent.bid.to_numpy().reshape(-1, 2).repeat(25, axis=0).ravel()
    intervals = [
        what_if(each, **COLUMNS, reserve=0.5, floor=0).frozen.gain_interval
        for each in (independent, repeated)
    ]
    assert intervals[1] == pytest.approx(intervals[0])


def test_segments_and_scales_each_get_their_own_reserve():
    frame = uniform_pairs(20_000).assign(size=lambda frame: np.where(frame.auction < 10_000, 1, 100))
    frame["bid"] *= frame["size"]
    assert what_if(frame, **COLUMNS, by="size", floor=0).reserve == pytest.approx(
        {"1": 0.5, "100": 50}, rel=0.2
    )
    assert what_if(frame, **COLUMNS, scale="size", floor=0, earlier=0.7).reserve == pytest.approx(
        0.5, rel=0.2
    )
    one = what_if(frame, **COLUMNS, by="size", floor=0, reserve={1: 0.5})
    assert one.reserve == {"1": 0.5, "100": None}


@pytest.mark.parametrize("row", [10, 3_990])
def test_one_wild_bid_chooses_nothing_and_is_pointed_out(row):
    frame = uniform_pairs(2_000)
    frame.loc[row, "bid"] = 1_000.0
    answer = what_if(frame, **COLUMNS, floor=0)
    assert answer.reserve < 1
    assert f'entry error: auction "{row // 2}"' in answer.notes[0]

    proposed = what_if(frame, **COLUMNS, floor=0, reserve=1_000)
    assert proposed.frozen.verdict == "rests on a few auctions"
    assert next(iter(proposed.frozen.drivers)) == str(row // 2)
    assert proposed.frozen.gain_without_drivers == -1
    assert f"{proposed.frozen.gain:.2%}" not in str(proposed)
    data = proposed.to_dict()["frozen"]
    assert data["gain"] is None and "few auctions" in data["withheld"]["gain"]


def test_a_log_cut_off_by_a_floor_shows_no_gain_from_that_floor_and_nothing_below_it():
    frame = uniform_pairs(20_000).query("bid >= 0.6")
    assert abs(what_if(frame, **COLUMNS).frozen.gain) < 0.005
    for floor in ({}, {"floor": 0.6}):
        with pytest.raises(InputError, match="nothing below 0.6"):
            what_if(frame, **COLUMNS, reserve=0.5, **floor)


def test_floors_that_vary_and_are_not_given_make_no_gain():
    frame = uniform_pairs(4_000).assign(floor=lambda frame: np.where(frame.auction % 10, 0.5, 0))
    frame = frame.query("bid >= floor")
    with pytest.raises(InputError, match="had one bid.*--floor 0"):
        what_if(frame, **COLUMNS)
    assert what_if(frame, **COLUMNS, floor="floor", reserve=0.5).frozen.gain < 0.05


def test_a_reserve_that_fails_on_later_auctions_is_advised_against():
    frame = uniform_pairs(2_000)
    frame.loc[:1_999, "bid"] *= 3
    assert what_if(frame, **COLUMNS, floor=0).notes[0].startswith("Do not adopt")


def test_a_log_of_winners_answers_only_above_the_price_paid():
    frame = uniform_pairs(2_000)
    winners = frame.groupby("auction").bid.agg(bid="max", price="min")
    with pytest.raises(InputError, match="only winners"):
        what_if(winners, **COLUMNS)
    answer = what_if(winners, **COLUMNS, paid="price")
    assert answer.frozen == what_if(frame, **COLUMNS, floor=0).frozen
    assert "cannot answer for any reserve below the price" in answer.notes[0]


def test_lone_bidders_with_no_floor_get_a_change_in_money():
    frame = pd.DataFrame({"bid": [1.0, 3.0] * 50})
    answer = what_if(frame, auction=None, bid="bid", lone_bidders=True, floor=0)
    assert (answer.reserve, answer.frozen.after, answer.frozen.gain) == (3, 75, None)
    assert (
        "no revenue"
        in json.loads(json.dumps(answer.to_dict(), allow_nan=False))["frozen"]["withheld"]["gain"]
    )


def test_a_bid_equal_to_the_reserve_up_to_rounding_meets_it():
    frame = pd.DataFrame({"auction": np.arange(20) // 2, "bid": [3.3, 1.0] * 10, "appraisal": 3})
    assert 3.3 / 3 < 1.1
    answer = what_if(frame, **COLUMNS, scale="appraisal", reserve=1.1, floor=0)
    assert (answer.frozen.after, answer.frozen.verdict) == (pytest.approx(33), "gains")
    at_floor = what_if(frame, **COLUMNS, scale="appraisal", reserve=1.1, floor=1.1 * 3)
    assert (at_floor.frozen.before, at_floor.frozen.verdict) == (pytest.approx(33), "no change")


def test_first_price_bidders_who_respond_make_a_reserve_pay_where_frozen_bids_lose():
    frame = uniform_pairs(20_000, factor=0.5)
    answer = what_if(frame, **COLUMNS, mechanism="first-price", floor=0, confidence=0.999)
    assert (answer.frozen.verdict, answer.responding.verdict) == ("loses", "gains")
    assert covers(answer.responding, true_gain(answer.reserve))


def test_frozen_bids_give_no_answer_for_a_change_of_rule():
    answer = what_if(uniform_pairs(200), **COLUMNS, new_mechanism="first-price")
    assert answer.frozen is None and answer.responding is not None
    assert "nothing reliable" in answer.withheld["frozen"]


def test_a_market_that_does_not_fit_gives_no_answer():
    frame = uniform_pairs(2_000, factor=0.5)
    frame["bid"] *= np.random.default_rng(2).lognormal(0, 1.5, 2_000).repeat(2)
    answer = what_if(frame, **COLUMNS, mechanism="first-price", floor=0)
    printed, data = str(answer), answer.to_dict()
    assert printed.startswith("No reserve can be chosen") and "Chosen on" not in printed
    for part in ("reserve", "frozen", "responding"):
        assert data[part] is None and "not independent" in data["withheld"][part]
    proposed = what_if(frame, **COLUMNS, mechanism="first-price", floor=0, reserve=0.1)
    assert proposed.frozen.verdict == "loses" and list(proposed.withheld) == ["responding"]
    with pytest.raises(InputError, match="no market fits"):
        fit_market(frame, **COLUMNS, mechanism="first-price")


def test_a_market_fitted_to_first_price_bids_earns_five_twelfths_at_the_best_reserve():
    market = fit_market(uniform_pairs(20_000, factor=0.5), **COLUMNS, mechanism="first-price", floor=0)
    run = assert_engines_agree(Scenario(market, SecondPrice(0.5), [Truthful()]), 4_000)
    revenue = run.table("rounds").revenue
    assert revenue.mean() == pytest.approx(5 / 12, abs=5 * revenue.sem())
    assert run.summary.welfare is None
    assert market.distribution.mean() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"mechanism": "gsp"}, "second-price or first-price"),
        ({"lowest_wins": True}, "buyer's value"),
        ({"buyer_value": 1}, "for procurement"),
        ({"earlier": 0.99}, "each job needs 10"),
        ({"reserve": {"a": 1}}, 'no segment "a"'),
        ({"floor": 2}, "no bid reaches the floor"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(terms, message):
    with pytest.raises(InputError, match=message):
        what_if(uniform_pairs(100), **COLUMNS, **terms)
