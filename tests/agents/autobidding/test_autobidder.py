import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import (
    GSP,
    Autobidder,
    Budgeted,
    Entrant,
    FirstPrice,
    Pacing,
    PayAsBid,
    PIDBidder,
    PositionFirstPrice,
    SecondPrice,
    Truthful,
    autobidders,
)
from gavelsim.markets import AdMarket, DrawnTraffic, PositionValues, PrivateValues, UnitValues, read_traffic
from gavelsim.scenarios import load_scenario
from gavelsim.simulator import InputError, Link, Poisson, Scenario, Seller

UNIFORM, DAY = stats.uniform(), 86_400
TABLE = {"advertiser": ["a", "b", "c"], "cpa": 50, "click": 0.2, "conversion": 0.3, "budget": [40, 200, None]}


def against_a_rival(bidder, rounds, market=PrivateValues(UNIFORM), mechanism=SecondPrice(), **settings):  # noqa: B008
    """Return the spend and the value of a mean round."""
    scenario = Scenario(market, mechanism, [bidder, Truthful()], **settings)
    summary = scenario.run(
        rounds, seed=1, log="series", engine="compiled" if rounds > 2e4 else "auto"
    ).summary
    return summary.payments[0] / rounds, (summary.payments[0] + summary.utilities[0]) / rounds


def by_day(run, column, bidder=0):
    accounts = run.table("accounts").query(f"bidder == {bidder} and time % {DAY} == 0")
    return np.diff(accounts[column], prepend=0)


def test_a_target_of_one_and_a_half_buys_the_closed_form_value():
    spend, value = against_a_rival(Autobidder(target_roas=1.5), 200_000)
    assert (value, spend) == pytest.approx((0.4330, 0.2887), abs=4 * 0.35 / math.sqrt(200_000))


def test_two_bidders_with_a_target_of_one_pay_two_thirds():
    run = Scenario(PrivateValues(UNIFORM), SecondPrice(), [Autobidder(target_roas=1)] * 2).run(10_000, seed=1)
    assert run.summary.revenue / 10_000 == pytest.approx(2 / 3, abs=4 * 0.24 / 100)


@pytest.mark.parametrize("currency", [1e-6, 1, 1e6])
def test_a_budget_buys_the_best_value_whatever_the_currency(currency):
    market = PrivateValues([UNIFORM, stats.uniform(0, currency)])
    spend, value = against_a_rival(Autobidder(200_000 / 24 * currency), 200_000, market)
    assert 0.999 < spend * 24 / currency <= 1
    assert value == pytest.approx(1 / 6, rel=0.02)  # Bids of v/2, in the rival's currency.


@pytest.mark.parametrize(
    ("bidder", "spend"),
    [
        (Autobidder(), 1 / 6),
        (Autobidder(1e6, objective="utility"), 1 / 6),
        (Autobidder(1e6), 1 / 2),
        (Autobidder(50_000 / 24, target_roas=1.5), 1 / 24),
        (Autobidder(50_000 * 0.4, target_roas=1.5), 0.2887),
    ],
)
def test_the_strictest_limit_sets_the_spending(bidder, spend):
    assert against_a_rival(bidder, 50_000)[0] == pytest.approx(spend, rel=0.03)


def test_pid_control_meets_a_budget_and_a_target_too():
    assert against_a_rival(PIDBidder(100, 2_400), 12_000) == pytest.approx((1 / 24, 1 / 6), rel=0.08)
    spend, value = against_a_rival(PIDBidder(None, 2_400, 1.5), 12_000)
    assert (value / spend, value) == pytest.approx((1.5, 0.433), rel=0.03)


@pytest.mark.parametrize(
    ("market", "mechanism", "rivals", "share"),
    [
        (PrivateValues(UNIFORM), FirstPrice(), 1, 1 / 2),
        (PrivateValues(UNIFORM), FirstPrice(), 3, 3 / 4),
        (PositionValues(UNIFORM, [2, 1]), PositionFirstPrice(), 2, 1 / 2),  # It gets 2b² + 2b(1 − b) clicks.
        (PrivateValues(UNIFORM), SecondPrice(), 1, 1),
    ],
)
def test_shading_finds_the_best_reply_to_uniform_rivals(market, mechanism, rivals, share):
    run = Scenario(market, mechanism, [Autobidder(), *[Truthful()] * rivals]).run(8_000, seed=1)
    bids = run.table("bids").query("bidder == 0 and round > 4_000 and value > 0.5")
    assert (bids.bid / bids.value).mean() == pytest.approx(share, abs=0.06)


@pytest.mark.parametrize(("shading", "most"), [(True, 2), (False, 4.5)])
def test_a_loose_budget_at_first_price_bids_only_what_wins_99_percent_of_the_value(shading, most):
    bidders = [Autobidder(1e7, shading=shading), Truthful()]
    run = Scenario(PrivateValues(UNIFORM), FirstPrice(), bidders).run(8_000, seed=1)
    bids = run.table("bids").query("bidder == 0 and round > 4_000")
    assert (bids.value * bids.allocation).sum() / bids.value.sum() == pytest.approx(0.99, abs=0.005)
    assert bids.payment.mean() < most  # Bids of m·v lose 1/(3m²) of the value, so a steady m would pay 2.9.


@pytest.mark.parametrize("latency", [0, 2])
def test_requests_of_no_value_do_not_drive_the_multiplier_up(latency):
    market = PrivateValues([stats.bernoulli(0.02), UNIFORM])
    spend, value = against_a_rival(Autobidder(20), 4_000, market, FirstPrice(), network=Link(latency))
    # Of 80 requests, bids of 1/2 win 40 and spend the budget.
    assert spend * 4_000 == pytest.approx(20, rel=0.05)
    assert value * 4_000 == pytest.approx(40, abs=3 * math.sqrt(40 / 4))


def test_a_lone_bidder_shades_down_to_the_reserve_and_no_further():
    bids = Scenario(PrivateValues(UNIFORM), FirstPrice(0.3), [Autobidder()]).run(2_000, seed=1).table("bids")
    paid = bids.query("round > 1_000 and value >= 0.3").payment
    assert paid.min() == paid.median() == 0.3
    assert paid.mean() < 0.33  # It tries a higher bid now and then.


def test_it_shades_only_for_the_seller_who_charges_the_bid():
    sellers = {
        type(each).__name__: Seller(PrivateValues(UNIFORM), each) for each in (FirstPrice(), SecondPrice())
    }
    run = Scenario(sellers=sellers, bidders=[Autobidder(), Truthful()]).run(12_000, seed=1)
    shares = run.sql(
        "select avg(b.bid / b.value) as share from bids b join rounds r using (round) "
        "where b.bidder = 0 and round > 6000 and b.value > 0.5 group by r.seller order by 1"
    )
    assert shares.share.tolist() == pytest.approx([0.5, 1], abs=0.06)


def test_unshaded_bidders_settle_at_the_first_price_pacing_equilibrium():
    chances = pd.DataFrame(np.tile([[8, 4, 2], [4, 6, 3], [2, 2, 4]], 600).T / 10, columns=list("abc"))
    table = {"advertiser": list("abc"), "value": 10, "budget": [2_400, 1_800, 6_000]}
    market = AdMarket(table, read_traffic(chances, repeat=True), expected=True)
    run = Scenario(market, FirstPrice(), autobidders(market, target_roas=1, shading=False)).run(5_400, seed=1)
    prices = run.table("rounds").revenue.to_numpy()[3_600:].reshape(-1, 3).mean(axis=0)
    assert prices == pytest.approx([4, 3, 4], rel=0.03)


@given(
    kind=st.sampled_from([Autobidder, PIDBidder, Pacing, lambda *given: Budgeted(Truthful(), *given)]),
    budget=st.floats(0, 20),
    period=st.sampled_from([7, 40, "9 seconds", "minute"]),
    mechanism=st.sampled_from([GSP(), PositionFirstPrice()]),
    latency=st.sampled_from([0, 2.5, 30, stats.expon(0, 5)]),
    loss=st.sampled_from([0, 0.2]),
    seed=st.integers(0, 99),
)
def test_no_budget_is_ever_overspent(kind, budget, period, mechanism, latency, loss, seed):
    market, bidders = PositionValues(stats.lognorm(1.5), [3, 1]), [kind(budget, period), Truthful()]
    deadline = 70 if loss else None
    scenario = Scenario(
        market, mechanism, bidders, network=Link(latency, loss), deadline=deadline, arrivals=Poisson(1)
    )
    run = scenario.run(150, seed)
    bids = run.table("bids").query("bidder == 0").merge(run.table("rounds")[["round", "time"]])
    periods = bids["round"] // period if period in (7, 40) else bids.time // (60 if period == "minute" else 9)
    assert bids.payment.groupby(periods).sum().max() <= budget * (1 + 1e-12)


def test_a_budget_is_spent_though_results_come_two_thousand_rounds_late():
    spend, _ = against_a_rival(Autobidder(2_000), 20_000, network=Link(1_000))
    assert 0.95 < spend * 10 <= 1


@pytest.mark.parametrize("stay", [{"enters": 9_000}, {"exits": 1_000}, {"leaves": 0.8, "returns": 0.2}])
def test_a_bidder_who_is_in_only_some_rounds_spends_its_budget(stay):
    spend, value = against_a_rival(Entrant(Autobidder(40), **stay), 10_000)
    present = 2_000 if "leaves" in stay else 1_000
    assert 0.97 < spend * 10_000 / 40 <= 1
    assert value * 10_000 > 0.85 * present * math.sqrt(6 * 40 / present) / 3


@pytest.mark.parametrize(
    ("forecast", "targeting"),
    [([1, 9], {}), ([9, 0], {}), (None, {"a": lambda requests: requests.hour.between(3, 9)})],
    ids=["late", "early", "mornings only"],
)
def test_a_wrong_forecast_is_mended(forecast, targeting):
    table = {"advertiser": ["a", "b"], "conversion": 0.01}
    market = AdMarket(table, DrawnTraffic(2_000, shape=[9, 1], targeting=targeting, kinds=8))
    bidders = {"a": Autobidder(0.5, forecast=forecast), "b": Truthful()}
    spent = by_day(Scenario(market, SecondPrice(), bidders).run(market.requests(5.2), seed=1), "payment")
    assert spent[1:].mean() == pytest.approx(0.5, rel=0.03)


def test_a_process_can_change_the_limits():
    def tighten(sim):
        yield sim.env.timeout(99.5)
        sim.bidders[0].budget, sim.bidders[0].target_roas = 1, None

    bidders = [Autobidder(50, 100, 2), Truthful()]
    run = Scenario(PrivateValues(UNIFORM), SecondPrice(), bidders, processes=[tighten]).run(200, seed=1)
    paid = run.table("bids").query("bidder == 0").payment.to_numpy()
    assert paid[:100].sum() > 1 >= paid[100:].sum() > 0.5
    assert run.table("accounts").granted[0] == 51


def busy_scenario():
    table = TABLE | {"reach": 0.7, "bias": 1.5}
    market = AdMarket(
        table, DrawnTraffic(600, kinds=8), (1, 0.5), per="click", conversion_delay=stats.expon(0, 9e3)
    )
    bidders = autobidders(market) | {"b": PIDBidder(200, target_cpa=50)}
    return Scenario(
        market, PositionFirstPrice(), bidders, network=Link(stats.expon(0, 900), 0.01), deadline=4e3
    )


def test_the_engines_agree():
    assert_engines_agree(busy_scenario(), rounds=1_500)


def test_an_extended_run_equals_an_unbroken_one(tmp_path):
    scenario = busy_scenario()
    scenario.run(700, seed=1, out=tmp_path / "run")
    assert_same_log(scenario.resume(tmp_path / "run", 1_300), scenario.run(1_300, seed=1))


def test_a_table_gives_each_bidder_its_limits():
    bidders = autobidders(TABLE | {"target_roas": [None, 2, None]}, PIDBidder, period="hour")
    assert bidders == {
        "a": PIDBidder(40, "hour", target_cpa=50),
        "b": PIDBidder(200, "hour", 2, target_cpa=50),
        "c": PIDBidder(None, "hour", target_cpa=50),
    }
    assert replace(bidders["c"], budget=3).budget == 3


def test_a_target_cpa_is_met_in_expected_conversions():
    market = AdMarket(TABLE | {"value": 7, "budget": None}, DrawnTraffic(1_000, kinds=8), per="click")
    run = Scenario(market, GSP(), autobidders(market)).run(market.requests(4.2), seed=1)
    cpa = by_day(run, "payment")[1:].sum() / by_day(run, "expected_conversions")[1:].sum()
    assert cpa == pytest.approx(50, rel=0.03)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"budget": -1}, "budget is -1"),
        ({"budget": math.nan}, "budget is nan"),
        ({"target_cpa": 0}, "target_cpa is 0"),
        ({"target_cpa": 5}, "give target_roas"),
        ({"objective": "clicks"}, '"value" or "utility"'),
        ({"forecast": [0, 0]}, "not all 0"),
        ({"period": "month"}, "period is 'month'"),
    ],
)
def test_bad_settings_are_named(settings, words):
    with pytest.raises(InputError, match=words):
        against_a_rival(Autobidder(**settings), 1)


def test_several_units_are_refused():
    with pytest.raises(InputError, match="use Pacing"):
        against_a_rival(Autobidder(1), 1, UnitValues(UNIFORM, supply=3, quantities=[1, 2]), PayAsBid())


def test_the_engines_agree_on_the_accounts_and_the_state_of_many_autobidders():
    scenario = load_scenario("marketplace", {"advertisers": 20, "per_day": 300})
    assert len(assert_engines_agree(scenario, rounds=1_400).table("accounts")) == 5 * 20
    simulations = [scenario.start(1_400, seed=1, engine=engine) for engine in ("messages", "compiled")]
    for simulation in simulations:
        simulation.advance(1_250)
    assert len({tuple(bidder.spent for bidder in each.bidders) for each in simulations}) == 1
