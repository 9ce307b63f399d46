import itertools

import numpy as np
import pytest
from bank_cases import item_for, play, samples, started, utility
from helpers import assert_engines_agree
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats

from gavelsim.agents import FirstPrice, FirstPriceEquilibrium, MonopolyPrice, Myerson, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import NO_BID, Facts, InputError, Random, Scenario

UNIFORM = stats.uniform()
TWO_HUMPS = stats.rv_histogram(([3, 1], [0, 2, 8]), density=False)


def revenues(values, mechanism, bidders, rounds):
    return Scenario(PrivateValues(values), mechanism, bidders).run(rounds, seed=1).table("rounds").revenue


def test_for_equal_uniform_bidders_it_is_second_price_with_a_reserve_of_a_half():
    ours, plain = (
        revenues(UNIFORM, each, [Truthful()] * 3, 500) for each in (Myerson(UNIFORM), SecondPrice(0.5))
    )
    assert ours.to_numpy() == pytest.approx(plain.to_numpy(), abs=1e-9)


def test_a_weak_bidder_is_favoured():
    # Virtual values are 2v − 1 and 2v − 2.
    outcome = play(started(Myerson([UNIFORM, stats.uniform(0, 2)]), bidders=2), 0.8, 1.2, bound=2.0)
    assert outcome.allocation.tolist() == [1, 0]
    assert outcome.payment[0] == pytest.approx(0.7)
    assert outcome.feedback == pytest.approx([0.7, 1.3])


def test_an_irregular_prior_is_ironed_on_both_engines():
    # Hartline's two-humped example: the ironed virtual value is 0 from 4/3 to 4, and 2v − 8 above.
    # Only values above 4 count, each with a chance of 1/6 and a virtual value uniform on [0, 8].
    scenario = Scenario(PrivateValues(TWO_HUMPS), Myerson(TWO_HUMPS), [Truthful()] * 2)
    assert_engines_agree(scenario, 500)
    revenue = scenario.run(200_000, seed=1).table("rounds").revenue
    assert revenue.mean() == pytest.approx(10 / 36 * 4 + 1 / 36 * 16 / 3, abs=4 * revenue.sem())


def test_bids_in_an_ironed_range_tie():
    prior = stats.rv_histogram(([3, 1], [2, 3, 6]), density=False)
    seller = started(Myerson(prior), bidders=2)
    wins = [play(seller, 2.95, 3.2, bound=6.0).allocation[0] for _ in range(400)]
    assert np.mean(wins) == pytest.approx(0.5, abs=0.1)


def best_by_linear_program(first, second):
    """Maximise revenue over all truthful, rational rules for two bidders, with no use of virtual values."""
    profiles = list(itertools.product(range(len(first)), range(len(second))))
    values, size = (first, second), 2 * len(profiles)
    rows, limits = [], []
    for profile in profiles:
        places = [2 * profiles.index(profile) + bidder for bidder in (0, 1)]
        rows.append(np.isin(np.arange(2 * size), places) * 1.0)
        limits.append(1)
        for bidder, place in enumerate(places):
            value = values[bidder][profile[bidder]]
            for lie in [None, *range(len(values[bidder]))]:
                row = np.zeros(2 * size)
                row[[place, size + place]] = -value, 1
                if lie is not None:
                    other = (
                        2 * profiles.index((lie, profile[1]) if bidder == 0 else (profile[0], lie)) + bidder
                    )
                    row[[other, size + other]] += value, -1
                rows.append(row)
                limits.append(0)
    gains = np.r_[np.zeros(size), -np.ones(size)] / len(profiles)
    return -optimize.linprog(gains, rows, limits, bounds=[(0, 1)] * size + [(None, None)] * size).fun


class InTurn:
    def __init__(self, *draws):
        self.draws = itertools.cycle(draws)

    def uniform(self):
        return next(self.draws)


@given(samples.map(lambda sample: sample[:5]), samples.map(lambda sample: sample[:5]))
def test_it_earns_what_a_linear_program_finds_for_unequal_discrete_bidders(first, second):
    seller, payments = started(Myerson([first, second]), bidders=2), []
    for seller.random in (InTurn(0.1, 0.9), InTurn(0.9, 0.1)):
        payments += [play(seller, *bids).payment.sum() for bids in itertools.product(first, second)]
    assert np.mean(payments) == pytest.approx(best_by_linear_program(first, second), abs=1e-9)


@given(samples, st.floats(0, 8), st.floats(0, 1), st.integers(0, 9))
def test_no_lie_helps_on_any_draw(sample, value, rival, seed):
    seller = started(Myerson([TWO_HUMPS, sample]), bidders=2, seed=seed)
    truth = utility(seller, value, value, rival)
    assert truth >= 0
    assert all(utility(seller, value, bid, rival) <= truth + 1e-12 for bid in np.linspace(0, 9, 10))


def test_a_markets_reserve_stands():
    seller = started(Myerson(UNIFORM), bidders=2)
    assert play(seller, 0.9, 0.6, reserve=0.7).payment.tolist() == [0.7, 0]
    assert play(seller, 0.65, NO_BID, reserve=0.7).allocation.tolist() == [0, 0]


@pytest.mark.parametrize("make", [MonopolyPrice, Myerson])
@given(samples, st.floats(0, 1))
def test_above_a_markets_reserve_the_price_is_the_best_that_is_left(make, sample, reserve):
    seller = started(make(sample))
    revenue = sum(play(seller, value, reserve=reserve).payment[0] for value in sample)
    allowed = [price for price in [reserve, *sample] if price >= reserve]
    assert revenue == pytest.approx(max(price * sum(v >= price for v in sample) for price in allowed))


@pytest.mark.parametrize("make", [MonopolyPrice, Myerson])
@pytest.mark.parametrize(
    ("reserve", "price"), [(0, 5 / 9), (0.6, 0.6), (0.9, 0.9), (0.95, 2.5), (3, 3), (6, 6)]
)
def test_a_reserve_between_two_humps_of_revenue_is_lifted_to_the_second(make, reserve, price):
    # Revenue is p·(1 − 0.9p) up to 1, which peaks at 0.278, and then p·(5 − p)/40, which peaks at 0.156.
    seller = started(make(stats.rv_histogram(([9, 1], [0, 1, 5]), density=False)))
    assert play(seller, 7, bound=7, reserve=reserve).payment[0] == pytest.approx(price, abs=0.01)


def test_the_monopoly_price_is_for_one_buyer():
    with pytest.raises(InputError, match="Myerson is the best"):
        started(MonopolyPrice(UNIFORM), bidders=2)


def equilibrium_bid(distribution, value, seats, reserve=0.0, crowd=0):
    bidder = FirstPriceEquilibrium(distribution)
    bidder.random = Random()
    bidder.start(Facts(bidders=crowd or seats, crowd=crowd), 0)
    return bidder.bid(item_for(seats, reserve=reserve), value)


@pytest.mark.parametrize(("seats", "crowd"), [(2, 0), (5, 0), (1_000, 0), (3, 6)])
@pytest.mark.parametrize(("value", "reserve"), [(0.01, 0), (0.6, 0), (0.6, 0.5), (1, 0.99)])
def test_equilibrium_bids_for_uniform_values(seats, crowd, value, reserve):
    bid = value - value / seats * (1 - (reserve / value) ** seats)
    assert equilibrium_bid(UNIFORM, value, seats, reserve, crowd) == pytest.approx(bid, abs=1e-9)


def test_equilibrium_bidders_must_share_a_distribution_however_it_is_written():
    alike = [FirstPriceEquilibrium(each) for each in (UNIFORM, stats.beta(1, 1), stats.Uniform(a=0, b=1))]
    assert Scenario(PrivateValues(UNIFORM), FirstPrice(), alike).run(9, seed=1).summary.revenue > 0
    with pytest.raises(InputError, match="unequal distributions"):
        Scenario(
            PrivateValues(UNIFORM), FirstPrice(), [*alike, FirstPriceEquilibrium(stats.uniform(0, 2))]
        ).run(9, 1)


def test_equilibrium_bids_for_exponential_values_and_at_the_edges():
    assert equilibrium_bid(stats.expon(), 2.0, 2) == pytest.approx(1 - 2 / np.expm1(2), abs=1e-6)
    assert equilibrium_bid(stats.uniform(2, 1), 2.5, 2, reserve=1.0) == pytest.approx(2.25)
    assert equilibrium_bid(UNIFORM, 0.4, 2, reserve=0.5) == NO_BID
    assert equilibrium_bid(UNIFORM, 0.9, 1, reserve=0.5) == 0.5


@pytest.mark.parametrize(
    ("values", "reserve", "second_price_revenue"),
    [(UNIFORM, 0.5, 5 / 12), (stats.randint(1, 4), 0.0, 14 / 9), (stats.randint(1, 4), 1.5, 15 / 9)],
)
def test_first_price_in_equilibrium_earns_what_second_price_does(values, reserve, second_price_revenue):
    scenario = Scenario(PrivateValues(values), FirstPrice(reserve), [FirstPriceEquilibrium(values)] * 2)
    assert_engines_agree(scenario, 300)
    revenue = scenario.run(100_000, seed=1).table("rounds").revenue
    assert revenue.mean() == pytest.approx(second_price_revenue, abs=4 * revenue.sem())
