"""A run in progress: the clock, the market's process, and what users' processes can reach."""

import contextlib
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import simpy

from .arrivals import timetable
from .cast import Cast, make_probe, overrides
from .clerk import Clerk
from .clock import CLOSING, DELIVERY, OPENING, Clock
from .compiled_engine import CompiledEngine, obstacle, overlap, work_of
from .errors import GavelsimError, InputError, check_count
from .interventions import Watch
from .learning import Learning
from .ledger import Ledger
from .log.tables import TABLES, Layout
from .log.writer import Log
from .message_formats import engine_for
from .messages import Auction
from .network import Network, find_routes
from .origins import is_users
from .protocol import Market
from .randomness import Block
from .referee import Foul, Referee
from .round import Item, Values
from .window import Window

if TYPE_CHECKING:
    import pyarrow

    from .log.run import Run
    from .recording import Progress, Recording
    from .scenario import Scenario


class Simulation:
    """The agents on their clock. Each of a scenario's `processes` is called with this object.

    Attributes:
        env: The SimPy environment.
        round: The next round to open.
        horizon: How many rounds the run has.
    """

    recording: "Recording"

    def __init__(self, scenario: "Scenario", horizon: int, seed: int, detail: range, engine: str) -> None:
        self.cast = cast = Cast(scenario.market, scenario.mechanism, *scenario.roster(), seed)
        if cast.facts.rounds is not None and horizon > cast.facts.rounds:
            raise InputError(
                f"{type(cast.market).__name__} has only {cast.facts.rounds:,} rounds, not {horizon:,}"
            )
        self.round, self.horizon, self.seed = 0, horizon, seed
        self.block = Block.holding(0, seed)
        cast.market.draw(self.block)
        self.timetable = timetable(scenario.arrivals, cast.market, self.block)
        period = self.timetable.period
        self.network = network = Network(find_routes(scenario.network, cast.seat_names), scenario.deadline)
        if (cast.facts.sequential or cast.mechanism.sequential) and (why := overlap(network, period)):
            needs = type(cast.mechanism if cast.mechanism.sequential else cast.market).__name__
            raise InputError(f"{needs} needs each round to close before the next opens, but {why}")
        network.draw(self.block)
        self.env = Clock(min(0.0, self.timetable.time(0, 0)), period)
        probe, logged, by_bidder = make_probe(cast)
        self.referee = Referee(cast.facts.allocations)
        self.ledger = Ledger(cast.facts, scenario.discount, len(logged))
        self.ledger.horizon = horizon
        layout = Layout(
            cast.facts, logged, by_bidder, not network.is_instant, overrides(cast.market, Market, "settle")
        )
        self.log = Log(cast, layout, self.ledger, detail, horizon)
        self.clerk = Clerk(self.ledger, self.log, cast)
        self.learning = Learning(cast.mechanism, self.env, self.log, lambda: self.round)
        self.messages = engine_for(cast)(cast, self.env, network, self.referee, probe, self.clerk, seed)
        window = Window(cast, self.timetable, network, self.referee, probe, self.ledger, self.log.sheet)
        work = work_of(horizon, 2 if cast.facts.crowd else cast.facts.seats)
        self.compiled = CompiledEngine(engine, obstacle(cast, network, period), work, window, self.log)
        self._target, self._disturbed, self._in_window = 0, False, False
        self._hold = False
        self._held: Auction | None = None
        self._watch: Watch | None = None
        self._log_plan()
        self.env.process(self._open_rounds())
        for process in scenario.processes:
            events = process(self)
            if not isinstance(events, Generator):
                raise InputError(
                    f"the process {getattr(process, '__name__', process)} must yield SimPy events"
                )
            self.env.process(events)

    @property
    def market(self) -> Any:
        """This run's market. A change to it holds from the next round to open."""
        return self.cast.market

    @property
    def mechanism(self) -> Any:
        """This run's mechanism."""
        return self.cast.mechanism

    @property
    def bidders(self) -> tuple[Any, ...]:
        """This run's bidders."""
        return self.cast.bidders

    def bidder(self, name: str) -> Any:
        """Return the bidder with this name."""
        if name not in self.cast.seat_names:
            raise InputError(
                f"there is no bidder {name!r}; the bidders are {', '.join(self.cast.seat_names[:20])}"
            )
        return self.bidders[self.cast.seat_names.index(name)]

    def note(self, text: str, **detail: Any) -> None:
        """Put a note among the log's events."""
        self.log.add_update(self.env.now, self.round, "note", "process", "log", {"text": text, **detail})

    def advance(self, rounds: int) -> None:
        """Run the clock until `rounds` rounds have opened in all, and the next is about to."""
        self.run_to(check_count("rounds", rounds, high=self.horizon))
        self._watch = Watch(self.cast)

    def run_to(self, rounds: int) -> None:
        """`advance`, for a caller that will change no agent before the next call."""
        self._target = rounds
        with self._explaining():
            self._run_clock()

    def open_round(self) -> tuple[Item, Values]:
        """Open the next round on the message engine, and stop before any bidder is called."""
        if self.compiled.active or self.round == self.horizon:
            raise InputError('open_round needs engine="messages", and a round that is still to come')
        self.run_to(self.round)
        self._hold = True
        with self._explaining():
            self.env.step()
        self._hold = False
        assert self._held is not None
        return self._held.item, self._held.values

    def attach(self, name: str, table: "pyarrow.Table") -> None:
        """Keep a table of your own with the log."""
        if not name.isidentifier() or name in TABLES:
            raise InputError(f"a table cannot be named {name!r}: use a plain name that the log does not")
        self.log.store.replace(name, table)
        if self.log.store.lasts:
            with self.recording.guarded():
                self.recording.commit(checkpoint=True)

    def finish(self, progress: "Progress | None" = None) -> "Run":
        """Run the remaining rounds, and return the results."""
        return self.recording.finish(progress)

    def drain(self) -> None:
        """Deliver the messages of the last rounds. Nothing else happens after the horizon."""
        self.env.keep_only(DELIVERY, CLOSING)
        with self._explaining():
            while self.env.queue:
                self.env.step()
            self.learning.install()

    def _run_clock(self) -> None:
        self._notice_changes()
        if self._held:
            auction, self._held = self._held, None
            self.messages.call(auction)
        step, deliver = self.env.step, self.env.deliver
        while True:
            if deliver() == OPENING:
                if self.round >= self._target:
                    return
                step()
                continue
            if not self.messages.open_auctions:
                self.learning.install()
            self._watch = Watch(self.cast)
            step()
            self._notice_changes()

    def _notice_changes(self) -> None:
        """Make what a user has just changed hold at once, in the drawn block and in compiled code."""
        watch, self._watch, self._disturbed = self._watch, None, True
        if watch:
            watch.check()
            if watch.market_changed():
                self.market.draw(self.block)

    def _open_rounds(self) -> Generator[simpy.Event, None, None]:
        """The market's process."""
        env, timetable, learning, mechanism = self.env, self.timetable, self.learning, self.mechanism
        started = False
        while True:
            time = timetable.time(self.round, self.round - self.block.start)
            if not started or self.round >= self._target or not env.skip_to(time):
                yield env.opening(time)
            round, started = self.round, True
            if round == self.block.stop:
                self.draw(Block.holding(round, self.seed, self.compiled.active))
            if learning.ready or round >= mechanism.next_update:
                self.messages.round, self._disturbed = round, True
                learning.before_round(round)
            if self.compiled.active and self.clerk.next_round == round and self._run_window():
                continue
            row = round - self.block.start
            auction = self.messages.open(round, row, time, timetable.time(round + 1, row + 1))
            self.round += 1
            if self._hold:
                self._held = auction
            else:
                self.messages.call(auction)

    def draw(self, block: Block) -> None:
        """Draw everything for a block of rounds."""
        self.block = block
        self.market.draw(block)
        self._disturbed |= is_users(type(self.market).__module__)
        self.timetable.draw(block, self.market)
        self.network.draw(block)

    def _run_window(self) -> bool:
        """Run rounds as compiled code, and return whether any could be."""
        self.clerk.flush()
        first, disturbed, self._disturbed, self._in_window = self.round, self._disturbed, False, True
        self.round = self.compiled.run(first, self._target, self.env.peek(), self.block, disturbed)
        self.clerk.next_round, self._in_window = self.round, False
        return self.round > first

    def _log_plan(self) -> None:
        if self.cast.plan is not None:
            for name in self.cast.seat_names:
                self.log.add_update(self.env.now, 0, "table", name, "seller", {})
            self.log.add_update(self.env.now, 0, "plan", "learner", "seller", self.cast.plan)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        """Say in which round an error stopped the run, and who broke a rule."""
        try:
            yield
        except Exception as caught:
            # SimPy raises a copy of a process's exception, with the original as its cause.
            error = caught.__cause__ if type(caught.__cause__) is type(caught) else caught
            assert error is not None
            round = self.compiled.window.round if self._in_window else self.messages.round
            if isinstance(error, Foul):
                raise self.referee.verdict(self.cast, round) from None
            if not isinstance(error, GavelsimError | OSError):
                advice = "; the message engine would show the line" if self._in_window else ""
                error.add_note(f"This stopped the run at round {max(round, self.ledger.rounds)}{advice}.")
            raise error from error.__cause__
