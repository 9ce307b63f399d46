import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reproduce import intervals
from scipy import stats

from gavelsim.scenarios.comparing.intervals import mean_interval, slope_interval


@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=20, unique=True), st.floats(0.5, 0.999))
def test_an_interval_is_scipys_and_leaves_out_what_is_missing(numbers, confidence):
    ours = mean_interval(np.array([np.nan, *numbers]), confidence)
    theirs = stats.ttest_1samp(numbers, 0).confidence_interval(confidence)
    assert (ours.ci_low, ours.ci_high) == pytest.approx(theirs, abs=1e-9)


def test_slope_intervals_cover_though_the_points_of_a_path_depend_on_each_other():
    rounds, random = np.arange(1.0, 257), np.random.default_rng(0)
    points, covered, naive = 2 ** np.arange(3, 9) - 1, 0, 0
    for _ in range(500):
        regret = rounds[:, None] ** 0.8 + 0.5 * random.normal(size=(256, 10)).cumsum(axis=0)
        ours = slope_interval(rounds[points], regret[points], 0.95)
        covered += ours.ci_low <= 0.8 <= ours.ci_high
        fit = stats.linregress(np.log(rounds[7:]), np.log(regret[7:].mean(axis=1)))
        naive += abs(fit.slope - 0.8) <= 2 * fit.stderr
    assert 460 <= covered <= 490
    assert naive < 250


def test_the_known_bank_revenue_starts_at_a_twelfth_and_tends_to_a_quarter():
    assert intervals.bank_revenue(1) == pytest.approx(1 / 12)
    assert intervals.bank_revenue(1000, cells=200) == pytest.approx(0.2491, abs=2e-4)


@pytest.mark.slow
def test_intervals_cover_known_answers_in_500_trials_for_a_bank_account_too():
    assert [claim for claim in intervals.claims() if not claim.holds] == []
