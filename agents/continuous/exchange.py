"""A continuous double auction, as a seller's process."""

from array import array
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from gavelsim.simulator import AgentError, Announce, Bid, Deadline, InputError, Random, Seller

from .matching import Book
from .messages import Cancel, Quote, Subscribe
from .order_book import OrderBook
from .period import Instruction, Period, check_request

if TYPE_CHECKING:
    from simpy.events import ProcessGenerator

    from gavelsim.simulator import SellerHandle


@dataclass
class DoubleAuction(Seller):
    """An exchange that keeps a book of limit orders, and trades as soon as a bid meets an ask.

    A round is one trading period, with fresh values and an empty book. Traders send `Quote`, `Cancel` and
    `Subscribe`. A plain bidder's `Bid` counts as a limit order for each of its steps. Messages are served as
    they arrive, and traders whose messages arrive at one instant draw lots.

    Args:
        market: A market with two sides, such as `TwoSidedValues`.
        mechanism: The book's rules.
        arrivals: When periods open.
        deadline: How long each lasts.
    """

    mechanism: OrderBook = field(default_factory=OrderBook)
    deadline: float = 1.0

    _floor = cast("_Floor", None)

    def check(self) -> None:
        super().check()
        if not self.deadline:
            raise InputError(f"deadline is {self.deadline}: a trading period must last for a time above 0")
        if not isinstance(self.mechanism, OrderBook):
            raise InputError(
                f"a DoubleAuction's mechanism is an OrderBook, not {type(self.mechanism).__name__}: "
                "for sealed bids, write Scenario(market, mechanism, bidders)"
            )

    def process(self, me: "SellerHandle") -> "ProcessGenerator":
        self.mechanism.has_exchange = True
        self._floor = floor = _Floor(me, vars(self)["random"])
        while True:
            message: Any = yield me.receive(Quote, Cancel, Subscribe, Bid, Announce, Deadline)
            if isinstance(message, Announce):
                floor.open(message.round, self.mechanism.books[message.round])
                me.call(message.round, self.deadline)
            elif isinstance(message, Deadline):
                floor.close(message.round)
                me.close(message.round)
            elif isinstance(message, Bid):
                self.take(me, message)
            else:
                check_request(me.sender, message)
                floor.queue(me.sender, message)

    def take(self, me: "SellerHandle", bid: Bid) -> None:
        if me.accept(bid):
            self._floor.queue(bid.sender, bid)


class _Floor:
    """The periods that are open, and the order in which their messages are served."""

    def __init__(self, me: "SellerHandle", random: Random) -> None:
        from gavelsim.simulator.engine.clock import CLOSING

        self._me, self._random, self._before_deadlines = me, random, CLOSING - 0.5
        self._periods: dict[int, Period] = {}
        self._opened = array("q")
        self._arrived: list[tuple[str, Instruction]] = []

    def open(self, round: int, book: Book) -> None:
        self._periods[round] = Period(self._me, round, book)
        self._opened.append(round)

    def close(self, round: int) -> None:
        del self._periods[round]

    def queue(self, sender: str, request: Instruction) -> None:
        """Serve a message once all others of this instant have come. A late one is passed over."""
        me = self._me
        if request.round not in self._periods:
            place = bisect_left(self._opened, request.round)
            if place == len(self._opened) or self._opened[place] != request.round:
                raise AgentError(f"{sender} sent {request} to {me.name}, which has opened no such round")
            return
        self._arrived.append((sender, request))
        if len(self._arrived) == 1:
            if me.env.peek() > me.now:
                self._serve()
            else:
                me.env.post(me.now, self._before_deadlines, self._serve, ())

    def _serve(self) -> None:
        arrived, self._arrived = self._arrived, []
        if len(arrived) > 1:
            # In the order of the roster, buyers would always stand first, and so pay their whole bids.
            lots = {sender: self._random.uniform() for sender, _ in arrived}
            arrived.sort(key=lambda each: lots[each[0]])
        for sender, request in arrived:
            self._periods[request.round].serve(sender, request)
        for _, request in arrived:
            self._periods[request.round].publish()
