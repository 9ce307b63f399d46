"""The compiled engine: when to use it, and how it moves the run forward between events."""

import time
from typing import TYPE_CHECKING

from .cast import Cast
from .compiler.markers import CannotCompile
from .errors import InputError
from .log.writer import Log
from .network import Network
from .randomness import Block, compiled_uniforms
from .window import Window

if TYPE_CHECKING:
    from .compiler.mirror import Mirror

ENGINES = ("auto", "eager", "compiled", "messages")

WORTH_COMPILING = 300_000
"""Compiling pays once a run's `work_of` reaches this."""


def work_of(rounds: int, bidders: int) -> int:
    """Return the size of a run in bids: a round itself costs about as much as four."""
    return rounds * (bidders + 4)


def check_engine(engine: str) -> None:
    """Refuse a name that is not an engine's."""
    if engine not in ENGINES:
        raise InputError(f"engine is {engine!r}: it must be one of {', '.join(ENGINES)}")


def obstacle(cast: Cast, network: Network, period: float | None) -> str | None:
    """Return the setting that needs real messages, if there is one."""
    if cast.runs_a_clock:
        return f"{type(cast.mechanism).__name__} exchanges several messages with each bidder in a round"
    if cast.facts.crowd and not network.is_instant:
        return "the bidders change from round to round, and their messages take time"
    if not network.is_instant and cast.shares_state():
        return "agents share an object, which their messages may reach in any order"
    return overlap(network, period)


def overlap(network: Network, period: float | None) -> str | None:
    """Return why an auction may still be open when the next one opens, if it may."""
    cause = "the deadline" if network.deadline is not None else "a round trip, with no deadline,"
    if period is None and network.longest_auction > 0:
        return "auctions may overlap, since they take time and rounds arrive at irregular times"
    if period is not None and network.longest_auction > period * (1 + 1e-15):
        return f"auctions may overlap, since {cause} can be longer than the period between rounds"
    return None


class CompiledEngine:
    """Runs windows of rounds as compiled code, where it can.

    Attributes:
        active: Whether it is in use.
        reason: Why it is, or is not.
        rounds: How many rounds it has run.
        seconds: The wall time spent compiling.
    """

    def __init__(self, engine: str, obstacle: str | None, work: int, window: Window, log: Log) -> None:
        check_engine(engine)
        self._insists, self._log, self.window = engine == "compiled", log, window
        self._mirror: Mirror | None = None
        self.rounds, self.seconds = 0, 0.0
        self.reason = "every agent compiles" if engine in ("auto", "eager") else "it was asked for"
        self._wanted = False
        if engine == "messages":
            return
        if obstacle:
            self._give_up(obstacle)
        elif engine == "auto" and work < WORTH_COMPILING:
            self.reason = "the run is too short to repay compiling"
        else:
            self._wanted = True

    @property
    def active(self) -> bool:
        """Whether the engine is in use."""
        return self._mirror is not None

    def account(self, rounds: int) -> tuple[str, str]:
        """Return the engine that ran the first `rounds` rounds, and why."""
        if not self.active:
            return "messages", self.reason
        if rounds == self.rounds:
            return "compiled", self.reason
        if not self.rounds:
            return "messages", "every round met another event or a straggling message"
        return (
            "compiled",
            f"{self.reason}; {rounds - self.rounds:,} rounds met another event, and ran on messages",
        )

    def prepare(self) -> None:
        """Compile, if this run should."""
        if not self._wanted:
            return
        started = time.perf_counter()
        from .compiler.mirror import Mirror

        try:
            self._mirror = Mirror(self.window, "run")
            compiled_uniforms()
        except CannotCompile as reason:
            self._give_up(str(reason))
        self.seconds += time.perf_counter() - started

    def _give_up(self, reason: str) -> None:
        if self._insists:
            raise InputError(f"the scenario cannot run on the compiled engine: {reason}")
        self._mirror, self.reason = None, reason

    def run(self, round: int, stop: int, until: float, block: Block, disturbed: bool) -> int:
        """Run rounds that end before the time `until`, and return the next round to run.

        Args:
            disturbed: Whether users' code has run as Python since the last call.
        """
        assert self._mirror is not None
        window, log, detail = self.window, self._log, self._log.detail
        window.recorder.active = round in detail
        limit = detail.start if round < detail.start else detail.stop if round in detail else stop
        window.round, window.stop, window.until = round, min(stop, block.stop, limit), until
        window.block_start = block.start
        if window.recorder.is_full():
            log.flush_sheet()
        if window.ledger.series_rows:
            log.collect_series()
        try:
            if disturbed:
                self._mirror.notice_code()
            self._mirror.call()
        except CannotCompile as reason:
            self._give_up(f"from round {round:,} on, {reason}")
        self.rounds += window.round - round
        return window.round
