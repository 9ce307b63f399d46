"""An agent's place on the clock: its name, its process and its mailbox."""

import functools
import math
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import simpy
from simpy.events import NORMAL, URGENT, Condition, ProcessGenerator

from ..model.errors import AgentError
from ..model.messages import Notice
from .clock import Life

if TYPE_CHECKING:
    from .processes import Processes

MAX_UNREAD, MAX_NOTICES = 10_000, 1_000
"""The most messages of one kind that may lie unread in a mailbox, and the most of a kind of `Notice`."""

_new = object.__new__


class Receive(simpy.Event):
    """The arrival of a message. It takes one only while a process is waiting for it."""

    _ok = True
    kinds: tuple[type, ...]


class _Rearming(list[Any]):
    """The callbacks of a `Receive` that nobody was waiting for. It listens again if somebody starts to."""

    def __init__(self, listen: Callable[[], None]) -> None:
        self._listen = listen

    def append(self, callback: Any) -> None:
        super().append(callback)
        self._listen()


def _is_awaited(event: simpy.Event) -> bool:
    for callback in event.callbacks:
        waiter = getattr(callback, "__self__", None)
        if not isinstance(waiter, Condition):
            return True
        if waiter is not event and not waiter.triggered and _is_awaited(waiter):
            return True
    return False


class Handle:
    """What a process knows as `me`.

    Attributes:
        name: The agent's name, to which others send.
        env: The SimPy environment.
        sender: Who sent the message that was received last.
    """

    def __init__(self, processes: "Processes", name: str, node: int, agent: Any, talks: bool) -> None:
        self.name, self.env, self.sender = name, processes.env, ""
        self._processes, self._node, self._agent, self._talks = processes, node, agent, talks
        self._waiting: list[Receive] = []
        self._unread: dict[type, deque[tuple[int, str, Any]]] = {}
        self._ignored: tuple[type, ...] = ()
        self._arrivals, self._wakes_at_once = 0, True
        self._steady: Receive | None = None
        self._steady_kinds: tuple[type, ...] = ()

    def __repr__(self) -> str:
        return f"{self.name} ({type(self._agent).__name__})"

    @property
    def now(self) -> float:
        """The time on the clock."""
        return self.env._now

    def until(self, time: float) -> simpy.Event:
        """Return an event for a time on the clock, or for now if that has passed."""
        if not time < math.inf:
            raise AgentError(
                f"{self!r} waits until {time}: for a call to have a deadline, give its seller one"
            )
        event = self.env.event()
        event._ok, event._value = True, None
        self.env.count()
        self.env.post(max(self.env._now, self.env.on_the_beat(time)), 1, event, None)
        return event

    def send(self, name: str, message: Any) -> None:
        """Send a copy of a dataclass across the network, with its latency and loss, and log it."""
        self._processes.post.send(self, name, message)

    def is_reliable(self, name: str) -> bool:
        """Return whether messages to and from an agent all arrive, and in the order sent."""
        return self._processes.post.is_reliable(self, name)

    def receive(self, *kinds: type) -> simpy.Event:
        """Return an event for the next message of these classes, or of any. Its value is the message.

        If it loses a race, as in `me.receive(Call) | me.env.timeout(1)`, it takes no message.
        """
        if self._steady is not None:
            return self._steady
        for kind in kinds:
            if not isinstance(kind, type):
                raise AgentError(f"{self!r} waits for {kind!r}: name classes, as in me.receive(Call, Result)")
        event = _new(Receive)
        event.env, event.callbacks, event.kinds = self.env, [], kinds or (object,)
        if self._waiting or self._unread or self._ignored:
            self._listen(event)
        else:
            self._waiting.append(event)
        return event

    def stop(self, reason: str = "") -> None:
        """End the run: no more rounds open."""
        self._processes.stop(reason or f"by {self.name}")

    def _live(self, generator: ProcessGenerator) -> None:
        life: Any = Life(self.env, generator, self)
        self._life = life
        self._resume = life._resume if self._wakes_at_once else None
        if not self._talks:
            life._resume(life.target)
            if self._waiting:
                # A default process always waits for the same kinds, so one event serves it for good.
                self._steady, self._go_on = self._waiting.pop(), generator.send
                self._steady_kinds = self._steady.kinds

    def _listen(self, event: Receive) -> None:
        for kind in self._ignored:
            if issubclass(kind, event.kinds):
                raise self._overflow(kind, MAX_NOTICES)
        if self._waiting:
            self._set_aside()
        if event not in self._waiting:
            self._waiting.append(event)
        for kind in self._unread:
            if issubclass(kind, event.kinds):
                # Only once the process has yielded can we tell whether it waits for this.
                return self.env.post(self.env._now, URGENT, self._read, ())

    def _set_aside(self) -> None:
        """Stop listening with the events that nobody is waiting for."""
        for event in [each for each in self._waiting if not each.callbacks]:
            self._waiting.remove(event)
            event.callbacks = _Rearming(functools.partial(self._listen, event))

    def _read(self) -> None:
        """Give a waiting process the oldest message that it wants."""
        self._set_aside()
        offers = [
            (queue, each)
            for each in filter(_is_awaited, self._waiting)
            for kind, queue in self._unread.items()
            if issubclass(kind, each.kinds)
        ]
        if offers:
            queue, event = min(offers, key=lambda offer: offer[0][0][0])
            _, self.sender, message = queue.popleft()
            if not queue:
                del self._unread[type(message)]
            self._waiting.remove(event)
            self._wake(event, message)
            if len(offers) > 1:
                # The rest must wait until any race that this has won is over.
                self.env.post(self.env._now, NORMAL, self._read, ())

    def _put(self, sender: str, message: Any) -> None:
        """Take a message that has arrived."""
        if isinstance(message, self._steady_kinds):
            self.sender, self.env._active_proc = sender, self._life
            self._go_on(message)
            self.env._active_proc = None
            return None
        waiting = self._waiting
        for event in waiting:
            if isinstance(message, event.kinds) and (callbacks := event.callbacks):
                if len(callbacks) == 1 and callbacks[0] == self._resume:
                    # By far the commonest case, so it is spelled out.
                    self.sender, event._value, event.callbacks = sender, message, None  # type: ignore[assignment]
                    waiting.remove(event)
                    return callbacks[0](event)
                if _is_awaited(event):
                    self.sender = sender
                    waiting.remove(event)
                    return self._wake(event, message)
        kind = type(message)
        if kind in self._ignored:
            return None
        self._set_aside()
        self._arrivals += 1
        queue = self._unread.setdefault(kind, deque())
        queue.append((self._arrivals, sender, message))
        if isinstance(message, Notice) and len(queue) > MAX_NOTICES:
            # Harmless, unless the process asks for one after all.
            self._ignored += (kind,)
            del self._unread[kind]
        elif len(queue) > MAX_UNREAD:
            raise self._overflow(kind, MAX_UNREAD)
        return None

    def _wake(self, event: simpy.Event, value: Any) -> None:
        if not self._wakes_at_once:
            event.succeed(value)
            return
        event._value = value
        callbacks, event.callbacks = event.callbacks, None  # type: ignore[assignment]
        for callback in callbacks:
            callback(event)

    def _overflow(self, kind: type, limit: int) -> AgentError:
        ended = "" if self._life.is_alive else "has ended, and "
        return AgentError(
            f"{self!r} has left more than {limit:,} {kind.__name__} messages unread: its process {ended}must "
            f"take them as they come, with me.receive({kind.__name__})"
        )
