"""One period's limit orders, matched by price and then by time."""

from bisect import bisect_left, insort
from dataclasses import dataclass
from math import inf, nan
from operator import attrgetter
from typing import NamedTuple

from gavelsim.simulator import meets

FATES = (
    "expired",
    "filled",
    "replaced",
    "cancelled",
    "not improving",
    "emptied",
    "self-trade",
    "already filled",
)
EXPIRED, FILLED, REPLACED, CANCELLED, NOT_IMPROVING, EMPTIED, SELF_TRADE, ALREADY_FILLED = range(len(FATES))

_DUST = 1e-12


def is_filled(filled: float, quantity: float) -> bool:
    """Return whether fills make up a quantity, but for what rounding leaves, as of 0.3 − 0.1 − 0.2."""
    return quantity - filled <= _DUST * quantity


@dataclass(slots=True, eq=False)
class Order:
    """All of a trader's quotes under one number. `sign` is 1 to buy, and −1 to sell."""

    seat: int
    number: int
    sign: int
    filled: float = 0.0
    standing: "Entry | None" = None
    fate: int = EXPIRED


@dataclass(slots=True, eq=False)
class Entry:
    """A quote that reached the book.

    Attributes:
        total: The most that its order may trade in all.
        quantity: How much of that was left when it came.
        priority: Its place by price and then by time, which is higher for a better place.
        ended: When it left the book, which is infinite until it does.
    """

    number: int
    time: float
    order: Order
    price: float
    total: float
    quantity: float
    priority: tuple[float, int]
    traded: float = 0.0
    ended: float = inf
    fate: int = EXPIRED


class Match(NamedTuple):
    """A trade between two quotes, with how much each one's order had then filled."""

    time: float
    price: float
    quantity: float
    bid: Entry
    ask: Entry
    bought: float
    sold: float


_priority = attrgetter("priority")


class Book:
    """The orders that stand, and all that has happened to them.

    Attributes:
        quotes: Every quote, in order of arrival.
        trades: Every trade.
        struck: The quotes that the rules have turned away or taken off, for the exchange to announce.
    """

    def __init__(self, improving: bool = False, empties: bool = False) -> None:
        self._improving, self._empties = improving, empties
        # The best of each side is last.
        self._sides: dict[int, list[Entry]] = {1: [], -1: []}
        self.orders: dict[tuple[int, int], Order] = {}
        self.quotes: list[Entry] = []
        self.trades: list[Match] = []
        self.struck: list[Entry] = []

    def top(self) -> tuple[float, float, float]:
        """Return the best bid, the best ask and the latest trade's price."""
        bids, asks = self._sides[1], self._sides[-1]
        last = self.trades[-1].price if self.trades else nan
        return bids[-1].price if bids else -inf, asks[-1].price if asks else inf, last

    def order(self, seat: int, number: int, sign: int) -> Order:
        """Return a trader's order, which is new if its number is."""
        if (order := self.orders.get((seat, number))) is None:
            order = self.orders[seat, number] = Order(seat, number, sign)
        return order

    def place(self, time: float, order: Order, price: float, total: float) -> Entry:
        """Take a quote in place of its order's last, and trade all that it can."""
        number, own, before = len(self.quotes), self._sides[order.sign], order.standing
        is_spent = is_filled(order.filled, total)
        left, priority = 0.0 if is_spent else total - order.filled, (order.sign * price, -number)
        entry = Entry(number, time, order, price, total, left, priority)
        self.quotes.append(entry)
        if before and price == before.price and total <= before.total:
            entry.priority = before.priority
        elif (
            self._improving and own and not is_spent and meets(order.sign * own[-1].price, order.sign * price)
        ):
            self._strike(time, entry, NOT_IMPROVING)
            return entry
        if before:
            self._end(time, before, REPLACED)
        if is_spent:
            self._end(time, entry, ALREADY_FILLED)
        else:
            self._enter(time, entry)
        return entry

    def cancel(self, time: float, order: Order) -> None:
        """Take an order off the book, if it stands."""
        if order.standing:
            self._end(time, order.standing, CANCELLED)

    def _enter(self, time: float, entry: Entry) -> None:
        order, sign = entry.order, entry.order.sign
        others = self._sides[-sign]
        while entry.ended == inf and others and meets(sign * entry.price, sign * others[-1].price):
            if others[-1].order.seat == order.seat:
                self._strike(time, others[-1], SELF_TRADE)
            else:
                self._trade(time, entry, others[-1])
        if entry.ended == inf:
            order.standing = entry
            insort(self._sides[sign], entry, key=_priority)
        if self._empties and entry.traded:
            for side in self._sides.values():
                while side:
                    self._strike(time, side[-1], EMPTIED)

    def _trade(self, time: float, entry: Entry, standing: Entry) -> None:
        quantity = min(entry.total - entry.order.filled, standing.total - standing.order.filled)
        for each in (entry, standing):
            each.traded += quantity
            each.order.filled += quantity
            if is_filled(each.order.filled, each.total):
                self._end(time, each, FILLED)
        bid, ask = (entry, standing) if entry.order.sign > 0 else (standing, entry)
        self.trades.append(
            Match(time, standing.price, quantity, bid, ask, bid.order.filled, ask.order.filled)
        )

    def _strike(self, time: float, entry: Entry, fate: int) -> None:
        self._end(time, entry, fate)
        if not entry.order.standing:
            self.struck.append(entry)

    def _end(self, time: float, entry: Entry, fate: int) -> None:
        order = entry.order
        entry.ended, entry.fate, order.fate = time, fate, fate
        if order.standing is entry:
            side, order.standing = self._sides[order.sign], None
            del side[bisect_left(side, entry.priority, key=_priority)]
