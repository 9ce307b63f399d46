"""Traders who quote at random times."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from gavelsim.simulator import NO_BID, Bidder, Call, InputError, Item, Result, Schedule, check_number

from .limit_orders import Limits
from .messages import BUY, Cancel, Fill, Quote, Removed, Subscribe, TopOfBook
from .position import UNHEARD, Position, Turn, holdings_of

if TYPE_CHECKING:
    from simpy.events import ProcessGenerator

    from gavelsim.simulator import BidderHandle

MAX_TURNS = 100_000


@dataclass
class Trader(Bidder):
    """A process that takes turns at the times of a Poisson process. A subclass supplies `quote`.

    It trades its most gainful units first, and never more than it has, whatever messages are late or lost.
    In a sealed market, such as a `CallMarket`, it bids one quote for each step of its values.

    Args:
        turns: How many turns it has in a period, on average.
        lot: The most that it offers at once. By default, all that it has left at one value.
        patience: How long a quote may stand before it is cancelled. By default, until it is replaced.
    """

    _: KW_ONLY
    turns: float = 20.0
    lot: float | None = None
    patience: float | None = None

    watches: ClassVar[bool] = True
    """Whether it subscribes to the best prices, which costs a message for each change."""

    def __post_init__(self) -> None:
        check_number("turns", self.turns, 0, MAX_TURNS)
        for name, given in (("turns", self.turns), ("lot", self.lot), ("patience", self.patience)):
            if given is not None and check_number(name, given, low=0) == 0:
                raise InputError(f"{name} is 0: it must be above 0")

    def quote(self, turn: Turn) -> float | None:
        """Return a price in place of the last, or None or `NO_BID` to cancel that and stay out."""
        raise InputError(f"{type(self).__name__} has no method quote(self, turn), which gives its price")

    def process(self, me: "BidderHandle") -> "ProcessGenerator":
        positions: dict[int, Position] = {}
        while True:
            message: Any = yield me.receive(Call, Fill, Removed, TopOfBook, Result)
            if isinstance(message, Result):
                self.observe(message.item, message)
            elif not isinstance(message, Call):
                if position := positions.get(message.round):
                    position.hear(message)
            elif isinstance(message.values, Limits):
                positions[message.round] = Position(message, message.values, self.watches)
                me.env.process(self._trade(me, positions, message.round))
            else:
                me.send(message.sender, me.answer(message))

    def bid(self, item: Item, value: float) -> float:
        raise InputError(f"{type(self).__name__} is a Trader, and needs a market with two sides")

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        for each in holdings_of(values):
            price = self.quote(Turn(item, each.side, each.limit, each.quantity, 1.0, UNHEARD))
            if price is not None:
                bids.add(price, each.quantity if each.side == BUY else -each.quantity)

    def _trade(self, me: "BidderHandle", positions: dict[int, Position], round: int) -> "ProcessGenerator":
        """Take turns until the period ends or nothing is left."""
        position = positions[round]
        call, time = position.call, me.now
        gap = (call.deadline - call.item.time) / self.turns
        while position.next_up:
            if position.top is UNHEARD:
                # Asked anew at each turn, in case the request or its answer is lost.
                me.send(call.sender, Subscribe(round))
            time -= gap * math.log(1.0 - self.random.uniform())
            if self.patience:
                for since, order in sorted((since, order) for order, since in position.quoted.items()):
                    if since + self.patience < min(time, call.deadline):
                        yield me.until(since + self.patience)
                        _cancel(me, position, order)
            if time >= call.deadline:
                break
            yield me.until(time)
            if position.next_up:
                self._take_turn(me, position)
        del positions[round]

    def _take_turn(self, me: "BidderHandle", position: Position) -> None:
        call, sides = position.call, position.next_up
        holding = sides[self.random.integer(2) if len(sides) > 1 else 0]
        price = self.quote(position.turn(holding, me.now))
        if price is not None and price != NO_BID:
            quantity = min(holding.quantity, holding.filled + (self.lot or math.inf))
            me.send(call.sender, Quote(call.round, holding.side, price, quantity, holding.order))
            position.quoted[holding.order] = me.now
        else:
            _cancel(me, position, holding.order)


def _cancel(me: "BidderHandle", position: Position, order: int) -> None:
    if position.quoted.pop(order, None) is not None:
        me.send(position.call.sender, Cancel(position.call.round, order))


@dataclass
class ZeroIntelligence(Trader):
    """Quote at random, but never at a loss: the constrained trader, ZI-C, of Gode and Sunder (1993).

    A buyer draws uniformly from `low` to its value, and a seller from its cost to `high`. No quote leaves
    that range, so a buyer whose value is below it, or a seller whose cost is above it, stays out.
    """

    low: float
    high: float

    watches = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.low = check_number("low", self.low)
        self.high = check_number("high", self.high, low=self.low)

    def quote(self, turn: Turn) -> float | None:
        if turn.side == BUY:
            low, high = self.low, min(turn.limit, self.high)
        else:
            low, high = max(turn.limit, self.low), self.high
        return min(self.random.uniform(low, high), high) if low <= high else None
