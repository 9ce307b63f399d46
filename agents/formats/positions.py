"""Position auctions (Edelman, Ostrovsky and Schwarz 2007), with slots ranked by bid × quality."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gavelsim.agents.basic.floors import floors_by_bidder, is_personal, read_floors
from gavelsim.markets.units import SlotFacts
from gavelsim.simulator import (
    Bids,
    Constant,
    Facts,
    Floats,
    Guarantees,
    InputError,
    Item,
    Mechanism,
    Outcome,
    Update,
    check_number,
)

from .learned_floor import FloorLearner, LearnedFloor, is_learned
from .ranking import Ranking


@dataclass
class PositionAuction(Mechanism):
    """Slots go to the bids that reach their floors, best to the highest bid × quality.

    A winner is allocated its slot's clicks × its quality, and a subclass says what that costs. A single item
    counts as one slot. Ties break at random. A winner's feedback is the bid that it had to beat to keep its
    slot, and a loser's is the bid to beat for the last slot, which is infinite if its quality is 0.

    Args:
        reserve: The floor, in the bid's unit: for a click if bids are. A number; a list with one for each
            bidder, or a dict of some by name; or a `LearnedFloor()`, for which "learned" stands. A bid
            under its floor takes no part.
    """

    reserve: Any = 0.0

    sells: ClassVar[tuple[str, ...]] = ("slots", "item")
    adjustable = ("reserve",)
    pays_bid: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if is_learned(self.reserve):
            self.reserve = LearnedFloor() if isinstance(self.reserve, str) else self.reserve
            # Today's bid moves later floors.
            self.guarantees = replace(self.guarantees, truthful=False)
        elif is_personal(self.reserve):
            read_floors(self.reserve)
        else:
            self.reserve = check_number("reserve", self.reserve)

    def start(self, facts: Facts) -> None:
        self._clicks = np.array(facts.clicks if isinstance(facts, SlotFacts) else [1.0], float)
        if facts.kind == "slots" and not isinstance(facts, SlotFacts):
            raise InputError(f"{type(self).__name__} needs a market with slots, such as PositionValues")
        self._facts, self._learns = facts, Constant(isinstance(self.reserve, LearnedFloor))
        self._ranking = Ranking(facts, len(self._clicks), self._personal_floors())
        self._personal = self._ranking.personal
        if self._learns:
            self._learner = FloorLearner(self.reserve, facts, len(self._clicks), self.pays_bid, self.random)
            self.next_update, self.delay = self._learner.next_update, self.reserve.delay

    def adjust(self) -> None:
        self.__post_init__()
        floors = self._personal_floors()
        learned = self._learns or isinstance(self.reserve, LearnedFloor)
        if learned or (floors is not None) != bool(self._personal):
            raise InputError("reserve can change during a run only from number to number, or list to list")
        if floors is not None:
            self._ranking.floors = floors

    def open(self, item: Item) -> None:
        if self._learns:
            item.reserve = max(item.reserve, self._learner.floor(item))
        elif self._personal:
            least = math.inf if item.seats else item.reserve
            for seat in range(item.seats):
                least = min(least, self._ranking.floor(item, seat))
            item.reserve = least
        else:
            item.reserve = max(item.reserve, self.reserve)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        ranking = self._ranking
        filled = ranking.rank(item, bids, self.random)
        top, revenue = ranking.top, 0.0
        last = top[ranking.slots - 1]
        for seat in range(len(bids)):
            quality = ranking.quality(item, seat)
            to_beat = last / quality if quality > 0.0 else math.inf
            outcome.feedback[seat] = max(to_beat, ranking.floor(item, seat))
        for slot in range(filled):
            seat = ranking.holders[slot]
            quality, floor = ranking.quality(item, seat), ranking.floor(item, seat)
            allocation = self._clicks[slot] * quality
            # Rounding must not take a payment above the bid.
            payment = min(self.charge(slot, top, floor * quality), bids[seat] * allocation)
            outcome.allocation[seat], outcome.payment[seat] = allocation, payment
            outcome.feedback[seat] = max(top[slot + 1] / quality, floor)
            revenue += payment
        if self._learns:
            self._learner.observe(item, bids, ranking.scores, revenue)

    def charge(self, slot: int, top: Any, least: Any) -> Any:
        """Return a slot's total price, from the best scores and its holder's floor × quality.

        A learned floor gives an array in place of each number, with an entry for each past auction.
        """
        raise NotImplementedError

    def learn(self) -> Update:
        update = self._learner.learn(self.charge)
        self.next_update = self._learner.next_update
        return update

    def install(self, policy: Any) -> None:
        self._learner.install(policy)

    def _personal_floors(self) -> Floats | None:
        return floors_by_bidder(self.reserve, self._facts) if is_personal(self.reserve) else None


@dataclass
class PositionFirstPrice(PositionAuction):
    """Generalised first price: each winner pays its own bid."""

    guarantees = Guarantees(rational="round")
    pays_bid = True

    def charge(self, slot: int, top: Any, least: Any) -> Any:
        return self._clicks[slot] * top[slot]


@dataclass
class GSP(PositionAuction):
    """Generalised second price: each winner pays the least bid that would have kept its slot."""

    guarantees = Guarantees(rational="round")

    def charge(self, slot: int, top: Any, least: Any) -> Any:
        return self._clicks[slot] * np.maximum(top[slot + 1], least)


@dataclass
class PositionVCG(PositionAuction):
    """Each winner pays for the clicks that it takes from those below, at their scores or its own floor."""

    guarantees = Guarantees(truthful=True, rational="round")

    def charge(self, slot: int, top: Any, least: Any) -> Any:
        clicks, last = self._clicks, len(self._clicks) - 1
        payment = clicks[last] * np.maximum(top[last + 1], least)
        for lower in range(slot, last):
            payment = payment + (clicks[lower] - clicks[lower + 1]) * np.maximum(top[lower + 1], least)
        return payment


@dataclass
class SecondPriceWithFloors(GSP):
    """What `SecondPrice` makes when it is given a `LearnedFloor`."""

    sells = ("item",)


@dataclass
class FirstPriceWithFloors(PositionFirstPrice):
    """What `FirstPrice` makes when it is given a `LearnedFloor`, or a reserve for each bidder."""

    sells = ("item",)
