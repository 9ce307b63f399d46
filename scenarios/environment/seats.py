"""The bidders that act for an outside learner inside a run."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gavelsim.simulator import (
    NEVER,
    NO_BID,
    Bidder,
    Constant,
    Facts,
    Floats,
    InputError,
    Item,
    Packages,
    Result,
    Schedule,
    meets,
)


class Tally(NamedTuple):
    """Sums over some of a seat's results.

    Attributes:
        offered: The value of winning each round outright.
        predicted: The value of what it won, as it was told before bidding.
        value: What that turned out to be worth.
    """

    requests: float = 0.0
    wins: float = 0.0
    offered: float = 0.0
    predicted: float = 0.0
    value: float = 0.0
    spend: float = 0.0


class Seat(Bidder):
    """Tallies its results. Its targets are only for rewards and statements.

    Attributes:
        target: The least value for each unit spent that meets both targets, or 0.
    """

    def __init__(self, target_roas: float = 0.0, target_cpa: float = math.inf) -> None:
        self.target_roas, self.target_cpa = target_roas, target_cpa

    def start(self, facts: Facts, index: int) -> None:
        by_cpa = getattr(facts, "conversion_value", 0.0) / self.target_cpa
        self.target = max(self.target_roas, by_cpa)
        self._by_steps, self._by_packages = Constant(facts.steps > 0), Constant(facts.kind == "packages")
        self._clear()

    def statement(self) -> dict[str, float]:
        targets = {"target_roas": self.target_roas, "target_cpa": self.target_cpa}
        return {name: each for name, each in targets.items() if 0 < each < math.inf}

    def bid_table(self, item: Item, values: Floats) -> Floats:
        raise InputError(
            "this mechanism takes whole tables of bids, so a learner that bids round by round cannot affect "
            "it: use one that learns from reports, such as LearningVCG, or seat a QLearner or EXP3"
        )

    def observe(self, item: Item, result: Result) -> None:
        self._calls += 1.0
        self._offered += result.value * (item.supply if self._by_steps else item.quality)
        self._worth += result.worth
        self._paid += result.payment
        if result.allocation != 0.0:
            self._wins += 1.0
            self._predicted += result.worth if self._by_packages else result.value * result.allocation

    def take(self) -> Tally:
        """Return the sums since the last call."""
        tally = Tally(self._calls, self._wins, self._offered, self._predicted, self._worth, self._paid)
        self._clear()
        return tally

    def _clear(self) -> None:
        self._calls = self._wins = self._offered = self._predicted = self._worth = self._paid = 0.0


class BlockSeat(Seat):
    """Bids `multiplier` times the value, or abstains while that is `NO_BID`."""

    def start(self, facts: Facts, index: int) -> None:
        super().start(facts, index)
        self.multiplier = NO_BID

    def statement(self) -> dict[str, float]:
        return super().statement() | {"multiplier": max(self.multiplier, 0.0)}

    def bid(self, item: Item, value: float) -> float:
        return self.multiplier * value if self.multiplier > NO_BID else NO_BID


class RoundSeat(Seat):
    """Makes the bids that it is given for each round."""

    def start(self, facts: Facts, index: int) -> None:
        super().start(facts, index)
        self.prices: dict[int, Floats] = {}
        self.last = Result()

    def bid(self, item: Item, value: float) -> float:
        return self._price(item, 0)

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        for step in range(values.steps):
            bids.add(self._price(item, step), values.quantities[step])

    def bid_packages(self, item: Item, values: Packages, bids: Packages) -> None:
        if values.count > 1:
            raise InputError(
                f"a seat values {values.count:,} packages, and an action by rounds is one bid: give block, "
                "even if block=1, and an action then multiplies every value"
            )
        super().bid_packages(item, values, bids)

    def demand(self, item: Item, values: Schedule) -> float:
        return sum(
            values.quantities[step]
            for step in range(values.steps)
            if meets(self._price(item, step), item.price)
        )

    def observe(self, item: Item, result: Result) -> None:
        super().observe(item, result)
        self.prices.pop(item.round, None)
        self.last = result

    def _price(self, item: Item, step: int) -> float:
        # A change to the design in mid-run may add steps, which take the last price.
        prices = self.prices.get(item.round, (NO_BID,))
        return float(prices[min(step, len(prices) - 1)])


@dataclass
class Handover(Bidder):
    """Bid as the replaced bidder does during a warm-up, and as its `successor` from round `at` on."""

    bidder: Bidder
    successor: Bidder

    def nested_bidders(self) -> list[Bidder]:
        return [inner for each in (self.bidder, self.successor) for inner in (each, *each.nested_bidders())]

    def start(self, facts: Facts, index: int) -> None:
        self.at = NEVER
        for each in (self.bidder, self.successor):
            each.random = self.random
            each.start(facts, index)

    def statement(self) -> dict[str, float]:
        first, second = self.bidder.statement(), self.successor.statement()
        return dict.fromkeys(first | second, math.nan) | (first if self.at == NEVER else second)

    def bid(self, item: Item, value: float) -> float:
        return self.bidder.bid(item, value) if item.round < self.at else self.successor.bid(item, value)

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        if item.round < self.at:
            self.bidder.bid_steps(item, values, bids)
        else:
            self.successor.bid_steps(item, values, bids)

    def bid_packages(self, item: Item, values: Packages, bids: Packages) -> None:
        if item.round < self.at:
            self.bidder.bid_packages(item, values, bids)
        else:
            self.successor.bid_packages(item, values, bids)

    def demand(self, item: Item, values: Schedule) -> float:
        return (
            self.bidder.demand(item, values) if item.round < self.at else self.successor.demand(item, values)
        )

    def bid_table(self, item: Item, values: Floats) -> Floats:
        return self.successor.bid_table(item, values)

    def observe(self, item: Item, result: Result) -> None:
        if item.round < self.at:
            self.bidder.observe(item, result)
        else:
            self.successor.observe(item, result)
