"""An episode in which a step is one round, and an action is a bid."""

import copy
from collections.abc import Mapping, Sequence

import numpy as np

from gavelsim.simulator import Facts, Floats, InputError, Item, Simulation, Values
from gavelsim.simulator.model.sale import show_own

from .episode import Episode
from .player import Player, ratio
from .seating import Place
from .timeline import Timeline

PUBLIC_FIELDS = ("round", "time", "state", "allocation", "bound", "supply", "reserve", "price")

LARGEST = float(np.finfo(np.float32).max)
"""A limit on observations that no learner's floats overflow at."""


def round_names(facts: Facts, steps: int, public: Sequence[str], places: Mapping[str, Place]) -> list[str]:
    """Return what each entry of an observation is."""
    if not set(public) <= set(PUBLIC_FIELDS):
        raise InputError(f"public is {public!r}: it must list some of {', '.join(PUBLIC_FIELDS)}")
    own = [f"{name}_{step}" for name in ("value", "quantity") for step in range(steps)] or ["value"]
    features = [f"feature_{feature}" for feature in range(facts.features)]
    names = [*own, *features, *public, "last_allocation", "last_payment", "last_feedback"]
    names += ["quality"] * facts.qualities + ["seated"] * bool(facts.crowd)
    names += ["budget_left", "period_left"] * any(place.budgets for place in places.values())
    return names + ["roas"] * any(place.has_target for place in places.values())


class RoundEpisode(Episode):
    """Stops at each round in which a seat takes part, before any bidder is called."""

    def __init__(
        self, simulation: Simulation, timeline: Timeline, places: Mapping[str, Place], names: list[str]
    ) -> None:
        super().__init__(simulation, timeline, places)
        self._names, self._facts = names, simulation.facts
        self._seats: dict[int, int] = {}
        self._open_next()

    def play(self, actions: Mapping[str, Floats]) -> dict[str, float]:
        for name, player in self.players.items():
            if player.index in self._seats:
                player.seat.prices[self._item.round] = actions[name]
        # At the end the last item is shown again: learners that bootstrap at a truncation need a typical one.
        if not self._open_next():
            self._finish()
        return self._collect()

    def observe(self, agent: str) -> tuple[Floats, dict[str, float]]:
        player, simulation = self.players[agent], self.simulation
        round, time = (
            (self._item.round, self._item.time) if self._seats else (simulation.round, simulation.env.now)
        )
        (purse, left), last = player.tightest(round, time), player.seat.last
        seen = {
            "last_allocation": last.allocation,
            "last_payment": last.payment,
            "last_feedback": last.feedback,
        }
        if player.index in self._seats:
            seen |= self._call(player, self._item, self._values)
        if "budget_left" in self._names:
            seen["budget_left"] = ratio(left, purse.budget) if purse else 1.0
            seen["period_left"] = 1 - self.timeline.periods(purse.period if purse else None, round, time) % 1
        if "roas" in self._names:
            seen["roas"] = player.roas(player.total.value, player.total.spend)
        observation = np.array([seen.get(name, 0.0) for name in self._names], float)
        observation[~np.isfinite(observation)] = 0.0
        return observation.clip(-LARGEST, LARGEST), {"left": left} if purse else {}

    def _call(self, player: Player, item: Item, values: Values) -> dict[str, float]:
        """Return what a seat is told as it is called."""
        seat, facts = self._seats[player.index], self._facts
        if facts.by_shares:
            show_own(item := copy.copy(item), seat)
        told = {field: getattr(item, field) for field in PUBLIC_FIELDS}
        told |= {f"feature_{at}": each for at, each in enumerate(item.features)}
        for step in range(values.schedules[seat].steps if facts.steps else 0):
            schedule = values.schedules[seat]
            told |= {f"value_{step}": schedule.prices[step], f"quantity_{step}": schedule.quantities[step]}
        quality = item.qualities[seat] if facts.qualities else 1.0
        return told | {"value": values.value[seat], "quality": quality, "seated": 1.0}

    def _open_next(self) -> bool:
        """Open rounds until a seat takes part in one. Return False if the episode ends first."""
        simulation, timeline = self.simulation, self.timeline
        indices = {player.index for player in self.players.values()}
        while True:
            if timeline.by_clock:
                simulation.run_to(simulation.round)
            now = timeline.moment(simulation.round, simulation.env.now)
            if now >= timeline.end or simulation.round == simulation.horizon:
                return False
            try:
                item, values = simulation.open_round()
            except InputError:
                if simulation.round < simulation.horizon:
                    raise
                return False  # The run was stopped on the way to this round.
            bidders = item.bidders[: item.seats].tolist()
            if seats := {bidder: seat for seat, bidder in enumerate(bidders) if bidder in indices}:
                self._item, self._values, self._seats = item, values, seats
                return True
