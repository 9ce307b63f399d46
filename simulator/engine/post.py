"""Carry the messages that agents send, and keep them in the log."""

import copy
import dataclasses
import functools
import re
from math import inf
from numbers import Integral
from typing import TYPE_CHECKING, Any

from ..code.reflection import SCALARS
from ..log.writer import json_of
from ..model.agents import overrides
from ..model.errors import AgentError
from ..model.messages import Announce, Bid, Call, Deadline, Request, Result
from ..model.network import Network
from ..model.round import NO_BID
from ..model.seller import Seller
from .clock import DELIVERY, snap
from .mailbox import Handle
from .pending import Pending

if TYPE_CHECKING:
    from .processes import Processes

_STEPS = Announce, Bid, Call, Deadline, Result


@functools.lru_cache(maxsize=1024)
def _kind_and_fields(cls: type) -> tuple[str, list[str]]:
    kind = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", cls.__name__).lower()
    return kind, [field.name for field in dataclasses.fields(cls)]


class Post:
    """Finds a message's receiver, and posts a copy to it."""

    def __init__(self, processes: "Processes", network: Network) -> None:
        self.network, self._bid = network, processes.log.layout.facts.trade.bid
        self.learners: dict[str, Handle] = {}
        self._processes, self._env, self._agents = processes, processes.env, processes.agents
        self._sellers = {name: number for number, name in enumerate(self._agents.seller_names)}
        sellers = zip(self._sellers, self._agents.sellers, strict=True)
        self._sealed = {name for name, seller in sellers if not overrides(seller, Seller, "process")}
        self._markets = {self._agents.market_name(number): number for number in self._sellers.values()}
        self._kept = range(processes.log.buffer.first, processes.log.buffer.stop)

    def send(self, sender: Handle, name: str, message: Any) -> None:
        """Send any message."""
        kind = type(message)
        if not dataclasses.is_dataclass(kind):
            raise AgentError(f"{sender!r} sent {message!r}: a message must be an instance of a dataclass")
        node = self._node(sender, name)
        if isinstance(message, _STEPS):
            raise AgentError(
                f"{sender!r} sent a {kind.__name__} to {name!r}, which is kept for the auction's own steps: "
                "a bidder sends a Bid to a seller, and anything else needs a dataclass of your own"
            )
        if name in self._sealed and isinstance(message, Request):
            raise AgentError(f"{sender!r} sent a {kind.__name__} to {name!r}, whose process takes only a Bid")
        self._env.count()
        label, names = _kind_and_fields(kind)
        fields = {field: getattr(message, field) for field in names}
        is_flat = SCALARS.issuperset(map(type, getattr(message, "__dict__", fields).values()))
        message = copy.copy(message) if is_flat else copy.deepcopy(message)
        time = self._env._now + self.network.delay(sender._node, node)
        round = fields.get("round")
        if not isinstance(round, (int, Integral)) or not 0 <= int(round) < 2**62:
            round = max(self._processes.opened - 1, 0)
        status = "on time"
        if isinstance(message, Request):
            time, status = self._meet_deadline(int(round), time)
        if round in self._kept:
            self._log(
                next(self._env._eid),
                self._env._now,
                time,
                int(round),
                label,
                sender.name,
                name,
                json_of(fields),
                status,
            )
        if time < inf:
            self._env.post(time, DELIVERY, self._deliver, (sender.name, name, message))

    def _meet_deadline(self, round: int, time: float) -> tuple[float, str]:
        """Return when a request arrives, and its status. As with a bid, rounding does not make it late."""
        pending = self._processes.pending.get(round)
        if not pending or not pending.exchange.is_open:
            return time, "late" if round < self._processes.opened else "on time"
        time = max(snap(time, pending.deadline), self._env._now)
        return time, "late" if time > pending.deadline else "on time"

    def is_reliable(self, sender: Handle, name: str) -> bool:
        """Return whether no link on the way to an agent loses messages or lets them overtake."""
        route = self.network.route(sender._node, self._node(sender, name))
        return not any(link.loss or link.is_random for link in route)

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
            (self.learners.get(name) or processes.bidders[self._agents.numbers[name]])._put(sender, message)

    def log_bid(self, bid: Bid, time: float, status: str) -> None:
        """Keep a bid, once its fate is known."""
        pending, exchange, seat, serial, sent = bid._ticket
        venue = self._processes.venues[pending.seller]
        price = venue.format.check(pending.sale, seat, bid.amount)
        self._log(serial, sent, time, bid.round, self._bid, bid.sender, venue.name, None, status, price)

    def log_stale_bid(self, bidder: Handle, seller: Handle, bid: Bid) -> None:
        """Keep a bid for a round that has already been recorded."""
        now, price = self._env._now, self._processes.venues[seller._node].format.price(bid.amount)
        time = now + self.network.delay(bidder._node, seller._node)
        self._log(
            next(self._env._eid),
            now,
            time,
            bid.round,
            self._bid,
            bidder.name,
            seller.name,
            None,
            "late",
            price,
        )

    def log_calls(self, pending: Pending, latencies: list[float]) -> None:
        """Keep calls after the first, for which a round's rows have no place."""
        sale, now, seller = pending.sale, self._env._now, self._agents.seller_names[pending.seller]
        for bidder, latency in zip(sale.bidders, latencies, strict=True):
            name = self._agents.names[bidder]
            self._log(next(self._env._eid), now, now + latency, sale.round, "call", seller, name, None)

    def _log(
        self, serial: int, sent: float, time: float, round: int, kind: str, sender: str, receiver: str,
        detail: str | None, status: str = "on time", bid: float = NO_BID,
    ) -> None:  # fmt: skip
        if round in self._kept:
            if time == inf:
                time, status = sent, "lost"
            pending = self._processes.pending.get(round)
            exchange = pending.sale.item.exchange if pending and pending.exchange.is_open else None
            amount = bid if bid > NO_BID else None
            # In the order of `MESSAGES`.
            row = serial, time, round, kind, sender, receiver, detail, sent, status, amount, exchange
            self._processes.log.add_event("messages", row)
