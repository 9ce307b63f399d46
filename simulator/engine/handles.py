"""What `me` offers a bidder, a seller and a market, besides the clock and the mailbox."""

import math
from typing import TYPE_CHECKING, Any

import simpy

from ..model.errors import AgentError
from ..model.messages import Bid, Call
from ..model.round import NO_BID, Item
from .mailbox import Handle

if TYPE_CHECKING:
    from .venue import Venue


class BidderHandle(Handle):
    """What a bidder's process knows as `me`."""

    def answer(self, call: Call) -> Bid:
        """Return the bid that the bidder's own `bid`, `bid_steps` or `demand` makes."""
        format = self._processes.venues[call.item.seller].auction.format
        return Bid(call.round, format.ask(self._agent, call.item, call.value, call.values))


class SellerHandle(Handle):
    """What a seller's process knows as `me`: the steps of its auctions, each named by its round."""

    def call(self, round: int, duration: float | None = None) -> None:
        """Send every bidder in the round a `Call`.

        A `Deadline` comes after `duration` or, with none, once they have all answered.
        """
        self._processes.call(self._processes.open_round(self, round), duration)

    def accept(self, bid: Bid) -> bool:
        """Make a bid that was received count, in place of its bidder's last. Return False if it is too late."""
        return self._processes.accept(bid)

    def close_at(self, round: int, time: float) -> None:
        """Move a round's `Deadline` to a time on the clock."""
        self._processes.close_at(self._processes.open_round(self, round), time)

    def close(self, round: int) -> bool:
        """Clear on the bids accepted, and send the results. Return False if a clock needs another `call`."""
        return self._processes.close(self._processes.open_round(self, round))

    def item(self, round: int) -> Item:
        """Return an open round's item."""
        return self._processes.open_round(self, round).sale.item

    def deadline(self, round: int) -> float:
        """Return when an open round's `Deadline` comes."""
        return self._processes.open_round(self, round).deadline

    def bids(self, round: int) -> dict[str, float]:
        """Return everyone in an open round by name, with the bid accepted from each, or `NO_BID`."""
        sale, names = self._processes.open_round(self, round).sale, self._processes.agents.names
        bids = dict.fromkeys((names[bidder] for bidder in sale.bidders), NO_BID)
        for bidder, bid in zip(sale.bidders, sale.answers.heard, strict=True):
            bids[names[bidder]] = max(bid, bids[names[bidder]])
        return bids


class MarketHandle(Handle):
    """What a market's process knows as `me`."""

    _venue: "Venue"
    _opening: simpy.Event

    def announce(self, at: float | None = None) -> simpy.Event:
        """Open the next round when it arrives, or `at` a time. Return an event whose value is its number."""
        if self._venue.asked_at < math.inf or (at is not None and not at < math.inf):
            raise AgentError(f"{self!r} must announce one round at a time, at a finite time, and yield that")
        self._venue.asked_at = self.env._now if at is None else max(self.env._now, self.env.on_the_beat(at))
        self._venue.keeps_time = at is None
        self._opening = self.env.event()
        self._opening._ok = True
        return self._opening

    def _opened(self, round: int) -> None:
        self._venue.asked_at = math.inf
        self._wake(self._opening, round)

    def _wake(self, event: simpy.Event, value: Any) -> None:
        if self._talks:
            # As a SimPy event, so that what the market changes in itself is noticed.
            event.succeed(value)
        else:
            super()._wake(event, value)
