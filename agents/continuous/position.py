"""What a trader knows in one period."""

from dataclasses import dataclass, field
from math import inf, nan

from gavelsim.simulator import AgentError, Call, Item, Schedule

from .gains import sides_of
from .matching import is_filled
from .messages import BUY, SELL, Fill, Removed, TopOfBook

UNHEARD = TopOfBook(0, -inf, inf, nan, -inf)
"""The book as it seems before any news of it."""


@dataclass(slots=True)
class Turn:
    """What a `Trader` knows when it may quote.

    Attributes:
        item: The round's terms.
        side: "buy" or "sell".
        limit: The value of its next unit, or the cost: at this price it gains nothing.
        quantity: How much it has left to trade at that limit, as far as it has heard.
        elapsed: The share of the period that has passed.
    """

    item: Item
    side: str
    limit: float
    quantity: float
    elapsed: float
    _top: TopOfBook | None = field(repr=False)

    @property
    def bid(self) -> float:
        """The best bid when it last heard, or −∞."""
        return self._heard().bid

    @property
    def ask(self) -> float:
        """The best ask, or ∞."""
        return self._heard().ask

    @property
    def last(self) -> float:
        """The price of the period's latest trade, or NaN."""
        return self._heard().last

    def _heard(self) -> TopOfBook:
        if self._top is None:
            raise AgentError("a trader read the book's prices, which it is not sent: give it watches = True")
        return self._top


@dataclass(slots=True)
class Holding:
    """One step of a trader's values, which it trades as one order."""

    order: int
    side: str
    limit: float
    quantity: float
    filled: float = 0.0


def holdings_of(values: Schedule) -> list[Holding]:
    """Return the steps to buy and then those to sell, each with the most gainful first."""
    sides = sides_of(values)
    steps = [(side, *step) for sign, side in ((1, BUY), (-1, SELL)) for step in sides[sign]]
    return [Holding(order, *step) for order, step in enumerate(steps)]


class Position:
    """A trader's orders in one period, and what it has heard.

    Attributes:
        next_up: For each side on which it has something left, the holding to trade first.
        quoted: The orders that may stand in the book, with when each was last quoted.
    """

    def __init__(self, call: Call, values: Schedule, watches: bool) -> None:
        self.call, self.holdings = call, holdings_of(values)
        self.top = UNHEARD if watches else None
        self.quoted: dict[int, float] = {}
        self._find_next()

    def hear(self, news: Fill | Removed | TopOfBook) -> None:
        """Take in a message, which a later one may have overtaken."""
        if isinstance(news, TopOfBook):
            if self.top is None or news.time >= self.top.time:
                self.top = news
        elif news.filled > (holding := self.holdings[news.order]).filled:
            holding.filled = news.filled
            if is_filled(holding.filled, holding.quantity):
                self.quoted.pop(holding.order, None)
                self._find_next()

    def turn(self, holding: Holding, now: float) -> Turn:
        """Return what the trader knows as it prices a holding."""
        item, left = self.call.item, holding.quantity - holding.filled
        elapsed = (now - item.time) / (self.call.deadline - item.time)
        return Turn(item, holding.side, holding.limit, left, elapsed, self.top)

    def _find_next(self) -> None:
        left = (each for each in reversed(self.holdings) if not is_filled(each.filled, each.quantity))
        self.next_up = list({each.side: each for each in left}.values())
