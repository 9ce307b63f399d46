import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import GSP, FirstPrice, SecondPrice, Truthful
from gavelsim.markets import AdMarket, DrawnTraffic, read_traffic
from gavelsim.markets.ads.conversions import Conversions
from gavelsim.simulator import AgentError, InputError, Link, Mechanism, Scenario

DAY = 86_400
THREE = {
    "advertiser": ["acme", "bolt", "cove"],
    "value": [10, 20, 5],
    "click": [0.2, 0.1, 0.3],
    "conversion": [0.1, 0.1, 0.2],
}
FLAT = {"features": 0, "contrast": 0, "kinds": 1}


def truthful(market, mechanism=None, **settings):
    return Scenario(market, mechanism or GSP(), [Truthful()] * len(market.advertisers), **settings)


def totals(run):
    return run.table("accounts").groupby("bidder").last()


def test_requests_follow_the_day():
    market = AdMarket(THREE, DrawnTraffic(2_000, shape=[1, 0, 3]))
    times = truthful(market).run(market.requests(3), seed=1).table("rounds").time
    counts = np.bincount((times[times < 2 * DAY] // (DAY / 3)).astype(int))
    for count, expected in zip(counts, [500, 0, 1_500] * 2, strict=True):
        assert count == pytest.approx(expected, abs=4 * math.sqrt(expected))


def test_each_advertisers_mean_chances_are_those_of_its_row_among_the_requests_it_targets():
    market = AdMarket(THREE | {"reach": [1, 0.3, 0.6]}, DrawnTraffic(50_000, contrast=0.8, spread=0.3))
    values = market.values(200_000, seed=1)
    for own, reach, mean in zip(values, [1, 0.3, 0.6], [0.2, 0.2, 0.3], strict=True):
        assert (own > 0).mean() == pytest.approx(reach, abs=0.005)
        assert own[own > 0].mean() == pytest.approx(mean, abs=4 * stats.sem(own[own > 0]))


def test_two_uniform_advertisers_pay_a_third_at_second_price():
    table = {"advertiser": ["a", "b"], "value": 50, "conversion": 0.01}
    market = AdMarket(table, DrawnTraffic(spread=stats.uniform(), **FLAT), expected=True)
    rounds = truthful(market, SecondPrice()).run(20_000, seed=1).table("rounds")
    assert rounds.revenue.mean() == pytest.approx(1 / 3, abs=4 * rounds.revenue.sem())
    assert rounds.welfare.mean() == pytest.approx(2 / 3, abs=4 * rounds.welfare.sem())


@pytest.mark.parametrize("per", ["impression", "click"])
def test_clicks_and_conversions_happen_at_their_chances_in_each_slot(per):
    table = {"advertiser": ["a", "b"], "value": [9, 1], "click": [0.5, 0.4], "conversion": [0.2, 0.5]}
    market = AdMarket(table, DrawnTraffic(spread=0, **FLAT), slots=[0.9, 0.5], per=per)
    run = truthful(market).run(rounds := 10_000, seed=1)
    last = totals(run)
    assert last.impressions.tolist() == pytest.approx([0.9 * rounds, 0.5 * rounds])
    assert last.value.tolist() == pytest.approx([0.9 * 0.1 * 9 * rounds, 0.5 * 0.2 * rounds])
    assert last.payment.tolist() == pytest.approx([0.9 * 0.2 * rounds, 0])
    for counts, chances in ((last.clicks, [0.45, 0.2]), (last.conversions, [0.09, 0.1])):
        for count, chance in zip(counts, chances, strict=True):
            assert count == pytest.approx(rounds * chance, abs=4 * stats.binom(rounds, chance).std())
    assert run.summary.welfare == pytest.approx(last.conversions @ [9, 1])


@pytest.mark.parametrize("columns", [THREE, THREE | {"conversion": 1}, THREE | {"click": 1}])
def test_bids_per_click_ranked_by_quality_sell_as_bids_per_impression_do(columns):
    market = AdMarket(columns | {"reach": [1, 0.5, 0.9]}, slots=[1, 0.5], error=0.4)
    first, second = (
        totals(truthful(replace(market, per=per)).run(500, 1)) for per in ("impression", "click")
    )
    pd.testing.assert_frame_equal(first, second)


def test_values_are_those_of_the_run_whatever_the_mechanism():
    market = AdMarket(THREE | {"reach": [1, 0.5, 0.1], "bias": [1, 2, 1]}, error=0.5, lift=1.2)
    predicted = market.values(400, seed=3, first=200, predicted=True)
    for mechanism in (FirstPrice(0.3), GSP()):
        bids = truthful(market, mechanism).run(600, seed=3).sql("from bids where round >= 200")
        assert bids.value.tolist() == pytest.approx(predicted[bids.bidder, bids["round"] - 200].tolist())
        assert len(bids) == np.count_nonzero(predicted)
    assert replace(market, lift=1).values(50, 3) * 1.2 == pytest.approx(market.values(50, 3))


def test_a_noisy_prediction_is_right_on_average_and_too_high_for_winners():
    market = AdMarket(THREE | {"conversion": 0.01}, error=0.5)
    ratios = (market.values(30_000, 1, predicted=True) / market.values(30_000, 1)).ravel()
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))
    assert np.log(ratios).std() == pytest.approx(0.5, abs=4 * 0.5 / math.sqrt(2 * len(ratios)))
    last = totals(truthful(market).run(3_000, seed=1))
    assert (last.predicted_value > 1.03 * last.value).all()


def test_targeting_follows_a_table_of_kinds():
    kinds = {"device": ["phone", "desktop"], "age": [30, 50], "share": [3, 1]}
    targeting = {"acme": lambda r: r.device == "phone", "bolt": lambda r: (r.hour >= 12) & (r.age > 40)}
    market = AdMarket(THREE, DrawnTraffic(3_000, features=kinds, targeting=targeting))
    simulation = truthful(market).start(3_000, seed=1, log="full")
    assert simulation.facts.feature_names[:3] == ("device=desktop", "device=phone", "age")
    seen = simulation.finish().sql(
        "select features[2] = 1 as phone, time % 86400 >= 43200 as late, list(bidder) as seated "
        "from rounds join bids using (round) group by round, phone, late"
    )
    assert seen.phone.mean() == pytest.approx(0.75, abs=4 * seen.phone.sem())
    for phone, late, seated in seen.itertuples(index=False):
        assert set(seated) == {2} | ({0} if phone else {1} if late else set())


def test_a_rival_who_joins_leaves_the_others_values_as_they_were():
    two = AdMarket({name: column[:2] for name, column in THREE.items()})
    assert (two.values(300, seed=1) == AdMarket(THREE).values(300, seed=1)[:2]).all()


def test_late_conversions_are_told_when_they_happen():
    table = {"advertiser": ["a"], "value": 7, "conversion": 0.3}
    prompt = AdMarket(table, DrawnTraffic(DAY, shape=[1], spread=0, **FLAT))
    query = "select time, worth from bids join rounds using (round) order by round"
    caused = truthful(prompt).run(2_000, seed=1).sql(query)
    run = truthful(replace(prompt, conversion_delay=500)).run(2_000, seed=1)
    told = run.sql(query)
    due = np.searchsorted(caused.time[caused.worth > 0] + 500, told.time, "right")
    assert told.worth.cumsum().tolist() == (7 * due).tolist()
    assert totals(run).conversions[0] == caused.worth.sum() / 7 > totals(run).reported[0] == due[-1]


@given(st.lists(st.tuples(st.floats(0, 50), st.integers(0, 2)), max_size=200))
def test_conversions_arrive_in_order_and_none_is_lost(delays):
    conversions, told = Conversions(3), np.zeros(3)
    for now, (delay, owner) in enumerate(delays):
        conversions.add(now / 4 + delay, owner)
        conversions.move_to(now / 4)
        told += [conversions.tell(each) for each in range(3)]
        due = [owner for then, (delay, owner) in enumerate(delays[: now + 1]) if then / 4 + delay <= now / 4]
        assert told.tolist() == np.bincount(due, minlength=3).tolist()


BUSY = AdMarket(
    THREE | {"reach": [1, 0.5, 0.7]},
    DrawnTraffic(12_000),
    slots=[1, 0.6],
    per="click",
    learned=True,
    conversion_delay=stats.expon(scale=9_000),
    delay=600,
)


def test_both_engines_agree_and_a_run_resumes(tmp_path):
    scenario = truthful(BUSY, network=Link(stats.expon(scale=5), loss=0.02), deadline=20)
    whole = assert_engines_agree(scenario, 2_600)
    scenario.run(1_300, seed=1, out=tmp_path / "run", engine="compiled")
    assert_same_log(scenario.resume(tmp_path / "run", 2_600), whole)


@pytest.mark.parametrize("delay", [None, stats.expon(scale=DAY / 4)])
def test_a_learned_prediction_finds_the_chances_though_it_starts_too_high_and_conversions_are_late(delay):
    table = {"advertiser": ["a"], "click": 0.2, "conversion": 0.1, "bias": 3}
    traffic = DrawnTraffic(30_000, spread=0)
    market = AdMarket(table, traffic, learned=True, conversion_delay=delay)
    predicted = truthful(market).run(40_000, seed=1, log=range(36_000, 40_000)).table("bids").value
    true = market.values(4_000, seed=1, first=36_000)[0]
    # About 700 conversions teach seven weights.
    assert predicted.mean() == pytest.approx(true.mean(), rel=4 * math.sqrt(2 / 700))
    assert np.corrcoef(np.log(predicted), np.log(true))[0, 1] > 0.95


def test_a_bidder_knows_only_its_own_value_for_a_conversion():
    class Curious(Truthful):
        def start(self, facts, index):
            self.known = facts.conversion_value

    simulation = Scenario(AdMarket(THREE), GSP(), [Curious()] * 3).start(1, seed=1)
    assert [bidder.known for bidder in simulation.bidders] == [10, 20, 5]
    assert math.isnan(simulation.facts.conversion_value)


def test_a_treatment_can_begin_in_mid_run():
    def treat(simulation):
        yield simulation.env.timeout(DAY / 2)
        simulation.market.lift = 2

    market = AdMarket(THREE | {"conversion": 0.01}, DrawnTraffic(400))
    plain, treated = (truthful(market, processes=each).run(400, 1).table("rounds") for each in ([], [treat]))
    assert treated.revenue.tolist() == pytest.approx((plain.revenue * (1 + (plain.time > DAY / 2))).tolist())


def test_a_mechanism_that_ignores_qualities_is_stopped():
    class Blind(Mechanism):
        sells = ("slots",)

        def clear(self, item, bids, outcome):
            outcome.allocation[0] = 1.0

    with pytest.raises(AgentError, match="more clicks than its quality allows"):
        truthful(AdMarket(THREE, per="click"), Blind()).run(5, seed=1)


@pytest.mark.parametrize(
    ("bidders", "cause"),
    [
        (["acme", "bolt", "dune"], "'dune' is not among the market's"),
        (["acme", "bolt"], "the market's 'cove' is not among the scenario's"),
        (["cove", "bolt", "acme"], "in that order"),
    ],
)
def test_an_advertiser_in_the_market_and_not_the_scenario_is_named(bidders, cause):
    with pytest.raises(InputError, match=cause):
        Scenario(AdMarket(THREE), GSP(), dict.fromkeys(bidders, Truthful())).run(1, seed=1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: AdMarket(THREE, slots=[0.5, 1]), "list the best first"),
        (lambda: AdMarket(THREE, slots=[200, 100]), r"slots\[0\] is 200"),
        (lambda: AdMarket(THREE, slots=3), "each slot's exposure"),
        (lambda: AdMarket(THREE, per="conversion"), "per is"),
        (lambda: AdMarket(THREE, 1_000), "DrawnTraffic"),
        (lambda: AdMarket(THREE, learned=True, error=0.1), "not both"),
        (lambda: AdMarket(THREE, expected="no"), "True or False"),
        (lambda: AdMarket(THREE, conversion_delay=stats.norm()), "from 0 up"),
        (lambda: AdMarket({"advertiser": ["a"]}), 'a column "click"'),
        (lambda: AdMarket(THREE, DrawnTraffic(targeting={"dune": len})), '"dune", which is not in'),
        (lambda: AdMarket(THREE, DrawnTraffic(targeting={"acme": lambda r: r.x0})), "True or False"),
        (lambda: AdMarket(THREE, DrawnTraffic(kinds=10**7)), "use fewer kinds"),
        (lambda: DrawnTraffic(0), "per_day is 0"),
        (lambda: DrawnTraffic(shape=[1, -1]), r"shape\[1\]"),
    ],
)
def test_a_bad_setting_is_named(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_thin_traffic_has_the_mean_chances_of_its_rows():
    market = AdMarket({"advertiser": ["a", "b"], "conversion": 0.01}, DrawnTraffic(0.3, spread=0))
    assert market.values(50_000, seed=1).mean(axis=1) == pytest.approx(0.01, rel=0.01)


def test_a_learned_prediction_starts_at_the_mean_though_some_kinds_are_rare():
    traffic = DrawnTraffic(features={"device": ["p", "q", "r"], "share": [98, 1, 1]}, contrast=1)
    market = AdMarket({"advertiser": ["a", "b"], "conversion": 0.01}, traffic, learned=True)
    assert truthful(market).run(3, seed=1).table("bids").value.to_numpy() == pytest.approx(0.01)


def test_a_prediction_learns_from_a_skewed_feature():
    income = np.random.default_rng(0).lognormal(0, 2, 4_000)
    chances = 0.04 * income**0.3
    market = AdMarket({"advertiser": ["a"]}, read_traffic({"x": income, "a": chances}, ["x"]), learned=True)
    predicted = truthful(market).run(4_000, seed=1, engine="messages").table("bids").value
    # A constant would be out by 0.6.
    assert np.log(predicted / chances)[2_000:].std() < 0.2
