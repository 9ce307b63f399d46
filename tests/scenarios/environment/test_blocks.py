import copy
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_log, uniform_auction

pytest.importorskip("pettingzoo")

from pettingzoo.test import parallel_api_test, parallel_seed_test

from gavelsim.agents import Budgeted, LearnedReserve, Pacing, SecondPrice, Shading, Truthful
from gavelsim.scenarios.environment import AuctionEnv
from gavelsim.scenarios.gallery import marketplace, multi_unit, procurement, two_exchanges
from gavelsim.simulator import InputError, Link, Poisson

SMALL = marketplace.scenario(advertisers=10, per_day=600, lift=100, budgets=40)
FLOOR = {"reserve": (0, 1)}


def play(env, actions, seed=1):
    """Return a table for each agent: what it saw before a block, its reward, and the block's figures."""
    (observations, _), rows = env.reset(seed), {agent: [] for agent in env.agents}
    while env.agents:
        step = len(rows[env.agents[0]])
        after, rewards, _, _, infos = env.step(
            actions(step) if callable(actions) else dict.fromkeys(rows, actions)
        )
        for agent, seen in observations.items():
            assert seen in env.observation_space(agent)
            names = env.seller_observation_names if agent == "seller" else env.observation_names
            rows[agent].append(
                dict(zip(names, seen, strict=True)) | infos[agent] | {"reward": rewards[agent]}
            )
        observations = after
    return {agent: pd.DataFrame(each) for agent, each in rows.items()}


def with_first(scenario, bidder):
    bidders, names = scenario.roster()
    return replace(scenario, bidders=dict(zip(names, [bidder, *bidders[1:]], strict=True)))


def assert_same_auctions(first, second):
    for table in "rounds", "bids":
        pd.testing.assert_frame_equal(first.table(table), second.table(table), check_exact=True)


PLAIN = {
    "a pacing rival": uniform_auction(bidders=[Pacing(2, 70), Pacing(3, 40)]),
    "late results": uniform_auction(bidders=[Pacing(2, 70), Truthful()], network=Link(3.25), deadline=7),
    "a learning seller": uniform_auction(LearnedReserve(every=50, delay=3), [Pacing(2, 70), Truthful()]),
    "units": with_first(multi_unit.scenario(), Pacing(2, 70)),
    "a clock": with_first(multi_unit.scenario("ascending-clock"), Pacing(2, 70)),
    "two exchanges": with_first(two_exchanges.scenario(), Pacing(2, 70)),
}


@pytest.mark.parametrize("name", PLAIN)
def test_a_constant_multiplier_gives_the_run_of_a_shading_bidder(name):
    env = AuctionEnv(PLAIN[name], 200, seats=[0], block=30, log="full", engine="messages")
    (steps,) = play(env, 0.7).values()
    plain = with_first(PLAIN[name], Budgeted(Shading(0.7), 2, 70)).run(200, seed=1, engine="messages")
    assert_same_auctions(env.run, plain)
    assert len(steps) == 7 and steps.reward.sum() == pytest.approx(plain.summary.utilities[0])


def test_compiled_blocks_of_a_day_give_the_plain_run_and_auctionnets_score():
    env = AuctionEnv(SMALL, seats=[0], duration="2 days", block="30 minutes", log="full")
    (steps,) = play(env, 3.0).values()
    budget, cpa = SMALL.bidders["advertiser 0"].budget, 60
    plain = with_first(SMALL, Budgeted(Shading(3.0), budget, "day"))
    plain = plain.run(env.run.summary.rounds, seed=1, engine="messages")
    assert env.run.summary.engine == "compiled"
    for table in "rounds", "bids":
        pd.testing.assert_frame_equal(env.run.table(table), plain.table(table), rtol=1e-12)
    own = plain.sql("from bids join rounds using (round) where bidder = 0")
    by_tick = (
        own.groupby((own.time // 1_800).astype(int))[["payment", "worth"]]
        .sum()
        .reindex(range(96), fill_value=0)
    )
    assert np.allclose(steps[["spend", "value"]], by_tick)
    for day in (steps[:48], steps[48:]):
        assert np.allclose(day.budget_left, 1 - (day.spend.cumsum() - day.spend) / budget)
        assert np.allclose(day.period_left, 1 - (day.next_traffic.cumsum() - day.next_traffic) / 48)
    assert np.allclose(
        steps.last_pace[1:], np.minimum(steps.spend / budget / (steps.next_traffic / 48), 10)[:-1]
    )
    assert np.allclose(steps.next_traffic[:48:2] / 24, SMALL.market.traffic.forecast() / 600, atol=1e-4)
    conversions, spend = own.worth.sum() / cpa, own.payment.sum()
    assert spend / conversions > cpa
    assert steps.reward.sum() / cpa == pytest.approx(conversions * (cpa / (spend / conversions)) ** 2)


def test_blocks_on_the_clock_are_the_same_compiled_and_on_messages():
    scenario = uniform_auction(bidders=[Pacing(5, 70), Truthful()], arrivals=Poisson(2))
    settings = {"seats": [0], "duration": "100 seconds", "block": "7 seconds", "log": "full", "seller": FLOOR}
    envs = [
        AuctionEnv(scenario, 1_000, warm_up="14 seconds", engine=engine, **settings)
        for engine in ("compiled", "messages")
    ]
    compiled, messages = (
        play(env, lambda step: {"bidder 0": 1 + step % 3, "seller": step / 20}) for env in envs
    )
    assert_same_log(envs[0].run, envs[1].run)
    for agent in compiled:
        pd.testing.assert_frame_equal(compiled[agent], messages[agent])
    rounds = envs[0].run.table("rounds")
    assert list(rounds.reserve) == list((rounds.time // 7 - 2).clip(0) / 20)
    assert 112 < rounds.time.max() < 114


@pytest.mark.parametrize(("reward", "spend"), [("value", 0), ("utility", 1), ("score", 0)])
def test_each_seat_has_its_own_multiplier_and_reward(reward, spend):
    env = AuctionEnv(uniform_auction(bidders=3), 100, block=25, reward=reward, log="full", engine="messages")
    steps = play(env, lambda step: {"bidder 0": step / 2, "bidder 1": 1.0, "bidder 2": None})
    bids = env.run.table("bids")
    first = bids[bids.bidder == 0]
    assert np.array_equal(first.bid, first["round"] // 25 / 2 * first.value)
    assert not steps["bidder 2"].wins.any()
    gains = (first.value * first.allocation - spend * first.payment).groupby(first["round"] // 25).sum()
    assert list(steps["bidder 0"].reward) == pytest.approx(list(gains))


def test_the_replaced_bidder_plays_the_warm_up_and_a_budget_spans_the_handover():
    scenario = uniform_auction(bidders=[Pacing(4, 100), Pacing(6, 100)])
    env = AuctionEnv(scenario, 50, seats=[0], block=10, warm_up=250, log="full", engine="messages")
    steps = play(env, 5.0)["bidder 0"]
    bids, plain = env.run.table("bids"), scenario.run(250, seed=1).table("bids")
    pd.testing.assert_frame_equal(bids[:500], plain)
    spent = plain.query("bidder == 0 and round >= 200").payment.sum()
    assert steps.budget_left[0] == pytest.approx(1 - spent / 4) and steps.period_left[0] == 0.5
    assert 3.9 < spent + steps.spend.sum() <= 4 and steps.requests.sum() == 50
    play(env := AuctionEnv(scenario, 50, seats=[0], block=10, warm_up=250, budget=7, engine="messages"), 5.0)
    assert 6.9 < env.run.summary.payments[0] - plain.query("bidder == 0").payment.sum() <= 7


def test_a_budget_that_is_never_renewed_lasts_for_the_warm_up_and_the_episode():
    scenario = uniform_auction(bidders=[Budgeted(Truthful(), 10), Truthful()])
    env = AuctionEnv(scenario, 80, seats=[0], block=10, warm_up=20, engine="messages")
    steps = play(env, 5.0)["bidder 0"]
    assert 9.9 < env.run.summary.payments[0] <= 10
    assert steps.budget_left[0] == pytest.approx(1 - scenario.run(20, seed=1).summary.payments[0] / 10)
    assert list(steps.period_left) == pytest.approx(list(np.arange(8, 0, -1) / 10))


def test_a_floor_that_starts_as_an_int_is_not_rounded():
    env = AuctionEnv(uniform_auction(SecondPrice(0)), 2, block=1, seller=FLOOR, engine="messages")
    assert play(env, 0.4)["seller"].last_reserve[1] == 0.4


def test_a_seller_who_sets_a_floor_of_a_half_earns_five_twelfths():
    env = AuctionEnv(uniform_auction(), 6_000, block=100, seller=FLOOR, engine="messages")
    steps = play(env, lambda step: {"seller": 0.5 if step == 0 else None})["seller"]
    assert env.possible_agents == ["seller"] and list(steps.last_reserve[:3]) == [0, 0.5, 0.5]
    assert steps.reward.mean() / 100 == pytest.approx(5 / 12, abs=4 * steps.reward.sem() / 100)
    assert steps.reward.sum() == pytest.approx(
        uniform_auction(SecondPrice(0.5)).run(6_000, 1).summary.revenue
    )


def test_a_seller_sees_the_share_of_slots_sold_and_a_buyer_is_rewarded_for_spending_less():
    env = AuctionEnv(SMALL, 100, block=50, seller={"reserve": (0, 10)}, log="full", engine="messages")
    steps = play(env, 4.0)["seller"]
    sold = env.run.sql("select count(*) as n from bids where allocation > 0 and round < 50").n[0]
    assert 0 < sold < 150 and steps.last_sold[1] == sold / 150
    env = AuctionEnv(procurement.scenario(), 20, block=10, seller=FLOOR, engine="messages")
    assert play(env, 0.9)["seller"].reward.sum() == pytest.approx(-env.run.summary.revenue)
    assert env.run.summary.revenue > 0


def test_a_seller_sets_any_number_of_a_mechanism_of_ones_own():
    @dataclass
    class Taxed(SecondPrice):
        tax: int = 0

        def charge(self, bid, to_beat):
            return to_beat + self.tax

    env = AuctionEnv(uniform_auction(Taxed()), 20, block=10, seller={"tax": (0, 1)}, engine="messages")
    taxes = play(env, 0.25)["seller"].reward.sum() - uniform_auction().run(20, 1).summary.revenue
    assert taxes == pytest.approx(5)


def test_a_process_that_stops_the_run_ends_the_episode():
    def stop(simulation):
        yield simulation.env.timeout(24.5)
        simulation.stop()

    env = AuctionEnv(uniform_auction(processes=[stop]), 100, block=10, engine="messages")
    assert list(play(env, 1.0)["bidder 0"].requests) == [10, 10, 5]
    for ending in {"processes": [stop]}, {"until": lambda simulation: simulation.round == 25}:
        assert len(play(AuctionEnv(uniform_auction(**ending), 100), 1.0)["bidder 0"]) == 25


@pytest.mark.parametrize("block", [None, "10 seconds"])
def test_an_episode_on_the_clock_may_not_be_short_of_rounds_that_would_have_come(block):
    settings = {"duration": "30 seconds", "block": block, "engine": "messages"}
    with pytest.raises(InputError, match="give more rounds"):
        play(AuctionEnv(uniform_auction(), 29, **settings), 1.0)
    for scenario, rounds in (uniform_auction(), 30), (uniform_auction(arrivals=[1, 2, 15]), 3):
        play(env := AuctionEnv(scenario, rounds, **settings), 1.0)
        assert env.run.summary.rounds == rounds


def mixed():
    settings = {"duration": "2 hours", "block": "20 minutes", "warm_up": "1 hour", "engine": "messages"}
    return AuctionEnv(SMALL, seats=[0, 3], seller=FLOOR, bids=[0.5, 1, 2], **settings)


@pytest.mark.filterwarnings("error")
def test_pettingzoos_tests_pass_with_bidders_and_the_seller():
    parallel_api_test(mixed(), num_cycles=20)
    parallel_seed_test(mixed)


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_between_blocks_goes_on_as_the_original_does(copier):
    def go_on(env, steps):
        return [
            env.step({"advertiser 0": step % 3, "advertiser 3": None, "seller": step / 9}) for step in steps
        ]

    (env := mixed()).reset(seed=2)
    go_on(env, range(3))
    np.testing.assert_equal(go_on(copier(copier(env)), range(3, 6)), go_on(env, range(3, 6)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "needs a length"),
        ({"rounds": 9, "block": 10}, "longer than an episode"),
        ({"rounds": 9, "block": 0}, "block is 0"),
        ({"rounds": 9, "block": "hour"}, "counted in rounds"),
        ({"rounds": 9, "duration": "day", "warm_up": 5}, "warm_up is 5"),
        ({"duration": "fortnight"}, "duration is 'fortnight'"),
        ({"duration": "day"}, "give rounds as well"),
        ({"rounds": 9, "budget": -1}, "budget is -1"),
        ({"rounds": 9, "seats": [0], "budget": {1: 5}}, "not one of the seats"),
        ({"rounds": 9, "reward": "profit"}, "utility, value, score"),
        ({"rounds": 9, "block": 3, "bid_range": (-1, 1)}, "at least 0"),
        ({"rounds": 9, "block": 3, "bids": [-1, 1]}, "multipliers"),
        ({"rounds": 9, "seats": ["seller"]}, "give seller="),
        ({"rounds": 9, "seller": FLOOR}, "give block"),
        ({"rounds": 9, "block": 3, "seller": {"floor": (0, 1)}}, "it can set reserve"),
        ({"rounds": 9, "block": 3, "seller": {"reserve": 1}}, "the least and the greatest"),
        ({"rounds": 9, "block": 3, "seller": {"reserve": (1, 0)}}, r"seller\['reserve'\]\[1\]"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        AuctionEnv(uniform_auction(), **settings)
