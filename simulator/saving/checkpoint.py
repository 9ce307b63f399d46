"""Save the state of a run between two rounds, and put it back into a run that was built afresh."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..clock import DELIVERY, OPENING
from ..errors import InputError
from ..log.store import FolderStore
from ..reflection import state_of
from .codec import CannotSave, decode, encode
from .inventory import Inventory

if TYPE_CHECKING:
    from ..scenario import Scenario
    from ..simulation import Simulation


class Checkpoints:
    """Make this before the first round: saved state refers to the objects that the run starts with.

    A user's SimPy process is a Python generator, which cannot be saved. Nor can state kept in a global.
    Such a run has no saved state, and resumes by replaying from the seed.
    """

    def __init__(self, simulation: "Simulation", scenario: "Scenario", wanted: bool = True) -> None:
        self._simulation, self._processes = simulation, len(scenario.processes)
        agents = simulation.market, simulation.mechanism, *simulation.bidders
        self._inventory = Inventory([*agents, simulation.ledger, simulation.timetable, *scenario.processes])
        self.code = self._inventory.code_digest()
        self._unsaved = None
        if wanted and not scenario.processes:
            with contextlib.suppress(CannotSave):
                self._unsaved = self._inventory.unsaved_digest()

    def knows_every_process(self) -> bool:
        """Return whether every process is the market's or the scenario's, or was started by one."""
        return self._simulation.env.processes_added <= 1 + self._processes

    def _counters(self) -> list[tuple[Any, str]]:
        simulation = self._simulation
        return [
            (simulation, "round"),
            (simulation, "block"),
            (simulation.clerk, "next_round"),
            (simulation.clerk, "waiting"),
            (simulation.compiled, "rounds"),
            (simulation.learning, "ready"),
            (simulation.log, "events"),
            (simulation.log, "last_point"),
            (simulation.messages, "open_auctions"),
        ]

    def _outline(self) -> list[str]:
        return [type(each).__qualname__ for each in self._inventory.objects]

    def save(self, store: FolderStore) -> str | None:
        """Write the state, once the log is flushed. Return its file's name, or None if there is none."""
        if self._unsaved is None or self._simulation.round == 0:
            return None
        state = {
            "outline": self._outline(),
            "parts": [state_of(part) for part in self._inventory.parts],
            "counters": [getattr(owner, name) for owner, name in self._counters()],
            "pending": [
                entry for entry in sorted(self._simulation.env.queue) if DELIVERY <= entry[1] < OPENING
            ],
        }
        try:
            if self._inventory.unsaved_digest() != self._unsaved:
                return None
            data = encode(state, lambda value: self._inventory.numbers.get(id(value)))
        except CannotSave:
            return None
        return store.write_state(f"checkpoint-{self._simulation.round}.state", data)

    def restore(self, file: Path) -> None:
        """Put the saved state into the simulation, which has not yet run."""
        self._load(file)
        # Drawing rebuilds what is transient. It may also move a market's state on, which loading undoes.
        self._simulation.draw(self._simulation.block)
        for time, priority, _, message in self._load(file):
            self._simulation.env.post(time, priority, message)

    def _load(self, file: Path) -> Any:
        """Set every saved attribute, and return the messages in flight."""
        simulation, horizon = self._simulation, self._simulation.horizon
        try:
            state = decode(file.read_bytes(), self._inventory.objects.__getitem__)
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
        simulation.ledger.horizon = horizon
        simulation.ledger.plan_pause()
        return state["pending"]
