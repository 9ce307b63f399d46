"""A heap of timed events, as a list in Python and as arrays in compiled code."""

import heapq
from math import inf

import numpy as np

from ..model.markers import compiled_as, unsigned


class Heap:
    """Orders events, which are whole numbers, as the clock does."""

    def __init__(self) -> None:
        self.size = self.pushed = 0
        self._entries: list[tuple[float, int, int]] = []
        self.times, self.orders, self.events = np.full(1, inf), np.zeros(1, np.int64), np.zeros(1, np.int64)

    def reserve(self, room: int) -> None:
        """Give compiled code room for this many events."""
        self.times, self.orders, self.events = (
            np.resize(each, room + 1) for each in (self.times, self.orders, self.events)
        )

    def _first_in_arrays(self) -> float:
        return self.times[0] if self.size else inf

    @compiled_as(_first_in_arrays)
    def first(self) -> float:
        """Return the time of the next event."""
        return self._entries[0][0] if self._entries else self._first_in_arrays()

    def deliver(self, time: float, event: int) -> None:
        """Add a message. At one instant, messages arrive in the order of sending."""
        self.pushed += 1
        self._push(time, self.pushed, event)

    def close(self, time: float, round: int, event: int) -> None:
        """Add a round's close. At one instant, rounds close in order, after all messages."""
        self._push(time, (1 << 62) + round, event)

    def _push_in_arrays(self, time: float, order: int, event: int) -> None:
        times, orders, events, place = self.times, self.orders, self.events, self.size
        self.size = place + 1
        while place:
            here, parent = unsigned(place), unsigned((place - 1) >> 1)
            if times[parent] < time or (times[parent] == time and orders[parent] < order):
                break
            times[here], orders[here], events[here] = times[parent], orders[parent], events[parent]
            place = (place - 1) >> 1
        here = unsigned(place)
        times[here], orders[here], events[here] = time, order, event

    @compiled_as(_push_in_arrays)
    def _push(self, time: float, order: int, event: int) -> None:
        heapq.heappush(self._entries, (time, order, event))

    def _pop_from_arrays(self) -> int:
        times, orders, events = self.times, self.orders, self.events
        self.size = size = self.size - 1
        last = unsigned(size)
        popped, time, order, event, place = events[0], times[last], orders[last], events[last], 0
        while 2 * place + 1 < size:
            child = 2 * place + 1
            # Without branches, which random times would mispredict. The right child may be the last entry.
            left, right = unsigned(child), unsigned(child + 1)
            child += (times[right] < times[left]) | (
                (times[right] == times[left]) & (orders[right] < orders[left])
            )
            here, below = unsigned(place), unsigned(child)
            if time < times[below] or (time == times[below] and order <= orders[below]):
                break
            times[here], orders[here], events[here], place = times[below], orders[below], events[below], child
        here = unsigned(place)
        times[here], orders[here], events[here] = time, order, event
        return popped

    @compiled_as(_pop_from_arrays)
    def pop(self) -> int:
        """Remove the next event, and return it."""
        return heapq.heappop(self._entries)[2]
