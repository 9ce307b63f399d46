"""A seat's quality, and a rival's hidden price, on every path through the engine."""

from dataclasses import dataclass

import numpy as np
import pytest
from helpers import assert_engines_agree, assert_same_log

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.simulator import AgentError, Bidder, Facts, Link, Market, Scenario


@dataclass
class Graded(Market):
    """Bidder i has quality (i + 1 + round % 3) / 10, except the first, who is left at 1."""

    scale: float = 0.1

    def start(self, bidders):
        return Facts(bidders=bidders, crowd=bidders, qualities=True)

    def invite(self, item):
        item.seats = item.round % 4
        for seat in range(item.seats):
            item.bidders[seat] = (item.round // 4 + seat) % 3

    def announce(self, item):
        for seat in range(item.seats):
            if item.bidders[seat]:
                item.qualities[seat] = self.scale * (item.bidders[seat] + 1 + item.round % 3)

    def reveal(self, item, values):
        for seat in range(item.seats):
            values.value[seat] = 1.0
        if item.round % 5 == 0:
            values.rival = 0.45


class SlowGraded(Graded):
    def reveal(self, item, values):
        self.seen = {item.round}
        super().reveal(item, values)


class Peeker(Bidder):
    """Bids its quality, and more if it ever sees a reserve or a quality that it should not."""

    def start(self, facts, index):
        self.wrong, self.index = 0.0, index

    def bid(self, item, value):
        self.wrong += item.reserve
        return item.quality + self.wrong

    def observe(self, item, result):
        for seat in range(item.seats):
            if item.bidders[seat] == self.index:
                self.wrong += item.reserve + abs(item.qualities[seat] - item.quality)


class SlowPeeker(Peeker):
    def bid(self, item, value):
        self.seen = {item.round}
        return super().bid(item, value)


class Vandal(Bidder):
    def bid(self, item, value):
        item.qualities[0] = 9.0
        return value


def assert_right(run):
    bids = run.table("bids")
    quality = np.where(bids.bidder == 0, 1, (bids.bidder + 1 + bids["round"] % 3) / 10)
    assert bids.quality.to_numpy() == pytest.approx(quality)
    assert bids.bid.to_numpy() == pytest.approx(quality)
    for round, seats in bids.groupby("round"):
        second, best = sorted([0, 0.45 * (round % 5 == 0), *seats.bid])[-2:]
        assert seats.payment.sum() == pytest.approx(second if best == seats.bid.max() else 0)


@pytest.mark.parametrize("network", [Link(), Link(latency=1.7)], ids=["in turn", "overlapping"])
def test_a_bidder_sees_its_quality_and_never_the_rival_who_sets_its_price(network):
    scenario = Scenario(Graded(), SecondPrice(), [Peeker()] * 3, network=network)
    assert_right(assert_engines_agree(scenario, 200))


def test_so_do_agents_that_run_as_python_in_a_compiled_loop():
    scenario = Scenario(SlowGraded(), SecondPrice(), [Peeker(), SlowPeeker(), Peeker()])
    run = scenario.run(200, 1, engine="eager")
    assert "SlowPeeker" in run.summary.reason
    assert_right(run)
    assert_same_log(scenario.run(200, 1, engine="messages"), run)


@pytest.mark.parametrize("engine", ["messages", "eager"])
def test_a_bidder_cannot_change_a_quality(engine):
    with pytest.raises(Exception, match="read-only"):
        Scenario(Graded(), SecondPrice(), [Vandal()] * 3).run(10, 1, engine=engine)


@pytest.mark.parametrize("scale", [-1.0, np.nan, np.inf])
def test_a_quality_is_finite_and_not_negative(scale):
    with pytest.raises(AgentError, match=r"Graded gave .* a quality of .* in round 2"):
        Scenario(Graded(scale), SecondPrice(), [Truthful()] * 3).run(10, 1, engine="messages")
