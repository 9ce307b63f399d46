"""A floor that is learned from each request's features."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import (
    NO_BID,
    Bids,
    Constant,
    Facts,
    Floats,
    InputError,
    Item,
    Random,
    Update,
    check_count,
    check_number,
)

from .floor_fit import HOURS, KINDS, MULTIPLES, Floors, Past, best_floors, best_multiple, usual_bids

FIRST_UPDATE = 200

MOST_NUMBERS = 50_000_000
"""The most that a learner may keep of past auctions."""


@dataclass(frozen=True)
class LearnedFloor:
    """Give it to an auction as its `reserve`, for a floor that depends on the request.

    A regression predicts the highest bid from the item's features, kind and bound, and the hour if the market
    has a day. Requests are grouped by that prediction, and each group gets the floor that would have earned
    most (after Muñoz Medina and Vassilvitskii 2017). It learns only from a random share of rounds that have
    no floor, so bids that a floor has raised or silenced never move the next one.

    At first price no floor earns more from the same bids. There it tries multiples of each group's usual
    highest bid in a few more rounds, and keeps one only if that clearly earned more than no floor.

    Args:
        least: A floor that holds in every round.
        exploration: The share of rounds with no other, in the end. It starts at 1.
        every: The rounds between snapshots, in the end. The first is at 200, and the gaps double.
        memory: How many of the latest rounds with no floor are kept.
        delay: The simulated time that learning takes. The old floors sell meanwhile.
    """

    least: float = 0.0
    _: KW_ONLY
    exploration: float = 0.05
    every: int = 100_000
    memory: int = 10_000
    delay: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(
            least=check_number("least", self.least, low=0),
            exploration=check_number("exploration", self.exploration, 0, 0.5),
            every=check_count("every", self.every, 1),
            memory=check_count("memory", self.memory, 1),
            delay=check_number("delay", self.delay, low=0),
        )


def is_learned(reserve: Any) -> bool:
    """Return whether a reserve is a `LearnedFloor`, or the word that stands for one on a command line."""
    return isinstance(reserve, LearnedFloor) or (isinstance(reserve, str) and reserve == "learned")


class FloorLearner:
    """One run's `LearnedFloor`: it sets each round's floor, and keeps what it learns from."""

    def __init__(
        self, settings: LearnedFloor, facts: Facts, slots: int, pays_bid: bool, random: Random
    ) -> None:
        self._least, self._exploration, self._every = settings.least, settings.exploration, settings.every
        self._slots, self._tries, self._qualified = slots, Constant(pays_bid), Constant(facts.qualities)
        self._random, self._day = Random.named(random.key, "floor"), float(getattr(facts, "day", 0.0))
        # With qualities, a higher floor can let in a bid that ranked lower.
        kept, memory = min(2 * slots + 6 if facts.qualities else slots + 1, facts.seats), settings.memory
        if memory * (facts.features + 2 * kept) > MOST_NUMBERS:
            raise InputError(
                f"LearnedFloor would keep over {MOST_NUMBERS:,} numbers, for {facts.features:,} features and "
                f"{slots:,} slots: lower its memory"
            )
        self._numbers, self._labels = np.zeros((memory, facts.features + 1)), np.zeros((memory, 2), np.int64)
        self._bids, self._qualities = np.zeros((memory, kept)), np.ones((memory, kept))
        self._reserves, self._trials = np.zeros(memory), np.zeros((memory, 2))
        self._seen = self._tried = 0
        self._multiples = np.array(MULTIPLES)
        self.next_update = min(FIRST_UPDATE, self._every)
        self.install((Floors.flat(facts.features + 1, 0.0), 1.0))

    def floor(self, item: Item) -> float:
        """Return a round's floor."""
        role = self._role(item)
        if role < 0.0:
            return self._least
        multiple = self._multiples[int(role)] if role < len(self._multiples) else self._multiple
        return max(multiple * self._base(item), self._least)

    def observe(self, item: Item, bids: Bids, scores: Floats, revenue: float) -> None:
        """Keep a round that had no floor, or what a trial earned."""
        role = self._role(item)
        if role < 0.0:
            self._keep(item, bids, scores)
        elif role < len(self._multiples) and self._base(item) > 0.0:
            row = self._tried % len(self._trials)
            self._trials[row, 0], self._trials[row, 1] = int(role), revenue / self._base(item)
            self._tried += 1

    def learn(self, charge: Any) -> Update:
        """Fit the floors, given the auction's way to `charge` for a slot."""
        self.next_update += min(self.next_update, self._every)
        kept: Any = self._numbers, self._labels, self._bids, self._qualities, self._reserves
        past = Past(*(each[: self._seen] for each in kept))
        if self._tries:
            floors, multiple = usual_bids(past), best_multiple(*self._trials[: self._tried].T)
        else:
            floors, multiple = best_floors(past, self._slots, charge), 1.0
        by_group = np.maximum(multiple * floors.by_group, self._least)
        return Update((floors, multiple), {"auctions": len(past.bids), "floors": by_group})

    def install(self, policy: tuple[Floors, float]) -> None:
        """Adopt what `learn` found."""
        floors, self._multiple = policy
        self._weights, self._edges, self._by_group = floors.weights, floors.edges, floors.by_group

    def _role(self, item: Item) -> float:
        """Return under 0 for a round with no floor, the place of the multiple that it tries, or infinity."""
        if item.own_round < FIRST_UPDATE:
            return -1.0
        draw, early = self._random.at(0, item.own_round), 0.5 * math.sqrt(FIRST_UPDATE / item.own_round)
        if draw < max(early, self._exploration):
            return -1.0
        if self._tries:
            return len(self._multiples) * (1.0 - draw) / max(early, self._exploration / 5.0)
        return math.inf

    def _base(self, item: Item) -> float:
        weights, count = self._weights, len(item.features)
        prediction = weights[count] * _log_bound(item)
        for feature in range(count):
            prediction += weights[feature] * item.features[feature]
        prediction += weights[count + 1 + _kind(item)] + weights[count + 1 + KINDS + self._hour(item)]
        group = 0
        for edge in self._edges:
            group += 1 if edge < prediction else 0
        return self._by_group[group]

    def _hour(self, item: Item) -> int:
        return math.floor(item.time / self._day * HOURS) % HOURS if self._day else 0

    def _keep(self, item: Item, bids: Bids, scores: Floats) -> None:
        row = self._seen % len(self._reserves)
        self._seen += 1
        for feature in range(len(item.features)):
            self._numbers[row, feature] = item.features[feature]
        self._numbers[row, len(item.features)], self._reserves[row] = _log_bound(item), item.reserve
        self._labels[row, 0], self._labels[row, 1] = _kind(item), self._hour(item)
        for place in range(self._bids.shape[1]):
            best, seat = NO_BID, 0
            for other in range(len(bids)):
                if scores[other] > best:
                    best, seat = scores[other], other
            self._bids[row, place] = bids[seat] if best > NO_BID else NO_BID
            if self._qualified:
                self._qualities[row, place] = item.qualities[seat] if best > NO_BID else 1.0
            scores[seat] = NO_BID


def _kind(item: Item) -> int:
    return item.state % KINDS


def _log_bound(item: Item) -> float:
    return math.log(item.bound) if 0.0 < item.bound < math.inf else 0.0
