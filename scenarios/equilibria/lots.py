"""What each seat's one number is a bid for: a unit, one order to buy or to sell, or one bundle."""

from typing import Any, NoReturn

import numpy as np

from gavelsim.simulator import NO_BID, Facts, Floats, InputError, Item, Mechanism, Outcome, Values
from gavelsim.simulator.model.formats import Prices
from gavelsim.simulator.model.orders import Orders
from gavelsim.simulator.model.round import new_schedules

LEARN = "Let the bidders learn instead, as Hedge, EXP3 and QLearner do"


class Lots:
    """Puts bids of one number into a format's terms. By default, each is a price for a unit.

    Attributes:
        sizes: How many units each seat's lot is. A seller's are negative.
        signs: For each seat, 1 if a higher bid is the keener one, and −1 if a lower is.
        sign: What a payment is multiplied by to give what the bidder gives up.
    """

    notes: tuple[str, ...] = ()
    """What a reader of an equilibrium must be told."""

    def __init__(self, facts: Facts, values: Values) -> None:
        self.sign, self.sizes = facts.trade.sign, np.ones(facts.seats)
        self.signs = self.sign * self.sizes

    def are_in(self, values: Values) -> bool:
        """Return whether a round's values are for these lots."""
        return True

    def award(self, seat: int, share: float, outcome: Outcome) -> None:
        """Give a seat a share of its lot."""
        outcome.allocation[seat] = share * self.sizes[seat]

    def clear(self, mechanism: Any, item: Item, offers: Floats, outcome: Outcome) -> None:
        """Have the mechanism clear these bids, and leave each seat's allocation as the units of its lot."""
        mechanism.clear(item, offers, outcome)


class OneOrder(Lots):
    """Each trader orders its whole quantity, at one price."""

    notes = (
        "Each trader orders its whole quantity, and chooses only the price: an audit also tries holding some "
        "back. A seller's value is its cost, and its bid is what it asks.",
    )

    def __init__(self, facts: Facts, values: Values) -> None:
        super().__init__(facts, values)
        if facts.steps > 1:
            _refuse(f"a trader here may have {facts.steps} orders")
        self.sizes = np.array([each.quantities[: each.steps].sum() for each in values.schedules])
        if not self.sizes.all():
            _refuse(f"bidder {np.abs(self.sizes).argmin()} has nothing to trade")
        self.signs, self._orders = np.sign(self.sizes), new_schedules(facts.seats, 1)

    def are_in(self, values: Values) -> bool:
        for seat in range(len(self.sizes)):
            own = values.schedules[seat]
            if own.steps != 1 or own.quantities[0] != self.sizes[seat] or own.prices[0] != values.value[seat]:
                return False
        return True

    def clear(self, mechanism: Any, item: Item, offers: Floats, outcome: Outcome) -> None:
        for seat in range(len(offers)):
            order = self._orders[seat]
            order.steps = 0
            if offers[seat] > NO_BID:
                order.add(offers[seat], self.sizes[seat])
        mechanism.clear_steps(item, self._orders, outcome)
        for seat in range(len(offers)):
            outcome.allocation[seat] *= self.signs[seat]


def _refuse(why: str) -> NoReturn:
    raise InputError(f"equilibrium searches only bids that are one sealed number, but {why}. {LEARN}")


def kind_of_lots(mechanism: Mechanism, facts: Facts) -> type[Lots]:
    """Return the class that suits a mechanism's format, or refuse the format."""
    if issubclass(mechanism.bid_format, Orders):
        return OneOrder
    if issubclass(mechanism.bid_format, Prices) and not facts.steps:
        return Lots
    raise InputError(
        f"{type(mechanism).__name__} takes bids that are more than one sealed number, and equilibrium "
        f"searches only those. {LEARN}"
    )
