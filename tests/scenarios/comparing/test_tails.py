import collections
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios import compare, plots, report
from gavelsim.scenarios.comparing.tails import heavy_sides, heavy_tailed
from gavelsim.simulator import Scenario

RESERVE = 2.0
LIGHT = {"uniform": stats.uniform(0, 4), "exponential": stats.expon(), "lognormal": stats.lognorm(1)}


def own_welfare(run):
    return run.summary.welfare / run.summary.rounds


def study(values, trial, rounds, seeds, **settings):
    scenario = Scenario(PrivateValues(values), SecondPrice(), [Truthful()] * 2)
    return compare(
        scenario,
        parameters={"reserve": [0, RESERVE]},
        rounds=rounds,
        seeds=range(trial * seeds, (trial + 1) * seeds),
        metrics=["revenue", "welfare", "utility", own_welfare],
        workers=1,
        engine="eager",
        **settings,
    )


def pareto_means(shape, reserve):
    """Above a reserve r, a Pareto value is r times a Pareto value; the lower of two has twice the shape."""
    meets, lower = reserve**-shape, 2 * shape / (2 * shape - 1)
    mean = shape / (shape - 1) if shape > 1 else math.inf
    revenue = reserve * (2 * meets * (1 - meets) + meets**2 * lower)
    welfare = reserve * (2 * meets * mean - meets**2 * lower)
    return {"revenue": revenue, "welfare": welfare, "utility": welfare - revenue, "own_welfare": welfare}


def pareto_gaps(shape):
    """A reserve loses the sales in which both values are below it, whose worth is finite for any shape."""
    higher = stats.pareto(shape)
    lost = higher.expect(lambda value: 2 * value * higher.cdf(value), ub=RESERVE)
    gained = pareto_means(shape, RESERVE)["revenue"] - pareto_means(shape, 1.0)["revenue"]
    return {"revenue": gained, "welfare": -lost, "utility": -lost - gained, "own_welfare": -lost}


def count_misses(shape, trials, rounds, seeds):
    truths = {0: pareto_means(shape, 1.0), RESERVE: pareto_means(shape, RESERVE), "gap": pareto_gaps(shape)}
    shown, missed = collections.Counter(), collections.Counter()
    for trial in range(trials):
        result = study(stats.pareto(shape), trial, rounds, seeds)
        for row in [*result.itertuples(), *result.differences.assign(reserve="gap").itertuples()]:
            truth = truths[row.reserve][row.metric]
            shown[row.reserve, row.metric] += not math.isnan(row.ci_low)
            missed[row.reserve, row.metric] += truth < row.ci_low or truth > row.ci_high
    print({key: f"{missed[key]} missed of {shown[key]} shown" for key in shown})
    return missed


def count_kept(values, trials, rounds, seeds):
    results = (study(values, trial, rounds, seeds) for trial in range(trials))
    kept = sum(each.ci_low.notna().all() and each.differences.ci_low.notna().all() for each in results)
    print(f"{kept} of {trials} kept every interval")
    return kept


@pytest.mark.parametrize("shape", [0.9, 1.1, 1.5])
def test_pareto_welfare_has_no_interval_and_says_why_but_a_bounded_difference_keeps_its_own(shape):
    result = study(stats.pareto(shape), 0, 2_000, 20, benchmark=100.0, objective="welfare", confidence=0.999)
    heavy = result[result.metric != "revenue"]
    assert heavy.estimate.notna().all() and heavy[["ci_low", "ci_high", "std_error"]].isna().all(axis=None)
    assert result.slopes.estimate.isna().all()
    assert "no interval for" in result.notes[0] and "heavy tail" in result.notes[0]
    gap = result.differences.set_index("metric").loc["welfare"]
    assert gap.ci_low < pareto_gaps(shape)["welfare"] < gap.ci_high


@pytest.mark.parametrize("name", LIGHT)
def test_light_tails_keep_their_intervals(name):
    assert count_kept(LIGHT[name], 3, 1_000, 10) == 3


def test_plots_and_reports_draw_no_band_under_a_heavy_tail(tmp_path):
    result = study(stats.pareto(1.1), 0, 1_000, 10, benchmark=100.0, objective="welfare")
    scenario = Scenario(PrivateValues(stats.pareto(1.1)), SecondPrice(), [Truthful()] * 2)
    runs = [scenario.run(1_000, seed, log="series", engine="eager") for seed in range(10)]
    late = plots.welfare(result, rounds=range(990, 1_000))
    for figure in (plots.welfare(runs), late, plots.regret(result), plots.estimates(result, "welfare")):
        assert not figure.axes[0].collections
        assert "where the tail is heavy" in figure.axes[0].get_title("right")
    capped = replace(scenario, market=PrivateValues(stats.truncpareto(1.1, 5)))
    assert len(plots.welfare([capped.run(1_000, seed) for seed in range(10)]).axes[0].collections) == 1
    assert "There is no interval for" in report(result, tmp_path / "page.html").read_text()


@given(st.integers(0, 100), st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_a_tail_is_judged_alike_in_any_currency_and_under_any_trend(seed, scale, drift):
    random = np.random.default_rng(seed)
    trend = drift * np.arange(1, 501)[:, None] ** 1.5
    heavy, light = random.pareto(1.1, (500, 20)), random.exponential(size=(500, 20))
    assert heavy_sides(scale * (trend + heavy.cumsum(axis=0))) == (False, True)
    assert heavy_sides(scale * (trend - heavy.cumsum(axis=0))) == (True, False)
    assert not heavy_tailed(scale * (trend + light.cumsum(axis=0)))


def test_rare_prizes_of_one_size_are_no_heavy_tail():
    random = np.random.default_rng(0)
    steps = random.uniform(size=(200, 20)) + 1_000 * (random.uniform(size=(200, 20)) < 0.01)
    assert not heavy_tailed(steps.cumsum(axis=0))


@pytest.mark.slow
@pytest.mark.parametrize(("trials", "rounds", "seeds"), [(100, 10_000, 20), (400, 1_000, 10)])
@pytest.mark.parametrize("shape", [0.9, 1.1, 1.5])
def test_on_pareto_values_at_most_one_comparison_in_ten_has_a_miss(shape, trials, rounds, seeds):
    assert max(count_misses(shape, trials, rounds, seeds).values()) <= trials / 10


@pytest.mark.slow
@pytest.mark.parametrize(("rounds", "seeds"), [(10_000, 20), (1_000, 10)])
@pytest.mark.parametrize("name", LIGHT)
def test_light_tails_keep_their_intervals_in_99_comparisons_of_100(name, rounds, seeds):
    assert count_kept(LIGHT[name], 100, rounds, seeds) >= 99
