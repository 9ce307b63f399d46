"""A learning seller whose floor is on the policy, and whose prices are estimates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import Facts, Floats, InputError, check_number

from .episodes import EpisodicVCG, others_of
from .evidence import Estimates
from .iteration import optimise
from .optimism import PlausibleKernels

PRICES = ("estimate", "seller", "bidder")


@dataclass(frozen=True)
class Decay:
    """A schedule for `explore`: `initial` until round `after`, and then falling as rounds^(−power).

    The floor then costs welfare in proportion to rounds^(1 − power).
    """

    initial: float = 0.05
    after: float = 10_000
    power: float = 1 / 3

    def __post_init__(self) -> None:
        _check_explore("initial", self.initial)
        check_number("after", self.after, low=1)
        check_number("power", self.power, 0, 1)

    def __call__(self, rounds: int) -> float:
        return self.initial * (self.after / max(rounds, self.after)) ** self.power


@dataclass
class LearningVCG(EpisodicVCG):
    """Learn dynamic VCG from reports: allocate optimistically, and charge estimated prices.

    It takes `EpisodicVCG`'s settings too, such as `delay`. Truthfulness and rationality hold in the limit
    only, so it declares neither.

    Args:
        explore: Every allocation has probability at least `explore`/A in every state. It may be a function
            of the number of rounds so far, such as `Decay()`.
        prices: "estimate" uses the mean reports and the observed moves. "seller" uses the confidence bounds
            that overcharge, as `IHMDPVCG` does, and "bidder" the bounds that undercharge.
    """

    explore: float | Callable[[int], float] = 0.05
    prices: str = "estimate"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._floor(1)
        if self.prices not in PRICES:
            raise InputError(f"prices is {self.prices!r}: it must be one of {', '.join(PRICES)}")

    def start(self, facts: Facts) -> None:
        super().start(facts)
        # Each problem starts from its own answer in the last episode.
        self._biases = np.zeros((facts.bidders + 1, self._facts.states))

    def replan(self, estimates: Estimates) -> tuple[Floats, Floats, Floats, dict[str, Any]]:
        explore = self._floor(self._opened)
        plausible = PlausibleKernels(estimates, explore)
        policy = plausible.best(estimates.upper.sum(axis=0), self._biases[-1]).policy
        if self._installed == 1:
            self._biases[:] = self._biases[-1]
        if self.prices == "estimate":
            kernel, others = estimates.kernel(), others_of(estimates.mean)
            found = [optimise(kernel, table, explore, self._biases[at]) for at, table in enumerate(others)]
        else:
            favour = 1.0 if self.prices == "seller" else -1.0
            without, others = map(others_of, (estimates.upper, estimates.lower)[:: int(favour)])
            found = [plausible.best(table, self._biases[at], favour) for at, table in enumerate(without)]
        pivots = np.array([optimum.gain for optimum in found])
        prices = pivots[:, None, None] - others
        if self.prices == "estimate":
            # An untried pair has no estimate, and optimism seeks out just those pairs.
            prices[:, self._evidence.visits.reshape(policy.shape) == 0] = 0.0
        return policy, pivots, prices, {"explore": explore}

    def _floor(self, rounds: int) -> float:
        if callable(self.explore):
            return _check_explore(f"explore({rounds})", self.explore(rounds))
        return _check_explore("explore", self.explore)


def _check_explore(name: str, explore: object) -> float:
    if (number := check_number(name, explore, 0, 1)) == 0:
        raise InputError(
            f"{name} is 0: it must be above 0, or the seller could never learn each bidder's price"
        )
    return number
