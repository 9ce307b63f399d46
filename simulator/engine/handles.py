"""What `me` offers a bidder and a market, besides the clock and the mailbox."""

import copy
from math import inf
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import simpy

from ..model.errors import AgentError
from ..model.messages import Bid, Call
from ..model.round import NO_BID
from .mailbox import Handle
from .pending import Pending
from .venue import Venue

if TYPE_CHECKING:
    from .processes import Processes
    from .selling import SellerHandle


class BidderHandle(Handle):
    """What a bidder's process knows as `me`."""

    def __init__(self, processes: "Processes", number: int) -> None:
        agents, node = processes.agents, len(processes.venues) + number
        super().__init__(
            processes, agents.names[number], node, agents.strategy(number), number in processes.talkers
        )
        self._number = number

    def answer(self, call: Call) -> Bid:
        """Return the bid that the bidder's own `bid`, or its form for this auction, makes."""
        item = call.item
        return Bid(
            call.round,
            self._processes.venues[item.seller].format.ask(self._agent, item, call.value, call.values),
        )

    def send(self, name: str, message: Any) -> None:
        processes = self._processes
        if type(message) is not Bid or name not in processes.seller_named:
            return processes.post.send(self, name, message)
        seller, pending = processes.seller_named[name], processes.pending.get(message.round)
        if self._talks:
            message = self._checked(seller, message, pending)
        if pending is None:
            return processes.post.log_stale_bid(self, seller, message)
        return seller._carry(self, message, pending)

    def _checked(self, seller: "SellerHandle", bid: Bid, pending: Pending | None) -> Bid:
        """Return a copy of a bid from a user's process, if it makes sense."""
        round, amount, opened, number = bid.round, bid.amount, self._processes.opened, self._number
        if pending and pending.seller == seller._node and number in pending.silent:
            pending.silent.remove(number)
        else:
            self.env.count()
            if not pending and not (isinstance(round, Integral) and 0 <= int(round) < opened):
                raise AgentError(
                    f"{self!r} bid in round {round!r}, which is unknown: {opened:,} rounds have opened"
                )
            if pending and pending.seller != seller._node:
                owner = self._processes.sellers[pending.seller].name
                raise AgentError(f"{self!r} sent {seller.name} a bid for round {round}, which is {owner}'s")
            if pending and seller._crowd and number not in pending.sale.bidders:
                raise AgentError(f"{self!r} bid in round {round}, in which it takes no part")
        if isinstance(amount, float) and amount == NO_BID:
            amount = seller._venue.format.no_bid()
        wanted = seller._venue.format.bid_type
        if type(amount) is not float or wanted is not Real:
            if not isinstance(amount, wanted):
                needs = "a number, or NO_BID" if wanted is Real else f"a {wanted.__name__}"
                raise AgentError(f"{self!r} bid {amount!r} in round {round}: a bid here is {needs}")
            amount = copy.deepcopy(amount)
        if wanted is Real and not amount < inf:
            raise AgentError(f"{self!r} bid {amount} in round {round}: a bid is a finite number, or NO_BID")
        return Bid(int(round), amount)


class MarketHandle(Handle):
    """What a market's process knows as `me`."""

    _opening: simpy.Event

    def __init__(self, processes: "Processes", venue: Venue) -> None:
        name = processes.agents.market_name(venue.number)
        super().__init__(processes, name, venue.number, venue.market, venue.market_talks)
        # A SimPy event wakes a user's market, so that what it changes in itself is noticed.
        self._venue, self._wakes_at_once = venue, not venue.market_talks

    def announce(self, at: float | None = None) -> simpy.Event:
        """Open the next round when it arrives, or `at` a time. Return an event whose value is its number."""
        venue, env = self._venue, self.env
        if venue.asked_at < inf or (at is not None and not at < inf):
            raise AgentError(f"{self!r} must announce one round at a time, at a finite time, and yield that")
        venue.asked_at, venue.keeps_time = (
            env._now if at is None else max(env._now, env.on_the_beat(at)),
            at is None,
        )
        self._opening = event = simpy.Event(env)
        event._ok = True
        return event

    def _opened(self, round: int) -> None:
        self._venue.asked_at = inf
        self._wake(self._opening, round)
