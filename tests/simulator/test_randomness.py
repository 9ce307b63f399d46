import os
import subprocess
import sys

import numpy as np
from helpers import assert_same_log, uniform_auction
from scipy import stats

from gavelsim.agents import PostedPrice
from gavelsim.simulator import Block, Link, Random
from gavelsim.simulator.model.randomness import uniform_at, uniform_at_in_machine_words

UNIFORM = stats.uniform()


def test_the_stream_is_splitmix64_in_python_and_in_machine_words():
    # The first outputs for seed 1234567, from Vigna's reference implementation.
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert [uniform_at(1234567, n) for n in (1, 2, 3)] == [(bits >> 11) / 2**53 for bits in published]
    keys = [-(2**63), -5, 2**63 - 1]
    for n in (1, 10**12):
        in_words = uniform_at_in_machine_words(np.array(keys), np.array([n]))
        assert in_words.tolist() == [uniform_at(key, n) for key in keys]


def test_an_agents_stream_has_the_right_distributions():
    random = Random.named(1, "test")
    assert stats.kstest([random.uniform() for _ in range(5_000)], "uniform").pvalue > 1e-3
    assert stats.kstest([random.normal() for _ in range(5_000)], "norm").pvalue > 1e-3
    assert stats.chisquare(np.bincount([random.integer(7) for _ in range(5_000)])).pvalue > 1e-3


def test_blocks_cover_every_round_once():
    block = Block.holding(0, seed=1)
    while block.stop < 100_000:
        assert Block.holding(block.stop - 1, seed=1) == block
        block, stop = Block.holding(block.stop, seed=1), block.stop
        assert block.start == stop


def test_values_do_not_depend_on_the_mechanism_or_the_network():
    other = uniform_auction(PostedPrice(0.1), network=Link(stats.expon(), 0.5), deadline=1)
    assert (other.run(600, 1).table("bids").value == uniform_auction().run(600, 1).table("bids").value).all()


def test_a_seed_repeats_its_run_and_other_seeds_share_nothing():
    scenario = uniform_auction()
    assert_same_log(scenario.run(600, seed=1), scenario.run(600, seed=1))
    values = np.concatenate([scenario.run(600, seed).table("bids").value for seed in range(4)])
    assert len(set(values)) == len(values)


def test_results_are_the_same_in_processes_that_order_sets_differently():
    command = [sys.executable, "-m", "gavelsim.scenarios.cli", "run", "learned-reserve", "--rounds", "300"]
    outputs = [subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    first, second = (output.splitlines()[:5] for output in outputs)
    assert first == second and b"revenue" in first[1]
