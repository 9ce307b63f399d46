"""Which messages of a round arrive, and when."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..cast import Cast
from ..clock import snap
from ..compiler.markers import Constant
from ..log.sheet import Sheet
from ..network import Network

if TYPE_CHECKING:
    from .loop import Window


class Instant:
    """A network on which nothing takes time."""

    def fits(self, window: "Window", round: int, row: int, time: float) -> bool:
        return time < window.until

    def hears(self, seat: int) -> bool:
        return True

    def reaches(self, seat: int) -> bool:
        return True

    def tells(self, seat: int) -> bool:
        return True

    def write_times(self, sheet: Sheet, seats: int) -> None:
        """The round's own time says it all."""


class Delayed:
    """A network whose messages take time. It works out a round's timetable in advance."""

    def __init__(self, network: Network, cast: Cast) -> None:
        self.network = network
        self.has_deadline, self.deadline = (
            Constant(network.deadline is not None),
            float(network.deadline or 0),
        )
        self.remembers = np.array([not vars(type(bidder)).get("memoryless") for bidder in cast.bidders])
        self.called, self.received, self.notified = np.zeros((3, cast.facts.seats))
        self.closed = 0.0

    def fits(self, window: "Window", round: int, row: int, time: float) -> bool:
        """Return whether running the round in one go gives what its messages would.

        It must be over before the next event, and a bidder with a memory must get its call, its result
        and the next call in that order.
        """
        latencies, following = self.network.latencies, window.timetable.time(round + 1, row + 1)
        closed = snap(time + self.deadline, following) if self.has_deadline else time
        for seat in range(window.seats):
            self.called[seat] = called = time + latencies[0, seat, row]
            self.received[seat] = received = snap(
                called + latencies[1, seat, row], closed if self.has_deadline else following
            )
            if not self.has_deadline:
                closed = max(closed, received, called)
        self.closed, last, in_order = closed, closed, closed <= following
        for seat in range(window.seats):
            called = self.called[seat]
            self.notified[seat] = notified = closed + latencies[2, seat, row]
            called, told = called if called < math.inf else time, notified if notified < math.inf else closed
            last = max(last, called, told)
            if self.remembers[seat]:
                in_order &= called <= notified and max(called, told) <= following
        return in_order and last < window.until

    def hears(self, seat: int) -> bool:
        return bool(self.received[seat] <= self.closed)

    def reaches(self, seat: int) -> bool:
        return bool(self.called[seat] < math.inf)

    def tells(self, seat: int) -> bool:
        return bool(self.notified[seat] < math.inf)

    def write_times(self, sheet: Sheet, seats: int) -> None:
        sheet.rounds[3, sheet.round_rows] = self.closed
        for seat in range(seats):
            row = sheet.bid_rows + seat
            sheet.bids[6, row], sheet.bids[7, row] = self.called[seat], self.received[seat]
            sheet.bids[8, row] = self.notified[seat]
