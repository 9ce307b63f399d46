"""The message engine: every agent is a process, and a round's steps are taken as its messages arrive."""

from collections.abc import Callable, Container
from math import inf

from ..log.writer import Log
from ..model.errors import AgentError, InputError
from ..model.network import Network
from .agents import Agents
from .clock import Clock
from .handles import BidderHandle, MarketHandle
from .pending import Exchange, Pending
from .post import Post
from .selling import SellerHandle
from .venue import Venue

GRACE_ROUNDS = 1_000
"""How many later rounds may open while a round's row waits for a late bid from a user's process."""

MAX_WAITING = 10_000
"""How many later rounds may open while an auction with no deadline waits for a user's process."""


class _Bidders(dict[int, BidderHandle]):
    """Bidders' places on the clock, by number. A default process starts when it is first needed."""

    def __init__(self, processes: "Processes") -> None:
        self._processes = processes

    def __missing__(self, number: int) -> BidderHandle:
        self[number] = handle = BidderHandle(self._processes, number)
        handle._live(handle._agent.process(handle))
        return handle


class Processes:
    """Every agent's process, and the rounds that they have under way.

    Attributes:
        pending: The rounds that have opened and are not yet recorded, in order.
        opened: How many rounds have opened, on either engine.
        round: The round whose agents are acting, for error messages.
        unrecorded_revenue: That of the pending rounds that have closed.
        listeners: The bidders who may do something with a result.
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
        self.talkers = set(agents.talkers)
        self.listeners: Container[int] = self.talkers.union(agents.overriding("observe"))
        if self.listeners and agents.share_a_strategy:
            self.listeners = range(agents.population)
        self.markets = [MarketHandle(self, each) for each in venues]
        self.sellers = [SellerHandle(self, each) for each in venues]
        self.seller_named = {each.name: each for each in self.sellers}
        self.bidders = _Bidders(self)
        for handle in (*self.markets, *self.sellers):
            handle._live(handle._agent.process(handle))
        for bidder in agents.talkers:
            self.bidders.__missing__(bidder)

    def open(self, venue: Venue) -> Pending:
        """Open a venue's next round."""
        round = self.round = self.opened
        if self.pending:
            self._check_waiting(venue)
        timetable = venue.timetable
        row = timetable.opened - timetable.first
        sale = venue.auction.open(venue.auction.spare, round, self.env._now, row)
        exchange = Exchange(sale.answers, *venue.legs.of(sale.bidders, row))
        silent = self.talkers.intersection(sale.bidders if venue.format.awaits_bids else ())
        self.pending[round] = pending = Pending(sale, venue.number, timetable.time(row + 1), exchange, silent)
        venue.timetable.open_auctions += 1
        timetable.opened += 1
        self.opened += 1
        self.markets[venue.number]._opened(round)
        return pending

    def record(self, grace: int = GRACE_ROUNDS) -> None:
        """Record the rounds that are over, in order, since late messages let them overtake each other."""
        log, ledger = self.log, self.log.ledger
        while (pending := self.pending.get(round := ledger.rounds)) and not pending.in_flight:
            if pending.silent and round + grace >= self.opened:
                return
            auction, sale = self.venues[pending.seller].auction, pending.sale
            if not auction.has_room(round):
                log.flush_rounds()
            if ledger.series_rows:
                log.collect_series()
            auction.record(sale)
            auction.mark(sale)
            del self.pending[round]
            self.unrecorded_revenue = self.unrecorded_revenue - sale.revenue if self.pending else 0.0

    def _check_waiting(self, venue: Venue) -> None:
        if venue.timetable.open_auctions and venue.is_sequential:
            rounds = (each for each in self.pending.values() if each.seller == venue.number)
            waiting = next(each for each in rounds if each.exchange.is_open)
            raise InputError(f"{venue.needs_sequence()}, but at round {self.opened} {self.why_open(waiting)}")
        if self.log.layout.talks:
            self.record()
            old = self.pending.get(self.opened - MAX_WAITING)
            if old and old.exchange.is_open and not self.env._now <= old.deadline < inf:
                raise AgentError(f"after {MAX_WAITING:,} more rounds, {self.why_open(old)}")

    def why_open(self, pending: Pending) -> str:
        """Say who an auction is waiting for."""
        sale, awaited = pending.sale, pending.exchange.awaited
        if awaited and pending.deadline == inf:
            names = [repr(self.bidders[sale.bidders[seat]]) for seat in sorted(awaited)[:5]]
            return (
                f"round {sale.round} still waits for {' and '.join(names)}: a process must answer every "
                "call, if only with Bid(round, NO_BID), unless its seller has a deadline"
            )
        return f"round {sale.round} is still open: {self.sellers[pending.seller]!r} has not closed it"
