import copy
import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

pytest.importorskip("pettingzoo")

from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test
from pettingzoo.utils import parallel_to_aec

from gavelsim.agents import GSP, Autobidder, Budgeted, Entrant, Pacing, SecondPrice, Truthful
from gavelsim.markets import AdMarket, DrawnTraffic, PrivateValues
from gavelsim.scenarios.environment import AuctionEnv
from gavelsim.scenarios.gallery import multi_unit, pacing, permits, positions, procurement, second_price
from gavelsim.simulator import GavelsimError, InputError, Link, Scenario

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


def test_under_a_flat_cap_a_firm_bids_for_its_ten_tranches_and_its_bank():
    def tighten(sim):
        yield sim.env.timeout(1.5)
        sim.mechanism.decline = 20

    env = AuctionEnv(replace(permits.scenario(), processes=[tighten]), seats=[0], rounds=5)
    env.reset(seed=1)
    assert env.action_space("bidder 0").shape == (11,)
    while env.agents:
        env.step({"bidder 0": np.full(11, 100.0)})
    assert env.run.summary.payments[0] > 0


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


def play(env, act, seed=1):
    """Return each step's observations by name, rewards and infos, for a function of an observation."""
    (observations, _), steps = env.reset(seed), []
    while env.agents:
        named = {
            agent: dict(zip(env.observation_names, each, strict=True)) for agent, each in observations.items()
        }
        observations, rewards, _, _, infos = env.step({agent: act(each) for agent, each in named.items()})
        steps.append((named, rewards, infos))
    return steps


@pytest.mark.parametrize(
    ("bidder", "settings"),
    [
        (Budgeted(Truthful(), 1), {}),
        (Pacing(1, period=1_000), {}),
        (Autobidder(1), {}),
        (Entrant(Budgeted(Budgeted(Truthful(), 1), 5, period=10)), {}),
        (Truthful(), {"budget": 1}),
        (Pacing(50, period=10), {"budget": {0: 1}}),
    ],
)
def test_a_seat_with_a_budget_of_1_spends_no_more_and_sees_what_is_left(bidder, settings):
    env = AuctionEnv(uniform_auction(bidders=[bidder, Truthful()]), 200, seats=[0], log="full", **settings)
    steps = play(env, lambda seen: 10.0)
    spent = env.run.sql("select payment from bids where bidder = 0 order by round").payment.cumsum()
    assert 0.95 < spent.iloc[-1] <= 1
    assert [seen["bidder 0"]["budget_left"] for seen, *_ in steps] == pytest.approx([1, *(1 - spent[:-1])])
    assert [infos["bidder 0"]["left"] for *_, infos in steps] == pytest.approx(list(1 - spent))


def test_a_seats_budget_renews_with_its_period_and_can_be_lifted():
    scenario = uniform_auction(bidders=[Pacing(1, period=50), Truthful()])
    env = AuctionEnv(scenario, 150, seats=[0])
    seen = pd.DataFrame(each["bidder 0"] for each, *_ in play(env, lambda seen: 10.0))
    assert list(seen.index[seen.budget_left == 1]) == [0, 50, 100]
    assert list(seen.period_left) == pytest.approx(list(1 - seen.index % 50 / 50))
    assert 2.9 < env.run.summary.payments[0] <= 3
    play(env := AuctionEnv(scenario, 150, seats=[0], budget=math.inf), lambda seen: 10.0)
    assert env.run.summary.payments[0] > 50 and "budget_left" not in env.observation_names


@given(
    st.floats(0, 3),
    st.floats(0, 4),
    st.sampled_from([0, 0.3]),
    st.sampled_from([None, 7]),
    st.integers(0, 99),
)
def test_no_bids_or_network_overspend_a_seats_budget(budget, latency, loss, block, seed):
    scenario = uniform_auction(network=Link(latency, loss), deadline=2 * latency + 0.1)
    env = AuctionEnv(scenario, 30, block=block, budget=budget, bid_range=(0, 3), engine="messages")
    generator = np.random.default_rng(seed)
    play(env, lambda seen: generator.uniform(0, 3), seed)
    assert max(env.run.summary.payments) <= budget + 1e-12


@pytest.mark.parametrize("seats", [["b"], ["c", "a"]])
def test_a_step_is_a_request_that_some_seat_targets(seats):
    table = {"advertiser": list("abc"), "click": [0.1, 0.2, 0.3], "conversion": 0.5, "reach": [0.3, 0.4, 1.0]}
    market = AdMarket(table, DrawnTraffic(2_000, kinds=20), per="click")
    scenario = Scenario(market, GSP(), [Truthful()])
    env = AuctionEnv(scenario, seats=seats, duration="3 hours", log="full")
    steps = play(env, lambda seen: seen["value"])
    truthful = scenario.run(env.run.summary.rounds + 1, seed=1)
    times, bids = (
        truthful.table("rounds").time,
        truthful.sql(f"from bids where round < {env.run.summary.rounds}"),
    )
    assert times.iloc[-2] < 3 * 3_600 <= times.iloc[-1]
    pd.testing.assert_frame_equal(env.run.sql("from bids"), bids)
    assert len(steps) == bids[bids.bidder.isin(map("abc".index, seats))]["round"].nunique()
    own = bids[bids.bidder == "abc".index(seats[-1])]
    seen = pd.DataFrame(each[seats[-1]] for each, *_ in steps).query("seated == 1")
    assert 10 < len(own) < len(times) / 2
    assert np.array_equal(seen[["value", "quality"]], own[["value", "quality"]])


def test_a_seat_that_is_never_called_has_an_episode_of_one_step():
    scenario = Scenario(PrivateValues(stats.uniform(), participants=2), SecondPrice(), [Truthful()] * 500)
    env = AuctionEnv(scenario, 3, seats=[7])
    ((seen, rewards, _),) = play(env, lambda seen: 1.0)
    assert seen["bidder 7"]["seated"] == rewards["bidder 7"] == 0 and env.run.summary.rounds == 3
