"""Designs against the truth: they agree without interference, and not with it."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import uniform_auction
from scipy import stats

from gavelsim.agents import FirstPrice, Pacing, SecondPrice, Truthful
from gavelsim.markets import AdMarket, DrawnTraffic, PrivateValues
from gavelsim.scenarios import experiment
from gavelsim.scenarios.experiments.results import _relative, _row
from gavelsim.simulator import GavelsimError, InputError, Scenario

PLAIN = uniform_auction()


def quick(control, treatment, rounds, **settings):
    return experiment(control, treatment, rounds, **{"workers": 1, "engine": "messages"} | settings)


@pytest.fixture(scope="module")
def reserves():
    treatments = {"half": SecondPrice(0.5), "$high$ <b>": SecondPrice(0.9)}
    metrics = ["revenue", "allocation", {"price": lambda totals: totals.revenue / totals.allocation}]
    return quick(PLAIN, treatments, 600, seeds=8, metrics=metrics, warmup=0, confidence=0.999)


def test_without_interference_every_design_finds_the_closed_form(reserves):
    # With two uniform bidders, a reserve r sells with chance 1 − r², and earns 1/3 + r² − 4r³/3.
    def figure(metric, r):
        revenue, sold = 1 / 3 + r**2 - 4 * r**3 / 3, 1 - r**2
        return {"revenue": revenue, "allocation": sold, "price": revenue / sold}[metric]

    assert len(reserves.absolute) == 3 * 2 * 3
    for row, relative in zip(reserves.absolute.itertuples(), reserves.relative.itertuples(), strict=True):
        level = figure(row.metric, 0)
        effect = figure(row.metric, 0.5 if row.arm == "half" else 0.9) - level
        for each, known in ((row, effect), (relative, effect / level)):
            assert each.estimate_low < known < each.estimate_high
            assert not each.estimate_low < 0 < each.estimate_high
            assert each.truth_low < known < each.truth_high
            assert each.bias_low < 0 < each.bias_high


def test_the_truth_is_that_of_plain_runs_after_the_warmup():
    control = uniform_auction(FirstPrice(), [Pacing(10, 100)] * 2)
    treatment = replace(control, mechanism=SecondPrice())
    row = quick(control, treatment, 250, seeds=[4, 9], designs="traffic").absolute.iloc[0]
    old, new = (
        np.array([each.run(250, seed).table("rounds").revenue[50:].mean() for seed in (4, 9)])
        for each in (control, treatment)
    )
    assert [row.truth_low, row.truth_high] == pytest.approx(stats.ttest_rel(new, old).confidence_interval())


def test_where_budgets_bind_a_traffic_split_reports_a_gain_that_is_not_there():
    control = uniform_auction(FirstPrice(), [Pacing(100, 500, initial=0.5)] * 2)
    richer = PrivateValues(stats.uniform(0, 1.1))
    result = quick(control, richer, 2_000, seeds=6, designs=["traffic", "budget"], warmup=1_000)
    traffic, budget = (result.relative.iloc[at] for at in (0, 1))
    assert traffic.truth == pytest.approx(0, abs=0.01)
    assert 0 < traffic.bias_low < 0.1 < traffic.bias_high
    assert budget.bias_low < 0 < budget.bias_high < 0.1


def test_intervals_of_an_a_a_test_cover_zero_as_often_as_they_say():
    paced = uniform_auction(FirstPrice(), [Pacing(4, 20)] * 2)
    cells = quick(paced, paced, 40, seeds=120, designs=["traffic"], metrics=["revenue"]).cells
    runs = cells[cells.design == "traffic"].pivot(index="seed", columns="arm", values="value")
    trials = zip(*(runs[arm].to_numpy().reshape(40, 3) for arm in ("treatment", "control")), strict=True)
    rows = [_row(_relative(*trial), np.zeros(3), 0.5, [False] * 3) for trial in trials]
    covered = np.mean([row["estimate_low"] < 0 < row["estimate_high"] for row in rows])
    assert covered == pytest.approx(0.5, abs=3 * (0.25 / 40) ** 0.5)


def test_a_relative_interval_counts_the_noise_of_the_control():
    control, treated = np.random.default_rng(1).normal([[10], [30]], 1, (2, 5_000))
    assert _relative(treated, control).mean() == pytest.approx(treated.mean() / control.mean() - 1)
    assert _relative(treated, control).std() == pytest.approx((1 + 3**2) ** 0.5 / 10, rel=0.05)


def test_a_design_that_cannot_apply_is_left_out_unless_it_was_asked_for():
    control, treatment = (uniform_auction(bidders=[Pacing(5, 50, step=step)] * 2) for step in (0.1, 0.2))
    result = quick(control, treatment, 100, seeds=2)
    assert set(result.absolute.design) == {"budget"}
    assert "There is no traffic split, since bidder 0 differs" in repr(result)
    with pytest.raises(InputError, match="bidder 0 differs"):
        quick(control, treatment, 100, designs=["traffic"])


def test_an_arm_without_rounds_gives_no_estimate():
    result = quick(PLAIN, SecondPrice(0.5), 50, seeds=3, designs={"long": {"by": "time", "slot": 50}})
    assert result.absolute.estimate.isna().all() and result.absolute.truth.notna().all()
    assert "shorten the slots" in repr(result)


def test_a_heavy_tail_gets_no_interval():
    heavy = replace(uniform_auction(FirstPrice()), market=PrivateValues(stats.pareto(1.1)))
    result = quick(heavy, FirstPrice(2), 500, seeds=8, designs="traffic", metrics=["revenue", "allocation"])
    assert result.absolute.estimate_low.isna().tolist() == [True, False]


def ads(per_day):
    market = AdMarket({"advertiser": ["a", "b"], "conversion": 0.001}, DrawnTraffic(per_day))
    return Scenario(market, SecondPrice(), [Truthful()] * 2), replace(market, lift=1.02)


def test_conversions_too_rare_to_show_an_effect_do_not_prove_that_there_is_none():
    result = quick(*ads(100), 100, seeds=3, designs="traffic", metrics=["value", "conversions"])
    value, conversions = result.absolute.itertuples()
    assert result.relative.truth[0] == pytest.approx(0.02) and value.truth_low > 0
    assert conversions.truth == 0 and np.isnan(conversions.truth_high)
    assert "Some intervals for conversions are withheld" in repr(result)


@pytest.mark.parametrize(("per_day", "warmup"), [(8, 24), (50, 50), (60, 20)])
def test_an_ad_markets_warmup_is_whole_days_and_its_metric_is_expected_value(per_day, warmup):
    result = quick(*ads(per_day), 100, seeds=2, designs="traffic")
    assert f"a warm-up of {warmup} rounds" in repr(result)
    assert result.absolute.metric.tolist() == ["revenue", "value"]


def test_a_failed_run_is_an_error():
    class Fails(SecondPrice):
        def open(self, item):
            item.reserve = 1 / (item.round - 5)

    with pytest.raises(GavelsimError, match="all treatment on seed 0 failed with ZeroDivisionError"):
        quick(PLAIN, Fails(), 10, seeds=2)


def test_the_result_prints_and_plots_names_as_text(reserves):
    assert "$high$ <b>" in repr(reserves) and "&lt;b&gt;" in reserves._repr_html_()
    (ax,) = reserves.plot("allocation", relative=False).axes
    assert [label.get_text() for label in ax.get_yticklabels()][3:5] == ["half: time", r"\$high\$ <b>: truth"]
    points = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "o"]
    assert points[1:4] == reserves.absolute.query("metric == 'allocation'").estimate[:3].tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shares": [0.5, 0.6]}, "shares sum to 1.1"),
        ({"designs": {"traffic": {"shares": [0.5, 0.6]}}}, "shares sum to 1.1"),
        ({"designs": ["users"]}, "designs has 'users'"),
        ({"designs": {"hourly": {"slot": 5}}}, "must say how it splits"),
        ({"designs": {"time": {"slots": 5}}}, "keys among by, shares, slot"),
        ({"metrics": ["clicks"]}, 'no metric "clicks"'),
        ({"warmup": 10}, "warmup is 10"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        quick(PLAIN, SecondPrice(0.5), 10, **settings)
