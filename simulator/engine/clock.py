"""The one clock: a SimPy environment that also carries messages."""

import itertools
import math
from collections.abc import Callable, Sequence
from heapq import heappop, heappush
from typing import TYPE_CHECKING, Any

import simpy
from simpy.core import EmptySchedule
from simpy.events import Initialize, ProcessGenerator

from ..model.errors import AgentError, InputError

if TYPE_CHECKING:
    from .mailbox import Handle

# What comes first at one instant. SimPy's own events, at priorities 0 and 1, come before all of these, and
# the opening of a round comes after.
DELIVERY, CLOSING, INSTALL = 2, 3, 4

ROUNDING = 4e-15
"""Times this close, relative to their size, are one instant."""

MAX_AT_AN_INSTANT, MAX_PAIRS = 100_000, 5_000_000
"""The most messages and waits at one instant, and how many more there may be, one for each pair of agents."""


def snap(time: float, mark: float) -> float:
    """Return `mark` if `time` differs from it only by rounding, as 0.1 + 0.2 does from 0.3."""
    return mark if abs(time - mark) < ROUNDING * abs(mark) else time


class Life(simpy.Process):
    """A process that the run started: an agent's, or with no agent one of the scenario's."""

    def __init__(self, env: "Clock", generator: ProcessGenerator, agent: "Handle | None") -> None:
        self.agent = agent
        super().__init__(env, generator)


def agent_of(process: object) -> "Handle | None":
    """Return the agent that a process belongs to."""
    return getattr(process, "agent", None)


class Clock(simpy.Environment):
    """A SimPy environment whose queue also holds messages, as plain data.

    An entry is a time, a priority, a serial number, and then a SimPy event or else a function and its
    arguments.

    Attributes:
        has_unlisted_process: Whether a process was started from outside the run.
    """

    def __init__(self, start: float, periods: Sequence[float], agents: int) -> None:
        super().__init__(start)
        self.queue: list[Any] = self._queue
        self.has_unlisted_process = False
        self._periods = periods
        self._most_at_once = MAX_AT_AN_INSTANT + min(agents**2, MAX_PAIRS)
        self._instant, self._at_this_instant = start, 0

    @property
    def serial(self) -> int:
        """The next entry's serial number."""
        self.serial = serial = next(self._eid)
        return serial

    @serial.setter
    def serial(self, serial: int) -> None:
        self._eid = itertools.count(serial)

    def on_the_beat(self, time: float) -> float:
        """Return the time of the periodic round that `time` misses only by rounding, or else `time`."""
        for period in self._periods if time < math.inf else ():
            time = snap(time, round(time / period) * period)
        return time

    def schedule(self, event: Any, priority: Any = 1, delay: float = 0) -> None:
        """Schedule a SimPy event. Sums of delays do not drift off the rounds' times."""
        if type(event) is Initialize:
            process = event.callbacks[0].__self__  # type: ignore[attr-defined]
            if not isinstance(process, Life):
                process.agent = agent_of(self.active_process)
                self.has_unlisted_process |= self.active_process is None
            elif process.agent and not process.agent._talks:
                # `Handle` starts a default process itself, at once.
                return
        elif type(event) is Life and not event.ok:
            raise event._value
        if not delay >= 0:
            raise InputError(f"{self.culprit()} waits for {delay}: a delay must be a number, at least 0")
        self.count()
        self.post(max(self._now, self.on_the_beat(self._now + delay)), priority, event, None)

    def post(self, time: float, priority: float, action: Any, arguments: Any) -> None:
        """Queue a call of a function for an exact time."""
        heappush(self.queue, (time, priority, next(self._eid), action, arguments))

    def count(self) -> None:
        """Count a message or a wait, and stop an exchange that would never let the clock move on."""
        if self._now != self._instant:
            self._instant, self._at_this_instant = self._now, 0
        self._at_this_instant += 1
        if self._at_this_instant > self._most_at_once:
            raise AgentError(
                f"{self.culprit()} is in an endless exchange: there have been {self._most_at_once:,} "
                f"messages and waits at time {self._now:g}. Give the network a latency, or wait between them"
            )

    def move_to(self, time: float) -> None:
        """Move on to a time by which nothing is due, and count anew."""
        self._now, self._at_this_instant = time, 0

    def culprit(self) -> str:
        """Name the process that is acting."""
        if agent := agent_of(self.active_process):
            return repr(agent)
        return f"the process {self.active_process.name}" if self.active_process else "a process"

    def deliver(self, until: float) -> simpy.Event | None:
        """Deliver messages up to a time. Stop at a SimPy event, and return it without processing it."""
        queue = self.queue
        while queue and (entry := queue[0])[0] <= until:
            if entry[4] is None:
                return entry[3]
            self._now = heappop(queue)[0]
            entry[3](*entry[4])
        return None

    def step(self) -> None:
        """Deliver the next message, or process the next SimPy event."""
        if not self.queue:
            raise EmptySchedule
        self._now, _, _, event, arguments = heappop(self.queue)
        if arguments is not None:
            return event(*arguments)
        callbacks, event.callbacks = event.callbacks, None
        for callback in callbacks:
            callback(event)
        if not event.ok and not event.defused:
            # SimPy would raise a copy, which not every exception survives.
            raise event.value

    def keep_only(self, wanted: Callable[[Any], bool]) -> None:
        """Drop the entries that are not wanted."""
        self.queue[:] = sorted(filter(wanted, self.queue))
