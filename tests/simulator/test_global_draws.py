import copy
import random
from concurrent.futures import ThreadPoolExecutor
from random import uniform

import numpy as np
import pytest
from helpers import assert_same_log, uniform_auction
from numpy.random import rand
from scipy import stats

from gavelsim.agents import MonopolyPrice, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios import compare
from gavelsim.simulator import Bidder, InputError, Link, Market, Poisson, Scenario, resume


class Drawing(Bidder):
    def __init__(self, draw):
        self.draw = draw

    def bid(self, item, value):
        return abs(float(self.draw()))


def made_in_a_round():
    return np.random.default_rng().random()


DRAWS = {
    "np.random": lambda: np.random.normal(),
    "random": lambda: random.gauss(0, 1),
    "imported by name": lambda: rand() + uniform(0, 1),
    "held": random.random,
    "held from NumPy": np.random.rand,
    "a frozen distribution": stats.expon().rvs,
    "a copy of one": copy.deepcopy(stats.expon()).rvs,
    "a new distribution": stats.Uniform(a=0, b=1).sample,
    "a new generator": made_in_a_round,
}


def drawing(draw):
    return uniform_auction(bidders=[Drawing(draw)] * 3)


def bids(run):
    return run.table("bids").bid.tolist()


def seed_callers(seed):
    np.random.seed(seed)
    random.seed(seed)
    np.random.normal(), random.gauss(0, 1)


def callers_draws():
    return np.random.normal(), np.random.rand(), random.gauss(0, 1), random.random()


@pytest.mark.parametrize("name", DRAWS)
def test_the_seed_sets_global_draws_across_pauses_and_resuming(name, tmp_path):
    scenario = drawing(DRAWS[name])
    seed_callers(5)
    expected = callers_draws()
    seed_callers(5)
    whole = scenario.run(40, seed=1)
    assert callers_draws() == expected
    assert len({*bids(whole), *bids(scenario.run(40, seed=2))}) == 240
    simulation = scenario.start(40, seed=1, log="full")
    for rounds in (1, 2, 17):
        simulation.advance(rounds)
        seed_callers(rounds)
    assert bids(simulation.finish()) == bids(whole)
    scenario.run(11, 1, tmp_path)
    resume(tmp_path, 23)
    assert_same_log(resume(tmp_path, 40), whole, views=False)


@pytest.mark.parametrize("latency", [0, stats.uniform(0, 0.3), stats.expon()], ids=["none", "short", "long"])
def test_neither_the_engine_nor_a_pause_changes_the_order_of_draws(latency):
    class Watching(Bidder):
        mood = 0.0

        def bid(self, item, value):
            return self.mood + np.random.rand()

        def observe(self, item, result):
            self.mood = np.random.rand()

    scenario = uniform_auction(bidders=[Watching(), Watching()], network=Link(latency))
    simulation = scenario.start(60, seed=1, log="full")
    for rounds in range(0, 60, 7):
        simulation.advance(rounds)
    expected = bids(scenario.run(60, seed=1, engine="messages"))
    assert bids(simulation.finish()) == bids(scenario.run(60, seed=1, engine="eager")) == expected


def test_markets_processes_and_functions_given_to_built_in_parts_are_seeded_too():
    class Wandering(Market):
        def draw(self, block):
            self.path = np.random.rand(block.rounds)

        def reveal(self, item, values):
            values.value[:] = self.path[item.row]

    def shocks(simulation):
        while True:
            yield simulation.env.timeout(random.expovariate(0.2))
            simulation.mechanism.reserve = random.random()

    for scenario in (
        Scenario(Wandering(), SecondPrice(), [Truthful()] * 2),
        uniform_auction(processes=[shocks]),
        uniform_auction(arrivals=Poisson(lambda time: 1 + random.random(), peak=2)),
    ):
        assert_same_log(scenario.run(300, seed=1), scenario.run(300, seed=1), views=False)


def test_threads_and_workers_give_each_seed_its_own_run():
    scenario = drawing(stats.expon().rvs)
    revenues = [scenario.run(200, seed).summary.revenue for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda seed: scenario.run(200, seed).summary.revenue, range(4))) == revenues
    seed_callers(5)
    cells = compare(scenario, rounds=200, seeds=range(4), workers=2).cells
    assert (cells.revenue * 200).tolist() == pytest.approx(revenues)


def test_an_error_gives_the_callers_state_back_and_built_in_agents_never_touch_it(monkeypatch):
    seed_callers(5)
    expected = callers_draws()
    seed_callers(5)
    with pytest.raises(ZeroDivisionError):
        drawing(lambda: random.random() / 0).run(3, seed=1)
    assert callers_draws() == expected
    assert np.random.default_rng().random() != made_in_a_round()
    monkeypatch.delattr(random, "getstate")
    assert uniform_auction().run(3, seed=1).summary.finished


def test_a_generator_with_no_seed_is_refused():
    generator = np.random.default_rng()
    for draw in (
        generator.random,
        lambda: generator.random(),
        np.random.RandomState().rand,
        random.SystemRandom().random,
        lambda: random.Random().random(),
    ):
        with pytest.raises(InputError, match="with no seed"):
            drawing(draw).run(3, seed=1)
    for draw in np.random.default_rng(7).random, lambda: random.Random(7).random():
        assert bids(drawing(draw).run(3, seed=1)) == bids(drawing(draw).run(3, seed=1))


def test_a_shifted_coin_keeps_its_shift_and_earns_the_monopoly_revenue():
    values = stats.bernoulli(0.5, loc=0.5)
    run = Scenario(PrivateValues(values), MonopolyPrice(values), [Truthful()]).run(10_000, seed=1)
    revenue = run.table("rounds").revenue
    assert set(run.table("bids").value) == {0.5, 1.5}
    assert revenue.mean() == pytest.approx(0.75, abs=4 * revenue.sem())
