"""The second-price auction with a reserve for each bidder."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gavelsim.agents.priors import Prior, PriorMechanism
from gavelsim.simulator import (
    Bids,
    Constant,
    Facts,
    Floats,
    InputError,
    Item,
    Outcome,
    Random,
    highest,
    meets,
)

from .floors import floors_by_bidder, read_floors
from .single_item import SecondPrice


def sell_after_ranking(bids: Bids, reserves: Floats, outcome: Outcome, random: Random) -> None:
    """Sell to the highest bid if it reaches its own seat's reserve, and otherwise to nobody."""
    winner, best, second = highest(bids, random)
    for seat in range(len(bids)):
        outcome.feedback[seat] = max(second if seat == winner else best, reserves[seat])
    if len(bids) and meets(best, reserves[winner]):
        outcome.allocation[winner] = 1.0
        outcome.payment[winner] = outcome.feedback[winner]


@dataclass
class PersonalReserves(SecondPrice, PriorMechanism):
    """What `SecondPrice` makes when it is given a reserve for each bidder.

    Reserves apply after ranking. The highest bidder wins if she reaches her own, and pays that or the
    second bid, whichever is more. If she falls short, nobody wins. The item shows the lowest reserve.

    Args:
        reserve: A list with one for each bidder, or a dict of some by name. Or a `Prior`, such as
            `PreferenceLearner()` or `ContextualPrior(preferences)`, which sets each bidder's monopoly price.
        delay: The simulated time that a learner takes to fit.
    """

    reserve: Any = 0.0
    _: KW_ONLY
    delay: float = 0.0

    logged_by_bidder = ("personal_price",)

    def __post_init__(self) -> None:
        self.prior = self.reserve if isinstance(self.reserve, Prior) else Prior()
        self.read_prior()
        if self.prior is not self.reserve:
            read_floors(self.reserve)

    def start(self, facts: Facts) -> None:
        self.__post_init__()
        self._facts, self._fixed = facts, Constant(self.prior is not self.reserve)
        self.personal_price, self._by_seat = np.zeros(facts.bidders), np.zeros(facts.seats)
        if self._fixed:
            self._listed = floors_by_bidder(self.reserve, self._facts)
        else:
            self.start_prior(facts)

    def adjust(self) -> None:
        if self.reserve is not self.prior and (not self._fixed or isinstance(self.reserve, Prior)):
            raise InputError("reserve can change during a run only from one list of numbers to another")
        self.__post_init__()
        if self._fixed:
            self._listed = floors_by_bidder(self.reserve, self._facts)

    def open(self, item: Item) -> None:
        if item.seats:
            item.price = item.reserve = self._set_reserves(item)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        self._set_reserves(item)  # Again, since another auction may have opened.
        sell_after_ranking(bids, self._by_seat, outcome, self.random)
        if not self._fixed:
            self.belief.observe_all(item, bids)

    def _set_reserves(self, item: Item) -> float:
        """Work out each seat's reserve, from the item's up, and return the lowest."""
        least = math.inf
        for seat in range(item.seats):
            if self._fixed:
                reserve = max(self._listed[item.bidders[seat]], item.reserve)
            else:
                reserve = self.belief.reserve(item, seat, max(item.reserve, 0.0))
            self._by_seat[seat] = self.personal_price[item.bidders[seat]] = reserve
            least = min(least, reserve)
        return least
