"""What traders and an exchange say to each other."""

from dataclasses import dataclass
from typing import Self

from gavelsim.simulator import Notice, Request

BUY, SELL = "buy", "sell"


class _Unchanging:
    """A frozen message, which the network need not copy."""

    def __copy__(self) -> Self:
        return self


@dataclass(frozen=True)
class Quote(Request, _Unchanging):
    """A limit order. It replaces any earlier quote of the same `order`.

    Attributes:
        round: The trading period.
        side: "buy" or "sell".
        price: The worst price for a unit that the trader will take.
        quantity: The most that the order may trade in all, counting what it has traded already. So a quote
            that crosses a fill on the way never trades twice.
        order: The trader's own number for the order, which tells apart several that stand at once.
    """

    round: int
    side: str
    price: float
    quantity: float = 1.0
    order: int = 0


@dataclass(frozen=True)
class Cancel(Request):
    """Takes what is left of an order off the book. The answer is a `Removed`."""

    round: int
    order: int = 0


@dataclass(frozen=True)
class Subscribe(Request):
    """Asks for a `TopOfBook` now, and whenever it changes in this round."""

    round: int


@dataclass(frozen=True)
class Fill(Notice):
    """Tells a trader that its order has traded `quantity` at `price`, and has now `filled` so much in all."""

    round: int
    side: str
    price: float
    quantity: float
    order: int
    filled: float


@dataclass(frozen=True)
class Removed(Notice):
    """Tells a trader that its order is not in the book, and how much it had `filled`.

    It answers a `Cancel`, or a quote of an order that is filled. A subscriber also gets one whenever the
    book's rules turn its quote away or take it off.

    Attributes:
        reason: What became of the order's last quote, as in the table `quotes`, or "unknown" if none came.
    """

    round: int
    order: int
    filled: float
    reason: str


@dataclass(frozen=True)
class TopOfBook(Notice, _Unchanging):
    """Tells a subscriber the best prices at a `time`.

    Attributes:
        bid: The highest price to buy, or −∞.
        ask: The lowest price to sell, or ∞.
        last: The price of the round's latest trade, or NaN.
    """

    round: int
    bid: float
    ask: float
    last: float
    time: float


PHRASES = {
    "call": "{sender} tells {receiver} that trading is open",
    "quote": "{sender} offers to {side} {quantity} at {price}",
    "cancel": "{sender} cancels its order {order}",
    "subscribe": "{sender} asks to be told the best prices",
    "fill": "{receiver} is told of a trade: it {side}s {quantity} at {price}",
    "removed": "{receiver} is told that its order {order} is off the book: {reason}",
    "top-of-book": "{receiver} is told the best prices: bid {bid}, ask {ask}",
}
"""How the story of a round tells each."""
