"""Save the state of a run between two rounds, and put it back into a run that was built afresh."""

from pathlib import Path
from typing import Any

from ..code.reflection import state_of
from ..engine.scheduler import Scheduler
from ..log.store import FolderStore
from ..model.errors import InputError
from ..model.setup import Setup
from .codec import CannotSave, decode, encode
from .inventory import Inventory


class Checkpoints:
    """Make this before the first round: saved state refers to the objects that the run starts with.

    A default process keeps all its state as data. A user's is a Python generator, which cannot be saved.
    Nor can state kept in a global. Such a run has no saved state, and resumes by replaying from the seed.
    """

    def __init__(self, scheduler: Scheduler, setup: Setup, wanted: bool = True) -> None:
        self._scheduler, agents, venues = scheduler, scheduler.agents, scheduler.venues
        self._actors = *scheduler.processes.sellers, scheduler.learning
        engine = (
            scheduler.log.ledger,
            scheduler.network,
            venues[0].auction.alarm,
            [each.timetable for each in venues],
        )
        self._inventory = Inventory([agents.sellers, agents.bidders, engine, setup.processes, setup.until])
        self.code = self._inventory.code_digest()
        is_data = not (setup.processes or setup.until or scheduler.log.layout.talks)
        self._unsaved = self._inventory.unsaved_digest() if wanted and is_data else None

    def _counters(self) -> list[tuple[Any, str]]:
        scheduler = self._scheduler
        return [
            *((scheduler.processes, name) for name in ("opened", "pending", "unrecorded_revenue")),
            (scheduler.shortcut, "state"),
            (scheduler.learning, "ready"),
            (scheduler.log, "updates"),
            *((scheduler.statements, name) for name in ("due", "covered")),
            (scheduler.env, "_now"),
            (scheduler.env, "serial"),
        ]

    def _outline(self) -> list[str]:
        return [type(each).__name__ for each in self._inventory.objects]

    def save(self, store: FolderStore) -> str | None:
        """Write the state, once the log is flushed. Return its file's name, or None if there is none."""
        scheduler = self._scheduler
        if self._unsaved is None or scheduler.round == 0 or scheduler.env.has_unlisted_process:
            return None
        if not scheduler.draws.is_untouched:
            return None
        if not scheduler.shortcut.is_worth_saving or self._inventory.unsaved_digest() != self._unsaved:
            return None
        scheduler.shortcut.fetch()
        state = {
            "outline": self._outline(),
            "parts": [state_of(part) for part in self._inventory.parts],
            "counters": [getattr(owner, name) for owner, name in self._counters()],
            "queue": [
                (time, priority, serial, self._actors.index(action.__self__), action.__name__, arguments)
                for time, priority, serial, action, arguments in sorted(scheduler.env.queue)
                if arguments is not None
            ],
        }
        try:
            data = encode(state, self._inventory.numbers)
        except CannotSave:
            return None
        store.write(name := f"checkpoint-{scheduler.round}.state", data)
        return name

    def restore(self, file: Path) -> None:
        """Put the saved state into the run, which has not yet begun."""
        self._load(file)
        # Drawing rebuilds what is transient. It may also move a market's state on, which loading undoes.
        with self._scheduler.draws.lent():
            for venue in self._scheduler.venues:
                venue.draw(venue.timetable.first)
        self._scheduler.env.queue[:] = [
            (*order, getattr(self._actors[actor], action), arguments)
            for *order, actor, action, arguments in self._load(file)
        ]

    def _load(self, file: Path) -> Any:
        """Set every saved attribute, and return the messages in flight."""
        try:
            state = decode(file.read_bytes(), self._inventory.objects)
        except Exception as error:
            raise InputError(f"the checkpoint {file} cannot be read: {error}") from None
        if state["outline"] != self._outline():
            raise InputError(
                f"the checkpoint {file} was saved by agents of another make than this scenario's"
            )
        for part, attributes in zip(self._inventory.parts, state["parts"], strict=True):
            for name in state_of(part).keys() - attributes.keys():
                object.__delattr__(part, name)
            for name, value in attributes.items():
                object.__setattr__(part, name, value)
        for (owner, name), value in zip(self._counters(), state["counters"], strict=True):
            setattr(owner, name, value)
        return state["queue"]
