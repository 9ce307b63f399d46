import numpy as np
import pandas as pd
import pytest
from ad_cases import ADVERTISERS, DAY, NAMES, Hourly, bids_by_day, small_marketplace
from helpers import uniform_auction

from gavelsim.agents import GSP, Autobidder, Budgeted, SecondPrice, Truthful
from gavelsim.markets import AdMarket, DrawnTraffic, read_traffic
from gavelsim.scenarios import ad_results, compare, liquid_welfare, load_scenario
from gavelsim.simulator import InputError, Scenario


@pytest.fixture(scope="module")
def run():
    """Three days and a half."""
    return small_marketplace().run(1_400, 1, engine="messages")


def alone(times, bidder, market=AdMarket):
    """Each request is worth 2 and costs 1."""
    traffic = read_traffic({"time": times, "acme": [0.5] * len(times)})
    scenario = Scenario(market({"advertiser": ["acme"], "value": [4]}, traffic), SecondPrice(1), [bidder])
    return scenario.run(len(times), 1, log="series", engine="messages")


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
