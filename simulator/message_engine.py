"""The message engine: the seller and the bidders act as each message reaches them.

It runs any Python code on any network. On a network that takes no time, messages are handled at once.
"""

import math
from operator import attrgetter

import numpy as np

from .cast import Cast, Probe, overrides
from .clerk import Clerk
from .clock import CLOSING, DELIVERY, Clock, snap
from .errors import AgentError, InputError
from .log.sheet import BidColumn
from .messages import SHARED_ARRAYS, Auction, Call, Deadline, Exchange, Notice
from .network import Network
from .protocol import Bidder
from .referee import MARKET_RETURNED, MECHANISM_RETURNED, Referee
from .round import NO_BID, Item, Outcome, Result, Values, new_schedules

_BIDDER, _VALUE, _BID, _ALLOCATION, _PAYMENT, _WORTH, _CALLED, _RECEIVED, _NOTIFIED = range(len(BidColumn))
_item_fields = attrgetter(*Item.__slots__)


class MessageEngine:
    """Opens auctions in which a bid is one number, and handles their messages.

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
        self.clock, self.network, self.seed = clock, network, seed
        self.referee, self.probe, self.clerk = referee, probe, clerk
        self.facts, self.market, self.mechanism = cast.facts, cast.market, cast.mechanism
        self.bidders = cast.seated
        self.round = self.open_auctions = 0
        self._observers = [
            seat for seat, each in enumerate(self.bidders) if overrides(each, Bidder, "observe")
        ]
        self._sequential = self.facts.sequential or self.mechanism.sequential
        self._everyone, self._no_features = np.arange(self.facts.seats), np.zeros(0)
        self._logs_state, self._by_bidder = (
            bool(clerk.log.layout.logged),
            len(clerk.log.layout.logged_by_bidder),
        )
        # The log's columns, and then the feedback.
        self._blank = np.zeros((len(BidColumn) + self._by_bidder + 1, self.facts.seats))
        self._blank[_BIDDER] = self._everyone
        clock.handlers |= {Call: self._answer, Deadline: self._meet_deadline, Notice: self._read_notice}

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
        views = columns[_VALUE], columns[_WORTH], columns[_ALLOCATION], columns[_PAYMENT], columns[-1]
        values = Values(views[0], new_schedules(item.seats, facts.steps) if facts.steps else [], views[1])
        if market.reveal(item, values) is not None:  # type: ignore[func-returns-value]
            self.referee.call_foul(MARKET_RETURNED, 0, 0.0, 0.0)
        outcome = Outcome(views[2], views[3], views[4], values.seller_reward)
        auction = Auction(item, values, outcome, supply, columns, views, following, [])
        if values.value is not views[0]:
            self._take_back(auction)
        self.open_auctions += 1
        return auction

    def _take_back(self, auction: Auction) -> None:
        """Copy an array that an agent assigned, instead of filling in, to where the log reads it."""
        for path, view in zip(SHARED_ARRAYS, auction.views, strict=True):
            owner, name = path.split(".")
            given = getattr(getattr(auction, owner), name)
            if np.shape(given) != view.shape:
                raise AgentError(
                    f"{path} was replaced in round {self.round}: it needs one number for each seat"
                )
            view[:] = given
            setattr(getattr(auction, owner), name, view)

    def bid(self, auction: Auction, seat: int, terms: Item) -> float:
        """Return one seat's answer to a call."""
        value = auction.values.value.item(seat)
        bid = self.bidders[seat].bid(terms, value)
        if bid is None or not bid < math.inf:
            self.referee.check_bid(seat, math.nan if bid is None else bid, value)
        return bid

    def decide(self, auction: Auction, heard: list[float]) -> bool:
        """Give the mechanism the bids that came in time. Return whether the auction is over."""
        if self.mechanism.clear(auction.item, np.array(heard, dtype=float), auction.outcome) is not None:  # type: ignore[func-returns-value]
            self.referee.call_foul(MECHANISM_RETURNED, 0, 0.0, 0.0)
        return True

    def logged_bids(self, auction: Auction) -> list[float]:
        """Return what the log shows as each seat's bid."""
        return auction.exchanges[0].bids

    def call(self, auction: Auction) -> None:
        """The seller asks every seat for a bid."""
        item, network, clock, seats = auction.item, self.network, self.clock, auction.item.seats
        now = clock.now
        while network.is_instant or not seats:
            bids, times = [self.bid(auction, seat, item) for seat in range(seats)], [now] * seats
            auction.exchanges.append(Exchange(self.terms_kept(item), now, now, [], bids, times, times, 0))
            if self.decide(auction, bids):
                return self._settle(auction)
        if item.exchange:
            latencies = network.further_exchange(self.seed, item.round, item.exchange)[:, :seats].tolist()
        else:
            latencies = network.latencies[:, :seats, item.row].tolist()
        never = [math.inf] * seats
        exchange = Exchange(
            Item(*_item_fields(item)), now, now, latencies, [NO_BID] * seats, never, never[:], seats
        )
        auction.exchanges.append(exchange)
        if network.deadline is not None:
            exchange.closing = snap(now + network.deadline, auction.following)
            clock.post(exchange.closing, CLOSING, Deadline(auction))
        for seat, latency in enumerate(latencies[0]):
            if latency < math.inf:
                auction.in_flight += 1
                clock.post(now + latency, DELIVERY, Call(auction, exchange, seat))
        return None

    def terms_kept(self, item: Item) -> Item:
        """Return what to remember of a call that took no time."""
        return item

    def _answer(self, call: Call) -> None:
        """A bidder gets the seller's call, and sends its bid."""
        auction, exchange, seat = call.auction, call.exchange, call.seat
        self.round = auction.item.round
        exchange.bids[seat] = self.bid(auction, seat, exchange.terms)
        exchange.called[seat] = now = self.clock.now
        if self.network.deadline is not None:
            exchange.received[seat] = snap(now + exchange.latencies[1][seat], exchange.closing)
        else:
            exchange.received[seat] = received = snap(now + exchange.latencies[1][seat], auction.following)
            exchange.closing = max(exchange.closing, received, now)
            exchange.awaited -= 1
            if not exchange.awaited:
                self.clock.post(exchange.closing, CLOSING, Deadline(auction))
        self._arrived(auction)

    def _meet_deadline(self, deadline: Deadline) -> None:
        """The seller clears on the bids that have arrived. Late ones are logged, and count for nothing."""
        auction = deadline.auction
        exchange, self.round = auction.exchanges[-1], auction.item.round
        closing = exchange.closing
        heard = [bid if time <= closing else NO_BID for bid, time in zip(exchange.bids, exchange.received)]  # noqa: B905
        if self.decide(auction, heard):
            self._settle(auction)
        else:
            self.call(auction)

    def _settle(self, auction: Auction) -> None:
        item, values, outcome = auction.item, auction.values, auction.outcome
        _, worth, allocation, payment, feedback = auction.views
        if (
            outcome.allocation is not allocation
            or outcome.payment is not payment
            or outcome.feedback is not feedback
        ):
            self._take_back(auction)
        self.referee.check_outcome(outcome.allocation.tolist(), outcome.payment.tolist(), auction.supply)
        self.market.settle(item, values, outcome)
        if (
            values.worth is not worth
            or outcome.allocation is not allocation
            or outcome.payment is not payment
        ):
            self._take_back(auction)
        self.referee.check_welfare(sum(values.worth.tolist(), values.seller_reward))
        # In the order of `RoundColumn`. The clerk sums revenue and welfare.
        auction.row = (
            item.round, item.seats, item.time, auction.exchanges[-1].closing, 0.0, 0.0, item.state,
            item.bound, item.supply, item.reserve, item.price, item.allocation, values.seller_reward,
        )  # fmt: skip
        if self._logs_state or self.facts.features:
            auction.row += (*self.probe.state()[1:], *item.features.tolist())
        for seat in range(item.seats if self._by_bidder else 0):
            auction.columns[len(BidColumn) : -1, seat] = self.probe.bidder_state(item.bidders[seat])[1:]
        self.open_auctions -= 1
        self._notify(auction)
        self._arrived(auction)

    def _notify(self, auction: Auction) -> None:
        """The seller sends the results. Only bidders who observe them need to be woken."""
        exchange = auction.exchanges[-1]
        for seat in self._observers:
            if seat >= auction.item.seats:
                break
            if not exchange.latencies:
                self._observe(auction, seat)
            elif (time := exchange.closing + exchange.latencies[2][seat]) < math.inf:
                auction.in_flight += 1
                self.clock.post(time, DELIVERY, Notice(auction, seat))

    def _read_notice(self, notice: Notice) -> None:
        self.round = notice.auction.item.round
        self._observe(notice.auction, notice.seat)
        self._arrived(notice.auction)

    def _observe(self, auction: Auction, seat: int) -> None:
        exchange = auction.exchanges[-1]
        _, value, _, allocation, payment, worth, *_, feedback = auction.columns[:, seat].tolist()
        bid = self.logged_bids(auction)[seat] if exchange.received[seat] <= exchange.closing else NO_BID
        self.bidders[seat].observe(auction.item, Result(value, bid, allocation, payment, worth, feedback))

    def _arrived(self, auction: Auction) -> None:
        auction.in_flight -= 1
        if not auction.in_flight:
            exchange = auction.exchanges[-1]
            auction.columns[_BID] = self.logged_bids(auction)
            if exchange.latencies:
                notified = [exchange.closing + latency for latency in exchange.latencies[2]]
                auction.columns[_CALLED : _NOTIFIED + 1] = exchange.called, exchange.received, notified
            self.clerk.file(auction)
