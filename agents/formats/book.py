"""The order book that every sealed auction of many units clears through."""

import math

import numpy as np

from gavelsim.simulator import NO_BID, Facts, InputError, Outcome, Schedule, meets

DUST = 1e-13
"""A quantity below this share of the supply is rounding error, as when 0.1 + 0.2 is taken from 0.3."""

_FEW_STEPS, _OWN_STEPS, _OWN = 12, 2, -1

PRICE_RULES = ("lowest-accepted", "highest-rejected")


def dust_of(supply: float) -> float:
    """Return the largest quantity that counts as nothing beside this supply."""
    return DUST * supply if supply < math.inf else 0.0


def check_rule(name: str, rule: str, rules: tuple[str, ...]) -> None:
    """Refuse a pricing rule that is not listed."""
    if rule not in rules:
        raise InputError(f"{name} is {rule!r}: it must be one of {', '.join(rules)}")


class Book:
    """Steps from every seat, best first. Use `load`, `match`, then one of the `charge` methods.

    Args:
        facts: The market, which says how many steps there can be.
        sign: 1 to sell. −1 to buy: the book then ranks prices negated, and its limits and results
            are negated too. Payments are not.
        side: −1 to take only the steps with negative quantities, and give them negative allocations.

    Attributes:
        sold: The quantity that `match` allocated.
        lowest_accepted: The worst price that won anything, or the limit if none did.
        highest_rejected: The best price that was not filled in full, or the limit if all were.
    """

    def __init__(self, facts: Facts, sign: float = 1.0, side: float = 1.0) -> None:
        size = facts.seats * max(facts.steps, 1) + _OWN_STEPS
        self.sign, self.side = sign, side
        self.steps = 0
        self.prices = np.zeros(size)
        self.quantities = np.zeros(size)
        self.seats = np.zeros(size, np.int64)
        self.order = np.zeros(size, np.int64)
        self.awards = np.zeros(size)
        self.sold = self.lowest_accepted = self.highest_rejected = 0.0

    def load(self, bids: list[Schedule], seats: int, limit: float, supply: float) -> None:
        """Take in the steps priced at `limit` or better, and rank them."""
        dust = dust_of(supply)
        steps = 0
        for seat in range(seats):
            schedule = bids[seat]
            for step in range(schedule.steps):
                price, quantity = schedule.prices[step], self.side * schedule.quantities[step]
                if price != NO_BID and meets(self.sign * price, limit) and quantity > dust:
                    self.prices[steps] = self.sign * price
                    self.quantities[steps] = quantity
                    self.seats[steps] = seat
                    steps += 1
        self.steps = steps
        self.rank()

    def add_own(self, price: float, quantity: float) -> None:
        """Add one of at most two steps of the auctioneer's, after `load`."""
        if quantity > 0.0:
            step = self.steps
            self.prices[step], self.quantities[step], self.seats[step] = self.sign * price, quantity, _OWN
            self.steps += 1
            self.rank()

    def rank(self) -> None:
        """Put the steps in order of price, and of equal ones the later first."""
        prices, order, steps = self.prices, self.order, self.steps
        if steps > _FEW_STEPS:
            order[:steps] = np.argsort(prices[:steps], kind="mergesort")[::-1]
            return
        # Counting takes no branch and no memory, which pays while the steps are few.
        for step in range(steps):
            price, ahead = prices[step], 0
            for other in range(steps):
                ahead += 1 if (prices[other] > price) | ((prices[other] == price) & (other > step)) else 0
            order[ahead] = step

    def price_at(self, rank: int) -> float:
        """Return the price of the step that has this many ahead of it."""
        return self.prices[self.order[rank]]

    def demand(self, price: float) -> float:
        """Return the quantity bid for at this price or better."""
        total = 0.0
        for step in range(self.steps):
            if meets(self.prices[step], price):
                total += self.quantities[step]
        return total

    def match(self, supply: float, limit: float, outcome: Outcome) -> None:
        """Allocate from the best price down to `limit`. Steps at the margin share what is left pro rata."""
        dust = dust_of(supply)
        self.awards[: self.steps] = 0.0
        self.lowest_accepted = self.highest_rejected = limit
        self.sold = error = 0.0
        first = 0
        while first < self.steps and meets(self.price_at(first), limit):
            price = self.price_at(first)
            left = supply - self.sold
            if left <= dust:
                self.highest_rejected = price
                return
            stop, wanted = self.level(first)
            rationed = wanted > left + dust
            for rank in range(first, stop):
                step = self.order[rank]
                self.awards[step] = (
                    self.quantities[step] * left / wanted if rationed else self.quantities[step]
                )
                if self.seats[step] != _OWN:
                    outcome.allocation[self.seats[step]] += self.side * self.awards[step]
            self.lowest_accepted = price
            if rationed:
                self.sold, self.highest_rejected = supply, price
                return
            self.sold, error = add_exactly(self.sold, error, wanted)
            first = stop

    def level(self, first: int) -> tuple[int, float]:
        """Return the rank at which this rank's price ends, and the quantity bid at that price."""
        price = self.price_at(first)
        stop = first
        wanted = error = 0.0
        while stop < self.steps and self.price_at(stop) == price:
            wanted, error = add_exactly(wanted, error, self.quantities[self.order[stop]])
            stop += 1
        return stop, wanted

    def charge_bids(self, outcome: Outcome) -> None:
        """Charge each award at its own price."""
        for step in range(self.steps):
            if self.awards[step] > 0.0:
                outcome.payment[self.seats[step]] += self.sign * self.prices[step] * self.awards[step]

    def charge_all(self, price: float, seats: int, outcome: Outcome) -> None:
        """Charge every award at one of the book's prices."""
        for seat in range(seats):
            if outcome.allocation[seat] != 0.0:
                outcome.payment[seat] = self.sign * price * outcome.allocation[seat]


def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """Take one step of Kahan's sum, so that rounding error does not grow with the number of bids."""
    term -= error
    new_total = total + term
    return new_total, (new_total - total) - term
