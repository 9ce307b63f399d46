"""What Python reads and changes while the compiled loop is paused."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import assert_engines_agree, uniform_auction
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gavelsim.agents import Pacing, SecondPrice, Truthful
from gavelsim.markets import ContextualValues, PrivateValues
from gavelsim.simulator import Bidder, Scenario, Update
from gavelsim.simulator.compiler.mirror import Mirror


def test_any_few_of_a_dozen_bidders_can_be_read_and_changed_at_any_pause():
    def meddle(simulation):
        choices = np.random.default_rng(1)
        while True:
            yield simulation.env.timeout(7.5)
            for at in choices.choice(min(2 + simulation.round // 40, 12), 2):
                bidder = simulation.bidders[at]
                simulation.note("seen", spent=bidder.spent, multiplier=bidder.multiplier)
                bidder.budget = choices.uniform(1, 4)

    run = assert_engines_agree(uniform_auction(bidders=[Pacing(2, 50)] * 12, processes=[meddle]), 600)
    assert run.table("updates").detail.nunique() > 50


class Watcher(SecondPrice):
    def check_bidders(self, bidders):
        self.watched, self.next_update = bidders[0], 40

    def learn(self):
        self.next_update += 40
        return Update(None, {"spent": self.watched.spent})

    def install(self, policy):
        pass


def test_a_mechanism_that_keeps_one_of_a_dozen_bidders_sees_it_as_it_stands():
    run = assert_engines_agree(uniform_auction(Watcher(), [Pacing(50, 500)] * 12), 200)
    assert run.table("updates").detail.nunique() > 4


@dataclass
class Pot:
    paid: float = 0.0


class Member(Bidder):
    def start(self, facts, index):
        self.pot, self.calls, self.next_update = Pot(), 0, 30 + index

    def bid(self, item, value):
        self.calls += 1
        return value

    def observe(self, item, result):
        self.pot.paid += result.payment

    def learn(self):
        self.next_update += 30
        return Update(None, {"paid": self.pot.paid})

    def install(self, policy):
        pass

    def statement(self):
        calls, self.calls = self.calls, 0
        return {"calls": calls}


class Stating(PrivateValues):
    def start(self, bidders):
        return replace(super().start(bidders), statements=25)


def pool(simulation):
    yield simulation.env.timeout(20.5)
    simulation.bidders[5].pot = simulation.bidders[0].pot


@pytest.mark.parametrize("processes", [[], [pool]])
def test_a_dozen_bidders_keep_what_a_statement_changes_and_what_a_process_has_them_share(processes):
    scenario = Scenario(Stating(stats.uniform()), SecondPrice(), [Member()] * 12, processes=processes)
    assert set(assert_engines_agree(scenario, 200).table("accounts").calls) == {25}


def test_a_built_in_market_draws_again_once_a_setting_is_changed_in_place():
    market = ContextualValues(np.array([0.2, 0.3]), stats.uniform(), noise=stats.uniform(-0.01, 0.02))
    scenario = Scenario(market, SecondPrice(), [Truthful()] * 2)
    simulation = scenario.start(20, seed=1, log="full")
    simulation.advance(10)
    simulation.market.preferences[...] = 0
    values = simulation.finish().table("bids").value
    assert values[:20].mean() > 0.1 and list(values[20:]) == pytest.approx([0] * 20, abs=0.01)


class Switch:
    def __init__(self):
        self.state, self.step = 0, 1

    def flip(self):
        self.state = (self.state + self.step) % 2


class Board:
    def __init__(self):
        self.switches = (Switch(), Switch(), Switch())

    def run(self):
        for at in range(len(self.switches)):
            self.switches[at].flip()


SOME = st.sampled_from([None, [0], [0, 1], [1, 2]])


@given(st.lists(st.tuples(SOME, st.sampled_from(["state", "step", None]), st.integers(0, 2)), min_size=30))
def test_objects_that_are_fetched_in_any_order_are_as_python_would_leave_them(turns):
    # States keep coming back to what they were, which a stale memory of them would miss.
    board, twin = Board(), Board()
    mirror = Mirror(board, "run", lambda: board.switches)
    for numbers, changed, calls in turns:
        mirror.fetch(numbers)
        for at in numbers or range(3):
            assert vars(board.switches[at]) == vars(twin.switches[at])
        for switch in (board.switches[numbers[0]], twin.switches[numbers[0]]) if numbers and changed else ():
            setattr(switch, changed, 1 - getattr(switch, changed))
        for _ in range(calls):
            mirror.call(check_code=False)
            twin.run()
