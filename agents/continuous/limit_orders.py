"""The format of a continuous market: what it holds traders to, and what it logs."""

from math import inf, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import Facts, Format, Schedule
from gavelsim.simulator.model.orders import Orders
from gavelsim.simulator.model.rules import SUPPLY_TOLERANCE, Rules

from .gains import Step, best_gains, sides_of, worth
from .matching import FATES, Book
from .messages import PHRASES

if TYPE_CHECKING:
    from gavelsim.simulator.model.sale import Sale

_BUYS_AS_SELLER, _SELLS_AS_BUYER, _OVERBOUGHT, _OVERSOLD = range(
    max(Orders.charges) + 1, max(Orders.charges) + 5
)
_ONE_NUMBER = "Each order trades by itself, so to replace a quote, keep its number"


class Limits(Schedule):
    """Marginal values, as a `Call` brings them where trading is continuous and not by sealed bid."""

    __slots__ = ()


class LimitOrders(Orders):
    """Orders go to the book as they come. The number that stands for a trader's bid is its last quote."""

    awaits_bids, phrases = False, PHRASES
    tables = {
        "quotes": {
            "round": np.int64, "quote": np.int32, "time": float, "bidder": np.int32, "number": np.int64,
            "price": float, "quantity": float, "traded": float, "ended": float, "fate": FATES,
        },
        "trades": {
            "round": np.int64, "time": float, "buyer": np.int32, "seller": np.int32, "price": float,
            "quantity": float, "bid": np.int32, "ask": np.int32,
        },
        "limits": {"round": np.int64, "bidder": np.int32, "price": float, "quantity": float},
    }  # fmt: skip
    charges = Orders.charges | {
        _BUYS_AS_SELLER: "{bidder} offered to buy at {amount} in round {round}, but has no value for a unit",
        _SELLS_AS_BUYER: "{bidder} offered to sell at {amount} in round {round}, but has nothing to sell",
        _OVERBOUGHT: "{bidder} bought {amount} in round {round}, but wants only {limit}. " + _ONE_NUMBER,
        _OVERSOLD: "{bidder} sold {amount} in round {round}, but has only {limit}. " + _ONE_NUMBER,
    }

    def __init__(self, facts: Facts, rules: Rules, mechanism: Any) -> None:
        super().__init__(facts, rules, mechanism)
        self.rows_a_round = 0
        self._gains = self._best_gains = 0.0

    def new_book(self, seats: int) -> Any:
        """The mechanism has the book until the close."""

    def values(self, sale: "Sale", seat: int) -> Schedule:
        values = super().values(sale, seat)
        return Limits(values.prices, values.quantities, values.steps)

    def keep(self, sale: "Sale", seat: int, bid: Schedule) -> None:
        """The exchange puts a `Bid`'s steps in the book."""

    def clear(self, mechanism: Any, sale: "Sale") -> bool:
        book, answers = mechanism.books[sale.round], sale.answers
        traders = [sides_of(values) for values in sale.values.schedules]
        for entry in book.quotes:
            seat, sign = entry.order.seat, entry.order.sign
            if not traders[seat][sign]:
                rule = _BUYS_AS_SELLER if sign > 0 else _SELLS_AS_BUYER
                self.rules.violate(rule, sale.bidders[seat], entry.price, 0.0)
            answers.sent[seat] = answers.heard[seat] = entry.price
            answers.received[seat] = entry.time
        Format.clear(self, mechanism, sale)
        sale.book = mechanism.books.pop(sale.round)
        self._score(mechanism, sale, traders)
        return True

    def _score(self, mechanism: Any, sale: "Sale", traders: list[dict[int, list[Step]]]) -> None:
        """Set the trades against the values, which the mechanism cannot see."""
        moved = [0.0] * len(traders)
        for order in sale.book.orders.values():
            moved[order.seat] += order.filled
        for seat, net in enumerate(np.asarray(sale.outcome.allocation).tolist()):
            sign = 1 if net > 0 else -1
            steps = traders[seat][sign]
            most = sum(step.quantity for step in steps)
            if most + SUPPLY_TOLERANCE * moved[seat] < abs(net) < inf:
                self.rules.violate(_OVERBOUGHT if net > 0 else _OVERSOLD, sale.bidders[seat], abs(net), most)
            self._gains += sign * worth(steps, abs(net))
        demand, supply = ([step for sides in traders for step in sides[sign]] for sign in (1, -1))
        mechanism.best_gains = best_gains(demand, supply)
        self._best_gains += mechanism.best_gains
        mechanism.efficiency = self._gains / self._best_gains if self._best_gains else nan

    def record(self, sale: "Sale", tables: Any) -> None:
        book: Book = sale.book
        bidders, closed = sale.bidders, sale.answers.closed
        rows: dict[str, list[tuple[Any, ...]]] = {
            "quotes": [
                (
                    each.number, each.time, bidders[each.order.seat], each.order.number, each.price,
                    each.order.sign * each.quantity, each.traded, min(each.ended, closed), each.fate,
                )
                for each in book.quotes
            ],
            "trades": [
                (
                    time, bidders[bid.order.seat], bidders[ask.order.seat], price, quantity, bid.number,
                    ask.number,
                )
                for time, price, quantity, bid, ask, *_ in book.trades
            ],
            "limits": [
                (bidder, values.prices[step], values.quantities[step])
                for bidder, values in zip(bidders, sale.values.schedules, strict=True)
                for step in range(values.steps)
            ],
        }  # fmt: skip
        for name, (_, *columns) in self.tables.items():
            if rows[name]:
                cells = dict(zip(columns, zip(*rows[name], strict=True), strict=True))
                getattr(tables, name).extend(round=sale.round, **cells)
