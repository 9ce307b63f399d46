"""What episodes by rounds and by blocks share."""

from collections.abc import Mapping

from gavelsim.simulator import Floats, Run, Simulation

from .player import Player
from .seating import Place
from .timeline import Timeline


class Episode:
    """A run, from the end of its warm-up. A subclass says what a step is.

    Attributes:
        run: The finished run, once the episode is over.
    """

    def __init__(self, simulation: Simulation, timeline: Timeline, places: Mapping[str, Place]) -> None:
        self.simulation, self.timeline = simulation, timeline
        timeline.run_to(simulation, timeline.start)
        self.players = {name: Player(simulation, place) for name, place in places.items()}
        self.run: Run | None = None

    def play(self, actions: Mapping[str, Floats]) -> dict[str, float]:
        """Take a step, and return each agent's reward."""
        raise NotImplementedError

    def observe(self, agent: str) -> tuple[Floats, dict[str, float]]:
        """Return an agent's observation, and its figures in their own units."""
        raise NotImplementedError

    def _finish(self) -> None:
        self.timeline.check_end(self.simulation)
        self.simulation.stop("its episode ended")
        self.run = self.simulation.finish()

    def _collect(self) -> dict[str, float]:
        for player in self.players.values():
            player.collect()
        return {name: player.reward for name, player in self.players.items()}
