import subprocess
import sys

import numpy as np
import pytest
from helpers import uniform_auction

pytest.importorskip("gymnasium")

import gymnasium
from gymnasium.utils.env_checker import check_env
from reproduce.learning_seats import uniform_rival

from gavelsim.agents import Pacing, Truthful
from gavelsim.scenarios.environment import SeatEnv
from gavelsim.scenarios.gallery import marketplace, multi_unit
from gavelsim.simulator import InputError

ID = "gavelsim.scenarios.environment:gavelsim/Seat-v0"
PACED = uniform_auction(bidders=[Pacing(2, 20), Truthful()])
ADS = marketplace.scenario(advertisers=4, per_day=200)
DAY = {"scenario": ADS, "duration": "day", "block": "6 hours", "engine": "messages"}

CASES = {
    "rounds": {"scenario": PACED, "rounds": 20, "bid_range": (0, 1)},
    "steps": {"scenario": multi_unit.scenario(), "rounds": 5, "bids": [0.1, 0.5]},
    "blocks": DAY | {"seat": "advertiser 2", "bid_range": (0, 1)},
    "discrete blocks": DAY | {"bids": [0.5, 1, 2]},
    "the seller": DAY | {"seller": {"reserve": (0, 1)}},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CASES)
def test_gymnasiums_checker_passes(name):
    check_env(gymnasium.make(ID, **CASES[name]).unwrapped)


@pytest.mark.filterwarnings("error")
def test_the_default_multipliers_pass_it_once_they_are_rescaled():
    env = gymnasium.wrappers.RescaleAction(gymnasium.make(ID, **DAY), np.float64(-1), np.float64(1))
    with pytest.warns(UserWarning, match="different from the unwrapped"):
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize(("mode", "how"), [("sync", {}), ("async", {"context": "spawn"})])
def test_a_vector_of_environments_plays_as_each_does_alone(mode, how):
    settings = {"scenario": PACED, "rounds": 40, "block": 20, "engine": "messages"}
    vector, actions = gymnasium.make_vec(ID, 2, mode, how, **settings), np.array([[0.4], [0.9]])
    try:
        vector.reset(seed=5)
        steps = [vector.step(actions) for _ in range(5)]
    finally:
        vector.close()
    for at in range(2):
        (env := SeatEnv(**settings)).reset(seed=5 + at)
        alone = [env.step(actions[at]), env.step(actions[at]), (env.reset()[0], 0, False, False)]
        alone += [env.step(actions[at]), env.step(actions[at])]
        np.testing.assert_equal(
            [[each[at] for each in step[:4]] for step in steps], [list(step[:4]) for step in alone]
        )
    assert [step[2][0] for step in steps] == [False, True, False, False, True]


def test_it_needs_no_pettingzoo_and_gavelsim_alone_registers_nothing():
    script = """
import sys, gymnasium, gavelsim.scenarios
sys.modules["pettingzoo"] = None
assert "gavelsim/Seat-v0" not in gymnasium.registry
from gavelsim.scenarios.environment import SeatEnv
assert "gavelsim/Seat-v0" in gymnasium.registry
from gavelsim.scenarios.environment import AuctionEnv
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr.endswith("ImportError: AuctionEnv needs PettingZoo: pip install pettingzoo\n")


def test_a_reset_compiles_nothing(monkeypatch):
    from gavelsim.simulator.compiler import entries

    env = SeatEnv(PACED, 20, block=10, budget=1, log="full")
    env.reset(seed=1)
    monkeypatch.setattr(entries, "key_for", None)
    env.reset()
    env.step(0.5), env.step(2)
    assert env.run.summary.engine == "compiled"


def test_it_takes_one_seat_with_limited_actions():
    with pytest.raises(InputError, match="use AuctionEnv"):
        SeatEnv(PACED, 20, seat=0, block=5, seller={"reserve": (0, 1)})
    with pytest.raises(InputError, match="bid_range"):
        SeatEnv(PACED, 20)


@pytest.mark.slow
def test_a_trained_policy_beats_the_best_fixed_multiplier_on_fresh_seeds():
    gain, half_interval = uniform_rival(generations=4, episodes=150)
    assert gain > half_interval
