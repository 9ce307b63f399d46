"""What people naturally write must give the right answer, or an error that says what to write."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_engines_agree, uniform_auction
from scipy import stats

from gavelsim.agents import LearnedReserve, Myerson, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import NO_BID, AgentError, Bidder, InputError, Link, Market, Mechanism, Scenario


class Assigns(Market):
    def reveal(self, item, values):
        values.value = np.array([3.0, 5.0])

    def settle(self, item, values, outcome):
        values.worth = values.value * outcome.allocation


def test_arrays_may_be_assigned_instead_of_filled_in():
    class Halves(Mechanism):
        def clear(self, item, bids, outcome):
            outcome.allocation = [0.5, 0.5]
            outcome.payment = bids / 4

    summary = Scenario(Assigns(), Halves(), [Truthful()] * 2).run(10, seed=1, engine="eager").summary
    assert (summary.revenue, summary.welfare, summary.utilities) == (20, 40, [7.5, 12.5])
    with pytest.raises(AgentError, match="values.value was replaced .* one number for each seat"):
        Scenario(Assigns(), SecondPrice(), [Truthful()] * 3).run(10, seed=1)


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_a_result_that_clear_returns_is_not_silently_dropped(engine):
    class Returns(Mechanism):
        def clear(self, item, bids, outcome):
            return 0, bids[0]

    with pytest.raises(AgentError, match="Returns returned something from clear"):
        uniform_auction(Returns()).run(10, seed=1, engine=engine)


def test_a_class_that_cannot_work_is_refused_with_what_to_write():
    class Forgets(PrivateValues):
        def settle(self, item, values, outcome):
            self.sales = outcome.allocation.sum()

    class Misremembers(Truthful):
        def start(self, facts):
            self.facts = facts

    with pytest.raises(InputError, match="never sets values.worth"):
        Scenario(Forgets(stats.uniform()), SecondPrice(), [Truthful()])
    with pytest.raises(InputError, match=r"start\(self, facts, index\)"):
        uniform_auction(bidders=[Misremembers()])
    with pytest.raises(InputError, match="each taking the simulation"):
        uniform_auction(processes=[lambda: None])


@dataclass
class Wallet:
    bids_left: int


@dataclass(frozen=True)
class Spends(Bidder):
    wallet: Wallet

    def bid(self, item, value):
        self.wallet.bids_left -= 1
        return value if self.wallet.bids_left >= 0 else NO_BID


def test_bidders_share_what_they_were_given_to_share_but_a_repeated_bidder_is_two():
    wallet = Wallet(10)
    sharing = uniform_auction(bidders=[Spends(wallet), Spends(wallet)])
    assert assert_engines_agree(sharing, rounds=50).table("bids").bid.count() == 10
    assert uniform_auction(bidders=[Spends(wallet)] * 2).run(50, seed=1).table("bids").bid.count() == 20
    assert wallet.bids_left == 10
    racing = uniform_auction(bidders=sharing.bidders, network=Link(stats.uniform(0, 0.1)))
    assert assert_engines_agree(racing, rounds=50).table("bids").bid.count() == 10


def test_an_array_in_a_class_body_does_not_carry_over_between_runs():
    class Counts(Bidder):
        calls = np.zeros(1)

        def bid(self, item, value):
            self.calls[0] += 1
            return self.calls[0]

    scenario = uniform_auction(bidders=[Counts()])
    assert [scenario.run(3, seed=1).table("bids").bid.tolist() for _ in range(2)] == [[1, 2, 3]] * 2


def test_a_change_inside_a_markets_array_holds_from_the_next_round():
    class Scaled(Market):
        def start(self, bidders):
            self.scale = np.ones(1)
            return super().start(bidders)

        def draw(self, block):
            self.drawn = self.scale[0] * np.ones(block.rounds)

        def reveal(self, item, values):
            values.value[0] = self.drawn[item.row]

    def shock(simulation):
        yield simulation.env.timeout(3)
        simulation.market.scale[0] = 100

    run = Scenario(Scaled(), SecondPrice(), [Truthful()], processes=[shock]).run(5, seed=1)
    assert run.table("bids").value.tolist() == [1, 1, 1, 100, 100]


@pytest.mark.parametrize(
    ("mechanism", "name", "value", "cause"),
    [
        (SecondPrice(), "reserve", math.nan, "reserve is nan"),
        (SecondPrice(), "reserve_price", 0.5, "does not have: a process can change its reserve"),
        (LearnedReserve(memory=5), "memory", 10**6, "reads only at the start"),
        (Myerson(stats.uniform()), "prior", stats.expon(), "reads only at the start"),
    ],
)
def test_a_change_that_is_invalid_or_would_do_nothing_is_refused(mechanism, name, value, cause):
    simulation = uniform_auction(mechanism).start(10, seed=1)
    simulation.advance(5)
    setattr(simulation.mechanism, name, value)
    with pytest.raises(InputError, match=cause):
        simulation.finish()


def test_bidders_must_be_named_as_the_market_names_them():
    class Named(PrivateValues):
        def names(self):
            return ["truck", "van"]

    def names(bidders):
        return Scenario(Named(stats.uniform()), SecondPrice(), bidders).run(3, seed=1).summary.names

    assert names([Truthful()] * 2) == names({"truck": Truthful(), "van": Truthful()}) == ["truck", "van"]
    with pytest.raises(InputError, match="the market's bidders are truck, van"):
        names({"van": Truthful(), "truck": Truthful()})
