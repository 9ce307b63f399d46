"""The message engine: every agent is a process, and a round's steps are taken as its messages arrive."""

import math
from collections.abc import Callable

from ..log.writer import Log
from ..model.errors import AgentError, InputError
from ..model.messages import Announce, Bid, Call, Deadline
from ..model.network import Network
from ..model.round import Item
from ..model.rules import ENDLESS, MAX_EXCHANGES
from .agents import Agents
from .clock import CLOSING, DELIVERY, Clock, snap
from .handles import BidderHandle, MarketHandle, SellerHandle
from .mailbox import Handle
from .pending import Exchange, Pending
from .post import Post
from .venue import Venue

GRACE_ROUNDS = 1_000
"""How many later rounds may open while a round's row waits for a late bid from a user's process."""

MAX_WAITING = 10_000
"""How many later rounds may open while an auction with no deadline waits for a user's process."""


class Processes:
    """Runs rounds on messages.

    Attributes:
        pending: The rounds that have opened and are not yet recorded, in order.
        opened: How many rounds have opened, on either engine.
        round: The round whose agents are acting, for error messages.
        unrecorded_revenue: That of the pending rounds that have closed.
    """

    def __init__(
        self,
        agents: Agents,
        venues: list[Venue],
        env: Clock,
        network: Network,
        log: Log,
        stop: Callable[[str], None],
    ) -> None:
        self.agents, self.venues, self.env, self.log, self.stop = agents, venues, env, log, stop
        self.post = Post(self, network)
        self.pending: dict[int, Pending] = {}
        self.opened = self.round = 0
        self.unrecorded_revenue = 0.0
        self._talks, self._delayed = log.layout.talks, log.layout.delayed
        self._talkers = set(agents.talkers)
        self._listeners = self._talkers.union(agents.overriding("observe"))
        self._notes = bool(venues[0].auction.reads_bidders or agents.learners)
        self._bidders: dict[int, BidderHandle] = {}
        self.sellers = [
            SellerHandle(self, each.name, each.number, each.seller, each.seller_talks) for each in venues
        ]
        self.markets = [self._market(each) for each in venues]
        for handle in (*self.markets, *self.sellers):
            handle._live(handle._agent.process(handle))
        for bidder in agents.talkers:
            self.bidder(bidder)

    def _market(self, venue: Venue) -> MarketHandle:
        name = self.agents.market_name(venue.number)
        handle = MarketHandle(self, name, venue.number, venue.market, venue.market_talks)
        handle._venue = venue
        return handle

    def bidder(self, number: int) -> BidderHandle:
        """Return a bidder's place on the clock. A default process starts when it is first needed."""
        if number not in self._bidders:
            strategy, node = self.agents.strategy(number), len(self.venues) + number
            handle = BidderHandle(self, self.agents.names[number], node, strategy, number in self._talkers)
            self._bidders[number] = handle
            handle._live(strategy.process(handle))
        return self._bidders[number]

    def open(self, venue: Venue) -> Pending:
        """Open a venue's next round, and announce it to the seller."""
        round = self.round = self.opened
        if self._talks:
            self._check_waiting()
        if venue.open_auctions and venue.is_sequential:
            waiting = next(
                each for each in self.pending.values() if each.is_open and each.seller == venue.number
            )
            raise InputError(f"{venue.needs_sequence()}, but at round {round} {self.why_open(waiting)}")
        timetable = venue.timetable
        row = timetable.opened - timetable.first
        sale = venue.auction.open(venue.auction.spare, round, self.env._now, row)
        self.pending[round] = pending = Pending(sale, venue.number, timetable.time(row + 1))
        if self._talkers:
            pending.silent = self._talkers.intersection(sale.bidders)
        self._start_exchange(pending, row)
        pending.asked_in = [pending.exchange] * len(sale.bidders)
        venue.open_auctions += 1
        timetable.opened += 1
        self.opened += 1
        self.env.post(self.env._now, DELIVERY, self._announce, (pending,))
        return pending

    def _start_exchange(self, pending: Pending, row: int | None) -> None:
        sale = pending.sale
        answers, seats = sale.answers, len(sale.bidders)
        pending.calling, replies, pending.results = self.venues[pending.seller].legs.of(sale.bidders, row)
        answers.called, answers.received = [math.inf] * seats, [math.inf] * seats
        pending.exchange = Exchange(answers, replies, [0] * seats, set(range(seats)))  # type: ignore[arg-type]

    def _announce(self, pending: Pending) -> None:
        self.sellers[pending.seller]._put(self.markets[pending.seller].name, Announce(pending.sale.round))

    def open_round(self, seller: Handle, round: int) -> Pending:
        """Return a round that a seller has open."""
        pending = self.pending.get(round)
        if pending is None or not pending.is_open or pending.seller != seller._node:
            raise AgentError(f"{seller!r} has no open round {round!r}")
        self.round = round
        return pending

    def call(self, pending: Pending, duration: float | None) -> None:
        """Send each seat a call."""
        sale, exchange, venue = pending.sale, pending.exchange, self.venues[pending.seller]
        now, post, latencies = self.env._now, self.env.post, pending.calling
        pending.calls += 1
        if pending.calls > MAX_EXCHANGES:
            venue.format.rules.violate(ENDLESS, 0, 0.0, MAX_EXCHANGES)
        if is_first := not exchange.is_called:
            exchange.is_called, sale.answers.opened = True, now
        else:
            latencies, exchange.awaited = venue.legs.of(sale.bidders, None)[0], set(range(len(sale.bidders)))
        pending.deadline = math.inf
        if duration is not None or not sale.bidders:
            self.close_at(pending, now + duration if duration is not None else now)
        item = sale.shown(sale.item, sale.tags[0]) if sale.bidders else None
        for seat, latency in enumerate(latencies):
            if not is_first:
                self.post.log_call(pending, seat, latency)
            if latency < math.inf:
                pending.in_flight += 1
                post(
                    now + latency,
                    DELIVERY,
                    self._call,
                    (pending, exchange, seat, item, pending.deadline, is_first),
                )

    def _call(
        self, pending: Pending, exchange: Exchange, seat: int, item: Item, deadline: float, is_first: bool
    ) -> None:
        sale, venue = pending.sale, self.venues[pending.seller]
        auction, bidder = venue.auction, sale.bidders[seat]
        self.round, pending.seats[bidder], pending.asked_in[seat] = sale.round, seat, exchange
        if is_first:
            exchange.answers.called[seat] = self.env._now
        terms, values = auction.terms(sale, seat, item), auction.format.values(sale, seat)
        handle = self._bidders.get(bidder) or self.bidder(bidder)
        handle._put(venue.name, Call(venue.name, sale.round, deadline, terms, sale.value[seat], values))
        if self._notes:
            auction.note(sale, seat)
        self._landed(pending)

    def bid(self, bidder: Handle, seller: int, bid: Bid) -> None:
        """Send a bid on its way."""
        pending, number = self.pending.get(bid.round), bidder._node - len(self.venues)
        if bidder._talks:
            bid = self.post.checked_bid(bidder, seller, bid, pending)
        if pending is None:
            return self.post.log_stale_bid(bidder, seller, bid)
        seat = pending.seats[number] if number in pending.seats else pending.sale.bidders.index(number)
        exchange, now = pending.asked_in[seat], self.env._now
        latency, exchange.replies[seat] = exchange.replies[seat], None
        if latency is None:
            latency = self.post.network.delay(bidder._node, seller)
        self.post.sent += 1
        bid.sender, bid._ticket = bidder.name, (pending, exchange, seat, self.post.sent, now)
        if bidder._talks:
            pending.silent.discard(number)
        if latency == math.inf:
            return self._discount(bid, math.inf, "lost")
        pending.in_flight += 1
        time = snap(now + latency, pending.deadline if pending.deadline < math.inf else pending.following)
        return self.env.post(time if time > now else now, DELIVERY, self._bid, (bid,))

    def _bid(self, bid: Bid) -> None:
        pending, exchange, seat, serial, _ = bid._ticket
        self.round, now = bid.round, self.env._now
        if not pending.is_open or exchange is not pending.exchange:
            self._discount(bid, now, "late")
        elif serial < exchange.standing[seat]:
            self._discount(bid, now, "overtaken")
        else:
            if self._talks:
                self.post.log_bid(bid, now, "on time")
            self.sellers[pending.seller]._put(bid.sender, bid)
            exchange.awaited.discard(seat)
            if (
                not exchange.awaited
                and pending.deadline == math.inf
                and pending.is_open
                and exchange.is_called
            ):
                self.close_at(pending, now)
        self._landed(pending)

    def _discount(self, bid: Bid, time: float, status: str) -> None:
        """Log a bid that does not count. It fills its seat's row only if none does."""
        _, exchange, seat, _, _ = bid._ticket
        if self._talks:
            self.post.log_bid(bid, time, status)
        if not exchange.standing[seat]:
            self._receive(bid, time, False)

    def _receive(self, bid: Bid, time: float, counts: bool) -> None:
        pending, exchange, seat, _, _ = bid._ticket
        self.venues[pending.seller].auction.receive(pending.sale, exchange.answers, seat, bid.amount, counts)
        exchange.answers.received[seat] = time

    def accept(self, bid: Bid) -> bool:
        """Make a bid count."""
        pending, exchange, seat, serial, _ = bid._ticket
        if not pending.is_open or exchange is not pending.exchange or serial < exchange.standing[seat]:
            return False
        exchange.standing[seat] = serial
        self._receive(bid, self.env._now, True)
        return True

    def close_at(self, pending: Pending, time: float) -> None:
        """Set when a round's seller is told that its time is up."""
        if not time < math.inf:
            raise AgentError(f"{self.sellers[pending.seller]!r} set a deadline of {time}: it must be finite")
        time = max(snap(time, pending.following), self.env._now)
        if time != pending.deadline:
            pending.deadline = time
            self.env.post(time, CLOSING, self._deadline, (pending,))

    def _deadline(self, pending: Pending) -> None:
        if pending.is_open and pending.deadline == self.env._now:
            seller = self.sellers[pending.seller]
            seller._put(seller.name, Deadline(pending.sale.round))

    def close(self, pending: Pending) -> bool:
        """Clear a round, and send its results."""
        sale, venue, now = pending.sale, self.venues[pending.seller], self.env._now
        sale.answers.closed = now
        if not venue.auction.close(sale):
            self._start_exchange(pending, None)
            return False
        pending.is_open = False
        venue.open_auctions -= 1
        self.unrecorded_revenue += sale.revenue
        sale.notified = [now + latency for latency in pending.results]
        for seat, bidder in enumerate(sale.bidders if self._listeners or self._notes else ()):
            if self._notes:
                venue.auction.note(sale, seat)
            if (0 if self.agents.share_a_strategy else bidder) in self._listeners and sale.notified[
                seat
            ] < math.inf:
                pending.in_flight += 1
                self.env.post(sale.notified[seat], DELIVERY, self._result, (pending, seat))
        self._landed(pending)
        return True

    def _result(self, pending: Pending, seat: int) -> None:
        sale, venue = pending.sale, self.venues[pending.seller]
        self.round = sale.round
        self.bidder(sale.bidders[seat])._put(venue.name, venue.auction.result(sale, seat))
        if self._notes:
            venue.auction.note(sale, seat)
        self._landed(pending)

    def _landed(self, pending: Pending) -> None:
        pending.in_flight -= 1
        if not pending.in_flight:
            self.record(GRACE_ROUNDS)

    def record(self, grace: int) -> None:
        """Record the rounds that are over, in order, since late messages let them overtake each other."""
        log, ledger = self.log, self.log.ledger
        while (pending := self.pending.get(round := ledger.rounds)) and not pending.in_flight:
            if pending.silent and round + grace >= self.opened:
                return
            auction = self.venues[pending.seller].auction
            if not auction.has_room(round):
                log.flush_rounds()
            if ledger.is_full():
                log.collect_series()
            auction.record(pending.sale)
            auction.mark(pending.sale)
            del self.pending[round]
            self.unrecorded_revenue = self.unrecorded_revenue - pending.sale.revenue if self.pending else 0.0

    def _check_waiting(self) -> None:
        self.record(GRACE_ROUNDS)
        old = self.pending.get(self.opened - MAX_WAITING)
        if old and old.is_open and not self.env._now <= old.deadline < math.inf:
            raise AgentError(f"after {MAX_WAITING:,} more rounds, {self.why_open(old)}")

    def why_open(self, pending: Pending) -> str:
        """Say who an auction is waiting for."""
        sale, seller = pending.sale, self.sellers[pending.seller]
        if pending.calls and pending.deadline == math.inf and pending.exchange.awaited:
            names = [repr(self.bidder(sale.bidders[seat])) for seat in sorted(pending.exchange.awaited)[:5]]
            return (
                f"round {sale.round} still waits for {' and '.join(names)}: a process must answer every call, "
                "if only with Bid(round, NO_BID), unless its seller has a deadline"
            )
        return f"round {sale.round} is still open: {seller!r} has not closed it"
