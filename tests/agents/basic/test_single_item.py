import numpy as np
import pytest
from helpers import assert_engines_agree, uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import FirstPrice, LearnedReserve, PostedPrice, SecondPrice, Shading, Truthful
from gavelsim.agents.basic.learned_reserve import best_reserve
from gavelsim.markets import PrivateValues
from gavelsim.simulator import NO_BID, InputError, Random, Scenario, highest


def assert_mean_revenue(scenario, expected):
    revenue = scenario.run(200_000, seed=1).table("rounds").revenue
    assert revenue.mean() == pytest.approx(expected, abs=4 * revenue.sem())


@pytest.mark.parametrize("reserve", [0, 0.25, 0.5, 0.8])
def test_revenue_from_two_uniform_bidders_follows_myersons_cubic(reserve):
    assert_mean_revenue(uniform_auction(SecondPrice(reserve)), 1 / 3 + reserve**2 - 4 * reserve**3 / 3)


def test_one_more_bidder_earns_a_half_which_beats_the_best_reserve():
    assert_mean_revenue(uniform_auction(bidders=3), 1 / 2)


def test_first_price_in_equilibrium_earns_the_same_as_second_price():
    assert_mean_revenue(uniform_auction(FirstPrice(), [Shading(2 / 3)] * 3), 1 / 2)


def test_a_posted_price_sells_whenever_someone_will_pay_it():
    assert_mean_revenue(uniform_auction(PostedPrice(0.6)), 0.6 * (1 - 0.6**2))


def test_a_lone_bidder_pays_the_reserve():
    bids = uniform_auction(SecondPrice(0.3), bidders=1).run(500, seed=1).table("bids")
    assert (bids.payment == np.where(bids.value >= 0.3, 0.3, 0)).all()


@pytest.mark.parametrize("mechanism", [SecondPrice(1), FirstPrice(1), PostedPrice(1)])
def test_ties_break_evenly_and_a_bid_at_the_price_buys(mechanism):
    market = PrivateValues(stats.rv_discrete(values=([1], [1])))
    bids = Scenario(market, mechanism, [Truthful()] * 3).run(3_000, seed=1).table("bids")
    wins = bids.groupby("bidder").allocation.sum()
    assert wins.sum() == 3_000
    assert stats.chisquare(wins).pvalue > 1e-3


@pytest.mark.parametrize("mechanism", [FirstPrice(1), PostedPrice(2), LearnedReserve(every=300, delay=20.5)])
def test_both_engines_agree_with_frequent_ties(mechanism):
    assert_engines_agree(Scenario(PrivateValues(stats.randint(0, 5)), mechanism, [Truthful(), Shading(1)]))


@given(st.lists(st.sampled_from([NO_BID, -1.0, 0.0, 0.5, 2.0]), min_size=1, max_size=8))
def test_highest_matches_a_sort(bids):
    winner, best, second = highest(np.array(bids), Random(1))
    assert [best, second] == sorted([*bids, NO_BID], reverse=True)[:2]
    assert bids[winner] == best


@given(st.lists(st.lists(st.sampled_from([NO_BID, -1, 0, 1, 2, 3, 7]), min_size=2, max_size=2), min_size=1))
def test_the_best_reserve_matches_brute_force(auctions):
    second, first = np.sort(np.array(auctions, dtype=float)).T
    revenue = {r: np.maximum(second, r)[first >= r].sum() for r in np.arange(0, 8, 0.5)}
    reserve, earned = best_reserve(first, second)
    assert earned == revenue[reserve] == max(revenue.values())


def test_a_learned_reserve_nears_the_optimal_revenue():
    reserve = uniform_auction(LearnedReserve(every=10_000)).run(10_001, seed=1).updates().reserve.iloc[-1]
    standard_error = 0.26 / np.sqrt(10_000)
    assert 1 / 3 + reserve**2 - 4 * reserve**3 / 3 > 5 / 12 - 4 * standard_error


@pytest.mark.parametrize("make", [lambda: SecondPrice(np.nan), lambda: Shading(-1), lambda: PostedPrice("1")])
def test_a_bad_setting_is_refused(make):
    with pytest.raises(InputError, match="must be a finite number"):
        make()
