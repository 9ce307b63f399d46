"""The loop: a round's steps in order, with no messages, for every round that ends before the next event.

It is plain Python, and is compiled where that pays.
"""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from ..model.markers import Constant, on_stack, view
from ..model.sale import Sale
from .agents import Agents, is_memoryless
from .clock import snap
from .venue import Venue


@dataclass
class Stretch:
    """The rounds to run: from `first` to before `stop`, as long as they end before the time `until`.

    Attributes:
        opened: With the rest, how far a loop of overlapping rounds has come: the next round to open.
        round: The round whose agents are acting.
        unrecorded_revenue: That of the rounds that have closed and are not yet recorded.
        is_blocked: Whether it stopped for want of room.
    """

    first: int = 0
    stop: int = 0
    until: float = inf
    opened: int = 0
    round: int = 0
    unrecorded_revenue: float = 0.0
    is_blocked: bool = False


class Wire:
    """Works out in advance when a round's messages will arrive."""

    def __init__(self, venue: Venue, agents: Agents) -> None:
        self.legs, self.seats, deadline = venue.legs, venue.auction.seats, venue.seller.deadline
        self.has_deadline, self.deadline = Constant(deadline is not None), float(deadline or 0)
        self.remembers = view(np.array([not is_memoryless(bidder) for bidder in agents.bidders]))
        self.called, self.received, self.notified = map(view, np.zeros((3, venue.facts.seats)))
        self.closed = 0.0

    def fits(self, row: int, time: float, following: float, until: float) -> bool:
        """Return whether running the round in one go gives what its messages would.

        It must be over before the next event, and a bidder with a memory must get its call, its result
        and the next call in that order.
        """
        calls, bids, results = self.legs.take(row, self.seats)
        closed = snap(time + self.deadline, following) if self.has_deadline else time
        for seat in range(self.seats):
            self.called[seat] = called = time + calls[seat]
            self.received[seat] = received = snap(
                called + bids[seat], closed if self.has_deadline else following
            )
            if not self.has_deadline:
                closed = max(closed, received, called)
        self.closed, last, in_order = closed, closed, closed <= following
        for seat in range(self.seats):
            called = self.called[seat]
            self.notified[seat] = notified = closed + results[seat]
            called, told = called if called < inf else time, notified if notified < inf else closed
            latest = called if called > told else told
            last = latest if latest > last else last
            if self.remembers[seat]:
                in_order &= called <= notified and latest <= following
        return in_order and last < until

    def stamp(self, sale: Sale) -> None:
        """Give a sale these times."""
        answers = sale.answers
        answers.called, answers.received, answers.closed = self.called, self.received, self.closed
        sale.notified = self.notified


class Loop:
    """Runs one seller's rounds, until the stretch ends, an agent is due to learn, or a buffer is full."""

    def __init__(self, venue: Venue, agents: Agents, stretch: Stretch) -> None:
        self.auction, self.timetable, self.stretch = venue.auction, venue.timetable, stretch
        self.delayed = Constant(not venue.legs.is_instant)
        self.wire: Any = Wire(venue, agents) if self.delayed else None
        self.repeats = Constant(venue.format.repeats)
        self.tells = Constant(bool(agents.overriding("observe")))
        self.notes = Constant(bool(self.auction.reads_bidders or agents.learners))

    def run(self) -> None:
        """Run the stretch."""
        self.run_to(self.stretch.stop)

    def next_time(self) -> float:
        return self.timetable.next_time()

    def run_to(self, stop: int) -> None:
        auction, timetable, stretch = self.auction, self.timetable, self.stretch
        ledger = auction.ledger
        sale = spare = on_stack(auction.spare, auction.unrolled)
        while not ledger.is_full():
            first, first_row = ledger.rounds, timetable.opened - timetable.first
            rounds = min(
                min(stop, ledger.next_pause) - first,
                min(timetable.stop, timetable.available) - timetable.opened,
            )
            # Rows that are plainly not negative spare every array the test for a negative index.
            for row in range(max(first_row, 0), first_row + rounds):
                round, time = first + row - first_row, timetable.time(row)
                is_due = auction.is_due(round, timetable.first + row) and round > stretch.first
                if is_due or not auction.has_room(round):
                    break
                if self.delayed:
                    if not self.wire.fits(row, time, timetable.time(row + 1), stretch.until):
                        break
                elif not time < stretch.until:
                    break
                sale = auction.open(spare, round, time, row)
                self._sell(sale)
            done = ledger.rounds - first
            timetable.opened += done
            if done:
                auction.mark(sale)
            if done < rounds or not done:
                return

    def _sell(self, sale: Sale) -> None:
        auction = self.auction
        if self.delayed:
            self.wire.stamp(sale)
        self._ask(sale)
        if self.repeats:
            while not auction.close(sale):
                self._ask(sale)
        else:
            auction.close(sale)
        if self.tells:
            for seat in range(len(sale.bidders)):
                if not self.delayed or sale.notified[seat] < inf:
                    auction.tell(sale, seat)
        if self.notes:
            for seat in range(len(sale.bidders)):
                auction.note(sale, seat)
        auction.record(sale)

    def _ask(self, sale: Sale) -> None:
        auction, answers = self.auction, sale.answers
        for seat in range(len(sale.bidders)):
            if not self.delayed or answers.called[seat] < inf:
                in_time = answers.received[seat] <= answers.closed if self.delayed else True
                auction.receive(sale, answers, seat, auction.ask(sale, seat, sale.item), in_time)


class Turns:
    """Runs several sellers' rounds, each in its turn. Those that open together go in the sellers' order."""

    def __init__(self, loops: list[Loop], stretch: Stretch) -> None:
        self.loops, self.stretch, self.ledger = tuple(loops), stretch, loops[0].auction.ledger

    def run(self) -> None:
        """Run the stretch."""
        while self.ledger.rounds < self.stretch.stop:
            round, chosen, earliest = self.ledger.rounds, 0, inf
            for seller in range(len(self.loops)):
                time = self.loops[seller].next_time()
                if time < earliest:
                    chosen, earliest = seller, time
            self.loops[chosen].run_to(round + 1)
            if self.ledger.rounds == round:
                return
