"""When a run can take the loop in place of messages, and whether that loop is compiled."""

import contextlib
import functools
import logging
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from ..log.writer import Log
from ..model.errors import InputError
from ..model.markers import CannotCompile
from .agents import Agents
from .kin import with_their_kin
from .loop import Loop, Stretch, Turns
from .overlap import Overlap
from .probe import Probes
from .slow_agents import SlowAgents
from .venue import Venue

if TYPE_CHECKING:
    from ..compiler.mirror import Mirror

ENGINES = ("auto", "eager", "compiled", "messages")

WORTH_COMPILING = 300_000
"""Compiling pays once a run's `work_of` reaches this, and `_WORK_A_BIDDER` more for each bidder."""

_WORK_A_BIDDER, _EXCHANGES = 5, 10
_FEW_BIDDERS = 8
_LONG = 10 * WORTH_COMPILING


def work_of(rounds: int, bidders: int) -> int:
    """Return the size of a run in bids: a round itself costs about as much as four."""
    return rounds * (bidders + 4)


def check_engine(engine: str) -> None:
    """Refuse a name that is not an engine's."""
    if engine not in ENGINES:
        raise InputError(f"engine is {engine!r}: it must be one of {', '.join(ENGINES)}")


def _need_for_messages(agents: Agents, venues: list[Venue]) -> str | None:
    """Return why the loop would not give what the messages do, if it would not."""
    for bidder in agents.talkers[:1]:
        return f"{type(agents.bidders[bidder]).__name__} has a process of its own"
    for venue in venues:
        if venue.seller_talks or venue.market_talks:
            talker = venue.seller if venue.seller_talks else venue.market
            return f"{type(talker).__name__} has a process of its own"
        if not venue.legs.can_take:
            return "the bidders change from round to round, and their routes differ"
        if venue.format.repeats and not all(each.legs.is_instant for each in venues):
            return (
                f"{type(venue.seller.mechanism).__name__} exchanges many messages in a round, which take time"
            )
    return None


def _may_interleave(agents: Agents, venues: list[Venue]) -> bool:
    """Return whether the order of different rounds' or bidders' messages can matter as a rule."""
    if all(venue.legs.is_instant for venue in venues):
        return False
    return len(venues) > 1 or bool(venues[0].facts.crowd or venues[0].overlap() or agents.share_state)


class Shortcut:
    """Runs stretches of rounds in the loop, where it can.

    Attributes:
        is_open: Whether the loop can be used.
        reason: Why the run is compiled, or is not.
        rounds: How many rounds have run compiled.
        seconds: The wall time spent compiling.
        overlap: The loop, if it is one that keeps rounds under way between its stretches.
        is_worth_saving: False where a longer run, which would compile, could not use the state of this one.
    """

    def __init__(
        self,
        engine: str,
        agents: Agents,
        venues: list[Venue],
        probes: Probes,
        log: Log,
        horizon: int,
        until: bool,
    ) -> None:
        check_engine(engine)
        self._insists, self._agents, self._venues, self._log = engine == "compiled", agents, venues, log
        self._mirror: Mirror | None = None
        self.stretch, self.is_worth_saving = Stretch(), True
        self.overlap: Overlap | None = None
        self._probes, self.slow_classes, self._causes = probes, set[type](), list[str]()
        self._slow: SlowAgents | None = None
        work = work_of(horizon, min(log.layout.seats, 20) if log.layout.crowd else log.layout.seats)
        work *= _EXCHANGES if any(venue.format.repeats for venue in venues) else 1
        work += horizon * max(venue.format.extra_work for venue in venues)
        self._is_long = engine != "messages" and work >= _LONG
        self.rounds, self.seconds, self._wanted, self._code_ran = 0, 0.0, False, False
        self.reason = "every agent compiles" if engine in ("auto", "eager") else "it was asked for"
        obstacle = engine != "messages" and _need_for_messages(agents, venues)
        self.is_open = engine != "messages" and not obstacle
        if obstacle:
            self._give_up(obstacle)
        if not self.is_open:
            return
        self._loop: Loop | Turns | Overlap
        if _may_interleave(agents, venues):
            self._loop = self.overlap = Overlap(venues, agents, self.stretch)
        else:
            loops = [Loop(venue, agents, self.stretch) for venue in venues]
            self._loop = loops[0] if len(loops) == 1 else Turns(loops, self.stretch)
        if until:
            self._give_up("until is asked before every round; a process that calls stop() would compile")
        elif engine == "auto" and work < WORTH_COMPILING + _WORK_A_BIDDER * len(agents.bidders):
            self.reason, self.is_worth_saving = "the run is too short to repay compiling", not self.overlap
        else:
            self._wanted = True

    @property
    def is_compiled(self) -> bool:
        """Whether the loop is compiled."""
        return self._mirror is not None

    @property
    def state(self) -> tuple[Any, ...]:
        """What a checkpoint must keep."""
        if not self.overlap:
            return (self.rounds,)
        lanes = [(lane.flights, lane.recorded) for lane in self.overlap.lanes]
        return self.rounds, self.is_compiled, self.reason, vars(self.stretch), vars(self.overlap.heap), lanes

    @state.setter
    def state(self, state: tuple[Any, ...]) -> None:
        self.rounds, *rest = state
        if self.overlap:
            # Python and compiled code keep rounds under way in different forms.
            self._wanted, self.reason, stretch, heap, lanes = rest
            vars(self.stretch).update(stretch)
            vars(self.overlap.heap).update(heap)
            for lane, saved in zip(self.overlap.lanes, lanes, strict=True):
                lane.flights, lane.recorded = saved
            self.is_worth_saving = True

    def account(self, rounds: int) -> tuple[str, str]:
        """Return the engine that ran the first `rounds` rounds, and why."""
        if not self.is_compiled:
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
        if self._wanted:
            if self.overlap:
                self.overlap.make_room(compiled=True)
            for venue in () if self.overlap else self._venues:
                venue.auction.spare = venue.auction.new_spare()
            self._compile()
        if self._is_long and (self._slow or not self.is_compiled):
            which = "Part of this run" if self.is_compiled else "This run"
            logging.getLogger("gavelsim").warning(
                "%s is ordinary Python, which is slow: %s", which, self.reason
            )

    def _compile(self, failure: CannotCompile | None = None) -> None:
        """Compile the loop, leaving to Python each class of agent that turns out not to compile."""
        started, self._mirror = time.perf_counter(), None
        from ..compiler import callbacks as callbacks
        from ..compiler.mirror import Mirror

        while not self._mirror and (not failure or self._leave_to_python(failure)):
            try:
                with self._standing_in():
                    self._mirror = Mirror(self._loop, "run", self._residents)
            except CannotCompile as reason:
                failure = reason
        self.seconds += time.perf_counter() - started

    @functools.cached_property
    def _has_many_bidders(self) -> bool:
        return len(self._agents.bidders) > _FEW_BIDDERS and not self._agents.share_state

    def _residents(self) -> list[Any]:
        """Return what would cost more to copy in and out than its rounds do. Bidders come first."""
        if self._mirror and self._has_many_bidders:  # A process may have given two of them one part.
            self._has_many_bidders = not self._agents.share_objects()
        auction = self._venues[0].auction
        flights = [flight for lane in (self.overlap.lanes if self.overlap else ()) for flight in lane.flights]
        scratch = flights or [venue.auction.spare for venue in self._venues]
        return [*auction.bidders, *auction.readers, *scratch] if self._has_many_bidders else scratch

    def _leave_to_python(self, failure: CannotCompile) -> bool:
        """Give the agents at fault stand-ins, and return True; or else give up compiling."""
        agents, under_way = self._agents, bool(self.overlap and self.stretch.opened)
        everyone = [
            *(each for seller in agents.sellers for each in (seller.market, seller.mechanism)),
            *agents.bidders,
        ]
        blamed = {
            cls for cls in set(map(type, everyone)) if cls.__name__ == failure.agent
        } - self.slow_classes
        if blamed and not self._insists and all(venue.format.bridged for venue in self._venues):
            self.slow_classes = with_their_kin(self.slow_classes | blamed, everyone)
            slow = SlowAgents(self.slow_classes, agents, self._venues, self._probes)
            # A call across costs about as much as two bids in Python.
            if slow.calls_a_round <= 3 + agents.facts[0].seats / 2 or under_way:
                self._slow, self._causes = slow, [*self._causes, str(failure)]
                names = " and ".join(sorted(cls.__name__ for cls in self.slow_classes))
                self.reason = f"the compiled loop calls {names} as Python, since {'; '.join(self._causes)}"
                return True
        self._insists |= under_way
        self._give_up("; ".join([*self._causes, str(failure)]))
        return False

    def _give_up(self, reason: str) -> None:
        if self._insists:
            raise InputError(f"the scenario cannot run on the compiled engine: {reason}")
        self._mirror, self.reason = None, reason

    def fetch(self, bidders: Collection[int] | None = None, method: str = "") -> None:
        """Bring some bidders up to date for Python to read and change; or all, only to be read."""
        if self._mirror and (bidders is None or self._has_many_bidders):
            self._mirror.fetch(bidders, method)
        if self._slow and bidders:
            self._slow.touch(bidders)

    def notice_python(self) -> None:
        """Say that users' code has run as Python, and may have changed a global that compiled code reads."""
        self._code_ran = True

    def run(self, first: int, stop: int, until: float) -> int:
        """Run rounds up to the time `until`, and return the next round to open."""
        log, stretch, ledger = self._log, self.stretch, self._log.ledger
        stretch.first, stretch.stop, stretch.until = first, stop, until
        while True:
            if not all(venue.auction.has_room(ledger.rounds) for venue in self._venues):
                log.flush_rounds()
            log.collect_series()
            stretch.is_blocked = False
            self._call()
            if not (self.overlap and stretch.is_blocked):
                break
            self.overlap.make_room(self.is_compiled)
        opened = stretch.opened if self.overlap else ledger.rounds
        self.rounds += (opened - first) * self.is_compiled
        return opened

    def catch_up(self, until: float) -> None:
        """Take the steps of rounds under way that fall before a time."""
        if self.overlap and self.overlap.heap.first() < until:
            self.run(self.stretch.opened, self.stretch.opened, until)

    def _standing_in(self) -> contextlib.AbstractContextManager[None]:
        return self._slow.standing_in() if self._slow else contextlib.nullcontext()

    def _call(self) -> None:
        while self._mirror:
            ran, self._code_ran = self._code_ran, False
            try:
                with self._standing_in():
                    return self._mirror.call(check_code=ran)
            except CannotCompile as failure:
                self._compile(failure)
        return self._loop.run()
