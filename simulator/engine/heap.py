"""Timed events in order: a heap in Python, and in compiled code a wheel with a heap behind it."""

import heapq
from math import inf

import numpy as np

from ..model.markers import compiled_as, unsigned

_SLOTS, _SLOTS_AN_EVENT, _NO_TICK = 4096, 12, 2**62


class Wheel:
    """A slot for each of the next ticks of time, which holds one event. It is far quicker than a heap.

    Attributes:
        scale: How many ticks there are to a unit of time.
        now: The tick of the present, or 0 until that is known.
        next: That of the first event.
        taken: A bit for each slot.
    """

    def __init__(self, scale: float) -> None:
        self.scale, self.now, self.next, self.size = scale, 0.0, _NO_TICK, 0
        self.times, self.orders, self.events = np.zeros(_SLOTS), *np.zeros((2, _SLOTS), np.int64)
        self.taken, self.time = np.zeros(_SLOTS // 64, np.int64), inf

    def push(self, time: float, order: int, event: int) -> bool:
        """Add an event, unless its slot is taken or too far ahead. Return whether it was added."""
        exact = time * self.scale
        if not (0.0 <= exact < self.now + (_SLOTS - 2) and exact < 2.0**52):
            return False
        tick = int(exact)
        slot = unsigned(tick & (_SLOTS - 1))
        word, bit = unsigned((tick & (_SLOTS - 1)) >> 6), 1 << (tick & 63)
        if self.taken[word] & bit:
            return False
        self.taken[word] |= bit
        self.times[slot], self.orders[slot], self.events[slot] = time, order, event
        self.size, self.next, self.time = self.size + 1, min(self.next, tick), min(self.time, time)
        return True

    def pop(self) -> int:
        """Remove the first event, and return it."""
        tick, taken, last = self.next, self.taken, _SLOTS // 64 - 1
        event, word = self.events[unsigned(tick & (_SLOTS - 1))], tick >> 6
        taken[unsigned(word & last)] = bits = taken[unsigned(word & last)] & ~(1 << (tick & 63))
        self.size -= 1
        if not self.size:
            self.next, self.time = _NO_TICK, inf
            return event
        bits &= -1 << (tick & 63)
        while not bits:
            word += 1
            bits = taken[unsigned(word & last)]
        # A float's exponent is the place of the lowest bit.
        self.next = (word << 6) + int((np.float64(bits & -bits).view(np.int64) >> 52) & 2047) - 1023
        self.time = self.times[unsigned(self.next & (_SLOTS - 1))]
        return event


class Heap:
    """Orders events, which are whole numbers, as the clock does."""

    def __init__(self) -> None:
        self.size = self.pushed = 0
        self._entries: list[tuple[float, int, int]] = []
        self.times, self.orders, self.events = np.full(1, inf), np.zeros(1, np.int64), np.zeros(1, np.int64)
        self.wheel = Wheel(0.0)

    def reserve(self, room: int, rate: float) -> None:
        """Give compiled code room for this many events, which come at about this rate."""
        self.times, self.orders, self.events = (
            np.resize(each, room + 1) for each in (self.times, self.orders, self.events)
        )
        if not self.wheel.size:
            # The present's tick on the old scale could let in events more than a turn of the wheel apart.
            self.wheel.scale, self.wheel.now = _SLOTS_AN_EVENT * rate, 0.0

    def move_to(self, time: float) -> None:
        """Take note that no event will be earlier than a time."""
        self.wheel.now = time * self.wheel.scale

    def _first_in_arrays(self) -> float:
        return min(self.times[0], self.wheel.time)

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
        if self.wheel.push(time, order, event):
            return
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
        times, orders, events, wheel = self.times, self.orders, self.events, self.wheel
        if wheel.time < times[0] or (
            wheel.time == times[0] and wheel.orders[wheel.next & (_SLOTS - 1)] < orders[0]
        ):
            return wheel.pop()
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
        times[here], orders[here], events[here] = time if size else inf, order, event
        return popped

    @compiled_as(_pop_from_arrays)
    def pop(self) -> int:
        """Remove the next event, and return it."""
        return heapq.heappop(self._entries)[2]
