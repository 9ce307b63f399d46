"""A user's handle on a run in progress."""

import math
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any

import simpy

from ..log.tables import is_simulated
from ..model.errors import InputError, check_count
from ..model.facts import Facts
from ..model.round import Item, Values
from ..model.seller import Seller
from ..model.setup import Setup
from .clock import Life
from .scheduler import Scheduler

if TYPE_CHECKING:
    import pyarrow

    from ..log.run import Run
    from ..saving.recording import Progress, Recording


class _Bidders(Sequence[Any]):
    """A run's bidders. Each is brought up to date as it is asked for."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._lend, self._numbers = scheduler.interventions.lend, range(len(scheduler.agents.bidders))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return (
            tuple(map(self._lend, self._numbers[index]))
            if isinstance(index, slice)
            else self._lend(self._numbers[index])
        )


class Simulation:
    """The agents on their clock. Each of a scenario's `processes` is called with this object."""

    def __init__(self, scheduler: Scheduler, recording: "Recording", setup: Setup) -> None:
        self._scheduler, self._recording = scheduler, recording
        if until := setup.until:
            scheduler.until = lambda: until(self)
        for process in setup.processes:
            events = process(self)
            if not isinstance(events, Generator):
                raise InputError(
                    f"the process {getattr(process, '__name__', process)} must yield SimPy events"
                )
            Life(scheduler.env, events, None)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise InputError(
                f"a simulation's {name} cannot be set: change its market, its mechanism or a bidder"
            )
        super().__setattr__(name, value)

    @property
    def env(self) -> simpy.Environment:
        """The SimPy environment."""
        return self._scheduler.env

    @property
    def round(self) -> int:
        """The next round to open."""
        return self._scheduler.round

    @property
    def horizon(self) -> int:
        """How many rounds the run has."""
        return self._scheduler.horizon

    @property
    def seed(self) -> int:
        """The source of every random number."""
        return self._scheduler.seed

    @property
    def revenue(self) -> float:
        """The sum of payments in the rounds that have closed."""
        scheduler = self._scheduler
        unrecorded = scheduler.processes.unrecorded_revenue + scheduler.shortcut.stretch.unrecorded_revenue
        return scheduler.log.ledger.sum(0) + unrecorded

    @property
    def engine(self) -> str:
        """Either "compiled" or "messages"."""
        return "compiled" if self._scheduler.shortcut.is_compiled else "messages"

    @property
    def reason(self) -> str:
        """Why that engine is used."""
        return self._scheduler.shortcut.reason

    @property
    def slow_agents(self) -> list[str]:
        """The classes of agent that a compiled run calls as Python."""
        return sorted(cls.__name__ for cls in self._scheduler.shortcut.slow_classes)

    @property
    def facts(self) -> Facts:
        """What the bidders were told of the market."""
        return self._scheduler.agents.facts[0]

    @property
    def names(self) -> list[str]:
        """Each bidder's name."""
        return list(self._scheduler.agents.names)

    @property
    def market(self) -> Any:
        """This run's market. A change to it holds from the next round to open."""
        return self.seller().market

    @property
    def mechanism(self) -> Any:
        """This run's mechanism."""
        return self.seller().mechanism

    @property
    def bidders(self) -> Sequence[Any]:
        """This run's bidders."""
        return _Bidders(self._scheduler)

    def bidder(self, name: str) -> Any:
        """Return the bidder with this name."""
        agents = self._scheduler.agents
        if name not in agents.numbers:
            raise InputError(f"there is no bidder {name!r}; the bidders are {', '.join(agents.names[:20])}")
        return self.bidders[0 if agents.share_a_strategy else agents.numbers[name]]

    def seller(self, name: str | None = None) -> Seller:
        """Return the seller with this name, or the only one. It has this run's `market` and `mechanism`."""
        agents = self._scheduler.agents
        names = agents.seller_names
        if name not in names and (name is not None or len(names) > 1):
            raise InputError(
                f'the sellers are {", ".join(names)}: name one, as in simulation.seller("{names[0]}").market'
            )
        return agents.sellers[0 if name is None else names.index(name)]

    def note(self, text: str, **detail: Any) -> None:
        """Put a note among the log's events."""
        self._scheduler.log.add_update(
            self.env.now, self.round, "note", "process", "log", {"text": text, **detail}
        )

    def stop(self, reason: str = "by a process") -> None:
        """End the run: no more rounds open, and those that are open finish."""
        self._scheduler.stop(reason)

    def advance(self, rounds: int) -> None:
        """Run the clock until `rounds` rounds have opened in all, and the next is about to."""
        self.run_to(rounds)
        self._scheduler.interventions.begin()

    def run_to(self, rounds: int, time: float = math.inf) -> None:
        """`advance`, opening no round at or after `time`. What the caller then changes is not checked."""
        if check_count("rounds", rounds, high=self._scheduler.planned) < self.round:
            raise InputError(
                f"{self.round:,} rounds have already opened, more than {rounds:,}: give the total"
            )
        self._scheduler.run_to(int(rounds), time)

    def open_round(self) -> tuple[Item, Values]:
        """Open the next round on the message engine, and stop before any bidder is called."""
        if self.engine == "compiled" or self._scheduler.shortcut.overlap:
            raise InputError('open_round needs engine="messages"')
        sale = self._scheduler.open_round().sale
        return sale.item, sale.values

    def attach(self, name: str, table: "pyarrow.Table") -> None:
        """Keep a table of your own with the log."""
        if not name.isidentifier() or is_simulated(name, self._recording.manifest):
            raise InputError(f"a table cannot be named {name!r}: use a plain name that the log does not")
        self._recording.attach(name, table)

    def finish(self, progress: "Progress | None" = None) -> "Run":
        """Run the remaining rounds, and return the results."""
        return self._recording.finish(progress)
