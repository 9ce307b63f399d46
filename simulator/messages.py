"""The messages on the clock. They are plain data, so those in flight can be saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .round import Floats, Item, Outcome, Schedule, Values


@dataclass(slots=True)
class Auction:
    """One round, from its opening until its last message has arrived.

    Attributes:
        supply: What the market announced, whatever the mechanism writes into the item.
        columns: A row for each `BidColumn`; the arrays of `values` and `outcome` are views of it.
        bids: What the seller has heard in time.
        following: When the next round opens.
        closing: The deadline of the current exchange, or when the last bid came.
        awaited: How many answers the seller still waits for.
        in_flight: How many messages are on their way, with one more while the auction is open.
        latencies: How long each seat's call, bid and outcome take in the current exchange.
        schedules: The step bids sent, on time or not.
        exchanges: A clock auction's rows for the log.
        row: The round's row for the log, once it has cleared.
    """

    item: Item
    values: Values
    outcome: Outcome
    supply: float
    columns: Floats
    bids: Floats
    following: float
    closing: float = 0.0
    awaited: int = 0
    in_flight: int = 1
    latencies: Any = None
    schedules: Sequence[Schedule] = ()
    exchanges: list[Floats] = field(default_factory=list)
    row: tuple[float, ...] = ()


@dataclass(slots=True)
class Call:
    """The seller asks some seats for bids. `item` holds the terms as they were when it was sent."""

    auction: Auction
    seats: Sequence[int]
    item: Item
    latencies: Any
    closing: float


@dataclass(slots=True)
class Reply:
    """Some seats' bids, on their way to the seller."""

    auction: Auction
    seats: Sequence[int]
    bids: list[float]
    exchange: int


@dataclass(slots=True)
class Deadline:
    """The seller's reminder to itself to close an auction."""

    auction: Auction


@dataclass(slots=True)
class Notice:
    """The seller tells some seats their results."""

    auction: Auction
    seats: Sequence[int]


@dataclass(slots=True)
class Install:
    """A learner's result, on its way to the seller."""

    policy: Any
    detail: dict[str, Any]
