"""The one clock: a SimPy environment that also carries messages."""

import heapq
import math
from collections.abc import Callable
from typing import Any

import simpy

from .errors import InputError

# What comes first at one instant. Users' SimPy events, at priorities 0 and 1, come before all of these.
DELIVERY, CLOSING, INSTALL, OPENING = 2, 3, 4, 5

ROUNDING = 4e-15
"""Times this close, relative to their size, are one instant."""


def snap(time: float, mark: float) -> float:
    """Return `mark` if `time` differs from it only by rounding, as 0.1 + 0.2 does from 0.3."""
    return mark if abs(time - mark) <= ROUNDING * abs(mark) else time


class Clock(simpy.Environment):
    """A SimPy environment whose queue also holds messages, as plain data.

    Entries are ordered by time, then priority, then when they were sent. A message goes to the handler
    for its type.
    """

    def __init__(self, start: float, period: float | None) -> None:
        super().__init__(start)
        self.handlers: dict[type, Callable[[Any], None]] = {}
        self._period = period
        self.processes_added = 0

    @property
    def queue(self) -> list[Any]:
        """The heap of (time, priority, sequence, event or message)."""
        return self._queue

    def on_the_beat(self, time: float) -> float:
        """Return the time of the periodic round that `time` misses only by rounding, or else `time`."""
        if self._period is None or math.isinf(time):
            return time
        return snap(time, round(time / self._period) * self._period)

    def schedule(self, event: Any, priority: Any = 1, delay: float = 0) -> None:
        """Schedule a SimPy event. Sums of delays do not drift off the rounds' times."""
        if isinstance(event, simpy.events.Initialize) and self.active_process is None:
            self.processes_added += 1
        if not delay >= 0:
            raise InputError(f"a process waits for {delay}: a delay must be a number, at least 0")
        self.post(max(self._now, self.on_the_beat(self._now + delay)), priority, event)

    def post(self, time: float, priority: int, message: Any) -> None:
        """Queue a message for an exact time."""
        heapq.heappush(self._queue, (time, priority, next(self._eid), message))  # type: ignore[misc]

    def opening(self, time: float) -> simpy.Event:
        """Return an event at an exact time, after all else that happens then."""
        event = simpy.Event(self)
        event._ok, event._value = True, None
        self.post(time, OPENING, event)
        return event

    def skip_to(self, time: float) -> bool:
        """Move straight to a time if nothing is due by then, which is quicker than waiting for it."""
        if self._queue and self._queue[0][0] <= time:
            return False
        self._now = time
        return True

    def step(self) -> None:
        """Deliver the next message, or process the next SimPy event."""
        if self._queue and DELIVERY <= self._queue[0][1] < OPENING:
            self._now, _, _, message = heapq.heappop(self._queue)
            self.handlers[type(message)](message)
        else:
            super().step()

    def deliver(self) -> int:
        """Deliver messages until a SimPy event comes next, and return that event's priority."""
        queue, handlers = self._queue, self.handlers
        while DELIVERY <= (priority := queue[0][1]) < OPENING:
            self._now, _, _, message = heapq.heappop(queue)
            handlers[type(message)](message)
        return priority

    def keep_only(self, *priorities: int) -> None:
        """Drop every entry of another priority."""
        self._queue[:] = sorted(entry for entry in self._queue if entry[1] in priorities)
