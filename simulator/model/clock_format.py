"""The format of a clock auction, which asks for quantities as often as it likes in a round."""

from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np

from .facts import Facts
from .formats import STATUSES, Scheduled, bid_status
from .markers import compiled_as
from .round import NO_BID, Floats, Item, Schedule
from .rules import ENDLESS, MAX_EXCHANGES, MECHANISM_RETURNED, Rules
from .sale import Answers, Sale

if TYPE_CHECKING:
    from .agents import Bidder


class _Readings:
    """The book in compiled code, where no exchange takes time: each price, and what was wanted at it."""

    def __init__(self, exchanges: int, seats: int) -> None:
        self.prices, self.quantities = np.empty(exchanges), np.empty((exchanges, seats))
        self.answers, self.highest = Answers(seats, 0.0), np.empty(seats)
        self.answers.sent = self.answers.heard = np.empty(seats)
        self.answers.called = self.answers.received = np.empty(seats)


class Quantities(Scheduled):
    """A bid is a quantity at each price of a clock. The log shows the highest at which any was wanted."""

    tables = {"exchanges": {
        "round": np.int64, "exchange": np.int64, "bidder": np.int32, "price": float, "quantity": float,
        "sent": float, "called": float, "received": float, "closed": float, "status": STATUSES,
    }}  # fmt: skip
    repeats = True

    def __init__(self, facts: Facts, rules: Rules, mechanism: Any) -> None:
        super().__init__(facts, rules, mechanism)
        self._most = min(mechanism.most_exchanges, MAX_EXCHANGES)
        self.rows_a_round = facts.seats * self._most

    def new_book(self, seats: int) -> list[tuple[float, Answers]]:
        return []

    def spare_book(self, seats: int) -> _Readings:
        return _Readings(self._most, seats)

    def ask(self, bidder: "Bidder", item: Item, value: float, values: Schedule) -> float:
        return bidder.demand(item, values)

    def no_bid(self) -> float:
        return 0.0

    def check(self, sale: Sale, seat: int, bid: float) -> float:
        quantity = nan if bid is None else 0.0 + bid
        self.check_quantity(sale.bidders[seat], quantity)
        return quantity

    def clear(self, mechanism: Any, sale: Sale) -> bool:
        item, outcome = sale.item, sale.outcome
        if mechanism.clear(item, self._enter(sale), outcome) is not None:
            self.rules.violate(MECHANISM_RETURNED, 0, 0.0, 0.0)
        if not outcome.again:
            return True
        outcome.again = False
        self._ask_anew(sale)
        item.exchange += 1
        if not 0 < item.exchange < self._most:
            self.rules.violate(ENDLESS, 0, 0.0, float(self._most))
        return False

    def heard(self, sale: Sale, seat: int) -> float:
        return self._highest(sale, seat) if sale.answers.heard[seat] > NO_BID else NO_BID

    def record(self, sale: Sale, tables: Any) -> None:
        rows = tables.exchanges
        for exchange in range(sale.item.exchange + 1):
            price, answers = self._exchange(sale, exchange)
            for seat in range(len(sale.bidders)):
                row = rows.filled
                rows.round[row], rows.exchange[row], rows.bidder[row] = (
                    sale.round,
                    exchange,
                    sale.bidders[seat],
                )
                rows.price[row], rows.quantity[row] = price, answers.sent[seat]
                rows.sent[row], rows.closed[row] = answers.opened, answers.closed
                rows.called[row], rows.received[row] = answers.called[seat], answers.received[seat]
                rows.status[row] = bid_status(answers, seat, answers.sent[seat])
                rows.filled = row + 1

    # Python keeps each exchange's answers, since late ones may yet come. Compiled code keeps readings.

    def _take_reading(self, sale: Sale) -> Floats:
        book, exchange, price, sent = sale.book, sale.item.exchange, sale.item.price, sale.answers.sent
        book.prices[exchange] = price
        for seat in range(len(sent)):
            book.quantities[exchange, seat], highest = sent[seat], book.highest[seat] if exchange else NO_BID
            book.highest[seat] = price if sent[seat] > 0 and price > highest else highest
        return sale.answers.heard

    @compiled_as(_take_reading)
    def _enter(self, sale: Sale) -> Floats:
        """Put an exchange in the book, and return the quantities that count."""
        sale.book.append((sale.item.price, sale.answers))
        return np.maximum(sale.answers.heard, 0.0)

    def _keep_answers(self, sale: Sale) -> None:
        """Every seat will answer again."""

    @compiled_as(_keep_answers)
    def _ask_anew(self, sale: Sale) -> None:
        sale.answers = Answers(sale.item.seats, sale.answers.closed)

    def _reading(self, sale: Sale, exchange: int) -> tuple[float, Answers]:
        book, answers, time = sale.book, sale.book.answers, sale.item.time
        answers.opened = answers.closed = time
        for seat in range(len(sale.bidders)):
            answers.sent[seat], answers.called[seat] = book.quantities[exchange, seat], time
        return book.prices[exchange], answers

    @compiled_as(_reading)
    def _exchange(self, sale: Sale, exchange: int) -> tuple[float, Answers]:
        return sale.book[exchange]

    def _highest_read(self, sale: Sale, seat: int) -> float:
        return sale.book.highest[seat]

    @compiled_as(_highest_read)
    def _highest(self, sale: Sale, seat: int) -> float:
        return max((price for price, answers in sale.book if answers.sent[seat] > 0), default=NO_BID)

    def _all_highest_read(self, sale: Sale) -> Floats:
        return sale.book.highest

    @compiled_as(_all_highest_read)
    def logged(self, sale: Sale) -> list[float]:
        return [self._highest(sale, seat) for seat in range(len(sale.bidders))]
