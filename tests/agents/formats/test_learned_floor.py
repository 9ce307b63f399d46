import json
import math

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from scipy import stats

from gavelsim.agents import GSP, FirstPrice, LearnedFloor, PositionVCG, SecondPrice, Shading, Truthful
from gavelsim.agents.formats.floor_fit import Past
from gavelsim.markets import AdMarket, ClickValues, DrawnTraffic, PositionValues
from gavelsim.scenarios import replay
from gavelsim.simulator import NO_BID, Bidder, InputError, Link, Scenario


class Shy(Bidder):
    def bid(self, item, value):
        return value if value >= item.reserve else NO_BID


class Strategic(Bidder):
    """The equilibrium of two uniform bidders at first price, under a reserve."""

    def bid(self, item, value):
        return (value**2 + item.reserve**2) / (2 * value) if value >= item.reserve else NO_BID


def late(scenario, rounds):
    table = scenario.run(rounds, seed=1, engine="messages").table("rounds")[rounds // 2 :]
    return table[table.reserve > 0]


def test_the_floor_follows_a_feature_though_bidders_under_it_stay_silent():
    market = ClickValues(stats.uniform(), click_rate=np.tile([0.01, 1.0, 0.1], 3_000))
    rounds = late(Scenario(market, SecondPrice(LearnedFloor()), [Shy()]), 9_000)
    shares = rounds.reserve / rounds.features.str[0]
    # A price p earns p(1 − p), which is 1/4 at best. One floor for all would get under 0.09.
    assert (shares * (1 - shares)).mean() > 0.23


@pytest.mark.slow
def test_at_first_price_it_finds_the_best_reserve_for_bidders_who_answer_it():
    floors = late(
        uniform_auction(FirstPrice(LearnedFloor(exploration=0.3)), [Strategic()] * 2), 26_000
    ).reserve
    assert floors.median() == pytest.approx(0.5, abs=0.05)


def test_at_first_price_it_sets_none_for_bidders_who_do_not():
    run = uniform_auction(FirstPrice(LearnedFloor()), [Shading(0.5)] * 2).run(
        7_000, seed=1, engine="messages"
    )
    installs = run.sql("from updates where kind = 'install'").detail
    assert len(installs) == 6 and not any(max(json.loads(each)["floors"]) for each in installs)


@pytest.mark.parametrize("kind", [GSP, PositionVCG])
def test_what_it_supposes_that_a_floor_earns_is_what_a_run_earns(kind):
    market = PositionValues(stats.uniform(), [3, 2], quality=stats.uniform())
    simulation = Scenario(market, kind(0.4), [Truthful()] * 5).start(100, seed=1, log="full")
    run = simulation.finish()
    bids, qualities = (run.table("bids")[name].to_numpy().reshape(100, 5) for name in ("bid", "quality"))
    ranked = (np.take_along_axis(each, np.argsort(-bids * qualities), 1) for each in (bids, qualities))
    supposed = Past(None, None, *ranked, np.zeros(100)).revenue(0.4, 2, simulation.mechanism.charge)
    assert supposed == pytest.approx(run.table("rounds").revenue.to_numpy())


def test_one_huge_bid_sets_no_floor():
    bids = np.random.default_rng(1).uniform(size=1_000)
    bids[7] = 1e6
    run = replay(pd.DataFrame({"bid": bids}), auction=None, bid="bid", mechanism=SecondPrice("learned"))
    assert 0.3 < run.table("rounds").reserve.max() < 0.8


@pytest.mark.parametrize("kind", [GSP, pytest.param(FirstPrice, marks=pytest.mark.slow)])
def test_late_updates_in_overlapping_auctions_agree_on_both_engines_and_resume(kind, tmp_path):
    table = {"advertiser": list("abc"), "click": 0.1, "conversion": 0.1, "reach": 0.7}
    settings = {"slots": [1, 0.5], "per": "click"} if kind is GSP else {}
    market = AdMarket(table, DrawnTraffic(2_000, kinds=5), **settings)
    mechanism = kind(LearnedFloor(0.001, every=250, memory=220, delay=3_000))
    scenario = Scenario(market, mechanism, [Truthful()] * 3, network=Link(latency=20))
    whole = assert_engines_agree(scenario, 800)
    scenario.run(410, seed=1, out=tmp_path / "run")
    assert_same_log(scenario.resume(tmp_path / "run", 800), whole)
    rounds = whole.table("rounds")
    waiting = rounds.time < rounds.time[200] + 3_000
    assert (rounds.reserve[waiting] == 0.001).all() and (rounds.reserve[~waiting] > 0.001).any()


def test_a_learned_floor_withdraws_the_promise_that_truth_is_best():
    assert PositionVCG().guarantees.truthful and not PositionVCG(LearnedFloor()).guarantees.truthful


@pytest.mark.parametrize("settings", [{"least": -1}, {"exploration": 2}, {"memory": 0}, {"delay": math.nan}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        LearnedFloor(**settings)
