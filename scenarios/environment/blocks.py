"""An episode in which a step is a block of rounds, and an action is a multiplier or the seller's settings."""

import math
from collections.abc import Mapping

import numpy as np

from gavelsim.simulator import Floats, Simulation

from .episode import Episode
from .player import Player, ratio
from .seating import Place
from .seller import SELLER, Dials, SellerPlayer
from .timeline import Timeline

BLOCK_NAMES = [
    "time_left", "budget_left", "period_left", "next_traffic", "last_multiplier", "last_pace", "last_traffic",
    "last_offer", "last_wins", "last_spend", "last_value", "last_roas", "predicted_roas", "roas",
]  # fmt: skip


class BlockEpisode(Episode):
    """Runs each block in one stretch of the loop.

    Args:
        greatest: The largest multiplier, by which the last one is scaled.
        dials: What the seller's seat sets, if there is one.
    """

    def __init__(
        self,
        simulation: Simulation,
        timeline: Timeline,
        places: Mapping[str, Place],
        greatest: float,
        dials: Dials | None,
    ) -> None:
        super().__init__(simulation, timeline, places)
        self._greatest, self._blocks = greatest if 0 < greatest < math.inf else 1.0, 0
        self._seller = SellerPlayer(simulation, dials) if dials else None
        self._before = self._now = simulation.round, self._time()

    def play(self, actions: Mapping[str, Floats]) -> dict[str, float]:
        simulation, timeline = self.simulation, self.timeline
        for name, player in self.players.items():
            player.seat.multiplier = float(actions[name][0])
        if self._seller:
            self._seller.act(actions[SELLER])
        self._blocks += 1
        timeline.run_to(simulation, timeline.boundary(self._blocks))
        self._before, self._now = self._now, (simulation.round, self._time())
        is_stopped = simulation.horizon < timeline.rounds
        if self._blocks == timeline.blocks or is_stopped:
            self._finish()
        return self._collect() | ({SELLER: self._seller.collect()} if self._seller else {})

    def observe(self, agent: str) -> tuple[Floats, dict[str, float]]:
        timeline = self.timeline
        time_left = (timeline.end - timeline.boundary(self._blocks)) / timeline.length
        seen = {"time_left": time_left, "next_traffic": ratio(timeline.coming_traffic(self._blocks), 1.0)}
        if self._seller and agent == SELLER:
            names, (own, figures) = self._seller.dials.names, self._seller.observe(self._blocks)
        else:
            names, (own, figures) = BLOCK_NAMES, self._observe_bidder(self.players[agent])
        seen |= own
        return np.array([seen[name] for name in names]), figures

    def _observe_bidder(self, player: Player) -> tuple[dict[str, float], dict[str, float]]:
        last, total, (round, time) = player.last, player.total, self._now
        # After the last block, what is left is of the period that has just ended.
        purse, left = player.tightest(
            *((round - 1, math.nextafter(time, -math.inf)) if self.run else self._now)
        )
        period = purse.period if purse else None
        before, now = (self.timeline.periods(period, *at) for at in (self._before, self._now))
        seen = {
            "budget_left": ratio(left, purse.budget) if purse else 1.0,
            "period_left": -now % 1 if self.run else 1 - now % 1,
            "last_multiplier": ratio(player.seat.multiplier, self._greatest),
            "last_pace": ratio(last.spend, purse.budget * (now - before)) if purse else 0.0,
            "last_traffic": ratio(last.requests * self._blocks, total.requests),
            "last_offer": ratio(last.offered * total.requests, total.offered * last.requests),
            "last_wins": ratio(last.wins, last.requests),
            "last_spend": ratio(last.spend, last.offered),
            "last_value": ratio(last.predicted, last.offered),
            "last_roas": player.roas(last.predicted, last.spend),
            "predicted_roas": player.roas(total.predicted, total.spend),
            "roas": player.roas(total.value, total.spend),
        }
        return seen, last._asdict() | ({"left": left} if purse else {})

    def _time(self) -> float:
        """Return when the coming block starts. The clock itself has gone on to that block's first round."""
        timeline = self.timeline
        return timeline.boundary(self._blocks) if timeline.by_clock else self.simulation.env.now
