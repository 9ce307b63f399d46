"""What has no equilibrium of one round is refused, whatever it declares."""

import numpy as np
import pytest
from helpers import uniform_auction
from scipy import stats

from gavelsim.agents import (
    AscendingClock,
    BankAccount,
    FirstPrice,
    LearnedReserve,
    ReverseFirstPrice,
    SecondPrice,
    Truthful,
)
from gavelsim.markets import CorrelatedValues, PrivateCosts, PrivateValues, Stages
from gavelsim.scenarios import NoEquilibrium, equilibrium
from gavelsim.simulator import NEVER, AgentError, InputError, Link, Market, Scenario, Update

UNIFORM, TWO = stats.uniform(), [Truthful()] * 2


class FollowsThePrice(FirstPrice):
    def clear(self, item, bids, outcome):
        super().clear(item, bids, outcome)
        self.reserve = 0.5 * outcome.payment.sum()


class Discounts(FirstPrice):
    """It keeps its memory outside itself."""

    def clear(self, item, bids, outcome):
        super().clear(item, bids, outcome)
        outcome.payment *= np.where(LAST_WON, 0.99, 1.0)
        LAST_WON[:] = outcome.allocation


LAST_WON = np.zeros(2)


class RunsOut(FirstPrice):
    stock = 100_000

    def clear(self, item, bids, outcome):
        self.stock -= 1
        if self.stock > 0:
            super().clear(item, bids, outcome)


class Alternates(FirstPrice):
    def open(self, item):
        item.reserve = 0.5 * (item.round % 2)


class HoldsASale(FirstPrice):
    def open(self, item):
        item.reserve = 0.0 if 2e7 <= item.time < 3e7 else 0.5


class LearnsLate(SecondPrice):
    sales = 0

    def clear(self, item, bids, outcome):
        super().clear(item, bids, outcome)
        self.sales += 1
        if self.sales == 1_000:
            self.next_update = item.round + 1

    def learn(self):
        self.next_update = NEVER
        return Update(policy=0.5)

    def install(self, policy):
        self.reserve = policy


class RandomReserve(FirstPrice):
    def open(self, item):
        item.reserve = self.random.uniform()


class Oversells(FirstPrice):
    def clear(self, item, bids, outcome):
        outcome.allocation[:] = 1.0


class Uniform(Market):
    level = 1.0

    def reveal(self, item, values):
        for seat in range(item.seats):
            values.value[seat] = self.level * self.random.uniform()


class Saturates(Uniform):
    def settle(self, item, values, outcome):
        super().settle(item, values, outcome)
        self.level = 1 - 0.01 * outcome.allocation[0]


class Seasonal(Uniform):
    def announce(self, item):
        self.level = 2.0 if item.round % 7 == 0 else 1.0


class DrawnOnce(Uniform):
    def start(self, bidders):
        self.level = self.random.uniform(1, 9)
        return super().start(bidders)


class Booms(Uniform):
    def announce(self, item):
        self.level = 1.0 if item.round < 5_000_000 else 1.2


class Tagged(Uniform):
    tagged = ("cost",)

    def announce(self, item):
        item.tags.cost = self.random.uniform()


class Described(Uniform):
    def announce(self, item):
        item.state = self.random.integer(2)


class Envious(Uniform):
    def settle(self, item, values, outcome):
        values.worth[:] = values.value * (outcome.allocation - outcome.allocation[::-1] / 2)


@pytest.mark.parametrize(
    "scenario",
    [
        *(uniform_auction(each) for each in (FollowsThePrice(), Discounts(), LearnedReserve())),
        *(uniform_auction(each) for each in (Alternates(), HoldsASale())),
        uniform_auction(BankAccount(UNIFORM), 1),
        *(Scenario(each, FirstPrice(), TWO) for each in (Saturates(), Seasonal(), DrawnOnce())),
        Scenario(CorrelatedValues(UNIFORM, persistence=0.01), FirstPrice(), TWO),
    ],
    ids=lambda scenario: f"{type(scenario.market).__name__}-{type(scenario.mechanism).__name__}",
)
def test_memory_is_refused_with_a_pointer_to_the_learners(scenario):
    with pytest.raises(InputError, match=r"memory across rounds.*Hedge"):
        equilibrium(scenario, engine="messages")


@pytest.mark.parametrize(
    ("scenario", "name"),
    [
        (uniform_auction(RunsOut()), "RunsOut"),
        (uniform_auction(LearnsLate()), "LearnsLate"),
        (Scenario(Booms(), SecondPrice(), TWO), "Booms"),
    ],
)
def test_memory_that_shows_only_in_a_long_run_is_refused(scenario, name):
    with pytest.raises(InputError, match=f"{name} has memory"):
        equilibrium(scenario)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (uniform_auction(RandomReserve()), "reserve or price that bidders are shown varies"),
        (Scenario(Described(), FirstPrice(), TWO), "state"),
        (Scenario(Tagged(), FirstPrice(), TWO), "tags"),
        (Scenario(Envious(), FirstPrice(), TWO), "not its own allocation"),
        (Scenario(PrivateValues(UNIFORM, participants=1), FirstPrice(), TWO), "who takes part"),
        (Scenario(PrivateValues(Stages({0: UNIFORM, 10**7: stats.expon()})), FirstPrice(), TWO), "may vary"),
        (uniform_auction(AscendingClock(0.1)), "more than one sealed number"),
        (uniform_auction(network=Link(loss=0.1), deadline=0.5), "lost or late"),
        (uniform_auction(bidders=101), "at most 100"),
        (FirstPrice(), "give a Scenario"),
    ],
)
def test_what_is_out_of_reach_is_refused(scenario, message):
    with pytest.raises(InputError, match=message):
        equilibrium(scenario, engine="messages")


def test_a_mechanism_that_breaks_the_rules_gets_the_usual_error():
    with pytest.raises(AgentError, match="more than the supply"):
        equilibrium(uniform_auction(Oversells()), engine="messages")


def test_a_supplier_who_can_name_its_price_has_no_equilibrium():
    with pytest.raises(NoEquilibrium, match="for want of a reserve"):
        equilibrium(Scenario(PrivateCosts(UNIFORM), ReverseFirstPrice(), [Truthful()]))
