"""One bidder's seat during an episode: what it has won and spent, what it has left, and its reward."""

import copy
import operator
from typing import Any

import numpy as np

from gavelsim.agents import Budgeted
from gavelsim.simulator import Item, Simulation

from .seating import Place
from .seats import Handover, Seat, Tally

LARGEST_RATIO = 10.0


def ratio(part: float, whole: float, otherwise: float = 0.0) -> float:
    """Return a ratio, within an observation's limits. `otherwise` stands for 0 ÷ 0."""
    if whole > 0:
        return min(max(part / whole, 0.0), LARGEST_RATIO)
    return LARGEST_RATIO if part > 0 else otherwise


class Player:
    """Takes over a place in a run that has had its warm-up.

    Attributes:
        last: The tally of the last step.
        total: That of the episode so far.
        reward: That of the last step.
    """

    def __init__(self, simulation: Simulation, place: Place) -> None:
        self.index, self._aim, self._sign = place.index, place.reward, simulation.facts.trade.sign
        self._purses: list[Budgeted] = []
        bidder = simulation.bidders[place.index]
        while not isinstance(bidder, Seat):
            if isinstance(bidder, Handover):
                bidder.at, bidder = simulation.round, bidder.successor
            else:
                self._purses.append(bidder)
                bidder = bidder.bidder
        self.seat: Any = bidder
        self.last = self.total = Tally()
        self.reward = 0.0

    def collect(self) -> None:
        """End a step, with the results that have reached the seat."""
        before, self.last = self._score(), self.seat.take()
        self.total = Tally(*map(operator.add, self.total, self.last))
        if self._aim == "score":
            self.reward = self._score() - before
        else:
            self.reward = self.last.value - (self._aim == "utility") * self._sign * self.last.spend

    def tightest(self, round: int, time: float) -> tuple[Budgeted | None, float]:
        """Return the purse that would have least money for a round, if there is one, and that money."""
        if not self._purses:
            return None, np.inf
        item = Item(round, time, 0, 0, np.zeros(0, np.int64), np.zeros(0))
        # Asking may renew a budget, which only a bid should do.
        left = [copy.copy(purse).available(item) for purse in self._purses]
        return self._purses[left.index(min(left))], min(left)

    def roas(self, value: float, spend: float) -> float:
        """Return value for money, as a multiple of the target if there is one."""
        return ratio(value, spend * (self.seat.target or 1.0), otherwise=1.0)

    def _score(self) -> float:
        """Return the value so far, cut by the square of the share of the target that it reaches."""
        total = self.total
        return total.value * (min(self.roas(total.value, total.spend), 1.0) ** 2 if self.seat.target else 1.0)
