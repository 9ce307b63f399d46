"""One trading period at an exchange: what each message does to the book, and who is told."""

from math import isfinite
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from gavelsim.simulator import NO_BID, AgentError, Bid

from .matching import ALREADY_FILLED, FATES, Book, Order
from .messages import BUY, SELL, Cancel, Fill, Quote, Removed, Subscribe, TopOfBook

if TYPE_CHECKING:
    from gavelsim.simulator import SellerHandle

Instruction = Quote | Cancel | Subscribe | Bid


def check_request(sender: str, request: Instruction) -> None:
    """Raise `AgentError` for a message that could make sense in no book."""
    if isinstance(request, Quote):
        if request.side not in (BUY, SELL):
            raise _mistake(sender, request, f'its side must be "{BUY}" or "{SELL}"')
        if not _is_finite(request.price):
            raise _mistake(sender, request, "its price must be a finite number")
        if not (_is_finite(request.quantity) and request.quantity > 0):
            raise _mistake(sender, request, "its quantity must be finite and above 0, on either side")
    for field in ("round", "order"):
        number = getattr(request, field, 0)
        if not (isinstance(number, (int, Integral)) and 0 <= int(number) < 2**63):
            raise _mistake(sender, request, f"its {field} must be a whole number, from 0")


def _is_finite(number: Any) -> bool:
    return isinstance(number, (float, Real)) and isfinite(number)


def _mistake(sender: str, request: Instruction, why: str) -> AgentError:
    return AgentError(f"{sender} sent {request}: {why}")


class Period:
    """A round that is open for trading."""

    def __init__(self, me: "SellerHandle", round: int, book: Book) -> None:
        self._me, self._round, self._book = me, round, book
        self._names = list(me.bids(round))
        self._seats = {name: seat for seat, name in enumerate(self._names)}
        self._steps: dict[int, int] = {}
        self._trades_told, self._top_told = 0, book.top()
        # Whether each subscriber, by seat, is up to date.
        self._subscribers: dict[int, bool] = {}

    def serve(self, sender: str, request: Instruction) -> None:
        """Act on a trader's message, and tell those whose orders it touched."""
        if (seat := self._seats.get(sender)) is None:
            raise _mistake(sender, request, "it takes no part in that round")
        if isinstance(request, Quote):
            self._quote(seat, request)
        elif isinstance(request, Cancel):
            self._cancel(seat, request)
        elif isinstance(request, Subscribe):
            self._subscribers[seat] = False
        else:
            self._bid(seat, request)

    def publish(self) -> None:
        """Send the best prices to the subscribers who lack them."""
        if self._subscribers:
            top = self._book.top()
            has_changed, self._top_told = top != self._top_told, top
            for seat, is_current in self._subscribers.items():
                if has_changed or not is_current:
                    self._me.send(self._names[seat], TopOfBook(self._round, *top, self._me.now))
                    self._subscribers[seat] = True

    def _quote(self, seat: int, quote: Quote) -> None:
        book, sign = self._book, 1 if quote.side == BUY else -1
        order = book.order(seat, int(quote.order), sign)
        if order.sign != sign:
            why = f"its order {order.number} is on the other side, so this one needs a number of its own"
            raise _mistake(self._names[seat], quote, why)
        if book.place(self._me.now, order, float(quote.price), float(quote.quantity)).fate == ALREADY_FILLED:
            self._tell_removed(order)
        while self._trades_told < len(book.trades):
            _, price, quantity, bid, ask, bought, sold = book.trades[self._trades_told]
            self._trades_told += 1
            for side, each, filled in ((BUY, bid.order, bought), (SELL, ask.order, sold)):
                fill = Fill(self._round, side, price, quantity, each.number, filled)
                self._me.send(self._names[each.seat], fill)
        for entry in book.struck:
            if entry.order.seat in self._subscribers:
                self._tell_removed(entry.order)
        book.struck.clear()

    def _cancel(self, seat: int, cancel: Cancel) -> None:
        name = self._names[seat]
        if order := self._book.orders.get((seat, cancel.order)):
            self._book.cancel(self._me.now, order)
            self._tell_removed(order)
        elif self._me.is_reliable(name):
            raise _mistake(name, cancel, "it has quoted no such order in that round")
        else:
            # The quote may have been lost, or may yet come.
            self._me.send(name, Removed(self._round, cancel.order, 0.0, "unknown"))

    def _bid(self, seat: int, bid: Bid) -> None:
        """Take each step of a schedule as the order of that number, in place of the last schedule's."""
        book, steps = self._book, bid.amount.steps
        for step in range(max(steps, self._steps.get(seat, 0))):
            if step < steps and bid.amount.prices[step] > NO_BID and (size := bid.amount.quantities[step]):
                side = BUY if size > 0 else SELL
                self._quote(seat, Quote(self._round, side, bid.amount.prices[step], abs(size), step))
            elif order := book.orders.get((seat, step)):
                book.cancel(self._me.now, order)
        self._steps[seat] = steps

    def _tell_removed(self, order: Order) -> None:
        removed = Removed(self._round, order.number, order.filled, FATES[order.fate])
        self._me.send(self._names[order.seat], removed)
