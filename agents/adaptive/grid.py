"""The base of the learners that choose among a list of bids."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gavelsim.agents.flags import check_flag
from gavelsim.simulator import NO_BID, Bidder, Facts, Floats, InputError, Item, Result, check_number

from .common import Pending, check_market


def check_grid(bids: Any) -> Floats:
    """Return a list of bids to choose from as an array."""
    if np.ndim(bids) != 1 or not len(bids):
        raise InputError(f"bids is {bids!r}: it must list the bids to choose from")
    return np.array(
        [bid if bid == NO_BID else check_number(f"bids[{at}]", bid) for at, bid in enumerate(bids)]
    )


@dataclass
class GridLearner(Bidder):
    """Choose one of `bids` in each round, and learn from the utility that it brought.

    Args:
        bids: The choices. `NO_BID` may be one of them.
        relative: Whether they are multiples of the value, which suits values that vary, or amounts.
    """

    bids: Any
    relative: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self.bids, self.relative = check_grid(self.bids), check_flag("relative", self.relative)

    def start(self, facts: Facts, index: int) -> None:
        check_market(self, facts, unfit=("markov",))
        self._sign = facts.trade.sign
        self._choices = Pending(facts)
        self.rounds = 0

    def bid(self, item: Item, value: float) -> float:
        # Step bids and clocks ask several times in a round, and get one choice.
        if not self._choices.holds(item.round):
            self._choices.put(item.round, float(self.choose(item)))
        return self.amount(int(self._choices.get(item.round)), value)

    def observe(self, item: Item, result: Result) -> None:
        if self._choices.holds(item.round):
            self.rounds += 1
            choice = int(self._choices.pop(item.round))
            self.update(choice, result.worth - self._sign * result.payment, item, result)

    def amount(self, choice: int, value: float) -> float:
        """Return the bid that a choice stands for."""
        bid = self.bids[choice]
        return bid * value if self.relative and bid != NO_BID else bid

    def choose(self, item: Item) -> int:
        """Return an index into `bids`."""
        raise NotImplementedError

    def update(self, choice: int, utility: float, item: Item, result: Result) -> None:
        """Learn from a choice's result. `self.rounds` counts the results so far, this one included."""
        raise NotImplementedError
