import copy
from dataclasses import replace

import numpy as np
import pytest
from bank_cases import play, small_market, started, utility
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import ContextualPrior, FirstPrice, OpenAuction, PreferenceLearner, SecondPrice, Truthful
from gavelsim.scenarios import compare
from gavelsim.scenarios.catalog import make_mechanism
from gavelsim.simulator import NO_BID, InputError, Link, Scenario

tenths = st.integers(0, 10).map(lambda step: step / 10)


@pytest.mark.parametrize(
    ("bids", "floor", "payments"),
    [
        ((0.7, 0.3), NO_BID, [0.6, 0]),
        ((0.9, 0.8), NO_BID, [0.8, 0]),
        ((0.5, 0.4), NO_BID, [0, 0]),  # The runner-up reaches her reserve, but was outranked.
        ((0.1, 0.4), NO_BID, [0, 0.2]),
        ((0.1, 0.4), 0.3, [0, 0.3]),
        ((NO_BID, NO_BID), NO_BID, [0, 0]),
    ],
)
def test_reserves_apply_after_ranking(bids, floor, payments):
    outcome = play(started(SecondPrice([0.6, 0.2]), 2), *bids, reserve=floor)
    assert outcome.payment.tolist() == payments
    assert outcome.allocation.tolist() == [payment > 0 for payment in payments]


@given(st.tuples(tenths, tenths), tenths, tenths, tenths)
def test_truth_is_optimal(reserves, value, lie, rival):
    seller = started(SecondPrice(reserves), 2)
    assert utility(seller, value, lie, rival) <= utility(seller, value, value, rival) + 1e-12


def test_revenue_from_two_uniform_bidders_matches_the_closed_form():
    revenue = (
        assert_engines_agree(uniform_auction(SecondPrice(np.array([0.6, 0.2]))), 5_000)
        .table("rounds")
        .revenue
    )
    # A winner of value v > r pays (v² + r²)/2, weighted by her chance of winning.
    expected = sum((1 - r**3) / 6 + r**2 * (1 - r) / 2 for r in (0.6, 0.2))
    assert revenue.mean() == pytest.approx(expected, abs=4 * revenue.sem())


def test_overlapping_auctions_each_use_the_monopoly_prices_of_their_own_item():
    rows = np.array([[0.5, 0.3], [0.4, -0.3]])
    market = small_market(preferences=rows, noise=stats.uniform(-0.2, 0.4), bound=10)
    scenario = Scenario(market, SecondPrice(ContextualPrior(rows)), [Truthful()] * 2)
    prompt, slow = (each.run(200, seed=1) for each in (scenario, replace(scenario, network=Link(2.0))))
    assert prompt.table("bids").payment.tolist() == slow.table("bids").payment.tolist()
    shares = (np.stack(slow.table("rounds").features) @ rows.T).ravel()
    best = 10 * np.maximum((shares + 0.2) / 2, shares - 0.2)
    assert slow.table("bids").personal_price.to_numpy() == pytest.approx(best, abs=0.01)


def test_a_process_can_change_the_list():
    def raise_them(simulation):
        yield simulation.env.timeout(4.5)
        simulation.mechanism.reserve = [0.7, 0.8]

    bids = uniform_auction(SecondPrice([0.1, 0.2]), processes=[raise_them]).run(10, seed=1).table("bids")
    assert bids.personal_price.tolist() == [0.1, 0.2] * 5 + [0.7, 0.8] * 5


def test_one_reserve_keeps_the_plain_auction_and_copies_keep_their_kind():
    assert type(SecondPrice(0.5)) is type(copy.deepcopy(SecondPrice(np.float64(0.5)))) is SecondPrice
    scenario = uniform_auction(SecondPrice(reserve=[0.1, 0.2]))
    changed = replace(scenario, mechanism=replace(SecondPrice(), reserve=[0.1, 0.2]))
    assert_same_log(copy.deepcopy(scenario).run(20, seed=1), changed.run(20, seed=1))
    assert scenario.mechanism.guarantees.truthful
    assert not SecondPrice(PreferenceLearner()).guarantees.truthful


def test_a_process_can_change_a_learners_delay_but_not_the_learner():
    def run(name, value):
        def change(simulation):
            yield simulation.env.timeout(4.5)
            setattr(simulation.mechanism, name, value)

        mechanism = SecondPrice(PreferenceLearner())
        return Scenario(small_market(), mechanism, [Truthful()] * 2, processes=[change]).run(20, seed=1)

    assert run("delay", 3.0).updates().query("kind == 'install'")["round"].tolist() == [1, 3, 10, 18]
    for value in (PreferenceLearner(0.5), [0.1, 0.2]):
        with pytest.raises(InputError, match="only from one list of numbers to another"):
            run("reserve", value)


def test_a_sweep_gives_second_price_only_the_parameters_that_it_has():
    cells = compare(
        uniform_auction(FirstPrice()),
        ["second-price", "posted-price"],
        {"price": [0.0, 0.9]},
        rounds=50,
        seeds=2,
        workers=1,
    ).cells.query("mechanism == 'second-price' and seed == 1")
    plain = uniform_auction(SecondPrice()).run(50, seed=1).summary.revenue / 50
    assert cells.revenue.tolist() == pytest.approx([plain] * 2)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: started(SecondPrice([0.1, 0.2]), 3), "2 numbers for 3 bidders"),
        (lambda: SecondPrice([0.1, np.nan]), r"reserve\[1\] is nan"),
        (lambda: SecondPrice([[0.1], [0.2]]), "one number for each bidder"),
        (lambda: started(SecondPrice(PreferenceLearner()), 2), "needs a ContextualValues market"),
        (lambda: FirstPrice("high"), "reserve is"),
        (lambda: make_mechanism("second-price", floor=1), 'no setting "floor"; its settings are reserve'),
        (lambda: OpenAuction(small_market(), SecondPrice([0.1, 0.2]), deadline=0.5).check(), "one reserve"),
    ],
)
def test_bad_reserves_are_refused(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
