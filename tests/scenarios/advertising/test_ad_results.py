import numpy as np
import pandas as pd
import pytest
from ad_cases import ADVERTISERS, DAY, NAMES, Hourly, bids_by_day, small_marketplace
from helpers import uniform_auction

from gavelsim.agents import GSP, Autobidder, Budgeted, SecondPrice, Truthful
from gavelsim.markets import AdMarket, DrawnTraffic, read_traffic
from gavelsim.scenarios import ad_results, compare, liquid_welfare, load_scenario
from gavelsim.simulator import InputError, Scenario, resume


@pytest.fixture(scope="module")
def run():
    """Three days and a half."""
    return small_marketplace().run(1_400, 1, engine="messages")


def lone_advertiser(times, bidder, market=AdMarket, processes=()):
    """Each request is worth 2 and costs 1."""
    traffic = read_traffic({"time": times, "acme": [0.5] * len(times)})
    market = market({"advertiser": ["acme"], "value": [4]}, traffic)
    return Scenario(market, SecondPrice(1), [bidder], processes=processes)


def alone(times, *settings):
    return lone_advertiser(times, *settings).run(len(times), 1, log="series", engine="messages")


def change(time, **settings):
    def process(simulation):
        yield simulation.env.timeout(time)
        for name, each in settings.items():
            setattr(simulation.bidders[0], name, each)

    return [process]


@pytest.mark.parametrize(
    "keys", [(), ("advertiser",), ("day",), ("hour",), ("advertiser", "day"), ("day", "hour", "advertiser")]
)
def test_the_tables_add_up_the_bids(run, keys):
    bids = bids_by_day(run).query("day >= 1" + " and day < 3" * ("day" not in keys)).assign(everyone=0)
    groups = [key.replace("advertiser", "bidder") for key in keys] or ["everyone"]
    sums, table = bids.groupby(groups)[["payment", "worth"]].sum(), ad_results(run, skip=1).by(*keys)
    np.testing.assert_allclose(table[["spend", "value"]], sums, atol=1e-9)
    np.testing.assert_allclose(table.roas, sums.worth / sums.payment, rtol=1e-7)


def test_budgets_cpa_and_liquid_welfare_follow_from_the_bids(run):
    days = bids_by_day(run).query("day < 3").groupby(["bidder", "day"])[["payment", "worth"]].sum()
    spend, value = days.payment.unstack().to_numpy(), days.worth.unstack().to_numpy()
    table = ad_results(run).by("advertiser")
    np.testing.assert_allclose(table.budget_used, spend.sum(axis=1) / 3 / [40, 60, 30, np.nan])
    np.testing.assert_allclose(
        table.cpa[[0, 3]], (10 * spend.sum(axis=1))[[0, 3]] / value.sum(axis=1)[[0, 3]]
    )
    # A CPA of 2 for conversions worth 10 is a ROAS of 5.
    liquid = np.minimum(value / np.c_[[1, 1.1, 1_000, 5]], np.c_[[40, 60, 30, np.inf]]).sum(axis=1)
    np.testing.assert_allclose(table.liquid_welfare, liquid)
    assert liquid_welfare(run) == pytest.approx(liquid.sum() / (run.table("rounds").time < 3 * DAY).sum())
    assert ad_results(run).daily.liquid_welfare == pytest.approx(liquid.sum() / 3)


def test_a_target_that_cannot_be_met_is_missed(run):
    results = ad_results(run)
    assert results.by("advertiser").target.fillna("none").tolist() == ["none", "met", "missed", "missed"]
    assert results.by("day").missed.fillna(-1).tolist() == [2, 2, 2, -1]
    assert "2 of 3 missed" in str(results) and "_picky (won nothing), biased (CPA" in str(results)
    assert "\x1b" not in str(results)
    assert ad_results(run, tolerance=0.99).missed.advertiser.tolist() == ["_picky"]


def test_a_stored_run_without_the_full_log_gives_the_same(run, tmp_path):
    small_marketplace().run(1_400, 1, tmp_path, "series", "messages")
    pd.testing.assert_frame_equal(*(ad_results(each).by("advertiser", "day") for each in (run, tmp_path)))


def test_a_partial_day_is_marked_and_left_out_unless_it_is_alone():
    results = ad_results(alone([10, 20, 30, DAY + 7_200], Budgeted(Truthful(), 2, "day")))
    days = results.by("day")[["spend", "budget_used", "partial"]]
    assert days.to_numpy().tolist() == [[2, 1, False], [1, 0.5, True]]
    assert results.totals[["spend", "budget_used", "rounds"]].tolist() == [2, 1, 3]
    assert "02:00 on day 1, which the totals leave out" in results.notes[0]
    last = ad_results(results.run, skip=1)
    assert last.totals.spend == 1 and "over part of day 1" in str(last)
    with pytest.raises(InputError, match="no whole day"):
        _ = last.daily


def test_a_request_at_midnight_belongs_to_the_new_day_and_empty_days_count():
    results = ad_results(alone([0, DAY, DAY + 1, 3 * DAY + 5, 4 * DAY], Budgeted(Truthful(), 5, "day")))
    assert results.by("day")[["day", "spend"]].to_numpy().tolist() == [[0, 1], [1, 2], [3, 1], [4, 1]]
    assert results.daily.spend == 1
    assert results.totals.budget == 20


@pytest.mark.parametrize("market", [AdMarket, Hourly])
def test_the_budget_of_a_day_without_requests_is_not_carried_over(market):
    times = [1, 2, 3, *(3 * DAY + second for second in (1, 2, 3)), 4 * DAY - 1]
    results = ad_results(alone(times, Budgeted(Truthful(), 3, "day"), market))
    assert (
        results.by("day")[["budget", "budget_used", "liquid_welfare"]].to_numpy().tolist() == [[3, 1, 3]] * 2
    )
    assert results.totals[["budget", "liquid_welfare"]].tolist() == [12, 6]
    assert ad_results(results.run, skip=3).totals.budget == 3


@pytest.mark.parametrize("market", [AdMarket, Hourly])
@pytest.mark.parametrize("time", [DAY, DAY + 1.5])
@pytest.mark.parametrize("budget", [8, 3, 1])
def test_a_changed_budget_holds_from_its_own_day(market, time, budget):
    times = [day * DAY + second for day in range(3) for second in (*range(1, 10), DAY - 1)]
    days = ad_results(alone(times, Budgeted(Truthful(), 4, "day"), market, change(time, budget=budget))).by(
        "day"
    )
    for column in ("budget", "spend", "liquid_welfare"):
        assert days[column].tolist() == pytest.approx([4, budget, budget])


def test_a_budget_changed_by_hand_at_midnight_leaves_the_day_before_alone():
    simulation = lone_advertiser([1, 2, DAY + 1, 2 * DAY - 1], Budgeted(Truthful(), 2, "day")).start(
        4, 1, engine="messages"
    )
    simulation.advance(2)
    simulation.bidders[0].budget = 8
    assert ad_results(simulation.finish()).by("day").budget_used.tolist() == [1, 0.25]


def test_a_paused_advertiser_keeps_the_liquid_welfare_of_what_it_paid():
    times = [1, 2, 7_200, DAY - 1]
    totals = ad_results(alone(times, Budgeted(Truthful(), 4, "day"), Hourly, change(3_600, budget=0))).totals
    assert totals[["spend", "budget_used", "liquid_welfare"]].tolist() == pytest.approx([2, 1, 2])


def test_a_target_is_judged_on_the_spend_since_it_was_set():
    times = [1, 2, 3, DAY + 1, 2 * DAY - 1]
    run = alone(times, Autobidder(), AdMarket, change(DAY, target_roas=1.5))
    assert run.summary.revenue == 5 and ad_results(run).by("advertiser").target.tolist() == ["met"]


def test_periods_that_do_not_fit_the_days_are_noted():
    times = [1, DAY + 1, DAY + 2, 2 * DAY - 2, 2 * DAY - 1]
    daily, weekly, odd = (
        " ".join(ad_results(alone(times, Budgeted(Truthful(), 2, period))).notes)
        for period in ("day", "week", "36 hours")
    )
    assert "budget" not in daily and "past midnight" in weekly and "between statements" in odd


def test_a_late_start_is_noted_unless_it_is_skipped():
    run = alone([15 * 3_600, DAY + 1, 3 * DAY - 1], Truthful())
    assert "first request comes at 15:00" in str(ad_results(run))
    assert "first request" not in str(ad_results(run, skip=1))


def test_an_extended_run_gives_the_same_as_one_in_one_go(tmp_path):
    times = [1, 2, DAY + 60, DAY + 7_200, 2 * DAY - 1, 2 * DAY + 1]
    scenario = lone_advertiser(times, Budgeted(Truthful(), 2, "day"))
    scenario.run(3, 1, tmp_path, "series", "messages")
    extended, whole = ad_results(resume(tmp_path, 6)), ad_results(scenario.run(6, 1, engine="messages"))
    pd.testing.assert_frame_equal(extended.by("day"), whole.by("day"))
    assert not extended.statements.hourly


def test_a_budget_for_the_whole_run_is_counted_once():
    results = ad_results(alone([1, DAY + 1, 3 * DAY - 1], Budgeted(Truthful(), 4)))
    assert results.by("day").budget_used.tolist() == [0.25, 0.5, 0.75]
    assert results.totals[["budget", "liquid_welfare"]].tolist() == pytest.approx([4, 4])


def test_budgets_for_half_days_add_up_and_are_capped_apart():
    run = alone([1, 2, 3, DAY - 1], Budgeted(Truthful(), 3, "12 hours"), Hourly)
    totals = ad_results(run).totals
    assert totals[["spend", "budget", "liquid_welfare"]].tolist() == pytest.approx([4, 6, 3 + 2])


def test_truthful_advertisers_have_expected_and_realised_figures():
    market = AdMarket(ADVERTISERS, DrawnTraffic(300, kinds=5), (1, 0.5))
    run = Scenario(market, GSP(), [Truthful()] * 4).run(200, 1, engine="messages")
    table, bids = ad_results(run).by("advertiser"), run.table("bids").groupby("bidder").sum()
    assert table.advertiser.tolist() == NAMES and not {"budget", "target", "multiplier"} & set(table)
    np.testing.assert_allclose(table.realised_roas, bids.worth / bids.payment)
    won = run.table("bids").pivot(index="bidder", columns="round", values="allocation")
    np.testing.assert_allclose(table.value, (won * market.values(200, 1)).sum(axis=1))
    np.testing.assert_allclose(table.liquid_welfare, table.value)
    with pytest.raises(InputError, match="no hourly statements"):
        ad_results(run).by("hour")


def test_autobidders_in_a_market_without_days():
    run = uniform_auction(bidders=[Autobidder(10, 200, 1.5), Truthful()]).run(600, 1, engine="messages")
    results, paid = ad_results(run), run.summary.payments
    table = results.by("advertiser")
    assert table.spend.tolist() == paid and table.budget_used[0] == pytest.approx(paid[0] / 30)
    assert table.target[0] == "met" and "cpa" not in table
    for asks in (lambda: results.by("day"), lambda: ad_results(run, skip=1)):
        with pytest.raises(InputError, match="needs a market with days"):
            asks()


def test_without_limits_liquid_welfare_is_welfare():
    run = uniform_auction().run(100, 1, engine="messages")
    assert liquid_welfare(run) == pytest.approx(run.summary.welfare / 100)


def test_compare_takes_liquid_welfare_by_name():
    scenario = uniform_auction(bidders=[Budgeted(Truthful(), 5), Budgeted(Truthful(), 2)])
    result = compare(scenario, rounds=100, seeds=2, metrics=["liquid_welfare"], workers=1, engine="messages")
    assert result.estimate.tolist() == pytest.approx([0.07])


def test_rare_conversions_leave_liquid_welfare_its_interval():
    table = {
        "advertiser": list("abcdef"),
        "value": 3.0 ** np.arange(6),
        "conversion": 0.5 / 3.0 ** np.arange(6),
    }
    scenario = Scenario(AdMarket(table, DrawnTraffic(300)), SecondPrice(), [Truthful()] * 6)
    metrics = ["welfare", "liquid_welfare"]
    result = compare(scenario, rounds=300, seeds=4, metrics=metrics, workers=1, engine="messages")
    assert result.ci_low.notna().tolist() == [False, True]


def test_bad_questions_are_refused(run):
    for asks, message in [
        (lambda: ad_results(run, skip=4), "ends on day 3"),
        (lambda: ad_results(run, skip=-1), "skip"),
        (lambda: ad_results(run).by("week"), "choose from advertiser, day, hour"),
        (lambda: ad_results([run]), "given a list"),
        (lambda: ad_results(load_scenario("procurement").run(5, 1, engine="messages")), "bidders are paid"),
    ]:
        with pytest.raises(InputError, match=message):
            asks()
