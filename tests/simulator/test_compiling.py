import enum
import math
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_engines_agree, uniform_auction
from scipy import sparse, stats

from gavelsim.agents import SecondPrice, Shading, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Bidder, Facts, InputError, Market, Mechanism, Scenario, Update

MARKUP = 1.0


def marked_up(value, extra=0.0):
    return MARKUP * value + extra


@dataclass(frozen=True)
class Curve:
    knots: np.ndarray
    limits: tuple = (0, 0.9)

    @property
    def top(self):
        return self.limits[1]

    def at(self, value, scale=1.0):
        return scale * min(self.top, self.knots[int(value * len(self.knots))])


class Elaborate(Mechanism):
    logged = ("earned", "sales", "sold")
    sold = False

    def __init__(self, length):
        self.curves = [Curve(np.linspace(0, 1, length)), Curve(np.ones(3))]
        self.weights = sparse.csr_array(np.eye(2))
        self.rule, self.cap, self.rounding = "highest", None, lambda price: math.floor(100 * price) / 100
        self.wins = np.zeros(2, int)
        self.earned = self.sales = 0
        self.notes = {"for Python only": stats.norm()}

    def clear(self, item, bids, outcome):
        winner = np.argmax(bids) if self.rule == "highest" else np.argmin(bids)
        price = 0.0
        for curve in self.curves:
            price += curve.at(bids[winner], scale=0.25) * self.weights.data[winner]
        if self.cap is not None and price > self.cap:
            price = self.cap
        self.sold = price > 0.3
        outcome.allocation[winner], outcome.payment[winner] = 1, self.rounding(price)
        self.earned += price + self.curves[-1].at(0.0) / len(self.curves)
        self.sales += 1
        self.wins[winner] += 1


class Wandering(Market):
    logged = ("level",)
    level = 0.5

    def start(self, bidders):
        return Facts(bidders=bidders, features=2)

    def announce(self, item):
        self.level = 0.9 * self.level + 0.01 * self.random.normal() + 0.05
        item.features[item.round % 2] = self.level

    def reveal(self, item, values):
        for seat in range(item.seats):
            values.value[seat] = self.level * self.random.uniform()


@dataclass
class MarkedUp(Bidder):
    def bid(self, item, value):
        return marked_up(value)


def test_users_agents_with_parts_of_every_kind_compile_and_agree():
    scenario = Scenario(Wandering(), Elaborate(7), [MarkedUp(), Shading(0.5)])
    rounds = assert_engines_agree(scenario, rounds=500).table("rounds")
    assert rounds.sales.tolist() == list(range(1, 501))
    assert rounds.earned.iloc[0] % 1 > 0
    longer = Scenario(Wandering(), Elaborate(1_000), [Shading(0.1), MarkedUp()])
    assert longer.start(10, 1, engine="compiled")._scheduler.shortcut._mirror._entry is (
        scenario.start(10, 1, engine="compiled")._scheduler.shortcut._mirror._entry
    )
    assert scenario.mechanism.sales == 0 and not scenario.mechanism.wins.any()


def test_compiled_code_never_outlives_a_global_that_it_read(monkeypatch):
    def inflation(simulation):
        yield simulation.env.timeout(5)
        monkeypatch.setitem(globals(), "MARKUP", 2.0)

    def markups(**settings):
        bids = uniform_auction(bidders=[MarkedUp()], **settings).run(8, 1, engine="compiled").table("bids")
        return (bids.bid / bids.value).tolist()

    assert markups(processes=[inflation]) == [1] * 5 + [2] * 3
    assert markups() == [2] * 8


def test_many_bidders_of_mixed_kinds_share_one_compiled_loop():
    few, many = (uniform_auction(bidders=[Truthful(), Shading(0.5)] * n) for n in (5, 100))
    assert_engines_agree(many, rounds=100)
    entries = {
        scenario.start(100, 1, log="full", engine="compiled")._scheduler.shortcut._mirror._entry
        for scenario in (few, many)
    }
    assert len(entries) == 1


class Remembers(Bidder):
    def __init__(self):
        self.seen = {}

    def bid(self, item, value):
        self.seen[item.round] = value
        return value


class Unseeded(Bidder):
    def bid(self, item, value):
        return value * np.random.random()


class Ruled(Bidder):
    rule = enum.Enum("Rule", "HALF WHOLE").HALF

    def bid(self, item, value):
        return value if self.rule is self.rule else 0.0


@dataclass
class Follows(Bidder):
    rule: object

    def bid(self, item, value):
        return self.rule(value)


class Integrates(Bidder):
    def bid(self, item, value):
        return stats.norm.cdf(value)


@pytest.mark.parametrize(
    ("bidder", "cause"),
    [
        (Remembers(), "Remembers.seen is a dict"),
        (Unseeded(), "Unseeded.bid draws from numpy.random"),
        (Ruled(), "Ruled.rule is an Enum"),
        (Follows(lambda value: round(value, 2)), "breaks ties otherwise"),
        (Follows(lambda value: value * int(value + 2) ** -1), "int to a power that may be negative"),
        (Follows(lambda value: (value > 0.1) + (value > 0.2)), "adds two bools"),
        (Integrates(), "Integrates.bid cannot be compiled"),
    ],
)
def test_what_cannot_compile_runs_as_python_and_says_why(bidder, cause):
    simulation = uniform_auction(bidders=[bidder]).start(10**6, seed=1)
    simulation.advance(5)
    assert (simulation.engine, simulation.slow_agents) == ("compiled", [type(bidder).__name__])
    assert cause in simulation.reason and simulation.reason.isprintable()
    with pytest.raises(InputError, match=cause):
        uniform_auction(bidders=[bidder]).run(10, seed=1, engine="compiled")


def test_a_subclass_may_call_super():
    class Subsidised(SecondPrice):
        def clear(self, item, bids, outcome):
            super().clear(item, bids, outcome)
            outcome.payment[0] -= 1

    assert assert_engines_agree(uniform_auction(Subsidised(), bidders=1), rounds=20).summary.revenue == -20


def test_an_index_out_of_range_is_an_error_in_users_compiled_code():
    class Careless(Mechanism):
        def clear(self, item, bids, outcome):
            outcome.allocation[item.round] = 1

    with pytest.raises(IndexError) as stopped:
        uniform_auction(Careless()).run(10, seed=1, engine="compiled")
    assert "round 2" in stopped.value.__notes__[0]


def test_a_short_run_is_not_compiled_and_a_long_one_is():
    short, long = (uniform_auction().run(rounds, seed=1).summary for rounds in (1_000, 100_000))
    assert (short.engine, short.compile_seconds, long.engine) == ("messages", 0, "compiled")


def test_a_method_replaced_by_a_process_and_a_global_set_by_a_learner_reach_compiled_code(monkeypatch):
    class Inflating(SecondPrice):
        next_update = 3

        def learn(self):
            self.next_update = 99
            return Update(3.0)

        def install(self, policy):
            monkeypatch.setitem(globals(), "MARKUP", policy)

    def replace(simulation):
        yield simulation.env.timeout(6)
        simulation.bidders[0].bid = lambda item, value: 5 * value

    scenario = uniform_auction(Inflating(), [MarkedUp()], processes=[replace])
    bids = scenario.run(8, 1, engine="compiled").table("bids")
    assert (bids.bid / bids.value).tolist() == pytest.approx([1, 1, 1, 3, 3, 3, 5, 5])


def test_a_large_crowd_compiles_and_takes_a_part_of_another_class_in_mid_run():
    class Fading:
        def __init__(self):
            self.weights, self.first = np.ones(2), None

        def at(self, value):
            self.weights = 0.9 * self.weights
            self.first = value if self.first is None else self.first
            return self.weights[0] + self.first

    class Holds(Bidder):
        def __init__(self):
            self.curve = Curve(np.linspace(0, 1, 9))

        def bid(self, item, value):
            return self.curve.at(value)

    def replace(simulation):
        yield simulation.env.timeout(5)
        simulation.bidders[7].curve = Fading()

    market = PrivateValues(stats.uniform(), participants=100)
    assert_engines_agree(Scenario(market, SecondPrice(), [Holds()] * 300, processes=[replace]), rounds=30)
