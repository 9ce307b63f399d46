"""What the processes remember of a round that is under way. It is plain data, so that it can be saved."""

import math
from dataclasses import dataclass, field

from ..model.sale import Answers, Sale


@dataclass(slots=True, eq=False)
class Exchange:
    """The messages of one call to every seat.

    Attributes:
        replies: How long each seat's first bid takes, until it is sent.
        standing: The serial number of the bid that counts for each seat, or 0.
        awaited: The seats whose answer the seller is still waiting for.
    """

    answers: Answers
    replies: list[float | None]
    standing: list[int]
    awaited: set[int]
    is_called: bool = False


@dataclass(slots=True, eq=False)
class Pending:
    """One round, from its opening until it is recorded.

    Attributes:
        following: When its seller's next round arrives.
        in_flight: How many of its messages are on their way, with one more while it is open.
        calls: How often the seller has called.
        exchange: The latest exchange.
        asked_in: For each seat, the exchange whose call reached it last.
        seats: The seat of each bidder who has been called, where bidders vary.
        calling: How long each seat's call takes.
        results: How long each seat's result takes.
        silent: The bidders with a process of their own who have sent no bid.
    """

    sale: Sale
    seller: int
    following: float
    deadline: float = math.inf
    is_open: bool = True
    in_flight: int = 1
    calls: int = 0
    exchange: Exchange = field(init=False)
    asked_in: list[Exchange] = field(init=False)
    calling: list[float] = field(init=False)
    results: list[float] = field(init=False)
    seats: dict[int, int] = field(default_factory=dict)
    silent: set[int] = field(default_factory=set)
