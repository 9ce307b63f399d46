"""The messages on the clock. They are plain data, so those in flight can be saved.

A message is queued only if its arrival makes someone act. A bid waits in its auction, stamped with its time
of arrival, until the seller clears.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .round import Floats, Item, Outcome, Schedule, Values

SHARED_ARRAYS = ("values.value", "values.worth", "outcome.allocation", "outcome.payment", "outcome.feedback")


@dataclass(slots=True)
class Exchange:
    """One call to every seat, and the bids that come back.

    Attributes:
        terms: The item as it was when the call was sent.
        closing: The deadline, or else when the last bid so far arrives.
        latencies: How long each seat's call, bid and result take.
        bids: What each seat sent.
        called: When each seat got the call.
        received: When each bid arrives. Both times are infinite for a lost message.
        awaited: How many seats have still to get the call.
    """

    terms: Item
    sent: float
    closing: float
    latencies: list[list[float]]
    bids: list[float]
    called: list[float]
    received: list[float]
    awaited: int


@dataclass(slots=True)
class Auction:
    """One round, from its opening until its last message has arrived.

    Attributes:
        supply: What the market announced, whatever the mechanism writes into the item.
        columns: A row for each `BidColumn`.
        views: The rows of `columns` that were handed to agents, in the order of `SHARED_ARRAYS`.
        following: When the next round opens.
        in_flight: How many messages are on their way, with one more while the auction is open.
        schedules: The step bids sent, on time or not.
        row: The round's row for the log, once it has cleared.
    """

    item: Item
    values: Values
    outcome: Outcome
    supply: float
    columns: Floats
    views: tuple[Floats, ...]
    following: float
    exchanges: list[Exchange]
    in_flight: int = 1
    schedules: Sequence[Schedule] = ()
    row: tuple[float, ...] = ()


@dataclass(slots=True)
class Call:
    """The seller asks a seat for its bid."""

    auction: Auction
    exchange: Exchange
    seat: int


@dataclass(slots=True)
class Deadline:
    """The seller's reminder to itself to close an auction."""

    auction: Auction


@dataclass(slots=True)
class Notice:
    """The seller tells a seat its result."""

    auction: Auction
    seat: int


@dataclass(slots=True)
class Install:
    """A learner's result, on its way to the seller."""

    policy: Any
    detail: dict[str, Any]
