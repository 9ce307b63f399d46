import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markov_cases import random_market, truthful
from scipy import sparse, stats

from gavelsim.agents import DynamicVCG, MyopicVCG, SecondPrice, Truthful, solve_vcg
from gavelsim.markets import MarkovMarket, PrivateValues, commons_market
from gavelsim.markets.markov.lottery import Lottery
from gavelsim.simulator import InputError, Scenario

STAY = np.ones((1, 1, 1))


def changed(array, index, value):
    array = np.array(array)
    array[index] = value
    return array


COMMONS = commons_market()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": changed(COMMONS.transitions, (2, 1, 2), 0.8)}, r"transitions\[2, 1\].*sums to 0.9:"),
        ({"transitions": changed(COMMONS.transitions, (1, 0), [1.2, -0.2, 0])}, r"\[1, 0, 1\].*is -0.2"),
        ({"transitions": changed(COMMONS.transitions, (0, 2, 0), np.nan)}, "'healthy', 'light use'.* is nan"),
        ({"transitions": np.ones((3, 3)) / 3}, r"shape \(3, 3\)"),
        ({"transitions": [[[1.0], [0.5, 0.5]]]}, "rows of equal length"),
        ({"rewards": COMMONS.rewards[0]}, r"must be \(bidders, 3, 3\)"),
        ({"rewards": 100 * COMMONS.rewards}, "is 90, outside reward_range .*widen"),
        ({"rewards": changed(COMMONS.rewards, (1, 0, 0), np.nan)}, r"rewards\[1, 0, 0\].*finite"),
        ({"seller_reward": np.zeros(3)}, "seller_reward has shape"),
        ({"seller_reward": -np.ones((3, 3))}, "seller_reward.*outside reward_range"),
        ({"reward_range": (1, 1)}, "must be below"),
        ({"reward_range": (0, np.inf)}, "finite"),
        ({"reward_range": 1}, "a pair"),
        ({"noise": "pink"}, "noise is 'pink'"),
        ({"noise": -1}, "noise is -1"),
        ({"states": ["a", "b"]}, "2 labels"),
        ({"states": ["a", "b", "a"]}, "'a' twice"),
        ({"initial_state": 1}, "1, which is not a state: they are 'healthy'"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    with pytest.raises(InputError, match=message):
        dataclasses.replace(COMMONS, **change)


def test_a_market_and_its_mechanism_and_bidders_must_fit():
    for scenario, message in [
        (Scenario(COMMONS, DynamicVCG(), [Truthful()] * 3), "rewards for 2 bidders, and the scenario has 3"),
        (truthful(COMMONS, SecondPrice()), "SecondPrice does not fit MarkovMarket"),
        (Scenario(PrivateValues(stats.uniform()), DynamicVCG(), [Truthful()]), "DynamicVCG does not fit"),
    ]:
        with pytest.raises(InputError, match=message):
            scenario.run(10, seed=1)


def test_rows_that_sum_to_one_in_single_precision_are_valid():
    market = random_market(1, states=40)
    rounded = dataclasses.replace(market, transitions=market.transitions.astype(np.float32))
    assert np.abs(rounded.transitions.sum(axis=2) - 1).max() > 1e-9
    assert solve_vcg(rounded).welfare == pytest.approx(solve_vcg(market).welfare, abs=1e-6)


def test_a_sparse_kernel_gives_the_same_run_as_a_dense_one():
    thin = dataclasses.replace(COMMONS, transitions=sparse.coo_matrix(COMMONS.transitions.reshape(9, 3)))
    first, second = (
        truthful(each, DynamicVCG()).run(300, seed=1).table("rounds") for each in (COMMONS, thin)
    )
    assert first.equals(second)


def test_state_labels_are_not_indices():
    market = dataclasses.replace(COMMONS, states=[2, 0, 1], initial_state=0)
    rounds = truthful(market, MyopicVCG()).run(200, seed=1).table("rounds")
    assert rounds.state[0] == 1
    assert list(rounds.state_name) == [["2", "0", "1"][state] for state in rounds.state]
    assert set(rounds.allocation_name) == {"heavy use"}


@pytest.mark.parametrize(("noise", "deviation"), [("bernoulli", 75**0.5), (None, 0), (1.0, 1.0), (1e6, 5.0)])
def test_noise_keeps_the_mean_and_the_range(noise, deviation):
    market = MarkovMarket(STAY, [[[15.0]]], reward_range=(10, 30), noise=noise)
    felt = truthful(market, DynamicVCG()).run(4_000, seed=1).table("bids").value
    assert felt.between(10, 30).all()
    assert felt.mean() == pytest.approx(15, abs=4 * felt.sem())
    assert felt.std() == pytest.approx(deviation, rel=0.05)


def test_a_seller_with_no_reward_feels_none_whatever_the_range():
    market = MarkovMarket(STAY, [[[0.5]]], reward_range=(-1, 1), noise="bernoulli")
    run = truthful(market, DynamicVCG()).run(100, seed=1)
    assert list(run.table("rounds").welfare) == list(run.table("bids").value)


@given(seed=st.integers(0, 10**6), outcomes=st.integers(1, 30))
def test_a_lottery_gives_each_outcome_its_share_of_the_unit_interval(seed, outcomes):
    random = np.random.default_rng(seed)
    counts = random.multinomial(40, random.dirichlet(np.full(outcomes, 0.5), size=3))
    lottery = Lottery.of(counts / 40)
    for row in range(3):
        picks = [lottery.pick(row, (step + 0.5) / 40) for step in range(40)]
        assert list(np.bincount(picks, minlength=outcomes)) == list(counts[row])
        assert counts[row, lottery.pick(row, 0.0)] and counts[row, lottery.pick(row, 1 - 2**-53)]


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_a_process_can_replace_the_kernel_in_mid_run(engine):
    def collapse(sim):
        yield sim.env.timeout(99.5)
        sim.market.transitions = np.broadcast_to([0, 0, 1], (3, 3, 3))

    states = (
        truthful(COMMONS, DynamicVCG(), processes=[collapse]).run(200, 1, engine=engine).table("rounds").state
    )
    assert set(states[:100]) == {0, 1, 2}
    assert set(states[101:]) == {2}


def test_a_setting_changed_later_reaches_the_solver_as_it_does_a_run():
    market = commons_market()
    market.transitions[:] = [1, 0, 0]
    assert solve_vcg(market).welfare == pytest.approx(0.9)
    assert set(truthful(market, DynamicVCG()).run(50, seed=1).table("rounds").state) == {0}


def test_rewards_may_be_sparse():
    tables = [sparse.csr_array(table) for table in COMMONS.rewards]
    for rewards in (tables, sparse.coo_array(COMMONS.rewards)):
        market = dataclasses.replace(COMMONS, rewards=rewards, seller_reward=tables[0])
        np.testing.assert_array_equal(market.rewards, COMMONS.rewards)
        np.testing.assert_array_equal(market.seller_reward, COMMONS.rewards[0])
    with pytest.raises(InputError, match="zeros included, and the limit"):
        dataclasses.replace(COMMONS, rewards=[sparse.coo_array((10**6, 10**6))])
    with pytest.raises(InputError, match="list of sparse matrices"):
        dataclasses.replace(COMMONS, transitions=tables)
