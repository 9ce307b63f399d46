"""What the processes remember of a round that is under way. It is plain data, so that it can be saved."""

from math import inf
from typing import Any

from ..model.sale import Answers, Sale


class Exchange:
    """The messages of one call to every seat.

    Attributes:
        calling: How long each seat's call takes.
        replies: How long its first bid takes, until that is sent.
        results: How long its result takes.
        calls: How often the seller has called.
        standing: The serial number of the bid that counts for each seat, or −1.
        awaited: The seats that a seller with no deadline is still waiting for.
    """

    __slots__ = ("answers", "awaited", "calling", "calls", "is_open", "replies", "results", "standing")

    def __init__(
        self, answers: Answers, calling: list[float], replies: list[Any], results: list[float]
    ) -> None:
        self.answers, self.calling, self.replies, self.results = answers, calling, replies, results
        seats = len(calling)
        answers.called, answers.received, self.standing = [inf] * seats, [inf] * seats, [-1] * seats
        self.is_open, self.calls = True, 0
        self.awaited: set[int] | None = None


class Pending:
    """One round, from its opening until it is recorded.

    Attributes:
        following: When its seller's next round arrives.
        exchange: The latest exchange. The round is open as long as that is.
        asked_in: For each seat, the exchange whose call reached it last.
        in_flight: How many of its messages are on their way, with one more while it is open.
        seats: The seat of each bidder who has been called, where bidders vary.
        silent: The bidders with a process of their own who have sent no bid.
    """

    __slots__ = (
        "asked_in",
        "deadline",
        "exchange",
        "following",
        "in_flight",
        "sale",
        "seats",
        "seller",
        "silent",
    )

    def __init__(
        self, sale: Sale, seller: int, following: float, exchange: Exchange, silent: set[int]
    ) -> None:
        self.sale, self.seller, self.following, self.silent = sale, seller, following, silent
        self.exchange, self.asked_in = exchange, [exchange] * len(sale.bidders)
        self.deadline, self.in_flight = inf, 1
        self.seats: dict[int, int] = {}
