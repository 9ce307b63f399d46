"""Put a run together, and move its clock: events and messages in order, and then the next round to open."""

import contextlib
import itertools
import math
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import simpy
from simpy.events import Condition

from ..code.origins import is_users
from ..log.buffer import LogBuffer
from ..log.ledger import Ledger
from ..log.tables import Layout
from ..log.writer import Log
from ..model.agents import Market, overrides
from ..model.errors import AgentError, GavelsimError, InputError
from ..model.network import Network
from ..model.rules import Violation
from ..model.setup import Setup
from .agents import Agents
from .auction import Alarm, Auction
from .clock import DELIVERY, INSTALL, Clock, agent_of
from .global_draws import GlobalDraws
from .handles import BidderHandle
from .interventions import Interventions
from .learning import Learning
from .mailbox import Handle
from .pending import Pending
from .probe import Probes
from .processes import Processes
from .shortcut import Shortcut
from .statements import Statements
from .venue import Venue

MAX_LAST_EVENTS = 1_000_000
"""How many events may pass with no round due, while the run waits for a user's process."""


def _waiters(event: simpy.Event) -> list[tuple[Any, Handle | None]]:
    """Return the callbacks of an event that wake a process, each with that process's agent."""
    owners = [(callback, getattr(callback, "__self__", None)) for callback in event.callbacks]
    return [
        (callback, agent_of(getattr(owner, "process", owner)))
        for callback, owner in owners
        if not isinstance(owner, Condition)
    ]


class Scheduler:
    """All the parts of a run in progress.

    Args:
        told: The horizon that bidders are told, which stays the same if the run is extended.

    Attributes:
        planned: How many rounds were asked for.
        horizon: How many the run has, which is fewer once it is stopped.
        stopped: Why it was.
        until: Asked before each round whether the run should end.
    """

    def __init__(self, setup: Setup, rounds: int, seed: int, detail: range, engine: str, told: int) -> None:
        self.draws = GlobalDraws(setup, seed)
        with self.draws.lent():
            self._assemble(setup, rounds, seed, detail, engine, told)

    def _assemble(self, setup: Setup, rounds: int, seed: int, detail: range, engine: str, told: int) -> None:
        self.planned = self.horizon = rounds
        self.seed = seed
        self.stopped: str | None = None
        self.until: Callable[[], bool] | None = None
        self.agents = agents = Agents(setup, seed, told)
        if self.draws.may_be_used:
            agents.share_state = True
        self.network = Network(setup.network, agents.seller_names, setup.roster()[1], seed, agents.population)
        self.venues = venues = [Venue(agents, number, self.network) for number in range(len(agents.sellers))]
        if rounds > (available := sum(venue.timetable.available for venue in venues)):
            limited = venues[0].facts.rounds == available
            source = f"{type(venues[0].market).__name__} has" if limited else "the arrivals and markets have"
            raise InputError(f"{source} only {available:,} rounds, not {rounds:,}")
        start = min(0.0, *(venue.timetable.time(0) for venue in venues))
        periods = sorted({venue.timetable.period for venue in venues} - {0.0})
        self.env = Clock(start, periods, len(venues) + agents.population)
        probes = Probes(agents, keeps_rounds=bool(range(detail.start, min(detail.stop, rounds))))
        self.log = self._make_log(probes, setup.discount, detail)
        self.shortcut = Shortcut(engine, agents, venues, probes, self.log, rounds, setup.until is not None)
        self.processes = Processes(agents, venues, self.env, self.network, self.log, self.stop)
        self.learning = Learning(self.processes, self.shortcut)
        self.interventions = Interventions(agents, venues, self.shortcut, self.learning)
        self.statements = Statements(self.processes, self.shortcut)
        for seller, plan in agents.plans.items():
            self.learning.log_plan(seller, 0, plan)

    def _make_log(self, probes: Probes, discount: float, detail: range) -> Log:
        agents, venues = self.agents, self.venues
        talks = bool(agents.talkers) or any(venue.seller_talks or venue.market_talks for venue in venues)
        layout = Layout(
            agents.facts[0],
            agents.seller_names,
            seats=max(facts.seats for facts in agents.facts),
            crowd=any(facts.crowd for facts in agents.facts),
            logged=probes.logged,
            by_round=probes.by_round,
            by_seat=probes.by_seat,
            delayed=talks or not all(venue.legs.is_instant for venue in venues),
            talks=talks,
            settles=any(overrides(venue.market, Market, "settle") for venue in venues),
            format_bytes=max(venue.format.bytes_a_round for venue in venues),
        )
        ledger = Ledger(len(venues), agents.population, layout.crowd, discount, len(probes.logged))
        buffer = LogBuffer(layout, [venue.format for venue in venues], detail, self.horizon)
        alarm = Alarm(len(agents.bidders) if agents.learners else 0)
        for venue in venues:
            venue.auction = Auction(agents, venue, probes, ledger, buffer, alarm)
        return Log(layout, ledger, buffer, agents.who, agents.annotate)

    @property
    def round(self) -> int:
        """The next round to open."""
        return self.processes.opened

    def stop(self, reason: str) -> None:
        """Open no more rounds."""
        if self.round < self.horizon:
            self.horizon, self.stopped = self.round, reason

    def run_to(self, rounds: int, time: float = math.inf) -> None:
        """Run the clock to the next opening after `rounds` rounds in all, or to the first from `time` on."""
        with self._explaining():
            self.interventions.end()
            while (venue := self._next_to_open(rounds)) and self.env.now < time:
                self._open(venue, rounds, time)
            if self.round < self.horizon:
                self.statements.before_change(self.env.now)
        self.interventions.fetch()

    def open_round(self) -> Pending:
        """Open the next round on messages, and stop before its seller hears of it."""
        with self._explaining():
            self.interventions.end()
            if venue := self._next_to_open(self.horizon):
                self._prepare(venue)
                pending, seller = self._open_on_messages(venue), self.processes.sellers[venue.number]
                self.env.post(self.env.now, DELIVERY, seller._announced, (pending.sale.round,))
                return pending
        raise InputError("the run has no more rounds to open")

    def _next_to_open(self, target: int) -> Venue | None:
        """Run the clock up to the next opening. Return whose it is, if the run goes on to it."""
        env, venues = self.env, self.venues
        for events in itertools.count():
            venue = min(venues, key=Venue.next_opening) if len(venues) > 1 else venues[0]
            time = venue.next_opening()
            if time == math.inf:
                time = self._without_an_opening(target)
                if events > MAX_LAST_EVENTS and time == math.inf:
                    break
            if (event := env.deliver(time)) is not None:
                self.shortcut.catch_up(env.peek())
                self._process(event)
            elif time < math.inf:
                if self.shortcut.overlap:
                    self.shortcut.catch_up(math.nextafter(time, math.inf))
                env.move_to(time)
                round = self.processes.opened
                if self.until and round < min(target, self.horizon) and self.until():
                    self.stop("its condition was met")
                return venue if round < target and round < self.horizon else None
            elif self.round < self.horizon:
                break
        raise AgentError(
            f"no market announces round {self.round:,}: its process has ended, or waits for ever"
        )

    def _without_an_opening(self, target: int) -> float:
        """Return how far to run the clock while no round is due."""
        timetables = [venue.timetable for venue in self.venues]
        has_more = any(each.next_time() < math.inf for each in timetables)
        if self.round < min(target, self.horizon):
            if not has_more:
                raise InputError(f"the arrivals end after {self.round:,} rounds, not {self.horizon:,}")
            return math.inf
        times = [] if has_more else [each.time(each.opened - each.first) for each in timetables]
        return max([self.env.now, *filter(math.isfinite, times)])

    def _process(self, event: simpy.Event) -> None:
        """Process a SimPy event. Unless it wakes only bidders, it may change any agent."""
        if all(type(agent) is BidderHandle for _, agent in _waiters(event)):
            return self.env.step()
        self.learning.install()
        self.statements.before_change(self.env.peek())
        self.interventions.begin()
        self.env.step()
        return self.interventions.end()

    def _prepare(self, venue: Venue) -> None:
        self.processes.round = self.shortcut.stretch.round = round = self.processes.opened
        if venue.timetable.opened == venue.timetable.stop:
            venue.draw(venue.timetable.opened)
            if is_users(type(venue.market).__module__):
                self.shortcut.notice_python()
        self.statements.before_round(round, self.env.now)
        self.learning.before_round(round, venue.number)

    def _open(self, venue: Venue, target: int, pause: float) -> None:
        self._prepare(venue)
        processes, first = self.processes, self.processes.opened
        if self.shortcut.is_open and not processes.pending:
            stop = first + 1 if self.until or self.learning.ready else min(target, self.horizon)
            processes.opened = self.shortcut.run(
                first, stop, min(self.env.peek(), self.statements.due, pause)
            )
        if processes.opened == first:
            self._open_on_messages(venue)
            processes.sellers[venue.number]._announced(first)

    def _open_on_messages(self, venue: Venue) -> Pending:
        pending = self.processes.open(venue)
        if self.shortcut.is_compiled:
            self.shortcut.fetch(pending.sale.bidders)
        return pending

    def drain(self) -> None:
        """Let the last rounds finish. After the horizon, only agents act, and no update is installed."""
        env, processes = self.env, self.processes
        env.keep_only(lambda entry: entry[1] != INSTALL)
        with self._explaining():
            self.shortcut.catch_up(math.inf)
            while unfinished := [each for each in processes.pending.values() if each.in_flight]:
                for pending in unfinished:
                    self._finish(pending)
            self._await_late_bids()
            processes.record(grace=-1)
            self.learning.install(seller=0)
            self.statements.take(self.round, self.log.ledger.latest[0])
        self.interventions.fetch()

    def _finish(self, pending: Pending) -> None:
        env, events, deadline = self.env, 0, pending.deadline
        while pending.in_flight:
            # A busy round may take any number of events to reach the deadline that it has.
            events += self.log.layout.talks and pending.exchange.is_open and not env.now < deadline < math.inf
            if not env.queue or events > MAX_LAST_EVENTS:
                raise AgentError(f"the run cannot end: {self.processes.why_open(pending)}")
            self._step_agents()

    def _await_late_bids(self) -> None:
        """Give a process that is silent in the last rounds as long again as they were open."""
        env, waiting = self.env, [each for each in self.processes.pending.values() if each.silent]
        end = 2 * env.now - min((each.sale.item.time for each in waiting[-1:]), default=env.now)
        for pending in waiting:
            while pending.in_flight or (pending.silent and env.peek() <= end):
                self._step_agents()

    def _step_agents(self) -> None:
        *_, event, arguments = self.env.queue[0]
        for callback, agent in _waiters(event) if arguments is None else ():
            if not agent:
                event.callbacks.remove(callback)
        self.env.step()

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        """Say in which round an error stopped the run, and who broke a rule."""
        try:
            with self.draws.lent():
                yield
        except Exception as error:
            round = max(self.processes.round, self.log.ledger.rounds)
            round = self.shortcut.stretch.round if self.shortcut.overlap else round
            if isinstance(error, Violation):
                raise self._verdict(round) from None
            if not isinstance(error, GavelsimError | OSError):
                place = f", in {self.env.culprit()}" if self.env.active_process else ""
                compiled = (
                    self.shortcut.is_compiled and traceback.extract_tb(error.__traceback__)[-1].name == "call"
                )
                advice = "; the message engine would show the line" if compiled else ""
                error.add_note(f"This stopped the run at round {round}{place}{advice}.")
            raise

    def _verdict(self, round: int) -> AgentError:
        venue = next(venue for venue in self.venues if venue.format.rules.broken)
        rules, seller = venue.format.rules, "the seller" if venue.name == "seller" else venue.name
        name = self.agents.names[rules.bidder]
        return AgentError(
            rules.verdict(
                venue.format.charges,
                round=round,
                name=name,
                bidder=f"{name} ({type(self.agents.strategy(rules.bidder)).__name__})",
                mechanism=f"{seller}'s {type(venue.seller.mechanism).__name__}",
                market=f"the market {type(venue.market).__name__}",
            )
        )
