"""Save the state of a run between two rounds, and put it back into a run that was built afresh."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..clock import DELIVERY, OPENING
from ..errors import InputError
from ..log.store import FolderStore
from .codec import CannotSave, decode, encode
from .inventory import Inventory, state_of

if TYPE_CHECKING:
    from ..scenario import Scenario
    from ..simulation import Simulation


class Checkpoints:
    """Make this before the first round: saved state refers to the objects that the run starts with.

    A user's SimPy process is a Python generator, which cannot be saved. Nor can state kept in a global.
    Such a run has no saved state, and resumes by replaying from the seed.
    """

    def __init__(self, simulation: "Simulation", scenario: "Scenario") -> None:
        self._simulation = simulation
        cast = simulation.cast
        self._inventory = Inventory(
            [cast.market, cast.mechanism, *cast.bidders, simulation.ledger, simulation.timetable]
        )
        self._possible = not scenario.processes and not self._inventory.hidden_state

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
        if not self._possible or self._simulation.round == 0:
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
            data = encode(state, lambda value: self._inventory.numbers.get(id(value)))
        except CannotSave:
            return None
        return store.write_state(f"checkpoint-{self._simulation.round}.state", data)

    def restore(self, file: Path) -> None:
        """Put the saved state into the simulation, which has not yet run."""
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
        for time, priority, _, message in state["pending"]:
            simulation.env.post(time, priority, message)
        simulation.ledger.horizon = horizon
        simulation.ledger.plan_pause()
        simulation.draw(simulation.block)
