"""The learner's process: a snapshot at time t, and its result installed at t + delay."""

from collections.abc import Callable
from typing import Any

from .clock import INSTALL, Clock
from .errors import AgentError, check_number
from .log.describe import plain
from .log.writer import Log
from .messages import Install
from .protocol import Mechanism, Update


class Learning:
    """Carries a mechanism's updates over the clock, while the old policy keeps selling.

    Attributes:
        ready: Policies that have arrived and wait for the next auction, so that none changes in mid-auction.
    """

    def __init__(self, mechanism: Mechanism, clock: Clock, log: Log, next_round: Callable[[], int]) -> None:
        self.ready: list[Any] = []
        self._mechanism, self._clock, self._log, self._next_round = mechanism, clock, log, next_round
        clock.handlers[Install] = self._arrive

    def before_round(self, round: int) -> None:
        """Install what has arrived, and take a snapshot if one is due."""
        self.install()
        if round >= self._mechanism.next_update:
            clock, name = self._clock, type(self._mechanism).__name__
            delay = check_number(f"{name}'s delay", self._mechanism.delay, low=0)
            self._log.add_update(clock.now, round, "snapshot", "seller", "learner", {})
            update = self._mechanism.learn()
            if not isinstance(update, Update):
                raise AgentError(f"{name}.learn must return an Update, and did not before round {round}")
            due = clock.on_the_beat(clock.now + delay)
            # The detail is copied now: by the time that it is logged, its arrays may have changed.
            message = Install(update.policy, plain(update.detail))
            if due > clock.now:
                clock.post(due, INSTALL, message)
            else:
                self._arrive(message)
                self.install()

    def install(self) -> None:
        """Hand the waiting policies to the mechanism."""
        while self.ready:
            self._mechanism.install(self.ready.pop(0))

    def _arrive(self, message: Install) -> None:
        self._log.add_update(
            self._clock.now, self._next_round(), "install", "learner", "seller", message.detail
        )
        self.ready.append(message.policy)
