"""When a run can take the loop in place of messages, and whether that loop is compiled."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..log.writer import Log
from ..model.errors import InputError
from ..model.markers import CannotCompile
from .agents import Agents
from .loop import Loop, Stretch, Turns
from .venue import Venue

if TYPE_CHECKING:
    from ..compiler.mirror import Mirror

ENGINES = ("auto", "eager", "compiled", "messages")

WORTH_COMPILING = 300_000
"""Compiling pays once a run's `work_of` reaches this, and `_WORK_A_BIDDER` more for each bidder."""

_WORK_A_BIDDER = 5
_FEW_BIDDERS = 256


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
        if venue.legs.is_instant:
            continue
        if len(venues) > 1:
            return "there are several sellers, whose auctions take time"
        if venue.format.repeats:
            return f"{type(venue.seller.mechanism).__name__}'s exchanges of messages take time"
        if venue.facts.crowd:
            return "the bidders change from round to round, and their messages take time"
        if agents.share_state:
            return "agents share an object, which their messages may reach in any order"
        return venue.overlap()
    return None


class Shortcut:
    """Runs stretches of rounds in the loop, where it can.

    Attributes:
        is_open: Whether the loop can be used.
        reason: Why the run is compiled, or is not.
        rounds: How many rounds have run compiled.
        seconds: The wall time spent compiling.
    """

    def __init__(
        self, engine: str, agents: Agents, venues: list[Venue], log: Log, horizon: int, until: bool
    ) -> None:
        check_engine(engine)
        self._insists, self._agents, self._venues, self._log = engine == "compiled", agents, venues, log
        self._mirror: Mirror | None = None
        self.rounds, self.seconds, self._wanted, self._code_ran = 0, 0.0, False, False
        self.reason = "every agent compiles" if engine in ("auto", "eager") else "it was asked for"
        obstacle = engine != "messages" and _need_for_messages(agents, venues)
        self.is_open = engine != "messages" and not obstacle
        if obstacle:
            self._give_up(obstacle)
        if not self.is_open:
            return
        self._stretch = Stretch()
        loops = [Loop(venue, agents, self._stretch) for venue in venues]
        self._loop = loops[0] if len(loops) == 1 else Turns(loops, self._stretch)
        work = work_of(horizon, min(log.layout.seats, 20) if log.layout.crowd else log.layout.seats)
        for venue in [venue for venue in venues if venue.format.repeats][:1]:
            name = type(venue.seller.mechanism).__name__
            return self._give_up(f"{name} exchanges several messages with each bidder in a round")
        if until:
            self._give_up("until is asked before every round; a process that calls stop() would compile")
        elif engine == "auto" and work < WORTH_COMPILING + _WORK_A_BIDDER * len(agents.bidders):
            self.reason = "the run is too short to repay compiling"
        else:
            self._wanted = True

    @property
    def is_compiled(self) -> bool:
        """Whether the loop is compiled."""
        return self._mirror is not None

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
        if not self._wanted:
            return
        started, agents = time.perf_counter(), self._agents
        from ..compiler.mirror import Mirror

        for venue in self._venues:
            venue.auction.prepare_spare()
        # Copying a large population in and out would cost more than its rounds do.
        many = len(agents.bidders) > _FEW_BIDDERS and not agents.share_state
        residents = (*agents.bidders, *self._venues[0].auction.readers) if many else ()
        try:
            self._mirror = Mirror(self._loop, "run", residents)
        except CannotCompile as reason:
            self._give_up(str(reason))
        self.seconds += time.perf_counter() - started

    def _give_up(self, reason: str) -> None:
        if self._insists:
            raise InputError(f"the scenario cannot run on the compiled engine: {reason}")
        self._mirror, self.reason = None, reason

    def fetch(self, bidders: Iterable[int] | None = None) -> None:
        """Bring some bidders, or all, up to date for Python to read and change."""
        if self._mirror:
            self._mirror.fetch(bidders)

    def notice_python(self) -> None:
        """Say that users' code has run as Python, and may have changed a global that compiled code reads."""
        self._code_ran = True

    def run(self, stop: int, until: float) -> int:
        """Run rounds that end before the time `until`, and return the next round to run."""
        log, stretch, ledger = self._log, self._stretch, self._log.ledger
        stretch.first, stretch.stop, stretch.until = ledger.rounds, stop, until
        if not all(venue.auction.has_room(ledger.rounds) for venue in self._venues):
            log.flush_rounds()
        log.collect_series()
        if self._mirror:
            try:
                ran, self._code_ran = self._code_ran, False
                self._mirror.call(check_code=ran)
                self.rounds += ledger.rounds - stretch.first
                return ledger.rounds
            except CannotCompile as reason:
                self._give_up(f"from round {stretch.first:,} on, {reason}")
        self._loop.run()
        return ledger.rounds
