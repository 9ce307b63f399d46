"""Demand and supply as step curves, and where they cross."""

import math

from gavelsim.agents.formats.book import DUST, Book, add_exactly, dust_of
from gavelsim.simulator import Facts, Outcome, Schedule, meets


class Curves:
    """A book for each side. Use `load`, `crossing`, and then `match`.

    Attributes:
        bids: The orders to buy.
        asks: The orders to sell, with their prices negated.
        low: With `high`, the range of prices at which `match` left no one wanting to trade otherwise.
    """

    def __init__(self, facts: Facts) -> None:
        self.bids, self.asks = Book(facts), Book(facts, sign=-1.0, side=-1.0)
        self.low = self.high = 0.0
        self._seats = 0

    def load(self, orders: list[Schedule], seats: int) -> None:
        """Take in every seat's orders, and rank each side."""
        self._seats = seats
        self.bids.load(orders, seats, -math.inf, math.inf)
        self.asks.load(orders, seats, -math.inf, math.inf)

    def crossing(self) -> float:
        """Return the most that can be traded with no unit bought for less than it is asked."""
        bids, asks = self.bids, self.asks
        volume = demand = supply = demand_error = supply_error = 0.0
        bid = ask = 0
        while bid < bids.steps and ask < asks.steps and meets(bids.price_at(bid), -asks.price_at(ask)):
            wanted, wanted_error = add_exactly(demand, demand_error, bids.quantities[bids.order[bid]])
            offered, offered_error = add_exactly(supply, supply_error, asks.quantities[asks.order[ask]])
            volume = min(wanted, offered)
            if wanted <= offered:
                demand, demand_error, bid = wanted, wanted_error, bid + 1
            if offered <= wanted:
                supply, supply_error, ask = offered, offered_error, ask + 1
        return volume

    def match(self, volume: float, outcome: Outcome) -> None:
        """Trade a volume between the best orders of each side. Those at the margin share pro rata."""
        bids, asks = self.bids, self.asks
        bids.match(volume, -math.inf, outcome)
        asks.match(volume, -math.inf, outcome)
        self.low = max(-asks.lowest_accepted, bids.highest_rejected)
        self.high = min(bids.lowest_accepted, -asks.highest_rejected)
        self._drop_rounding(dust_of(volume), outcome)

    def _drop_rounding(self, dust: float, outcome: Outcome) -> None:
        """A seat that trades with itself is left with rounding error, which may dwarf what really moves."""
        allocation, net, largest = outcome.allocation, 0.0, 0
        for seat in range(self._seats):
            allocation[seat] = allocation[seat] if abs(allocation[seat]) > dust else 0.0
            net += allocation[seat]
            largest = seat if abs(allocation[seat]) > abs(allocation[largest]) else largest
        if DUST * abs(allocation[largest]) < abs(net) <= self._seats * dust:
            allocation[largest] -= net
