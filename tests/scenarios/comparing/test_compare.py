import pickle
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gavelsim.agents import BankAccount, FirstPrice, PostedPrice, SecondPrice, Shading, Truthful
from gavelsim.markets import Fixed, PrivateValues
from gavelsim.scenarios import comparing, plots
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import GavelsimError, InputError, Scenario, Seller

TWO = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Truthful()] * 2)


def compare(*arguments, **settings):
    return comparing.compare(*arguments, **{"rounds": 50, "seeds": 3, "workers": 1, **settings})


def rows(table, metric="revenue"):
    return table[table["metric"] == metric]


@dataclass
class Fragile(SecondPrice):
    def clear(self, item, bids, outcome):
        if item.round == 0 and bids[0] > 0.5:
            raise RuntimeError("a <high> bid")
        self.sell(item, bids, outcome)


@dataclass
class Uncompilable(SecondPrice):
    def charge(self, bid, to_beat):
        return float(repr({"price": float(to_beat)}["price"]))


def test_revenue_by_reserve_and_its_paired_gain_are_myersons():
    reserves = np.array([0, 0.25, 0.5, 0.75])
    result = compare(TWO, parameters={"reserve": reserves}, rounds=500, seeds=12, confidence=0.999)
    exact, revenue, gain = 1 / 3 + reserves**2 - 4 * reserves**3 / 3, rows(result), rows(result.differences)
    assert isinstance(result, pd.DataFrame)
    assert ((revenue.ci_low < exact) & (exact < revenue.ci_high)).all()
    assert ((gain.ci_low < exact[1:] - 1 / 3) & (exact[1:] - 1 / 3 < gain.ci_high)).all()
    assert gain.std_error.iloc[0] < revenue.std_error.iloc[0] / 2
    assert revenue.difference.tolist()[1:] == gain.estimate.tolist()


def test_a_cell_is_the_run_with_its_seed_and_the_intervals_are_students():
    result = compare(TWO, [SecondPrice(), FirstPrice()], seeds=[7, 3, 11])
    second, first = (
        [replace(TWO, mechanism=each).run(50, seed).summary.revenue / 50 for seed in (7, 3, 11)]
        for each in (SecondPrice(), FirstPrice())
    )
    assert result.cells.revenue.tolist() == second + first
    for table, test in (
        (result, stats.ttest_1samp(second, 0)),
        (result.differences, stats.ttest_rel(first, second)),
    ):
        assert tuple(rows(table).iloc[0][["ci_low", "ci_high"]]) == pytest.approx(test.confidence_interval())


def test_mechanisms_share_their_random_numbers_and_replicates_do_not():
    cells = compare(TWO, [SecondPrice(), FirstPrice()], seeds=10).cells
    assert (cells.groupby("seed").welfare.nunique() == 1).all()
    assert cells.welfare.nunique() == 10


def test_one_seed_gives_no_interval_and_says_so():
    with pytest.warns(UserWarning, match="One seed gives no interval"):
        result = compare(TWO, [SecondPrice(), FirstPrice()], seeds=1, benchmark=1.0)
    assert result.estimate.notna().all()
    assert result[["ci_low", "ci_high", "difference_low", "slope_low"]].isna().all(axis=None)
    assert "One seed" in repr(result) and "One seed" in result._repr_html_()
    assert "NaN" not in result._repr_html_()


def test_series_end_at_each_cells_totals_and_differ_between_replicates():
    result = compare(TWO, rounds=[20, 777], benchmark=0.5)
    series, cells = result.series, result.cells.query("horizon == 777")
    ends = series[series.rounds == 777]
    for name in ("revenue", "welfare", "utility", "utility_1"):
        assert ends[name].to_numpy() == pytest.approx(777 * cells[name].to_numpy())
    assert ends.regret.to_numpy() == pytest.approx(cells.regret.to_numpy())
    assert (series.groupby("rounds").revenue.std() > 0).all()


@dataclass
class Forgiving(PostedPrice):
    """Its total discount after T rounds is about √T."""

    def clear(self, item, bids, outcome):
        outcome.payment[0] = 1 - 2 * self.random.uniform() * ((item.round + 1) ** 0.5 - item.round**0.5)


@pytest.mark.parametrize("rounds", [1024, [32, 128, 512]])
def test_regret_that_grows_as_a_square_root_has_a_slope_of_a_half(rounds):
    result = compare(TWO, [Forgiving(0.0)], rounds=rounds, seeds=8, benchmark=1.0, confidence=0.99)
    (slope,) = result.slopes.itertuples()
    assert 0.4 < slope.ci_low < 0.5 < slope.ci_high < 0.6
    assert result.slope.dropna().tolist() == [slope.estimate]


def test_regret_against_a_rival_is_paired_and_has_no_slope_where_it_is_negative():
    rivals = {"low": SecondPrice(), "middle": SecondPrice(0.5), "high": FirstPrice()}
    result = compare(TWO, rivals, rounds=[200, 400], benchmark="middle", baseline="middle")
    regret = rows(result, "regret").query("mechanism != 'middle'").estimate.to_numpy()
    gain = rows(result.differences)
    assert regret == pytest.approx(-(gain.estimate * gain.horizon).to_numpy())
    assert result.slopes.set_index("mechanism").estimate.notna().to_dict() == {"low": True, "high": False}
    assert "not clearly above zero" in result.notes[-1]


def test_parameters_reach_functions_mechanisms_bidders_and_markets():
    def scenario(rounds, bidders=2):
        return Scenario(TWO.market, SecondPrice(), [Shading(10 / rounds)] * bidders)

    def fixed(value):
        return stats.rv_discrete(values=([value], [1.0]))

    grid = {"bidders": [1, 2], "price": [0.25], "market.distribution": {"one": fixed(1), "two": fixed(2)}}
    result = compare(scenario, [FirstPrice(), PostedPrice], grid, rounds=[10, 20], seeds=2)
    for row in rows(result).to_dict("records"):
        bid = {"one": 1, "two": 2}[row["market.distribution"]] * 10 / row["horizon"]
        assert row["estimate"] == (bid if row["mechanism"] == "FirstPrice" else 0.25)
    assert "interval has no width" in result.notes[0]
    shaded = compare(
        replace(TWO, bidders={"a": Shading(1.0), "b": Shading(1.0)}), None, {"bidders.factor": [1, 0.5]}
    )
    assert rows(shaded).estimate.iloc[0] == pytest.approx(2 * rows(shaded).estimate.iloc[1])


def test_a_rival_gets_a_parameter_that_the_scenarios_function_also_takes():
    result = compare("second-price", ["first-price", SecondPrice()], {"reserve": [0, 2]})
    assert (rows(result).estimate > 0).tolist() == [True, False, True, False]


def test_a_metric_can_be_a_function_of_the_run():
    def sold(run):
        return run.table("bids").allocation.sum() / run.summary.rounds

    result = compare(TWO, [SecondPrice(0.5)], metrics=[sold, "utility_0"], log="full", rounds=400, seeds=6)
    assert result.metric.tolist() == ["sold", "utility_0"]
    assert result.estimate[0] == pytest.approx(3 / 4, abs=4 * result.std_error[0])


def test_a_metric_can_return_a_dict(tmp_path):
    def spread(run):
        revenue = run.table("rounds").revenue
        return {"lowest": revenue.min(), "highest": revenue.max(), "revenue": revenue.sum()}

    result = compare(TWO, metrics=[spread, "revenue"], log="full", out=tmp_path)
    assert result.metric.tolist() == ["lowest", "highest", "spread.revenue", "revenue"]
    assert result.cells.highest.tolist() == [
        TWO.run(50, seed).table("rounds").revenue.max() for seed in range(3)
    ]
    assert result.estimate[2] == pytest.approx(50 * result.estimate[3])
    assert compare(TWO, metrics=[spread, "revenue"], log="full", out=tmp_path).equals(result)


def test_a_metric_may_be_logged_by_only_one_rival():
    result = compare(TWO, [SecondPrice(), BankAccount(stats.uniform())], metrics=["balance"])
    assert result.estimate.isna().tolist() == [True, False]
    assert "No run gave a finite figure for balance (SecondPrice)" in result.notes[0]


@pytest.mark.parametrize(
    ("names", "key", "values"),
    [
        (["ann", "bo"], "bidders.bo.factor", [0.25, 2]),
        (["J", "J. Smith"], "bidders.J. Smith.factor", [0.25, 2]),
        (["1", "0"], "bidders.0.factor", [0.25, 2]),
        (["ann", "bo"], "bidders.bo", {"shy": Shading(0.25), "bold": Shading(2)}),
        (None, "bidders.1.factor", [0.25, 2]),
        (None, "bidders.bidder 1.factor", [0.25, 2]),
    ],
)
def test_a_parameter_can_address_one_bidder(names, key, values):
    bidders = dict.fromkeys(names, Shading(0.5)) if names else [Shading(0.5)] * 2
    scenario = Scenario(PrivateValues(stats.rv_discrete(values=([1], [1]))), FirstPrice(), bidders)
    result = compare(scenario, None, {key: values}, metrics=["utility_0", "utility_1"])
    assert result.estimate.tolist() == [0.5, 0, 0, -1]


@pytest.mark.parametrize("own", [{"bidders.bob.factor": [0.75]}, {"bidders.bob": [Shading(0.75)]}])
def test_a_parameter_for_all_bidders_does_not_undo_one_for_a_single_bidder(own):
    scenario = Scenario(PrivateValues(Fixed(1)), FirstPrice(), dict.fromkeys(["ann", "bob"], Shading(0.1)))
    result = compare(scenario, None, own | {"bidders.factor": [0.5]}, metrics=["revenue"])
    assert result.estimate.item() == 0.75


def test_a_parameter_reaches_each_of_several_sellers():
    one = Scenario(PrivateValues(Fixed(1)), SecondPrice(), [Truthful()])
    two = Scenario(sellers=[Seller(one.market, one.mechanism)] * 2, bidders=one.bidders)
    result = compare(one, {"one": one, "two": two}, {"reserve": [0, 0.5]})
    assert rows(result).estimate.tolist() == [0, 0.5, 0, 0.5]
    alone = compare(two, None, {"market.distribution": {"three": Fixed(3)}}, metrics=["welfare"])
    assert (alone.mechanism.item(), alone.estimate.item()) == ("SecondPrice", 3)


def test_a_metric_can_return_a_series():
    def sums(run):
        return run.table("bids")[["allocation", "payment"]].sum()

    result = compare(TWO, metrics=[sums], log="full")
    assert result.metric.tolist() == ["allocation", "payment"] and result.estimate[0] == 50


def test_a_buyer_regrets_spending_more_than_the_benchmark():
    # Four suppliers with uniform costs are paid 2/5 a round, and 0.3 for offers of three quarters the cost.
    result = compare("procurement", rounds=500, seeds=8, benchmark=0.3, confidence=0.999)
    (regret,), (slope,) = rows(result, "regret").itertuples(), result.slopes.itertuples()
    assert 0 < regret.ci_low < 500 * (2 / 5 - 0.3) < regret.ci_high and slope.ci_low < 1 < slope.ci_high
    assert "total spending added" in repr(result)
    rivals = {name: load_scenario("procurement", {"markup": k}) for name, k in (("dear", 1), ("cheap", 0.75))}
    paired = compare("procurement", rivals, benchmark="cheap")
    assert rows(paired, "regret").estimate.tolist() == pytest.approx([50 * rows(paired).estimate[0] / 4, 0])
    welfare = compare("procurement", benchmark=1.0, objective="welfare")
    assert rows(welfare, "regret").estimate.item() > 0


def test_a_steady_regret_of_zero_has_no_slope_from_rounding():
    sure = Scenario(PrivateValues(stats.uniform(1, 1)), PostedPrice(0.3), [Truthful()])
    result = compare(sure, rounds=[100, 1000], benchmark=0.1 + 0.2)
    assert rows(result, "regret").estimate.tolist() == [0, 0] and result.slopes.estimate.isna().all()


@pytest.mark.parametrize("trials", [12, pytest.param(300, marks=pytest.mark.slow)])
def test_noise_around_a_regret_of_zero_has_no_slope(trials):
    settings = {"rounds": 1000, "benchmark": 1 / 3, "engine": "eager"}
    results = [compare(TWO, seeds=range(5 * n, 5 * n + 5), **settings) for n in range(trials)]
    assert sum(each.slopes.estimate.notna().sum() for each in results) <= trials // 100


@pytest.mark.parametrize("nothing", [np.nan, np.inf])
def test_a_figure_that_some_runs_lack_has_no_estimate_unless_asked_for(nothing):
    def when_high(run):
        return run.summary.revenue if run.summary.revenue > 50 / 3 else nothing

    with pytest.warns(UserWarning, match="Some runs gave no finite figure for when_high.*withheld"):
        result = compare(TWO, metrics=["revenue", when_high], seeds=10)
    assert result[["estimate", "ci_low"]].isna().to_numpy().tolist() == [[False, False], [True, True]]
    with pytest.warns(UserWarning, match="may bias"):
        asked = compare(TWO, metrics=[when_high], seeds=10, survivors=True)
    totals = 50 * result.cells.revenue
    assert asked.estimate.item() == pytest.approx(totals[totals > 50 / 3].mean())


def test_a_failing_cell_is_reported_and_costs_no_other():
    with pytest.warns(UserWarning, match="cells failed"):
        result = compare(TWO, [SecondPrice(), Fragile()], seeds=8, benchmark=1)
    high = [seed for seed in range(8) if TWO.run(1, seed).table("bids").bid[0] > 0.5]
    assert result.failures.seed.tolist() == high
    assert "in clear" in result.failures.traceback[0] and "&lt;high&gt;" in result._repr_html_()
    assert rows(result).seeds.tolist() == [8, 8 - len(high)]
    assert result.estimate.isna().tolist() == (result.mechanism == "Fragile").tolist()
    assert result.differences.estimate.isna().all() and result.slopes.estimate.isna().tolist() == [
        False,
        True,
    ]
    assert [len(line.get_xdata()) > 0 for line in plots.revenue(result).axes[0].lines] == [True, False]
    with pytest.warns(UserWarning, match="may bias"):
        asked = compare(TWO, [SecondPrice(), Fragile()], seeds=8, survivors=True)
    assert rows(asked.differences).estimate.tolist() == [0.0]
    assert all(len(line.get_xdata()) for line in plots.revenue(asked).axes[0].lines)
    with pytest.raises(GavelsimError, match="every cell failed.*a <high> bid"):
        compare(TWO, [Fragile()], seeds=high)


def test_a_scenario_that_cannot_be_built_at_one_point_costs_no_other():
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        result = compare(
            lambda k: replace(TWO, mechanism=SecondPrice(1 / k)), None, {"k": [0, 2]}, benchmark=1
        )
    assert rows(result).seeds.tolist() == [0, 3]


def test_a_sweep_of_short_runs_compiles_once_and_calls_python_where_it_cannot():
    grid = {"reserve": [0, *np.linspace(0.1, 0.9, 9)]}
    result = compare(TWO, [SecondPrice(), Uncompilable()], grid, rounds=1300, seeds=4)
    engines = result.timings.groupby("mechanism").engine.agg(set).to_dict()
    assert engines == {"SecondPrice": {"compiled"}, "Uncompilable": {"compiled"}}
    assert (result.timings.query("mechanism == 'SecondPrice'").compilations[1:] == 0).all()
    assert result.differences.estimate.abs().max() < 1e-12


def test_a_comparison_pickles_whole_and_slices_to_a_plain_frame():
    result = compare(TWO)
    assert pickle.loads(pickle.dumps(result)).cells.equals(result.cells)
    assert type(result.head(1)) is pd.DataFrame


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seeds": [1, 2, 1]}, "seeds has 1 twice"),
        ({"seeds": 0}, "seeds is 0"),
        ({"rounds": []}, "rounds is empty"),
        ({"rounds": 1.5}, "whole number"),
        ({"parameters": {"reserv": [0]}}, 'takes the parameter "reserv"; it takes .*reserve'),
        ({"parameters": {"reserve": [0, 0.0]}}, "repeats a value"),
        ({"parameters": {"reserve": ["high"]}}, "finite number"),
        ({"parameters": {"seed": [1]}}, "already a column"),
        ({"parameters": {"reserve": range(2000)}, "seeds": 1000}, "the most is 100,000"),
        ({"mechanisms": [SecondPrice(), SecondPrice()]}, "both called"),
        ({"mechanisms": ["secnd-price"]}, 'try "second-price"'),
        ({"mechanisms": [PostedPrice]}, "price.*give it among the parameters"),
        ({"mechanisms": [3]}, "not a mechanism"),
        ({"baseline": "Myerson"}, "choose from SecondPrice"),
        ({"benchmark": float("nan")}, "finite number"),
        ({"metrics": ["regret"]}, "needs a benchmark"),
        ({"metrics": [lambda run: 0]}, "a named function"),
        ({"metrics": ["revenu"]}, 'no run has a figure named "revenu"; they have revenue, welfare'),
        ({"metrics": ["utility_2"]}, "they have .*utility_1"),
        ({"parameters": {"bidders.carol.factor": [1]}}, 'takes the parameter "bidders.carol.factor"'),
        ({"confidence": 95}, "confidence is 95"),
        ({"cluster": "anywhere"}, "not both"),
    ],
)
def test_a_mistake_is_refused_before_any_work(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        compare(TWO, **settings, out=tmp_path / "sweep")
    assert not (tmp_path / "sweep").exists()
