import numpy as np
import pytest
from helpers import assert_engines_agree, assert_same_log
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import AllPay, RiskAverse, Tabulated
from gavelsim.markets import AffiliatedValues, CommonValues
from gavelsim.simulator import NO_BID, InputError, Random, Scenario

MIXER = Tabulated([0, 0.5, 0.5, 1, 1], [NO_BID, NO_BID, 0.1, 0.4, 0.8], ranks=[0, 0.3, 0.3, 0.6, 1])


@pytest.mark.parametrize(
    "market", [CommonValues(stats.uniform(), stats.norm(0, 0.1)), AffiliatedValues(stats.uniform(), 0.2, 0.5)]
)
def test_both_engines_agree_and_a_run_resumes(market, tmp_path):
    scenario = Scenario(market, AllPay(0.2), [RiskAverse(0.5), MIXER], deadline=2.5)
    whole = assert_engines_agree(scenario, 600)
    scenario.run(300, seed=1, out=tmp_path / "run")
    assert_same_log(scenario.resume(tmp_path / "run", 600), whole)


def test_all_pay_charges_every_bid_that_reaches_the_reserve():
    market = AffiliatedValues([0.1, 0.3, 0.7], shared=0, common=0)
    bids = Scenario(market, AllPay(0.2), [RiskAverse()] * 3).run(1, seed=1).table("bids")
    assert bids.payment.tolist() == [0, 0.3, 0.7]
    assert bids.allocation.tolist() == [0, 0, 1]


def test_utilities_are_those_stated():
    assert RiskAverse(0.5).utility(np.array([4.0, 0, -9])).tolist() == [2, 0, -3]
    assert RiskAverse(absolute=2).utility(np.array([1.0]))[0] == pytest.approx((1 - np.exp(-2)) / 2)


@pytest.mark.parametrize(
    "settings", [{"power": 0}, {"power": 2}, {"absolute": -1}, {"power": 0.5, "absolute": 1}]
)
def test_a_utility_that_makes_no_sense_is_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        RiskAverse(**settings)


def test_a_table_abstains_jumps_and_mixes():
    MIXER.random = Random(1)
    assert [MIXER.bid(None, value) for value in (-1, 0.49, 0.5, 0.75)] == [NO_BID, NO_BID, 0.1, 0.25]
    assert (
        stats.kstest([MIXER.bid(None, 1.0) for _ in range(2_000)], stats.uniform(0.4, 0.4).cdf).pvalue > 0.01
    )


@given(st.lists(st.integers(0, 99), min_size=1, unique=True), st.floats(-10, 110))
def test_a_table_without_atoms_is_interpolation(values, value):
    values, bids = np.sort(values), np.sin(values)
    assert Tabulated(values, bids).bid(None, value) == pytest.approx(np.interp(value, values, bids))


@pytest.mark.parametrize(
    "table", [([], []), ([1, 2], [1]), ([2, 1], [1, 2]), ([1], [np.nan]), (1, 1), ("a", "b")]
)
def test_a_bad_table_is_refused(table):
    with pytest.raises(InputError):
        Tabulated(*table)
