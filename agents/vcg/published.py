"""The learning seller of Leon and Etesami (2025)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import Facts, Floats, InputError, check_number

from .episodes import EpisodicVCG, others_of
from .evidence import Estimates
from .polytope import ShrunkPolytope
from .programs import check_delta

LEAST_DELTA = 1e-9


@dataclass
class IHMDPVCG(EpisodicVCG):
    """Learn dynamic VCG as Leon and Etesami publish it, on the shrunk polytope.

    Let best_δ(r) be the best average of r over plausible kernels, with every pair's occupancy at least δ. The
    policy attains best_δ of everyone's upper bounds. Bidder i pays best_δ of the others' upper bounds, less
    the others' lower bounds in the round's state and allocation. These prices overcharge for a long time;
    `LearningVCG` does not. It takes `EpisodicVCG`'s settings too, such as `delay`.

    Args:
        delta: The floor δ. One that is too large may be found infeasible only as the bounds tighten.
    """

    delta: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.delta = check_number("delta", self.delta, LEAST_DELTA, 1)

    def start(self, facts: Facts) -> None:
        super().start(facts)
        check_delta(self.delta, self._facts.states * facts.allocations)
        # Each problem's first columns come from its own duals in the last episode.
        self._biases = np.zeros((facts.bidders + 1, self._facts.states))

    def replan(self, estimates: Estimates) -> tuple[Floats, Floats, Floats, dict[str, Any]]:
        polytope = ShrunkPolytope(estimates.least, estimates.most, self.delta)
        _, occupancy = self._best(polytope, estimates.upper.sum(axis=0), -1)
        without = others_of(estimates.upper)
        pivots = np.array([self._best(polytope, table, at)[0] for at, table in enumerate(without)])
        policy = occupancy / occupancy.sum(axis=1, keepdims=True)
        return policy, pivots, pivots[:, None, None] - others_of(estimates.lower), {}

    def _best(self, polytope: ShrunkPolytope, rewards: Floats, problem: int) -> tuple[float, Floats]:
        if found := polytope.best(rewards, self._biases[problem]):
            return found
        visits = self._evidence.visits.reshape(rewards.shape).sum(axis=1)
        raise InputError(
            f"delta={self.delta:g} is infeasible after episode {self._installed}, at round {self._opened:,}: "
            "no plausible kernel gives every state and allocation that share of the rounds. The rarest state "
            f"is {self._facts.state_labels[visits.argmin()]!r}, with {visits.min():,} visits. "
            "Lower delta, or use LearningVCG, whose floor is always feasible"
        )
