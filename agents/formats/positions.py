"""Position auctions (Edelman, Ostrovsky and Schwarz 2007). Bids are per click, and allocations are clicks."""

from dataclasses import dataclass

import numpy as np

from gavelsim.markets.units import SlotFacts
from gavelsim.simulator import (
    NO_BID,
    Bids,
    Facts,
    Guarantees,
    InputError,
    Item,
    Mechanism,
    Outcome,
    check_number,
    highest,
    meets,
)


@dataclass
class PositionAuction(Mechanism):
    """Slots go to the bids that reach `reserve`, best to highest. A subclass says what they cost.

    Ties break at random. A winner's feedback is the bid that it had to beat to keep its slot, and a
    loser's is the bid to beat for the last slot.
    """

    reserve: float = 0.0

    sells = ("slots",)
    adjustable = ("reserve",)

    def __post_init__(self) -> None:
        self.reserve = check_number("reserve", self.reserve)

    def start(self, facts: Facts) -> None:
        if not isinstance(facts, SlotFacts):
            raise InputError(f"{type(self).__name__} needs a market with slots, such as PositionValues")
        self._clicks = np.array(facts.clicks, float)
        self._unplaced = np.empty(facts.seats)
        self._holders = np.zeros(len(facts.clicks), np.int64)
        self._to_beat = np.empty(len(facts.clicks))

    def open(self, item: Item) -> None:
        item.reserve = max(item.reserve, self.reserve)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        filled = self.rank(item, bids)
        full = filled == len(self._holders)
        outcome.feedback[: item.seats] = bids[self._holders[filled - 1]] if full else item.reserve
        payment = clicks_below = 0.0
        for slot in range(filled - 1, -1, -1):
            seat, clicks = self._holders[slot], self._clicks[slot]
            payment = self.charge(clicks, self._to_beat[slot], clicks_below, payment)
            outcome.allocation[seat] = clicks
            outcome.payment[seat] = payment
            outcome.feedback[seat] = self._to_beat[slot]
            clicks_below = clicks

    def rank(self, item: Item, bids: Bids) -> int:
        """Find each slot's holder and the bid just below it. Return how many slots are filled."""
        for seat in range(item.seats):
            self._unplaced[seat] = bids[seat]
        for slot in range(len(self._holders)):
            seat, best, second = highest(self._unplaced[: item.seats], self.random)
            if not meets(best, item.reserve):
                return slot
            self._holders[slot] = seat
            self._to_beat[slot] = max(second, item.reserve)
            self._unplaced[seat] = NO_BID
        return len(self._holders)

    def charge(self, clicks: float, to_beat: float, clicks_below: float, payment_below: float) -> float:
        """Return a slot's total price, given the clicks and the payment of the next winner down."""
        raise NotImplementedError


@dataclass
class GSP(PositionAuction):
    """Generalised second price: each click costs the next bid down, or `reserve` if that is more."""

    guarantees = Guarantees(rational="round")

    def charge(self, clicks: float, to_beat: float, clicks_below: float, payment_below: float) -> float:
        return clicks * to_beat


@dataclass
class PositionVCG(PositionAuction):
    """Each winner pays for the clicks that it takes from those below, at their bids or `reserve`."""

    guarantees = Guarantees(truthful=True, rational="round")

    def charge(self, clicks: float, to_beat: float, clicks_below: float, payment_below: float) -> float:
        return (clicks - clicks_below) * to_beat + payment_below
