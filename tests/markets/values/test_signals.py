import numpy as np
import pytest
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import AffiliatedValues, CommonValues
from gavelsim.simulator import InputError, Scenario


def bids_in(market, rounds=3_000):
    return Scenario(market, SecondPrice(), [Truthful()] * 3).run(rounds, seed=1).table("bids")


def test_the_log_keeps_the_true_worth_and_the_winner_is_cursed():
    bids = bids_in(CommonValues(stats.uniform(5, 1), stats.uniform(-1, 2)))
    assert (bids.groupby("round").true_worth.nunique() == 1).all()
    assert bids.worth.equals(bids.true_worth * bids.allocation)
    errors = (bids.value - bids.true_worth)[bids.allocation > 0]
    assert errors.mean() == pytest.approx(0.5, abs=4 * errors.sem())


def test_relative_noise_multiplies_and_may_differ_by_bidder():
    bids = bids_in(CommonValues(stats.uniform(), [1, 2, 3], relative=True), 10)
    np.testing.assert_allclose(bids.value, bids.true_worth * (bids.bidder + 1))


def test_affiliated_signals_share_a_part_and_worth_mixes_them():
    bids = bids_in(AffiliatedValues(stats.uniform(), stats.uniform(), common=0.25))
    means = bids.groupby("round").value.transform("mean")
    np.testing.assert_allclose(bids.true_worth, 0.75 * bids.value + 0.25 * means)
    signals = bids.pivot(index="round", columns="bidder", values="value")
    assert signals[0].corr(signals[1]) == pytest.approx(0.5, abs=4 * 0.75 / 3_000**0.5)


def test_bad_settings_are_refused():
    with pytest.raises(InputError, match="noise has 2 distributions for 3 bidders"):
        bids_in(CommonValues(1, [0, 0]))
    with pytest.raises(InputError, match="worth is"):
        CommonValues([1, 2], 0)
    with pytest.raises(InputError, match="common is 2"):
        AffiliatedValues(1, 0, common=2)
