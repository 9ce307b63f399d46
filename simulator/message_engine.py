"""The message engine: the seller and the bidders act as each message reaches them.

It runs any Python code on any network. A message that takes no time is handled at once, and messages
that arrive together travel as one.
"""

import math
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from .cast import Cast, Probe, overrides
from .clerk import Clerk
from .clock import CLOSING, DELIVERY, Clock, snap
from .errors import AgentError, InputError
from .log.sheet import EXCHANGE_COLUMNS, BidColumn
from .messages import Auction, Call, Deadline, Notice, Reply
from .network import Network
from .protocol import Bidder
from .referee import Referee
from .round import NO_BID, Item, Outcome, Result, Schedule, Values

MAX_EXCHANGES = 100_000
"""The most times that a clock auction may call the bidders in one round."""

_BIDDER, _VALUE, _BID, _ALLOCATION, _PAYMENT, _WORTH, _CALLED, _RECEIVED, _NOTIFIED = range(len(BidColumn))
_ASKED, _ASKED_CALLED, _ASKED_RECEIVED, _ASKED_CLOSED = map(
    EXCHANGE_COLUMNS.index, ("quantity", "called", "received", "closed")
)
_item_fields = attrgetter(*Item.__slots__)  # type: ignore[attr-defined]


def new_schedules(seats: int, steps: int) -> list[Schedule]:
    """Return an empty schedule for each seat."""
    return [Schedule(*arrays) for arrays in np.zeros((seats, 2, max(steps, 1)))]


class MessageEngine:
    """Opens auctions, and handles their messages.

    Attributes:
        round: The round whose agents are acting, for error messages.
        open_auctions: How many auctions have opened and not cleared.
    """

    def __init__(
        self,
        cast: Cast,
        clock: Clock,
        network: Network,
        referee: Referee,
        probe: Probe,
        clerk: Clerk,
        seed: int,
    ) -> None:
        self.cast, self.clock, self.network, self.seed = cast, clock, network, seed
        self.referee, self.probe, self.clerk = referee, probe, clerk
        self.facts, self.market, self.mechanism, self.bidders = (
            cast.facts,
            cast.market,
            cast.mechanism,
            cast.seated,
        )
        self.round = self.open_auctions = 0
        self._observes = [overrides(bidder, Bidder, "observe") for bidder in self.bidders]
        self._anyone_observes = any(self._observes)
        self._sequential = self.facts.sequential or self.mechanism.sequential
        self._plain_bids = not (cast.takes_steps or cast.runs_a_clock)
        self._everyone, self._no_features = np.arange(self.facts.seats), np.zeros(0)
        self._by_bidder = len(clerk.log.layout.logged_by_bidder)
        # The log's columns, then the bids heard and the feedback.
        self._blank = np.zeros((len(BidColumn) + self._by_bidder + 2, self.facts.seats))
        self._blank[_BIDDER], self._blank[[_BID, -2]] = self._everyone, NO_BID
        self._blank[_CALLED : _NOTIFIED + 1] = math.inf
        clock.handlers |= {
            Call: self._answer,
            Reply: self._hear,
            Deadline: self._meet_deadline,
            Notice: self._observe,
        }

    def open(self, round: int, row: int, time: float, following: float) -> Auction:
        """Have the market announce an item, the seller fix the terms, and the bidders learn their values."""
        facts, market, self.round = self.facts, self.market, round
        if self.open_auctions and self._sequential:
            raise InputError(
                f"round {round} opens before the last has closed, which {type(self.mechanism).__name__} "
                f"in {type(market).__name__} does not allow: lengthen the period, or shorten the latency"
            )
        bidders = self._everyone.copy() if facts.crowd else self._everyone
        features = np.zeros(facts.features) if facts.features else self._no_features
        item = Item(round, time, row, len(bidders), bidders, features)
        market.announce(item)
        if facts.crowd:
            self.referee.check_seats(item, facts.bidders)
            columns = self._blank[:, : item.seats].copy()
            columns[_BIDDER] = bidders[: item.seats]
        else:
            columns = self._blank.copy()
        supply = item.supply
        self.mechanism.open(item)
        if item.allocation:
            self.referee.check_choice(item)
        schedules = [] if self._plain_bids and not facts.steps else new_schedules(item.seats, facts.steps)
        values = Values(columns[_VALUE], schedules, columns[_WORTH])
        market.reveal(item, values)
        if not facts.steps and schedules:
            for value, schedule in zip(values.value, schedules, strict=True):
                schedule.add(value, 1.0)
        outcome = Outcome(columns[_ALLOCATION], columns[_PAYMENT], columns[-1], values.seller_reward)
        auction = Auction(item, values, outcome, supply, columns, columns[-2], following)
        if self.cast.takes_steps:
            auction.schedules = new_schedules(item.seats, facts.steps)
        if not self.network.is_instant:
            auction.latencies = self.network.latencies[:, : item.seats, row].tolist()
        self.open_auctions += 1
        return auction

    def call(self, auction: Auction) -> None:
        """The seller asks every seat for a bid."""
        item, network, now = auction.item, self.network, self.clock.now
        seats = range(len(auction.bids))
        while True:
            auction.awaited, auction.closing = len(seats), now
            if self.cast.runs_a_clock:
                self._start_exchange(auction)
            if not network.is_instant and seats:
                break
            self._hear(Reply(auction, seats, self._bids(auction, seats, item), item.exchange), close=False)
            if self._clear(auction):
                return
        if network.deadline is not None:
            auction.closing = snap(now + network.deadline, auction.following)
            self.clock.post(auction.closing, CLOSING, Deadline(auction))
        terms = Item(*_item_fields(item))
        for time, group in self._arrivals(now, seats, auction.latencies[0]):
            auction.in_flight += 1
            self.clock.post(
                time, DELIVERY, Call(auction, group, terms, auction.latencies[1], auction.closing)
            )

    def _arrivals(self, now: float, seats: Iterable[int], latencies: list[float]) -> Any:
        """Return when messages sent now arrive, each time with its seats. Lost ones are left out."""
        if self.network.is_random:
            return [(now + latencies[seat], (seat,)) for seat in seats if latencies[seat] < math.inf]
        groups: dict[float, list[int]] = {}
        for seat in seats:
            groups.setdefault(now + latencies[seat], []).append(seat)
        return groups.items()

    def _bids(self, auction: Auction, seats: Sequence[int], item: Item) -> list[float]:
        """Ask the bidders in some seats, and log what they say."""
        bidders, values, referee = self.bidders, auction.values, self.referee
        sent, bids = auction.columns[_BID], []
        for seat in seats:
            if self._plain_bids:
                value = values.value.item(seat)
                bid = bidders[seat].bid(item, value)
                if bid is None or not bid < math.inf:
                    referee.check_bid(seat, math.nan if bid is None else bid, value)
                sent[seat] = bid
            elif self.cast.takes_steps:
                bidders[seat].bid_steps(item, values.schedules[seat], auction.schedules[seat])
                sent[seat] = bid = referee.check_steps(seat, auction.schedules[seat])
            else:
                bid = auction.exchanges[item.exchange][_ASKED, seat] = bidders[seat].demand(
                    item, values.schedules[seat]
                )
                referee.check_quantity(seat, bid)
                if bid > 0:
                    sent[seat] = max(sent[seat], item.price)
            bids.append(bid)
        return bids

    def _answer(self, call: Call) -> None:
        """Bidders get the seller's call, and send their bids."""
        auction, seats, now, exchange = call.auction, call.seats, self.clock.now, call.item.exchange
        self.round = call.item.round
        bids = dict(zip(seats, self._bids(auction, seats, call.item), strict=True))
        self._stamp(auction, _CALLED, _ASKED_CALLED, seats, exchange)
        mark = auction.following if self.network.deadline is None else call.closing
        for time, group in self._arrivals(now, seats, call.latencies):
            auction.in_flight += 1
            reply = Reply(auction, group, [bids[seat] for seat in group], exchange)
            self.clock.post(snap(time, mark), DELIVERY, reply)
        self._arrived(auction)

    def _hear(self, reply: Reply, close: bool = True) -> None:
        """The seller gets bids. Late ones are logged, and count for nothing."""
        auction = reply.auction
        if not close:
            auction.bids[:] = reply.bids
            return
        self._stamp(auction, _RECEIVED, _ASKED_RECEIVED, reply.seats, reply.exchange)
        if not auction.row and reply.exchange == auction.item.exchange:
            for seat, bid in zip(reply.seats, reply.bids, strict=True):
                auction.bids[seat] = bid
            auction.awaited -= len(reply.seats)
            if not auction.awaited and self.network.deadline is None:
                auction.closing = self.clock.now
                self._meet_deadline(Deadline(auction))
        self._arrived(auction)

    def _stamp(self, auction: Auction, column: int, asked: int, seats: Sequence[int], exchange: int) -> None:
        now = self.clock.now
        for seat in seats:
            if exchange == auction.item.exchange:
                auction.columns[column, seat] = now
            if auction.exchanges:
                auction.exchanges[exchange][asked, seat] = now

    def _meet_deadline(self, deadline: Deadline) -> None:
        if not self._clear(deadline.auction):
            self.call(deadline.auction)

    def _start_exchange(self, auction: Auction) -> None:
        item, now = auction.item, self.clock.now
        if item.exchange >= MAX_EXCHANGES:
            name = type(self.mechanism).__name__
            raise AgentError(f"{name} has not cleared round {item.round} after {MAX_EXCHANGES:,} exchanges")
        arrives = now if self.network.is_instant else math.inf
        row = item.round, item.exchange, 0, item.price, NO_BID, now, arrives, arrives, now
        auction.exchanges.append(np.tile(np.array(row, dtype=float)[:, None], len(auction.bids)))
        auction.exchanges[-1][EXCHANGE_COLUMNS.index("bidder")] = auction.columns[_BIDDER]
        auction.bids.fill(0.0)
        auction.columns[_CALLED : _RECEIVED + 1] = math.inf
        if item.exchange and not self.network.is_instant:
            latencies = self.network.further_exchange(self.seed, item.round, item.exchange)
            auction.latencies = latencies[:, : item.seats].tolist()

    def _clear(self, auction: Auction) -> bool:
        """The mechanism clears and the market settles. Return False if a clock auction goes on."""
        item, values, outcome = auction.item, auction.values, auction.outcome
        self.round = item.round
        mechanism: Any = self.mechanism
        if auction.schedules:
            heard = [
                Schedule(sent.prices.copy(), sent.quantities.copy(), sent.steps if bid > NO_BID else 0)
                for sent, bid in zip(auction.schedules, auction.bids, strict=True)
            ]
            mechanism.clear_steps(item, heard, outcome)
        elif self.cast.takes_steps:
            mechanism.clear_steps(item, [], outcome)
        else:
            mechanism.clear(item, auction.bids, outcome)
        if auction.exchanges:
            auction.exchanges[-1][_ASKED_CLOSED] = auction.closing
            if outcome.again:
                outcome.again = False
                item.exchange += 1
                return False
        self.referee.check_outcome(outcome.allocation.tolist(), outcome.payment.tolist(), auction.supply)
        self.market.settle(item, values, outcome)
        self.referee.check_welfare(sum(values.worth.tolist(), values.seller_reward))
        self._write_row(auction)
        self.open_auctions -= 1
        self._notify(auction)
        self._arrived(auction)
        return True

    def _write_row(self, auction: Auction) -> None:
        item = auction.item
        # In the order of `RoundColumn`. The clerk sums revenue and welfare.
        auction.row = (
            *(item.round, len(auction.bids), item.time, auction.closing, 0.0, 0.0, item.state, item.bound),
            *(item.supply, item.reserve, item.price, item.allocation, auction.values.seller_reward),
            *self.probe.state()[1:],
            *item.features.tolist(),
        )
        if self._by_bidder:
            for seat in range(len(auction.bids)):
                auction.columns[len(BidColumn) : -2, seat] = self.probe.bidder_state(item.bidders[seat])[1:]

    def _notify(self, auction: Auction) -> None:
        """The seller sends the results. Only bidders who observe them need to be woken."""
        if not self.network.is_instant:
            now = self.clock.now
            auction.columns[_NOTIFIED] = [now + latency for latency in auction.latencies[2]]
        if self._anyone_observes:
            seats = [seat for seat in range(len(auction.bids)) if self._observes[seat]]
            if self.network.is_instant:
                auction.in_flight += 1
                self._observe(Notice(auction, seats))
                return
            for time, group in self._arrivals(now, seats, auction.latencies[2]):
                auction.in_flight += 1
                self.clock.post(time, DELIVERY, Notice(auction, group))

    def _observe(self, notice: Notice) -> None:
        """Bidders get their results."""
        auction = notice.auction
        self.round = auction.item.round
        for seat in notice.seats:
            _, value, bid, allocation, payment, worth, _, received, *_, feedback = auction.columns[
                :, seat
            ].tolist()
            heard = bid if self.network.is_instant or received <= auction.closing else NO_BID
            self.bidders[seat].observe(
                auction.item, Result(value, heard, allocation, payment, worth, feedback)
            )
        self._arrived(auction)

    def _arrived(self, auction: Auction) -> None:
        auction.in_flight -= 1
        if not auction.in_flight:
            self.clerk.file(auction)
