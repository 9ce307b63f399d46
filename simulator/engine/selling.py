"""A seller's place on the clock: it takes a round's steps, and their messages pass through it."""

from heapq import heappush
from math import inf
from typing import TYPE_CHECKING

from ..model.errors import AgentError
from ..model.messages import Announce, Bid, Call, Deadline, Result
from ..model.round import NO_BID, Item
from ..model.rules import ENDLESS, MAX_EXCHANGES
from .clock import CLOSING, DELIVERY, snap
from .mailbox import Handle
from .pending import Exchange, Pending
from .venue import Venue

if TYPE_CHECKING:
    from .handles import BidderHandle
    from .processes import Processes


class SellerHandle(Handle):
    """What a seller's process knows as `me`: the steps of its auctions, each named by its round."""

    def __init__(self, processes: "Processes", venue: Venue) -> None:
        super().__init__(processes, venue.name, venue.number, venue.seller, venue.seller_talks)
        self._venue, self._auction, self._post = venue, venue.auction, processes.post
        self._logs_bids, self._crowd = processes.log.layout.talks, venue.facts.crowd > 0
        self._notes = bool(venue.auction.reads_bidders or venue.auction.bidders_learn)

    def item(self, round: int) -> Item:
        """Return an open round's item."""
        return self._open(round).sale.item

    def deadline(self, round: int) -> float:
        """Return when an open round's `Deadline` comes."""
        return self._open(round).deadline

    def bids(self, round: int) -> dict[str, float]:
        """Return everyone in an open round by name, with the bid accepted from each, or `NO_BID`."""
        sale, names = self._open(round).sale, self._processes.agents.names
        bids: dict[str, float] = {}
        for bidder, bid in zip(sale.bidders, sale.answers.heard, strict=True):
            bids[names[bidder]] = max(bid, bids.get(names[bidder], NO_BID))
        return bids

    def call(self, round: int, duration: float | None = None) -> None:
        """Send every bidder in the round a `Call`.

        A `Deadline` comes after `duration` or, with none, once they have all answered.
        """
        pending, env = self._open(round), self.env
        sale, exchange, now = pending.sale, pending.exchange, env._now
        exchange.calls += 1
        if exchange.calls > MAX_EXCHANGES:
            self._auction.rules.violate(ENDLESS, 0, 0.0, MAX_EXCHANGES)
        latencies, is_first, pending.deadline = exchange.calling, exchange.calls == 1, inf
        if duration is None and sale.bidders:
            exchange.awaited = set(range(len(sale.bidders)))
        else:
            self._close_at(pending, now + (duration or 0.0))
        if is_first:
            sale.answers.opened = now
        else:
            latencies = self._venue.legs.of(sale.bidders, None)[0]
            self._post.log_calls(pending, latencies)
        # The terms may change while the calls are on their way.
        terms = sale.shown(sale.item, sale.item.tags), pending.deadline, is_first
        queue, serials, arrive = env.queue, env._eid, self._call_arrives
        for seat, latency in enumerate(latencies):
            if latency < inf:
                pending.in_flight += 1
                heappush(
                    queue, (now + latency, DELIVERY, next(serials), arrive, (pending, exchange, seat, terms))
                )

    def accept(self, bid: Bid) -> bool:
        """Make a bid count, in place of its bidder's last. Return False if it is too late."""
        pending, exchange, seat, serial, _ = bid._ticket
        if not exchange.is_open or serial < exchange.standing[seat]:
            return False
        answers = exchange.answers
        exchange.standing[seat], answers.received[seat] = serial, self.env._now
        self._auction.receive(pending.sale, answers, seat, bid.amount, True)
        return True

    def close_at(self, round: int, time: float) -> None:
        """Move a round's `Deadline` to a time on the clock."""
        self._close_at(self._open(round), time)

    def close(self, round: int) -> bool:
        """Clear on the bids accepted, and send the results. Return False if a clock needs another `call`."""
        pending, env, processes = self._open(round), self.env, self._processes
        sale, exchange, now = pending.sale, pending.exchange, env._now
        sale.answers.closed, exchange.is_open = now, False
        if not self._auction.close(sale):
            pending.exchange = Exchange(sale.answers, *self._venue.legs.of(sale.bidders, None))
            return False
        self._venue.timetable.open_auctions -= 1
        processes.unrecorded_revenue += sale.revenue
        sale.notified = notified = [now + latency for latency in exchange.results]
        if self._notes:
            for seat in range(len(notified)):
                self._auction.note(sale, seat)
        if listeners := processes.listeners:
            queue, serials, arrive = env.queue, env._eid, self._result_arrives
            for seat, bidder in enumerate(sale.bidders):
                if bidder in listeners and notified[seat] < inf:
                    pending.in_flight += 1
                    heappush(queue, (notified[seat], DELIVERY, next(serials), arrive, (pending, seat)))
        pending.in_flight -= 1
        if not pending.in_flight:
            processes.record()
        return True

    def _open(self, round: int) -> Pending:
        pending = self._processes.pending.get(round)
        if pending is None or not pending.exchange.is_open or pending.seller != self._node:
            raise AgentError(f"{self!r} has no open round {round!r}")
        self._processes.round = round
        return pending

    def _announced(self, round: int) -> None:
        self._put(self._processes.markets[self._node].name, Announce(round))

    def _call_arrives(
        self, pending: Pending, exchange: Exchange, seat: int, terms: tuple[Item, float, bool]
    ) -> None:
        sale, auction, processes = pending.sale, self._auction, self._processes
        item, deadline, is_first = terms
        processes.round = round = sale.round
        bidder, pending.asked_in[seat] = sale.bidders[seat], exchange
        if self._crowd:
            pending.seats[bidder] = seat
        if is_first:
            exchange.answers.called[seat] = self.env._now
        values = auction.format.values(sale, seat) if auction.scheduled else None
        call = Call(self.name, round, deadline, sale.shown(item, sale.tags[seat]), sale.value[seat], values)
        if auction.personal:
            auction.personalise(call.item, seat)
        processes.bidders[bidder]._put(self.name, call)
        if self._notes:
            self._note(pending, seat)
        pending.in_flight -= 1
        if not pending.in_flight:
            processes.record()

    def _carry(self, bidder: "BidderHandle", bid: Bid, pending: Pending) -> None:
        """Send a bid on its way here."""
        env, seat = self.env, bidder._number
        if self._crowd:
            seat = pending.seats[seat] if seat in pending.seats else pending.sale.bidders.index(seat)
        exchange, now, serial = pending.asked_in[seat], env._now, next(env._eid)
        latency, exchange.replies[seat] = exchange.replies[seat], None
        if latency is None:
            latency = self._post.network.delay(bidder._node, self._node)
        bid.sender, bid._ticket = bidder.name, (pending, exchange, seat, serial, now)
        if latency < inf:
            pending.in_flight += 1
            time = snap(now + latency, pending.deadline if pending.deadline < inf else pending.following)
            heappush(env.queue, (time if time > now else now, DELIVERY, serial, self._bid_arrives, (bid,)))
        else:
            self._discount(bid, inf, "lost")

    def _bid_arrives(self, bid: Bid) -> None:
        pending, exchange, seat, serial, _ = bid._ticket
        self._processes.round = bid.round
        if exchange.is_open and serial > exchange.standing[seat]:
            if self._logs_bids:
                self._post.log_bid(bid, self.env._now, "on time")
                self._fill_row(bid, self.env._now)
            self._put(bid.sender, bid)
            if awaited := exchange.awaited:
                awaited.discard(seat)
                if not awaited and pending.deadline == inf and exchange.is_open:
                    self._close_at(pending, self.env._now)
        else:
            self._discount(bid, self.env._now, "overtaken" if exchange.is_open else "late")
        pending.in_flight -= 1
        if not pending.in_flight:
            self._processes.record()

    def _discount(self, bid: Bid, time: float, status: str) -> None:
        """Log a bid that does not count."""
        if self._logs_bids:
            self._post.log_bid(bid, time, status)
        self._fill_row(bid, time)

    def _fill_row(self, bid: Bid, time: float) -> None:
        """Show a bid in its seat's row, unless one counts."""
        pending, exchange, seat, _, _ = bid._ticket
        if exchange.standing[seat] < 0:
            exchange.answers.received[seat] = time
            self._auction.receive(pending.sale, exchange.answers, seat, bid.amount, False)

    def _close_at(self, pending: Pending, time: float) -> None:
        if not time < inf:
            raise AgentError(f"{self!r} set a deadline of {time}: it must be finite")
        time = snap(time, pending.following)
        time = time if time > self.env._now else self.env._now
        if time != pending.deadline:
            pending.deadline = time
            # Rounds that close at one instant do so in order.
            heappush(self.env.queue, (time, CLOSING, pending.sale.round, self._deadline_comes, (pending,)))

    def _deadline_comes(self, pending: Pending) -> None:
        if pending.exchange.is_open and pending.deadline == self.env._now:
            self._put(self.name, Deadline(pending.sale.round))

    def _result_arrives(self, pending: Pending, seat: int) -> None:
        sale, processes = pending.sale, self._processes
        processes.round = sale.round
        if Result not in (bidder := processes.bidders[sale.bidders[seat]])._ignored:
            bidder._put(self.name, self._auction.result(sale, seat))
        if self._notes:
            self._note(pending, seat)
        pending.in_flight -= 1
        if not pending.in_flight:
            processes.record()

    def _note(self, pending: Pending, seat: int) -> None:
        if pending.sale.bidders[seat] in self._processes.talkers:
            # A process that waits in a race wakes only at SimPy's next event.
            pending.in_flight += 1
            self.env.post(self.env._now, DELIVERY - 0.5, self._note_once_awake, (pending, seat))
        else:
            self._auction.note(pending.sale, seat)

    def _note_once_awake(self, pending: Pending, seat: int) -> None:
        self._auction.note(pending.sale, seat)
        pending.in_flight -= 1
        self._processes.record()
