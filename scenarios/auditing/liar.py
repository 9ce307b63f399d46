"""The bidder that an audit seats. Every lie is a setting of one class, so a whole search compiles once."""

import math
from dataclasses import dataclass

import numpy as np

from gavelsim.simulator import NEVER, NO_BID, Bidder, Facts, Floats, Item, Schedule

ANY = -1
BUYING, SELLING = 1, -1


@dataclass(kw_only=True)
class Liar(Bidder):
    """Bid `factor` × value + `shift` in the cases below, and the value otherwise. By default it is truthful.

    A false bid stays within the item's bound, and is negative only where a value can be.

    Args:
        factor: Scales the value.
        shift: Is then added.
        silent: Whether the lie is not to bid at all.
        capped: Whether the lie is to bid no more than the posted price or reserve, or to ask no less.
        quantity: Scales the quantity of each step of a schedule.
        side: In a market with two sides, 1 to lie only in orders to buy, and −1 only in offers to sell.
        low: The lowest value to lie about.
        high: The highest.
        first: The first round to lie in.
        stop: The round at which to stop.
        every: Lie in one round of this many.
        state: The number of the state to lie in, or −1 for all.
        allocation: The number of the allocation to lie about, or −1 for all.
    """

    factor: float = 1.0
    shift: float = 0.0
    silent: bool = False
    capped: bool = False
    quantity: float = 1.0
    side: int = 0
    low: float = -math.inf
    high: float = math.inf
    first: int = 0
    stop: int = NEVER
    every: int = 1
    state: int = ANY
    allocation: int = ANY

    memoryless = True

    def start(self, facts: Facts, index: int) -> None:
        self._floor, self._ceiling = map(float, getattr(facts, "reward_range", (0.0, math.inf)))

    def lies(self, item: Item, value: float) -> bool:
        """Return whether this is a case to lie in."""
        due = self.first <= item.round < self.stop and (item.round - self.first) % self.every == 0
        here = self.state == ANY or self.state == item.state
        this = self.allocation == ANY or self.allocation == item.allocation
        return due and here and this and self.low <= value <= self.high

    def play(self, item: Item, claim: float) -> float:
        """Return the bid that stands for a value, true or false."""
        return claim

    def bid(self, item: Item, value: float) -> float:
        return self.play(item, self._claim(item, value) if self.lies(item, value) else value)

    def _claim(self, item: Item, value: float) -> float:
        if self.silent:
            return NO_BID
        if self.capped:
            return min(value, max(item.price, item.reserve))
        return min(max(self.factor * value + self.shift, min(value, self._floor)), max(value, item.bound))

    def bid_steps(self, item: Item, values: Schedule, bids: Schedule) -> None:
        self.note(item, values)
        ceiling = math.inf
        for step in range(values.steps):
            value, quantity = values.prices[step], values.quantities[step]
            price = value
            if self.side * quantity >= 0.0 and self.lies(item, value):
                price = max(value, item.price) if self.capped and quantity < 0.0 else self._claim(item, value)
                quantity *= self.quantity
            price = self.play(item, price)
            if values.quantities[step] >= 0.0:
                # A lie about some steps must not make a falling schedule rise.
                price = ceiling = min(
                    ceiling if step and value <= values.prices[step - 1] else math.inf, price
                )
            bids.add(price, quantity)

    def demand(self, item: Item, values: Schedule) -> float:
        self.note(item, values)
        wanted = 0.0
        for step in range(values.steps):
            value, quantity = values.prices[step], values.quantities[step]
            if self.bid(item, value) >= item.price:
                wanted += quantity * self.quantity if self.lies(item, value) else quantity
        return wanted

    def bid_table(self, item: Item, values: Floats) -> Floats:
        states, allocations = np.indices(values.shape)
        lies = (self.low <= values) & (values <= self.high) & (self.first == 0)
        lies &= (self.state == ANY) | (states == self.state)
        lies &= (self.allocation == ANY) | (allocations == self.allocation)
        false = np.clip(self.factor * values + self.shift, self._floor, self._ceiling)
        return np.where(lies, NO_BID if self.silent else false, values)

    def note(self, item: Item, values: Schedule) -> None:
        """See this round's marginal values."""

    def told_in(self, rounds: int) -> slice:
        """Return the rounds of a run in which it may lie."""
        return slice(self.first, min(self.stop, rounds), self.every)


@dataclass(kw_only=True)
class NotingLiar(Liar):
    """A liar that keeps its true schedules, which no log holds."""

    rounds: int

    def start(self, facts: Facts, index: int) -> None:
        super().start(facts, index)
        self.prices, self.quantities = np.zeros((2, self.rounds, facts.steps))

    def note(self, item: Item, values: Schedule) -> None:
        for step in range(values.steps):
            self.prices[item.round, step] = values.prices[step]
            self.quantities[item.round, step] = values.quantities[step]

    def worth(self, allocations: Floats) -> Floats:
        """Return the area under each round's schedule, up to that round's allocation.

        What it sells counts against it, the cheapest first.
        """
        order = np.argsort(self.prices, axis=1)
        costs, offered = (np.take_along_axis(each, order, axis=1) for each in (self.prices, -self.quantities))
        return _area(self.prices, self.quantities, allocations) - _area(costs, offered, -allocations)

    def stocks(self) -> Floats:
        """Return the most that it could sell in each round."""
        return np.maximum(-self.quantities, 0.0).sum(axis=1)


def _area(prices: Floats, quantities: Floats, amounts: Floats) -> Floats:
    widths = quantities.clip(0.0)
    return (np.clip(amounts[:, None] - (widths.cumsum(axis=1) - widths), 0.0, widths) * prices).sum(axis=1)
