"""A seller: the process that runs a mechanism in a market."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .agents import Market, Mechanism, overrides
from .arrivals import Arrivals, check_arrivals
from .errors import check_number
from .messages import Announce, Bid, Deadline
from .roles import check_role

if TYPE_CHECKING:
    from simpy.events import ProcessGenerator

    from ..engine.selling import SellerHandle


@dataclass
class Seller:
    """Runs sealed-bid auctions. A subclass runs a protocol of its own, by overriding `take` or `process`.

    Args:
        market: What it sells, and what that is worth.
        mechanism: Its policy.
        arrivals: When its rounds open: a period, `Poisson(rate)`, a SciPy distribution of the gaps, or a
            list of times.
        deadline: How long an auction stays open. With none, it closes when the last bid arrives.
    """

    market: Market
    mechanism: Mechanism
    arrivals: Arrivals = 1.0
    deadline: float | None = None

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        """Raise `InputError` for a setting that cannot be used."""
        check_role("market", self.market, Market)
        check_role("mechanism", self.mechanism, Mechanism)
        check_arrivals(self.arrivals)
        if self.deadline is not None:
            check_number("deadline", self.deadline, low=0)

    @property
    def talks(self) -> bool:
        """Whether it runs a protocol of its own."""
        return overrides(self, Seller, "process") or overrides(self, Seller, "take")

    def process(self, me: "SellerHandle") -> "ProcessGenerator":
        """Live on the clock: call the bidders when a round opens, take their bids, and close on time."""
        while True:
            message: Any = yield me.receive(Bid, Announce, Deadline)
            if isinstance(message, Bid):
                self.take(me, message)
            elif isinstance(message, Announce) or not me.close(message.round):
                me.call(message.round, self.deadline)

    def take(self, me: "SellerHandle", bid: Bid) -> None:
        """Deal with a bid that has arrived while its auction is open."""
        me.accept(bid)
