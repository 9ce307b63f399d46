import math

import numpy as np
import pytest
from package_cases import Greedy, subsets, synergy
from scipy import stats

from gavelsim.agents import Truthful
from gavelsim.markets import GSVM, LLG, BundleValues, SingleMinded
from gavelsim.simulator import AgentError, InputError, Scenario


def listed(market, bidders, rounds=1):
    """Return the packages that truthful bidders bid on, with their goods as tuples."""
    packages = Scenario(market, Greedy(), [Truthful()] * bidders).run(rounds, seed=1).table("packages")
    return packages.assign(goods=packages.goods.map(tuple))


def test_llg_has_its_bundles_its_ranges_and_correlated_locals():
    packages = listed(LLG(local_correlation=0.8), 3, 2_000)
    assert packages.goods[:3].tolist() == [("A",), ("B",), ("A", "B")]
    values = packages.price.to_numpy().reshape(-1, 3)
    for drawn, top in zip(values.T, (1, 1, 2), strict=True):
        assert stats.kstest(drawn, stats.uniform(0, top).cdf).pvalue > 0.001
    together, error = np.corrcoef(values.T), 4 / math.sqrt(len(values))
    assert together[0, 1] == pytest.approx(6 / math.pi * math.asin(0.4), abs=error)
    assert abs(together[0, 2]) < error


def test_gsvm_values_each_bundle_by_its_licences():
    packages = listed(GSVM(), 7, 12)
    first = packages[packages["round"] == 0]
    assert first.groupby("bidder").size().tolist() == [56] * 6 + [4_095]
    for _, own in first.groupby("bidder"):
        values = dict(zip(own.goods, own.price, strict=True))
        for goods, value in values.items():
            assert value == pytest.approx(sum(values[each,] for each in goods) * (1 + 0.2 * (len(goods) - 1)))
    alone = packages[packages.goods.map(len) == 1].assign(good=lambda rows: rows.goods.str[0])
    assert set(alone.good[alone.bidder == 5]) == {"N10", "N11", "N0", "N1", "R5", "R0"}
    tops = np.where(alone.bidder == 6, 10, 20) * np.where(alone.good.isin(["N4", "N5", "N6", "N7"]), 2, 1)
    assert (alone.price < tops).all() and stats.kstest(alone.price / tops, "uniform").pvalue > 0.001


def test_a_function_values_every_bundle_within_a_bidders_interests():
    market = BundleValues(
        list("ABCD"), synergy, [[1, 2, 4, 8], 1], interests=[["D", "A", "B"], range(4)], largest=[3, 2]
    )
    own, other = (
        dict(zip(rows.goods, rows.price, strict=True)) for _, rows in listed(market, 2).groupby("bidder")
    )
    alone = {"A": 1, "B": 2, "D": 8}
    assert own == {goods: sum(map(alone.get, goods)) * (1 + len(goods)) / 2 for goods in subsets("ABD")}
    assert set(other) == {goods for goods in subsets("ABCD") if len(goods) <= 2}


def test_a_bundle_with_no_value_is_not_bid_on():
    market = BundleValues(3, lambda bidder, goods, draws: draws[0] * (len(goods) == 2), 5, size=1)
    assert listed(market, 1).goods.tolist() == [("0", "1"), ("0", "2"), ("1", "2")]


def test_a_setting_changed_before_a_run_counts():
    market = BundleValues(["A"], synergy)
    market.goods = ["B", "C"]
    assert listed(market, 1).goods.tolist() == [("B",), ("C",), ("B", "C")]


def test_a_value_that_is_no_number_is_blamed_on_the_function():
    with pytest.raises(AgentError, match="function of BundleValues"):
        listed(BundleValues(2, lambda bidder, goods, draws: math.nan), 1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: BundleValues(500, synergy), "more than 1,000,000 bundles"),
        (lambda: listed(BundleValues(18, synergy), 4), "more than 1,000,000 bundles"),
        (lambda: BundleValues(["A", "A"], synergy), "'A' twice"),
        (lambda: BundleValues(2, len), r"value\(bidder, goods, draws\)"),
        (lambda: BundleValues(2, synergy, [[1, 2, 3]]), r"draws\[0\] has 3 entries for 2 draws"),
        (lambda: listed(BundleValues(2, synergy, largest=[1, 2]), 3), "largest has 2 entries for 3 bidders"),
        (lambda: SingleMinded([["A"], ["C"]], 1, ["A", "B"]), r"wants\[1\] has the unknown good 'C'"),
        (lambda: SingleMinded([["A"], [0]], 1), "name all goods, or none"),
        (lambda: SingleMinded(["AB"], 1), "must be a list"),
        (lambda: SingleMinded([[0], []], 1), "at least one good"),
        (lambda: SingleMinded([[0], [1]], [1, 2, 3]), "3 distributions for 2 bidders"),
        (lambda: LLG([1, 2]), "local_values is"),
        (lambda: listed(LLG(), 2), "needs a scenario with 3 bidders"),
        (lambda: listed(GSVM(), 2), "needs a scenario with 7 bidders"),
    ],
)
def test_bad_settings_are_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()
