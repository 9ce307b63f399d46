"""Comparisons of markets with two sides, and of packages."""

import pytest
from package_cases import synergy
from scipy import stats

from gavelsim.agents import CallMarket, CoreSelecting, PackageVCG, TradeReduction, Truthful
from gavelsim.markets import LLG, BundleValues, TwoSidedValues
from gavelsim.scenarios import compare
from gavelsim.simulator import Scenario

UNIFORM = stats.uniform()
BRIEF = {"rounds": 60, "seeds": 2, "workers": 1, "engine": "messages"}


def test_price_and_volume_cover_the_whole_run():
    scenario = Scenario(TwoSidedValues(UNIFORM, UNIFORM), CallMarket(k=1), [Truthful()] * 2)
    result = compare(scenario, metrics=["mean_price", "mean_volume"], **BRIEF | {"seeds": 12})
    assert (abs(result.estimate - [2 / 3, 1 / 2]) < 4 * result.std_error).all()


def test_where_nothing_trades_there_is_no_price():
    scenario = Scenario(TwoSidedValues(1, 2), CallMarket(), [Truthful()] * 2)
    result = compare(scenario, metrics=["mean_price", "mean_volume"], **BRIEF)
    assert result.estimate.isna().tolist() == [True, False] and result.estimate[1] == 0
    assert "No run gave a finite figure for mean_price." in result.notes


@pytest.mark.parametrize(
    ("market", "bidders", "gamed", "truthful", "remedy"),
    [
        (TwoSidedValues(UNIFORM, UNIFORM), 4, CallMarket(), TradeReduction(), 'bidders="equilibrium"'),
        (LLG(), 3, CoreSelecting(), PackageVCG(), 'bidders="equilibrium"'),
        (BundleValues(2, synergy, UNIFORM), 3, CoreSelecting(), PackageVCG(), "an audit"),
    ],
)
def test_truthful_bidders_are_pointed_out_only_where_lies_may_pay(market, bidders, gamed, truthful, remedy):
    result = compare(Scenario(market, gamed, [Truthful()] * bidders), [gamed, truthful], **BRIEF)
    assert f"truthful in {type(gamed).__name__}, where" in result.notes[0] and remedy in result.notes[0]
