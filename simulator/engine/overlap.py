"""The loop for rounds that overlap: it takes their steps from a heap, in the order that messages would.

A bid needs no event. It is stamped with its time of arrival as it is made, which says whether it will count.
"""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from ..model.markers import Constant, compiled_as, overwrite, set_seats, view
from ..model.sale import Sale
from .agents import Agents
from .clock import snap
from .heap import Heap
from .loop import Stretch
from .venue import Venue

_CALL, _CLOSE, _RESULT = range(3)
# An event is one number: from its lowest bits, its kind, seat, seller and the round among that seller's.
_SEAT, _SELLER, _INDEX = 2, 22, 32
_INDICES = 1 << 30


class Flight:
    """A round that has opened and is not yet recorded.

    Attributes:
        terms: Its item, as it was when the calls were sent.
        closing: The deadline, or else when the last bid so far arrives.
        following: When its seller's next round opens.
        events: How many of its events are in the heap, with one more while it is open.
        uncalled: How many seats have still to get the call.
    """

    def __init__(self, sale: Any = None, terms: Any = None) -> None:
        self.sale, self.terms = sale, terms
        self.closing = self.following = 0.0
        self.events = self.uncalled = 0
        self.is_open = False

    def _overwrite_terms(self, sale: Sale) -> None:
        overwrite(self.terms, sale.item)

    @compiled_as(_overwrite_terms)
    def hold(self, sale: Sale) -> None:
        """Take a sale that has just opened. Compiled code has opened the one that was here."""
        self.sale, self.terms = sale, sale.shown(sale.item, sale.item.tags)
        sale.answers.received, sale.notified = list(sale.answers.called), list(sale.answers.called)

    def _set_seats(self) -> None:
        self.sale.resize(self.sale.item.seats)
        set_seats(self.terms, self.sale.item.seats)

    @compiled_as(_set_seats)
    def resize(self) -> None:
        """In compiled code, whose records may have been made anew, cut the arrays to the round's seats."""


class Lane:
    """One seller's rounds, in a ring of flights."""

    def __init__(self, venue: Venue, agents: Agents, heap: Heap) -> None:
        self.auction, self.timetable, self.legs, self.heap = venue.auction, venue.timetable, venue.legs, heap
        self.seller, deadline = venue.number, venue.seller.deadline
        self.has_deadline, self.deadline = Constant(deadline is not None), float(deadline or 0)
        self.crowd = venue.auction.crowd
        self.notes = Constant(bool(self.auction.reads_bidders or agents.learners))
        listeners = agents.overriding("observe")
        self.tells, self.listens = Constant(bool(listeners)), view(np.zeros(agents.population, bool))
        np.asarray(self.listens)[slice(None) if listeners and agents.share_a_strategy else listeners] = True
        self.flights: tuple[Flight, ...] = (Flight(),)
        self.recorded = 0

    def flight(self, index: int) -> Flight:
        flight = self.flights[index & (len(self.flights) - 1)]
        if self.crowd:
            flight.resize()
        return flight

    def next_time(self) -> float:
        return self.timetable.next_time()

    def is_due(self, round: int) -> bool:
        return self.auction.is_due(round, self.timetable.opened)

    def is_drawn(self) -> bool:
        return self.timetable.opened < self.timetable.stop

    def has_room(self) -> bool:
        return self.timetable.opened - self.recorded < len(self.flights) and self.legs.has_enough()

    def open(self, round: int, time: float) -> None:
        auction, timetable, heap = self.auction, self.timetable, self.heap
        index, row = timetable.opened, timetable.opened - timetable.first
        flight = self.flights[index & (len(self.flights) - 1)]
        sale = auction.open(flight.sale, round, time, row)
        flight.hold(sale)
        timetable.opened, timetable.open_auctions = index + 1, timetable.open_auctions + 1
        seats, answers, event = len(sale.bidders), sale.answers, self._event(index)
        calls, replies, results = self.legs.take(row, seats)
        flight.following, flight.uncalled, flight.is_open, events = timetable.time(row + 1), seats, True, 1
        for seat in range(seats):
            # Until the call arrives and the round closes, these two hold latencies.
            answers.received[seat], sale.notified[seat] = replies[seat], results[seat]
            answers.called[seat] = called = time + calls[seat]
            if called < inf:
                heap.deliver(called, event + (seat << _SEAT) + _CALL)
                events += 1
            else:
                answers.received[seat] = inf
        flight.events, flight.closing = events, time
        if self.has_deadline:
            flight.closing = max(snap(time + self.deadline, flight.following), time)
        if self.has_deadline or not seats:
            heap.close(flight.closing, round, event + _CLOSE)

    def _event(self, index: int) -> int:
        return ((index & (_INDICES - 1)) << _INDEX) + (self.seller << _SELLER)

    def happen(self, event: int, now: float, stretch: Stretch) -> bool:
        """Take an event's step. Return whether that was its round's last."""
        kind, seat, flight = event & 3, (event & ((1 << _SELLER) - 1)) >> _SEAT, self.flight(event >> _INDEX)
        auction, sale = self.auction, flight.sale
        stretch.round = sale.round
        if kind == _CALL:
            answers = sale.answers
            mark = flight.closing if self.has_deadline else flight.following
            received = snap(now + answers.received[seat], mark)
            answers.received[seat] = received = received if received > now else now
            if not self.has_deadline:
                flight.closing, flight.uncalled = max(flight.closing, received), flight.uncalled - 1
                if not flight.uncalled:
                    self.heap.close(flight.closing, sale.round, self._event(event >> _INDEX) + _CLOSE)
            counts = flight.is_open and received <= flight.closing
            auction.receive(sale, answers, seat, auction.ask(sale, seat, flight.terms), counts)
        elif kind == _CLOSE:
            self._close(flight, event - _CLOSE, now)
            stretch.unrecorded_revenue += sale.revenue
        elif self.tells:
            auction.tell(sale, seat)
        if self.notes and kind != _CLOSE:
            auction.note(sale, seat)
        flight.events -= 1
        return not flight.events

    def _close(self, flight: Flight, event: int, now: float) -> None:
        auction, sale = self.auction, flight.sale
        sale.answers.closed, flight.is_open = now, False
        auction.close(sale)
        self.timetable.open_auctions -= 1
        for seat in range(len(sale.bidders)):
            sale.notified[seat] = notified = now + sale.notified[seat]
            if self.notes:
                auction.note(sale, seat)
            if self.tells and self.listens[sale.bidders[seat]] and notified < inf:
                self.heap.deliver(notified, event + (seat << _SEAT) + _RESULT)
                flight.events += 1

    def record(self, stretch: Stretch) -> bool:
        """Record the next round, if it is this seller's and is over. Return whether it was."""
        auction = self.auction
        if self.recorded == self.timetable.opened:
            return False
        flight = self.flight(self.recorded)
        sale = flight.sale
        if flight.events or sale.round != auction.ledger.rounds:
            return False
        if auction.ledger.is_full() or not auction.has_room(sale.round):
            stretch.is_blocked = True
            return False
        auction.record(sale)
        auction.mark(sale)
        self.recorded += 1
        stretch.unrecorded_revenue = (
            stretch.unrecorded_revenue - sale.revenue if stretch.opened > sale.round + 1 else 0.0
        )
        return True

    def make_room(self, compiled: bool) -> None:
        """Draw more latencies, and double the ring if it is full."""
        self.legs.refill(plenty=compiled)
        old, under_way = self.flights, range(self.recorded, self.timetable.opened)
        if len(under_way) == len(old) or (compiled and old[0].sale is None):
            size = max(2 * len(old), 16 if compiled else 0)
            places = {index & (size - 1): old[index & (len(old) - 1)] for index in under_way}
            self.flights = tuple(places.get(place) or self._new_flight(compiled) for place in range(size))

    def _new_flight(self, compiled: bool) -> Flight:
        if not compiled:
            return Flight()
        sale = self.auction.new_spare()
        return Flight(sale, replace(sale.item))


class Overlap:
    """Runs every seller's rounds through a stretch. Rounds may be under way when it stops."""

    def __init__(self, venues: list[Venue], agents: Agents, stretch: Stretch) -> None:
        self.heap, self.stretch = Heap(), stretch
        self.lanes = tuple(Lane(venue, agents, self.heap) for venue in venues)

    def run(self) -> None:
        """Run the stretch."""
        heap, stretch = self.heap, self.stretch
        self._record()
        while not stretch.is_blocked:
            chosen, opening = 0, inf
            for seller in range(len(self.lanes)):
                time = self.lanes[seller].next_time()
                if time < opening:
                    chosen, opening = seller, time
            if stretch.first == stretch.stop:
                # Nothing is to open, so no opening holds the events back.
                opening = inf
            now, until = heap.first(), stretch.until
            while now <= opening and now < until:
                event = heap.pop()
                if self.lanes[(event & ((1 << _INDEX) - 1)) >> _SELLER].happen(event, now, stretch):
                    self._record()
                now = heap.first()
            lane = self.lanes[chosen]
            is_due = lane.is_due(stretch.opened) and stretch.opened > stretch.first
            if stretch.opened >= stretch.stop or not opening < stretch.until or is_due or not lane.is_drawn():
                return
            if not lane.has_room():
                stretch.is_blocked = True
                return
            stretch.round = stretch.opened
            lane.open(stretch.opened, opening)
            stretch.opened += 1

    def _record(self) -> None:
        going = True
        while going:
            going = False
            for lane in self.lanes:
                going |= lane.record(self.stretch)

    def make_room(self, compiled: bool) -> None:
        """Let the loop go on, once it is blocked."""
        for lane in self.lanes:
            lane.make_room(compiled)
        if compiled:
            self.heap.reserve(sum(len(lane.flights) * (2 * lane.auction.seats + 1) for lane in self.lanes))
