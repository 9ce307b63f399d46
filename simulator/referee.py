"""The rules that every round must keep, on either engine."""

import math
from dataclasses import dataclass
from typing import Any

from .cast import Cast
from .errors import AgentError
from .round import Item, Schedule

SUPPLY_TOLERANCE = 1e-9
"""Shares that sum to the supply may exceed it by this fraction, through rounding."""

BAD_BID, BAD_QUANTITY, BAD_SHARE, OVERSOLD, BAD_PAYMENT, BAD_CHOICE, BAD_WORTH, BAD_SEATS = range(8)
MARKET_RETURNED, MECHANISM_RETURNED = 8, 9

_CHARGES = {
    BAD_BID: "{bidder} bid {amount} in round {round}: a bid must be a finite number, or NO_BID",
    BAD_QUANTITY: "{bidder} asked for a quantity of {amount} in round {round}: it must be finite, at least 0",
    BAD_SHARE: "{mechanism} allocated {amount} to {name} in round {round}: it must be at least 0",
    OVERSOLD: "{mechanism} allocated {amount} in round {round}, more than the supply of {limit}",
    BAD_PAYMENT: "{mechanism} charged {amount} to {name} in round {round}: a payment must be finite",
    BAD_CHOICE: "{mechanism} chose allocation {amount:.0f} in round {round}, but the market has {limit:.0f}",
    BAD_WORTH: "{market} gave a value or reward of {amount} in round {round}: it must be finite",
    MARKET_RETURNED: "{market} returned something from reveal in round {round}: fill in values.value instead",
    MECHANISM_RETURNED: "{mechanism} returned something from clear in round {round}: fill in outcome instead",
    BAD_SEATS: "{market} seated more bidders, or other bidders, than its Facts allow in round {round}",
}


class Foul(Exception):
    """A rule was broken. Compiled code cannot format a message, so the referee keeps the details."""


@dataclass
class Referee:
    """Checks what agents return."""

    allocations: int
    charge: int = 0
    seat: int = 0
    amount: float = 0.0
    limit: float = 0.0

    def call_foul(self, charge: int, seat: int, amount: float, limit: float) -> None:
        self.charge, self.seat, self.amount, self.limit = charge, seat, amount, limit
        raise Foul

    def check_seats(self, item: Item, population: int) -> None:
        if not 0 <= item.seats <= len(item.bidders):
            self.call_foul(BAD_SEATS, 0, 0.0, 0.0)
        for seat in range(item.seats):
            if not 0 <= item.bidders[seat] < population:
                self.call_foul(BAD_SEATS, 0, 0.0, 0.0)

    def check_choice(self, item: Item) -> None:
        if not 0 <= item.allocation < self.allocations:
            self.call_foul(BAD_CHOICE, 0, float(item.allocation), float(self.allocations))

    def check_bid(self, seat: int, bid: float, value: float) -> None:
        if not bid < math.inf:
            self.call_foul(BAD_BID if value < math.inf else BAD_WORTH, seat, bid, 0.0)

    def check_quantity(self, seat: int, quantity: float) -> None:
        if not 0.0 <= quantity < math.inf:
            self.call_foul(BAD_QUANTITY, seat, quantity, 0.0)

    def check_steps(self, seat: int, bids: Schedule) -> float:
        """Drop the steps that ask for nothing, and return the highest price."""
        kept, highest = 0, -math.inf
        for step in range(bids.steps):
            price, quantity = bids.prices[step], bids.quantities[step]
            self.check_bid(seat, price, 0.0)
            self.check_quantity(seat, quantity)
            if price > -math.inf and quantity > 0.0:
                bids.prices[kept], bids.quantities[kept] = price, quantity
                kept += 1
                highest = max(highest, price)
        bids.steps = kept
        return highest

    def check_outcome(self, allocation: Any, payment: Any, supply: float) -> None:
        allocated = charged = -0.0
        lowest = 0.0
        for seat in range(len(allocation)):
            share = allocation[seat]
            allocated += share
            lowest = share if share < lowest else lowest
            charged += payment[seat]
        if lowest >= 0.0 and allocated <= supply * (1.0 + SUPPLY_TOLERANCE) and abs(charged) < math.inf:
            return
        for seat in range(len(allocation)):
            if not allocation[seat] >= 0.0:
                self.call_foul(BAD_SHARE, seat, allocation[seat], 0.0)
            if not abs(payment[seat]) < math.inf:
                self.call_foul(BAD_PAYMENT, seat, payment[seat], 0.0)
        self.call_foul(OVERSOLD if abs(charged) < math.inf else BAD_PAYMENT, 0, allocated, supply)

    def check_welfare(self, welfare: float) -> None:
        if not abs(welfare) < math.inf:
            self.call_foul(BAD_WORTH, 0, welfare, 0.0)

    def verdict(self, cast: Cast, round: int) -> AgentError:
        """Return the error for the foul just called."""
        name = f"the bidder in seat {self.seat}" if cast.facts.crowd else cast.seat_names[self.seat]
        return AgentError(
            _CHARGES[self.charge].format(
                name=name,
                bidder=f"{name} ({type(cast.seated[self.seat]).__name__})",
                mechanism=f"the seller's {type(cast.mechanism).__name__}",
                market=f"the market {type(cast.market).__name__}",
                round=round,
                amount=float(self.amount),
                limit=float(self.limit),
            )
        )
