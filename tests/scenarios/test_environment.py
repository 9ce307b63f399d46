import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("pettingzoo")

from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.utils import parallel_to_aec

from gavelsim.scenarios.environment import AuctionEnv
from gavelsim.scenarios.gallery import multi_unit, pacing, permits, positions, procurement, second_price
from gavelsim.simulator import GavelsimError, InputError, Link

SCENARIOS = {
    "one item": second_price.scenario(3, reserve=0.2),
    "slow messages": replace(second_price.scenario(3), network=Link(latency=1.25)),
    "procurement": procurement.scenario(),
    "slots": positions.scenario(),
    "units": multi_unit.scenario(),
    "clock": multi_unit.scenario("ascending-clock"),
    "permits": permits.scenario(),
    "an adaptive rival": pacing.scenario(period=20),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("bids", [None, [0.1, 0.5, 0.9]], ids=["continuous", "discrete"])
@pytest.mark.parametrize("name", SCENARIOS)
def test_pettingzoos_parallel_api_and_seed_tests_pass(name, bids):
    def make():
        return AuctionEnv(SCENARIOS[name], rounds=10, bids=bids, bid_range=(0, 1))

    parallel_api_test(make(), num_cycles=20)
    parallel_seed_test(make)


@pytest.mark.filterwarnings("ignore::UserWarning")  # Advice on names and on unbounded spaces.
def test_it_converts_to_a_turn_based_environment():
    def make():
        return parallel_to_aec(AuctionEnv(SCENARIOS["one item"], rounds=10))

    api_test(make(), num_cycles=20)
    seed_test(make)


@pytest.mark.parametrize("name", SCENARIOS)
def test_bidding_the_observed_values_gives_the_truthful_run(name):
    env = AuctionEnv(SCENARIOS[name], rounds=30, seats=[1], log="full")
    (agent,) = env.possible_agents
    steps = env.action_space(agent).shape[0]
    observations, total = env.reset(seed=7)[0], 0
    while env.agents:
        assert env.observation_space(agent).contains(observations[agent])
        observations, rewards, *_ = env.step({agent: observations[agent][:steps]})
        total += rewards[agent]
    truthful = SCENARIOS[name].run(30, seed=7)
    assert total == pytest.approx(truthful.summary.utilities[1])
    for table in "rounds", "bids":
        assert env.run.table(table).equals(truthful.table(table))


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("name", ["slow messages", "clock", "an adaptive rival"])
def test_a_copy_at_any_step_goes_on_as_the_original_does(name, copier):
    def play(env, steps):
        seen = []
        for step in steps:
            if not env.agents:
                seen.append(env.reset(None if step else 5))
            bids = {agent: np.full(env.action_space(agent).shape, step / 9) for agent in env.agents}
            seen.append(env.step(bids if step % 4 else dict.fromkeys(bids)))
        return seen, env.run and env.run.summary.revenue

    for at in (0, 3, 6, 8):
        env = AuctionEnv(SCENARIOS[name], rounds=6, seats=[1])
        play(env, range(at))
        np.testing.assert_equal(play(copier(env), range(at, 14)), play(env, range(at, 14)))


def test_a_seat_is_found_by_name_and_sees_its_last_result():
    env = AuctionEnv(pacing.scenario(), rounds=5, seats=["rival"], public=["round"])
    assert env.observation_names == ["value", "round", "last_allocation", "last_payment", "last_feedback"]
    value = env.reset(seed=1)[0]["rival"][0]
    observations, rewards, *_ = env.step({"rival": 2.0})
    _, round, allocation, payment, _ = observations["rival"]
    assert (round, allocation, rewards["rival"]) == (1, 1, value - payment)
    observations, rewards, *_ = env.step({"rival": None})
    assert observations["rival"][2] == rewards["rival"] == 0


def test_episodes_differ_but_follow_from_the_first_seed():
    def first_values():
        env = AuctionEnv(pacing.scenario(), rounds=5)
        return [env.reset(seed)[0]["pacer"][0] for seed in (3, None, None)]

    assert first_values() == first_values()
    assert len(set(first_values())) == 3


def test_mistakes_are_named_and_leave_the_episode_as_it_was():
    with pytest.raises(InputError, match="pacer, rival"):
        AuctionEnv(pacing.scenario(), 5, seats=["nobody"])
    env = AuctionEnv(pacing.scenario(), 1, seats=["rival"], bids=[0.1, 0.2], log="full")
    env.reset(seed=1)
    for actions in {}, {"rival": -1}, {"rival": 0.5}, {"rival": math.nan}, {"rival": [0, 1]}, {"rival": "1"}:
        with pytest.raises(InputError, match="rival"):
            env.step(actions)
    env.step({"rival": np.int64(1)})
    assert env.run.table("bids").bid[1] == 0.2
    with pytest.raises(GavelsimError, match="reset"):
        env.step({"rival": 1})
