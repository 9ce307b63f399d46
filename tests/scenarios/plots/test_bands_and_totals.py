import io
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

from gavelsim.agents import FirstPrice, PostedPrice, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios import plots
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.scenarios.comparing import compare
from gavelsim.scenarios.plots.canvas import literal
from gavelsim.simulator import InputError, Scenario

AUCTION = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Truthful()] * 2)


def runs_of(mechanism, seeds=range(4), rounds=200):
    return [replace(AUCTION, mechanism=mechanism).start(rounds, seed).finish() for seed in seeds]


def lines(figure):
    return {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}


def band_at(figure, x):
    corners = figure.axes[0].collections[0].get_paths()[0].vertices
    heights = corners[corners[:, 0] == x, 1]
    return heights.min(), heights.max()


@pytest.fixture(scope="module")
def second():
    return runs_of(SecondPrice())


@pytest.fixture(scope="module")
def sweep():
    grid = {"reserve": [0.6, 0.0, 0.3]}
    rivals = {"second": SecondPrice(), "first": FirstPrice()}
    return compare(AUCTION, rivals, grid, rounds=100, seeds=3, workers=1, confidence=0.9, benchmark="first")


def test_a_line_is_the_mean_of_the_rounds_so_far_and_one_run_has_no_band(tmp_path):
    rounds = AUCTION.run(80, 1, tmp_path).table("rounds")
    for name in ("revenue", "welfare"):
        figure = getattr(plots, name)(tmp_path)
        (line,) = lines(figure).values()
        assert line[:, 1] == pytest.approx(rounds[name].expanding().mean())
        assert not figure.axes[0].collections


def test_a_band_is_students_interval_over_the_seeds(second):
    means = [run.summary.revenue / 200 for run in second]
    expected = stats.ttest_1samp(means, 0).confidence_interval(0.95)
    assert band_at(plots.revenue(second), 200) == pytest.approx(tuple(expected))


def test_replicates_of_different_lengths_end_with_the_shortest(second):
    (line,) = lines(plots.revenue([*second, *runs_of(SecondPrice(), [9], 150)])).values()
    assert line[-1, 0] == 150


def test_only_independent_replicates_of_one_scenario_make_a_band(second):
    with pytest.raises(InputError, match="two of the runs have the seed 0"):
        plots.revenue([second[0], second[0]])
    with pytest.raises(InputError, match="name them in a dict"):
        plots.revenue([second[0], *runs_of(FirstPrice(), [1])])


def test_a_seller_who_never_sells_regrets_the_whole_benchmark():
    (line, _zero) = lines(plots.regret(runs_of(PostedPrice(2), [0]), 0.25)).values()
    assert line[:, 1] == pytest.approx(0.25 * line[:, 0])


def test_regret_against_a_rival_is_paired_by_seed_and_may_be_negative(second):
    first = runs_of(FirstPrice(), [3, 2, 1, 0])
    gaps = [
        ours.summary.revenue - theirs.summary.revenue
        for ours, theirs in zip(second, first[::-1], strict=True)
    ]
    figure = plots.regret({"first": first, "second": second}, "second")
    assert band_at(figure, 200) == pytest.approx(tuple(stats.ttest_1samp(gaps, 0).confidence_interval()))
    assert figure.axes[0].get_ylim()[0] < np.mean(gaps) < 0
    with pytest.raises(InputError, match="paired by seed"):
        plots.regret({"first": first, "second": second[:2]}, "second")


def test_a_buyer_regrets_spending_more_than_the_benchmark():
    run = load_scenario("procurement").start(50, 1).finish()
    line, _zero = lines(plots.regret(run, 0)).values()
    assert line[-1, 1] == pytest.approx(run.summary.revenue) and run.summary.revenue > 0


def test_a_comparison_in_procurement_plots_spending_and_its_excess():
    results = compare("procurement", rounds=50, seeds=3, benchmark=0.1, workers=1)
    spent = results.set_index("metric").estimate["revenue"]
    for benchmark in (None, 0.1):
        figure = plots.regret(results, benchmark)
        assert figure.axes[0].lines[0].get_ydata()[-1] == pytest.approx(50 * (spent - 0.1))
        assert figure.axes[0].get_ylabel() == "Regret: total spending added"
    assert plots.estimates(results).axes[0].get_xlabel() == "Spending a round"


def test_a_comparisons_lines_end_at_its_estimates_at_its_own_confidence(sweep):
    where = {"mechanism": "second", "reserve": 0.3}
    rows = sweep.query("mechanism == 'second' and reserve == 0.3").set_index("metric")
    for name in ("revenue", "welfare", "regret"):
        figure = getattr(plots, name)(sweep, where=where)
        assert band_at(figure, 100) == pytest.approx(tuple(rows.loc[name, ["ci_low", "ci_high"]]))
    assert band_at(plots.regret(sweep, "first", where=where), 100) == pytest.approx(band_at(figure, 100))


def test_a_numeric_grid_is_drawn_in_order_and_a_rival_keeps_its_colour(sweep):
    rows = sweep.query("mechanism == 'first' and metric == 'revenue'").sort_values("reserve")
    figures = plots.estimates(sweep), plots.differences(sweep), plots.revenue(sweep, where={"reserve": 0.0})
    assert lines(figures[0])["first"] == pytest.approx(rows[["reserve", "estimate"]].to_numpy())
    assert lines(figures[1])["first"] == pytest.approx(rows[["reserve", "difference"]].to_numpy())
    assert "second" not in lines(figures[1])
    colours = {
        line.get_color() for each in figures for line in each.axes[0].lines if line.get_label() == "first"
    }
    assert len(colours) == 1


def test_regret_over_horizons_has_log_axes():
    results = compare(AUCTION, [PostedPrice(2)], rounds=[2, 4, 8], seeds=2, benchmark=0.5, workers=1)
    ax = plots.estimates(results, "regret").axes[0]
    assert ax.lines[0].get_xydata().tolist() == [[2, 1], [4, 2], [8, 4]]
    assert ax.get_xscale() == ax.get_yscale() == "log"


def test_rivals_at_one_point_are_listed_with_their_intervals(sweep):
    ax = plots.estimates(sweep, "welfare", where={"reserve": 0.6}).axes[0]
    rows = sweep.query("reserve == 0.6 and metric == 'welfare'")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["second", "first"]
    assert np.array([line.get_xdata() for line in ax.lines[::2]]) == pytest.approx(
        rows[["ci_low", "ci_high"]].to_numpy()
    )


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda runs, sweep: plots.regret(runs), "needs a benchmark"),
        (lambda runs, sweep: plots.regret(sweep, "third"), "which are second, first"),
        (lambda runs, sweep: plots.revenue([]), "empty"),
        (lambda runs, sweep: plots.revenue(runs, rounds=range(500, 600)), "ends after 200 rounds"),
        (lambda runs, sweep: plots.revenue(runs, rounds=100), r"range\(first, stop\)"),
        (lambda runs, sweep: plots.revenue(runs, levels=[0.5]), "dict of figures"),
        (lambda runs, sweep: plots.revenue(sweep, where={"reserve": 1}), "choose from 0.6, 0.0, 0.3"),
        (lambda runs, sweep: plots.estimates(sweep, "clicks"), "it has revenue, welfare"),
        (lambda runs, sweep: plots.estimates(sweep, x="mechanism"), "one of reserve, horizon"),
        (lambda runs, sweep: plots.estimates(sweep.head()), "pass it whole"),
        (lambda runs, sweep: plots.revenue(dict.fromkeys(range(29), runs[0])), "29 lines are too many"),
    ],
)
def test_a_mistake_is_named(second, sweep, draw, message):
    with pytest.raises(InputError, match=message):
        draw(second, sweep)


@pytest.mark.parametrize("own_axes", [False, True])
def test_names_are_shown_as_written(second, own_axes):
    names = ["_hidden", "$5 or $6", r"$\nonsense{$", r"a\$b"]
    ax = Figure().add_subplot() if own_axes else None
    figure = plots.revenue(dict.fromkeys(names, second[0]), levels={"_$best$": 0.4}, ax=ax)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image := io.StringIO(), format="svg")
    for name in [*names, "_$best$"]:
        assert f">{name}</text>" in image.getvalue()


@given(st.text("$\\_^{}a", min_size=1, max_size=12))
def test_no_label_is_read_as_mathematics(name):
    figure = Figure()
    figure.text(0, 0, literal(name))
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(image := io.StringIO(), format="svg")
    assert f">{name}</text>" in image.getvalue()


def test_plots_share_the_axes_that_they_are_given(second):
    figure = Figure()
    ax = figure.add_subplot()
    assert plots.revenue({"a": second}, ax=ax) is plots.welfare({"b": second}, ax=ax) is figure
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_a_notebook_gets_a_picture_and_nothing_global_changes():
    script = """
import sys, matplotlib
before = matplotlib.rcParams.copy()
from gavelsim.scenarios import catalog, plots, reporting
run = catalog.load_scenario("second-price").start(20, 1).finish()
assert plots.revenue(run)._repr_png_()[0].startswith(b"\\x89PNG")
assert dict.items(matplotlib.rcParams) == dict.items(before) and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
