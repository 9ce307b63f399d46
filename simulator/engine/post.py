"""Carry the messages that agents send, and keep them in the log."""

import copy
import dataclasses
import functools
import math
import re
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ..code.reflection import SCALARS
from ..log.writer import json_of
from ..model.errors import AgentError
from ..model.messages import Announce, Bid, Call, Deadline, Result
from ..model.network import Network
from .clock import DELIVERY
from .handles import BidderHandle
from .mailbox import Handle
from .pending import Pending

if TYPE_CHECKING:
    from .processes import Processes


@functools.lru_cache(maxsize=1024)
def _kind_and_fields(cls: type) -> tuple[str, list[str]]:
    kind = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", cls.__name__).lower()
    return kind, [field.name for field in dataclasses.fields(cls)]


class Post:
    """Finds a message's receiver, and posts a copy to it.

    Attributes:
        sent: How many messages have been sent, which gives each a serial number.
    """

    def __init__(self, processes: "Processes", network: Network) -> None:
        self.network, self.sent = network, 0
        self.learners: dict[str, Handle] = {}
        self._processes, self._env, self._agents = processes, processes.env, processes.agents
        self._sellers = {name: number for number, name in enumerate(self._agents.seller_names)}
        self._markets = {self._agents.market_name(number): number for number in self._sellers.values()}
        self._kept = range(processes.log.buffer.first, processes.log.buffer.stop)

    def send(self, sender: Handle, name: str, message: Any) -> None:
        """Send any message."""
        kind = type(message)
        if kind is Bid and type(sender) is BidderHandle and name in self._sellers:
            return self._processes.bid(sender, self._sellers[name], message)
        if not dataclasses.is_dataclass(kind):
            raise AgentError(f"{sender!r} sent {message!r}: a message must be an instance of a dataclass")
        if isinstance(message, Announce | Bid | Call | Deadline | Result):
            raise AgentError(
                f"{sender!r} sent a {kind.__name__} to {name!r}, which is kept for the auction's own steps: "
                "a bidder sends a Bid to a seller, and anything else needs a dataclass of your own"
            )
        node = self._node(sender, name)
        self._env.count()
        label, names = _kind_and_fields(kind)
        fields = {field: getattr(message, field) for field in names}
        is_flat = SCALARS.issuperset(map(type, getattr(message, "__dict__", fields).values()))
        message = copy.copy(message) if is_flat else copy.deepcopy(message)
        time = self._env._now + self.network.delay(sender._node, node)
        self.sent += 1
        round = fields.get("round")
        if not isinstance(round, Integral) or not 0 <= round < 2**62:
            round = max(self._processes.opened - 1, 0)
        if round in self._kept:
            self._log(self.sent, self._env._now, time, int(round), label, sender.name, name, json_of(fields))
        if time < math.inf:
            self._env.post(time, DELIVERY, self._deliver, (sender.name, name, message))
        return None

    def _node(self, sender: Handle, name: str) -> int:
        """Return a receiver's place on the network. Markets and learners sit with their owners."""
        if isinstance(name, str):
            if name in self._sellers or name in self._markets:
                return self._sellers.get(name, self._markets.get(name, 0))
            if name in self._agents.numbers:
                return len(self._sellers) + self._agents.numbers[name]
            if name in self.learners:
                return self.learners[name]._node
        known = [*self._sellers, *self._markets, *self._agents.names[:20]]
        raise AgentError(f"{sender!r} sent a message to {name!r}, but the agents are {', '.join(known)}")

    def _deliver(self, sender: str, name: str, message: Any) -> None:
        processes = self._processes
        if name in self._sellers:
            processes.sellers[self._sellers[name]]._put(sender, message)
        elif name in self._markets:
            processes.markets[self._markets[name]]._put(sender, message)
        else:
            (self.learners.get(name) or processes.bidder(self._agents.numbers[name]))._put(sender, message)

    def checked_bid(self, bidder: Handle, seller: int, bid: Bid, pending: Pending | None) -> Bid:
        """Return a copy of a bid from a user's process, if it makes sense."""
        processes, round, amount = self._processes, bid.round, bid.amount
        self._env.count()
        if not (type(round) is int or isinstance(round, Integral)) or not 0 <= round < processes.opened:
            raise AgentError(
                f"{bidder!r} bid in round {round!r}, which is unknown: {processes.opened:,} rounds have opened"
            )
        if pending and pending.seller != seller:
            names = self._agents.seller_names
            raise AgentError(
                f"{bidder!r} sent {names[seller]} a bid for round {round}, which is {names[pending.seller]}'s"
            )
        number = bidder._node - len(self._sellers)
        if pending and number not in pending.seats and number not in pending.sale.bidders:
            raise AgentError(f"{bidder!r} bid in round {round}, in which it takes no part")
        wanted = processes.venues[seller].format.bid_type
        if not isinstance(amount, wanted):
            needs = "a number, or NO_BID" if isinstance(0.0, wanted) else f"a {wanted.__name__}"
            raise AgentError(f"{bidder!r} bid {amount!r} in round {round}: a bid here is {needs}")
        return Bid(int(round), amount if type(amount) is float else copy.deepcopy(amount))

    def log_bid(self, bid: Bid, time: float, status: str) -> None:
        """Keep a bid, once its fate is known."""
        pending, _, seat, serial, sent = bid._ticket
        venue = self._processes.venues[pending.seller]
        price = venue.format.check(pending.sale, seat, bid.amount)
        if bid.round in self._kept:
            kind = venue.facts.trade.bid
            self._log(serial, sent, time, bid.round, kind, bid.sender, venue.name, None, status, price)

    def log_stale_bid(self, bidder: Handle, seller: int, bid: Bid) -> None:
        """Keep a bid for a round that has already been recorded."""
        venue, now = self._processes.venues[seller], self._env._now
        time, price = now + self.network.delay(bidder._node, seller), venue.format.price(bid.amount)
        self.sent += 1
        if bid.round in self._kept:
            kind = venue.facts.trade.bid
            self._log(self.sent, now, time, bid.round, kind, bidder.name, venue.name, None, "late", price)

    def log_call(self, pending: Pending, seat: int, latency: float) -> None:
        """Keep a call after the first, for which a round's rows have no place."""
        sale, now = pending.sale, self._env._now
        self.sent += 1
        if sale.round in self._kept:
            seller, bidder = self._agents.seller_names[pending.seller], self._agents.names[sale.bidders[seat]]
            self._log(self.sent, now, now + latency, sale.round, "call", seller, bidder, None)

    def _log(
        self, serial: int, sent: float, time: float, round: int, kind: str, sender: str, receiver: str,
        detail: str | None, status: str = "on time", bid: float = math.nan,
    ) -> None:  # fmt: skip
        if time == math.inf:
            time, status = sent, "lost"
        pending = self._processes.pending.get(round)
        exchange = pending.sale.item.exchange if pending and pending.is_open else None
        amount = bid if math.isfinite(bid) else None
        # In the order of `MESSAGES`.
        row = serial, time, round, kind, sender, receiver, detail, sent, status, amount, exchange
        self._processes.log.add_event("messages", row)
