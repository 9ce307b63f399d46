"""The rules that every round must keep, on either engine."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from .facts import Facts
from .markers import Constant, numbers, unsigned, view
from .round import Item
from .sale import Sale

SUPPLY_TOLERANCE = 1e-9
"""Shares that sum to the supply may exceed it by this fraction, through rounding."""

MAX_EXCHANGES = 100_000
"""The most times that a seller may call the bidders in one round."""

KEPT, BAD_BID, BAD_QUANTITY, BAD_SHARE, OVERSOLD, BAD_PAYMENT, BAD_CHOICE, BAD_WORTH = range(8)
MARKET_RETURNED, MECHANISM_RETURNED, BAD_SEATS, STRANGER, SEATED_TWICE, ENDLESS, BAD_QUALITY = range(8, 15)
UNDER_RIVAL = 15

OWN_RULES = 100
"""The first number for the rules that a format adds."""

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
    BAD_SEATS: "{market} seated {amount:.0f} bidders in round {round}, which its Facts.crowd does not allow",
    STRANGER: "{market} seated bidder {amount:.0f} in round {round}, but there are {limit:.0f}, from 0",
    SEATED_TWICE: "{market} seated {name} twice in round {round}",
    BAD_QUALITY: "{market} gave {name} a quality of {amount} in round {round}: it must be finite, at least 0",
    UNDER_RIVAL: "{mechanism} sold to a bid of {amount} in round {round}, under a hidden rival's {limit}: "
    "it must read item.reserve in clear, where that includes the rival",
    ENDLESS: "{mechanism} has not cleared round {round} in {limit:,.0f} exchanges: raise its increment",
}


FEW_SEATS = 8
"""Up to this many seats, loops over them are unrolled. Beyond it, sums are taken by `total`."""


def total(terms: Any) -> float:
    """Add many numbers in an order that both engines share, and that keeps the processor from waiting."""
    first = second = third = fourth = 0.0
    for quarter in range(len(terms) >> 2):
        first, second = first + terms[unsigned(4 * quarter)], second + terms[unsigned(4 * quarter + 1)]
        third, fourth = third + terms[unsigned(4 * quarter + 2)], fourth + terms[unsigned(4 * quarter + 3)]
    for rest in range(len(terms) - (len(terms) & 3), len(terms)):
        first += terms[rest]
    return (first + second) + (third + fourth)


class Violation(Exception):
    """A rule was broken. Compiled code cannot format a message, so `Rules` keeps the details."""


@dataclass
class Rules:
    """Checks what one seller's agents return."""

    facts: Facts
    broken: int = KEPT
    bidder: int = 0
    amount: float = 0.0
    limit: float = 0.0

    def __post_init__(self) -> None:
        self.allocations, self.population = self.facts.allocations, self.facts.bidders
        self.many = Constant(self.facts.seats > FEW_SEATS and not self.facts.crowd)
        self.anonymous = self.facts.anonymous
        self.last_seated = view(np.full(self.population if self.facts.crowd else 1, -1))

    def violate(self, rule: int, bidder: int, amount: float, limit: float) -> None:
        self.broken, self.bidder, self.amount, self.limit = rule, bidder, amount, limit
        raise Violation

    def check_seats(self, item: Item, least: int, most: int) -> None:
        if not least <= item.seats <= most:
            self.violate(BAD_SEATS, 0, float(item.seats), 0.0)

    def check_bidders(self, sale: Sale) -> None:
        for bidder in sale.bidders:
            if not 0 <= bidder < self.population:
                self.violate(STRANGER, 0, float(bidder), float(self.population))
            if not self.anonymous:
                if self.last_seated[bidder] == sale.round:
                    self.violate(SEATED_TWICE, bidder, 0.0, 0.0)
                self.last_seated[bidder] = sale.round

    def check_qualities(self, sale: Sale) -> None:
        qualities, all_fit = numbers(sale.item.qualities), True
        for seat in range(len(sale.bidders)):
            all_fit &= (qualities[seat] >= 0.0) & (qualities[seat] < inf)
        for seat in range(0 if all_fit else len(sale.bidders)):
            if not 0.0 <= qualities[seat] < inf:
                self.violate(BAD_QUALITY, sale.bidders[seat], qualities[seat], 0.0)

    def check_choice(self, item: Item) -> None:
        if not 0 <= item.allocation < self.allocations:
            self.violate(BAD_CHOICE, 0, float(item.allocation), float(self.allocations))

    def check_outcome(self, sale: Sale) -> None:
        allocation, payment = sale.allocation, sale.payment
        allocated = charged = -0.0
        lowest = 0.0
        if self.many:
            allocated, charged, negative = total(allocation), total(payment), 0
            for seat in range(len(allocation)):
                negative += 1 if allocation[seat] < 0.0 else 0
            lowest -= negative
        else:
            for seat in range(len(allocation)):
                share = allocation[seat]
                allocated += share
                lowest = share if share < lowest else lowest
                charged += payment[seat]
        if lowest >= 0.0 and allocated <= sale.supply * (1.0 + SUPPLY_TOLERANCE) and abs(charged) < inf:
            return
        for seat in range(len(allocation)):
            if not allocation[seat] >= 0.0:
                self.violate(BAD_SHARE, sale.bidders[seat], allocation[seat], 0.0)
            if not abs(payment[seat]) < inf:
                self.violate(BAD_PAYMENT, sale.bidders[seat], payment[seat], 0.0)
        self.violate(OVERSOLD if abs(charged) < inf else BAD_PAYMENT, 0, allocated, sale.supply)

    def verdict(self, own: dict[int, str], **names: Any) -> str:
        """Say which rule was broken, given the `round`, `market`, `mechanism`, `bidder` and its `name`."""
        return (_CHARGES | own)[self.broken].format(
            amount=float(self.amount), limit=float(self.limit), **names
        )
