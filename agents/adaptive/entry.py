"""Entry and exit during a run."""

from dataclasses import dataclass

from gavelsim.simulator import (
    NO_BID,
    Bidder,
    Facts,
    Item,
    Packages,
    Random,
    Result,
    Schedule,
    check_count,
    check_number,
)

from .common import check_bidder, check_market, pending


@dataclass
class Entrant(Bidder):
    """Bid as another bidder would, but only while in the market. While away, it abstains and learns nothing.

    Args:
        bidder: The strategy.
        enters: The first round that it takes part in.
        exits: The first round after it has left for good; never, if None.
        leaves: The chance of going away before each round after its first.
        returns: The chance of coming back before each round while it is away.
    """

    bidder: Bidder
    enters: int = 0
    exits: int | None = None
    leaves: float = 0.0
    returns: float = 0.0

    adjustable = ("enters", "exits")

    def __post_init__(self) -> None:
        check_bidder(self.bidder)
        self.enters = check_count("enters", self.enters)
        if self.exits is not None:
            self.exits = check_count("exits", self.exits, low=self.enters)
        self.leaves = check_number("leaves", self.leaves, 0, 1)
        self.returns = check_number("returns", self.returns, 0, 1)

    def nested_bidders(self) -> list[Bidder]:
        return [self.bidder, *self.bidder.nested_bidders()]

    def start(self, facts: Facts, index: int) -> None:
        check_market(self, facts, unfit=("markov",))
        # Its comings and goings must not depend on how many numbers the strategy draws.
        self.bidder.random = Random.named(self.random.key, "strategy")
        self.bidder.start(facts, index)
        for each in self.nested_bidders():
            if hasattr(each, "foresee_exit") and self.exits is not None:
                each.foresee_exit(self.exits)
        self._round = self.enters
        self._present = True
        self._attended = pending(facts)

    def statement(self) -> dict[str, float]:
        return self.bidder.statement()

    def attends(self, item: Item) -> bool:
        """Return whether the bidder takes part in a round."""
        if item.round < self.enters or (self.exits is not None and item.round >= self.exits):
            return False
        while self._round < item.round:
            self._round += 1
            if self.random.uniform() < (self.leaves if self._present else self.returns):
                self._present = not self._present
        if self._present:
            self._attended.put(item.round, 1.0)
        return self._attended.holds(item.round)

    def bid(self, item: Item, value: float) -> float:
        return self.bidder.bid(item, value) if self.attends(item) else NO_BID

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        if self.attends(item):
            self.bidder.bid_steps(item, values, bids)

    def bid_packages(self, item: Item, values: Packages, bids: Packages) -> None:
        if self.attends(item):
            self.bidder.bid_packages(item, values, bids)

    def demand(self, item: Item, values: Schedule) -> float:
        return self.bidder.demand(item, values) if self.attends(item) else 0.0

    def observe(self, item: Item, result: Result) -> None:
        if self._attended.holds(item.round):
            self._attended.pop(item.round)
            self.bidder.observe(item, result)
