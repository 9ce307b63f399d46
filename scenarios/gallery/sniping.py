"""A last-moment bid beats a rival who raises only when outbid, unless each bid extends the close."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scipy import stats

from gavelsim.agents import OpenAuction, Outbid, SecondPrice, Truthful
from gavelsim.agents.flags import check_flag
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Bid, Bidder, BidderHandle, Call, Link, Result, Scenario, check_number

if TYPE_CHECKING:
    from simpy.events import ProcessGenerator


@dataclass
class Sniper(Bidder):
    """Bid the value, `lead` before the deadline."""

    lead: float

    def process(self, me: BidderHandle) -> "ProcessGenerator":
        while True:
            call = yield me.receive(Call)
            yield me.until(call.deadline - self.lead)
            me.send(call.sender, Bid(call.round, call.value))


@dataclass
class Incremental(Bidder):
    """Open at `step`, and whenever outbid go `step` above the standing price, up to the value."""

    step: float

    def process(self, me: BidderHandle) -> "ProcessGenerator":
        values = {}
        while True:
            message = yield me.receive(Call, Outbid, Result)
            round, price = message.round, message.price if isinstance(message, Outbid) else 0.0
            if isinstance(message, Call):
                values[round] = message.value
            if isinstance(message, Result):
                del values[round]
            elif price < values[round]:
                me.send(me.sender, Bid(round, min(price + self.step, values[round])))


def scenario(snipes: bool = True, extension: float = 0.0, step: float = 0.1) -> Scenario:
    """After Roth and Ockenfels (2002). Bidding early gains 1/6 a round, and so does sniping if the close
    extends. Under a hard close, the sniper pays no more than the rival's opening bid.
    """
    auction = OpenAuction(PrivateValues(stats.uniform()), SecondPrice(), deadline=0.5, extension=extension)
    return Scenario(
        sellers=[auction],
        bidders={
            "expert": Sniper(lead=0.015) if check_flag("snipes", snipes) else Truthful(),
            "rival": Incremental(check_number("step", step, 0.01, 1)),
        },
        network=Link(latency=0.01),
    )
