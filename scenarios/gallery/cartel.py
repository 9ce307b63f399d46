"""Two of three bidders whisper their values to each other, and only the higher bids."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.agents.flags import check_flag
from gavelsim.markets import PrivateValues
from gavelsim.simulator import NO_BID, Bid, Bidder, BidderHandle, Call, Link, Scenario

if TYPE_CHECKING:
    from simpy.events import ProcessGenerator


@dataclass
class Whisper:
    """A member's value in a round."""

    round: int
    value: float


@dataclass
class RingMember(Bidder):
    """Tell the `partner` each value, and stand aside if its value is higher."""

    partner: str

    def process(self, me: BidderHandle) -> "ProcessGenerator":
        while True:
            call = yield me.receive(Call)
            me.send(self.partner, Whisper(call.round, call.value))
            whisper = yield me.receive(Whisper)
            me.send(call.sender, Bid(call.round, call.value if call.value >= whisper.value else NO_BID))


def scenario(ring: bool = True, reserve: float = 0.0) -> Scenario:
    """Without a reserve, the ring cuts revenue a round from 1/2 to 5/12."""
    members: dict[str, Bidder] = {"ann": RingMember("bob"), "bob": RingMember("ann")}
    return Scenario(
        market=PrivateValues(stats.uniform()),
        mechanism=SecondPrice(reserve),
        bidders=(members if check_flag("ring", ring) else dict.fromkeys(members, Truthful()))
        | {"outsider": Truthful()},
        network=Link(latency=0.05),
        deadline=0.5,
    )
