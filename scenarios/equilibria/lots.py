"""What each seat's one number is a bid for: a unit, one order to buy or to sell, or one bundle."""

from typing import Any, NoReturn

import numpy as np

from gavelsim.simulator import (
    NO_BID,
    Facts,
    Floats,
    InputError,
    Item,
    Mechanism,
    Outcome,
    PackageBook,
    Values,
)
from gavelsim.simulator.model.formats import Prices
from gavelsim.simulator.model.orders import Orders
from gavelsim.simulator.model.package_format import PackageBids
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

    warning = ""
    """What a reader must also be told, unless the truth is an equilibrium."""

    divisible = True
    """Whether a seat can get part of its lot."""

    def __init__(self, facts: Facts, values: Values) -> None:
        self.sign, self.sizes = facts.trade.sign, np.ones(facts.seats)
        self.signs = self.sign * self.sizes

    def new_outcome(self) -> Outcome:
        """Return an outcome in which nothing is sold."""
        seats = len(self.sizes)
        return Outcome(np.zeros(seats), np.zeros(seats), np.zeros(seats))

    def empty(self, values: Values) -> None:
        """Make some values as they are before a round."""
        for seat in range(len(self.sizes)):
            values.value[seat] = values.worth[seat] = 0.0
            values.schedules[seat].steps = 0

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
        "ε covers only changes of price. Each trader orders its whole quantity, and might gain more by "
        "holding some back, which an audit tries. A seller's value is its cost, and its bid is what it asks.",
    )
    warning = (
        "A market with two sides can have a continuum of equilibria, which no search can list: one buyer and "
        "one seller who split the difference do, from no trade to Chatterjee and Samuelson's linear one."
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


class OneBundle(Lots):
    """Each bidder wants one bundle, and bids on that alone."""

    notes = (
        "ε covers only changes of price. Each bidder bids on its own bundle alone, and might gain more by "
        "bidding on others. An audit tries larger ones.",
    )
    divisible = False

    def __init__(self, facts: Facts, values: Values) -> None:
        super().__init__(facts, values)
        book = values.packages
        counts = book.stop - book.first
        for seat in np.flatnonzero(counts != 1)[:1]:
            _refuse(f"bidder {seat} values {counts[seat]:,} bundles, and not one")
        self._wanted = book.bundles[book.first]
        self._book = PackageBook(book.goods, facts.seats, facts.seats)

    def new_outcome(self) -> Outcome:
        outcome = super().new_outcome()
        outcome.won, outcome.bundles = np.full(len(self.sizes), -1), np.zeros_like(self._wanted)
        return outcome

    def empty(self, values: Values) -> None:
        super().empty(values)
        values.packages.empty(len(self.sizes))

    def are_in(self, values: Values) -> bool:
        book = values.packages
        for seat in range(len(self.sizes)):
            row = book.first[seat]
            if book.stop[seat] != row + 1 or book.prices[row] != values.value[seat]:
                return False
            for word in range(book.words):
                if book.bundles[row, word] != self._wanted[seat, word]:
                    return False
        return True

    def award(self, seat: int, share: float, outcome: Outcome) -> None:
        outcome.allocation[seat], outcome.won[seat] = share, seat if share else -1
        for word in range(self._book.words):
            outcome.bundles[seat, word] = self._wanted[seat, word] if share else 0

    def clear(self, mechanism: Any, item: Item, offers: Floats, outcome: Outcome) -> None:
        book = self._book
        book.count = 0
        for seat in range(len(offers)):
            # As in a run, a seat with no bid has an empty stretch of rows, in its place among the others.
            book.first[seat] = book.stop[seat] = book.count
            outcome.won[seat] = -1
            if offers[seat] > NO_BID:
                book.add_bundle(seat, offers[seat], self._wanted[seat])
        mechanism.clear_packages(item, book, outcome)
        for seat in range(len(offers)):
            outcome.allocation[seat] = 1.0 if outcome.won[seat] >= 0 else 0.0


def _refuse(why: str) -> NoReturn:
    raise InputError(f"equilibrium searches only bids that are one sealed number, but {why}. {LEARN}")


def kind_of_lots(mechanism: Mechanism, facts: Facts) -> type[Lots]:
    """Return the class that suits a mechanism's format, or refuse the format."""
    if issubclass(mechanism.bid_format, Orders):
        return OneOrder
    if issubclass(mechanism.bid_format, PackageBids):
        return OneBundle
    if issubclass(mechanism.bid_format, Prices) and not facts.steps:
        return Lots
    raise InputError(
        f"{type(mechanism).__name__} takes bids that are more than one sealed number, and equilibrium "
        f"searches only those. {LEARN}"
    )
