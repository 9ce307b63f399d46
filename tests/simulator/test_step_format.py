from dataclasses import dataclass

import pytest
from helpers import assert_engines_agree

from gavelsim.agents import AscendingClock, PayAsBid, Truthful
from gavelsim.markets import UnitValues
from gavelsim.simulator import NO_BID, Bid, Bidder, Call, Scenario


def two_units(mechanism, other, **settings):
    return Scenario(
        UnitValues([10, 20], supply=2, quantities=[2]), mechanism, [Truthful(), other], **settings
    )


class Absent(Bidder):
    def process(self, me):
        while True:
            call = yield me.receive(Call)
            me.send(call.sender, Bid(call.round, NO_BID))


@pytest.mark.parametrize("mechanism", [PayAsBid(), AscendingClock(increment=1)])
def test_no_bid_answers_a_call_for_steps_or_a_quantity(mechanism):
    assert two_units(mechanism, Absent()).run(1, seed=1).table("bids").allocation.tolist() == [2, 0]


@dataclass
class Raiser(Bidder):
    def process(self, me):
        call = yield me.receive(Call)
        for price in (3, 12):
            call.values.prices[0] = price
            me.send(call.sender, Bid(call.round, call.values))
            yield me.until(me.now + 0.1)


def test_a_story_gives_no_bid_the_steps_of_another():
    story = two_units(PayAsBid(), Raiser(), deadline=0.5).run(1, seed=1).story(0)
    assert "bidder 1 bids in steps, starting at 3" in story and story.count("bidder 1 bids for 2 at 12") == 1


class Copier(Bidder):
    def bid_steps(self, item, values, bids):
        bids.add(bids.prices[0] + 1, 2)


def test_a_bidder_is_lent_no_steps_of_a_rivals():
    assert assert_engines_agree(two_units(PayAsBid(), Copier()), 3).table("bids").bid.tolist() == [10, 1] * 3
