"""The rules of a continuous market, and the settling of a period's trades."""

import math
from dataclasses import dataclass

from gavelsim.agents.flags import check_flag
from gavelsim.agents.formats.multi_unit import publish
from gavelsim.simulator import Bids, Facts, Guarantees, InputError, Item, Mechanism, Outcome

from .limit_orders import LimitOrders
from .matching import Book


@dataclass
class OrderBook(Mechanism):
    """The mechanism of a `DoubleAuction`: orders trade at the standing price, best price and oldest first.

    The log has each round's `volume`, its mean `price`, and the `best_gains` that its traders' values
    allowed. `efficiency` is all the gains so far, as a share of all the best.

    Args:
        improving: Whether a quote is turned away unless it beats the best of its side.
        empties: Whether a trade takes all that is left off the book. Gode and Sunder (1993) have both.
    """

    improving: bool = False
    empties: bool = False

    sells = ("two-sided",)
    bid_format = LimitOrders
    guarantees = Guarantees(rational="round")
    logged = ("volume", "best_gains", "efficiency")
    adjustable = ("improving", "empties")

    def __post_init__(self) -> None:
        self.improving = check_flag("improving", self.improving)
        self.empties = check_flag("empties", self.empties)

    def start(self, facts: Facts) -> None:
        self.books: dict[int, Book] = {}
        self.has_exchange = False
        self.volume, self.best_gains, self.efficiency = 0.0, 0.0, math.nan

    def open(self, item: Item) -> None:
        if not self.has_exchange:
            raise InputError(
                f"{type(self).__name__} trades only on an exchange, which takes quotes as they come: "
                f"write Scenario(sellers=[DoubleAuction(market, {type(self).__name__}())], bidders=traders)"
            )
        item.price = math.nan
        self.books[item.round] = Book(self.improving, self.empties)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        self.volume = turnover = 0.0
        for trade in self.books[item.round].trades:
            money = trade.price * trade.quantity
            for order in (trade.bid.order, trade.ask.order):
                outcome.allocation[order.seat] += order.sign * trade.quantity
                outcome.payment[order.seat] += order.sign * money
            self.volume += trade.quantity
            turnover += money
        if self.volume:
            publish(turnover / self.volume, item, outcome)
