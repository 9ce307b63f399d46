"""The messages of an auction. Any other dataclass is a message too."""

from dataclasses import dataclass, field
from typing import Any

from .markers import Scratch
from .packages import Packages, goods_in
from .round import NO_BID, UNSET, Ints, Item, Schedule


class Notice:
    """A message that a process is free to ignore. Others stop the run if too many lie unread."""

    __slots__ = ()


class Request:
    """A message to a seller with a process of its own. It is late after the deadline of its `round`."""

    __slots__ = ()


@dataclass(slots=True)
class Announce:
    """The market tells its seller that a round has opened."""

    round: int


@dataclass(slots=True)
class Call:
    """A seller asks a bidder for its bid.

    Attributes:
        sender: The seller's name.
        round: The round to bid in.
        deadline: The time on the clock by which a bid must arrive. It is infinite if the seller waits.
        item: The bidder's own copy of the terms.
        value: The bidder's value. It is added on delivery, and no seller sees it.
        values: Its marginal values, where a bid is a schedule or a quantity; or its values for packages.
    """

    sender: str
    round: int
    deadline: float
    item: Item
    value: float
    values: Schedule | Packages | None = None


@dataclass(slots=True)
class Bid:
    """A bid. One that is sent later replaces it, until the auction closes.

    Attributes:
        round: The round that it is for.
        amount: A price. For step bids it is a `Schedule`, in a clock auction a quantity, and in a package
            auction `Packages`. `NO_BID` suits them all.
        sender: The bidder's name, which is added on delivery.
    """

    round: int
    amount: Any
    sender: str = field(default="", init=False)
    _ticket: Any = field(init=False, repr=False, compare=False)


@dataclass(slots=True)
class Deadline:
    """Tells a seller that a round's time is up, or that every bidder has answered."""

    round: int


@dataclass(slots=True)
class Result(Notice, Scratch):
    """What one bidder learns of a round.

    Attributes:
        bid: `NO_BID` if the seller had none from it in time.
        item: The bidder's own copy of the item, as it stood at the close.
        sender: The seller's name.
        bundle: In a package auction, the goods that it won.
    """

    value: float = 0.0
    bid: float = NO_BID
    allocation: float = 0.0
    payment: float = 0.0
    worth: float = 0.0
    feedback: float = 0.0
    round: int = 0
    item: Item = field(default=None, repr=False)  # type: ignore[assignment]
    sender: str = ""
    bundle: Ints = field(default=UNSET, compare=False)

    @property
    def goods(self) -> list[int]:
        """The numbers of the goods in `bundle`."""
        return goods_in(self.bundle)
