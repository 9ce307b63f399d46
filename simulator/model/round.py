"""What the agents see of one round.

A *seat* is a place in this round's auction. Seat i holds bidder `item.bidders[i]`, which is bidder i
wherever everyone takes part.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import AgentError
from .markers import Scratch, numbers
from .randomness import Random

if TYPE_CHECKING:
    from .packages import PackageBook

UNSET: Any = None
"""A part of a round that its format does not use."""

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]

Bids: TypeAlias = Floats
"""One bid for each seat."""

NO_BID = -math.inf
"""An abstention, or a bid that came late or was lost. It is below every price."""


class Tags:
    """Numbers that agents attach to one round, under the names that they list in `tagged`.

    Each starts the round as NaN, which the log shows as null.
    """

    def __init__(self, names: Iterable[str] = ()) -> None:
        vars(self).update(dict.fromkeys(names, math.nan))

    def __setattr__(self, name: str, value: float) -> None:
        if name not in vars(self):
            raise AgentError(f'there is no tag {name}: declare it in the class, as tagged = ("{name}",)')
        if not isinstance(value, Real | np.bool_):
            raise AgentError(f"the tag {name} was set to {value!r}: it must be a number")
        vars(self)[name] = float(value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> float: ...


NO_TAGS = Tags()
UNUSED: Ints = np.zeros(0, np.int64)
NO_QUALITIES: Floats = np.zeros(0)


@dataclass(slots=True)
class Item(Scratch):
    """All that is public about a round. Each bidder is given a copy.

    Attributes:
        round: The round's number, from 0, among the rounds of all sellers.
        time: When the round opens.
        row: The round's place in the block that the market last drew.
        seats: How many bidders take part.
        bidders: The bidder in each seat.
        features: What describes the item, `Facts.features` numbers.
        state: The market's state.
        bound: A limit on every value.
        supply: How much is on sale.
        reserve: The lowest price accepted. The market may set one, and the mechanism may raise it.
        price: A price that the mechanism posts, or the reading of its clock.
        allocation: In a Markov market, the allocation that the mechanism chose on opening.
        exchange: In a clock auction, how many times the bidders have already answered.
        seller: The seller's number, in the order of the scenario's.
        tags: The round's `Tags`, which the market and the mechanism share. A bidder has its own.
        elsewhere: How many of the earlier rounds were other sellers'.
        states: In a market that lists no allocations, each seat's state.
        shares: And each seat's share, which the mechanism fills in on opening. A bidder's copy of the item
            has its own two as `state` and `allocation`.
        qualities: With `Facts.qualities`, what each seat would make of a unit, such as its chance of a click.
            The market fills in the first `seats` as it announces.
        quality: In a bidder's copy, its own quality, or 1 where the market has none.
    """

    round: int
    time: float
    row: int
    seats: int
    bidders: Ints
    features: Floats
    state: int = 0
    bound: float = math.inf
    supply: float = 1.0
    reserve: float = NO_BID
    price: float = 0.0
    allocation: int = 0
    exchange: int = 0
    seller: int = 0
    tags: Tags = NO_TAGS
    elsewhere: int = 0
    states: Ints = field(default_factory=lambda: UNUSED)
    shares: Ints = field(default_factory=lambda: UNUSED)
    qualities: Floats = field(default_factory=lambda: NO_QUALITIES)
    quality: float = 1.0

    by_seat = ("bidders",)

    @property
    def own_round(self) -> int:
        """The round's number among its own seller's. With one seller, that is `round`."""
        return self.round - self.elsewhere


@dataclass(slots=True)
class Schedule:
    """Steps of a price per unit and the extra quantity wanted at it: a bid, or marginal values."""

    prices: Floats
    quantities: Floats
    steps: int = 0

    def add(self, price: float, quantity: float) -> None:
        """Append a step."""
        if self.steps == len(self.prices):
            raise IndexError("a schedule has more steps than its market allows")
        self.prices[self.steps] = price
        self.quantities[self.steps] = quantity
        self.steps += 1


def new_schedules(seats: int, steps: int) -> list[Schedule]:
    """Return an empty schedule for each seat, with room for at least one step."""
    return [Schedule(np.zeros(steps or 1), np.zeros(steps or 1)) for _ in range(seats)]


@dataclass(slots=True)
class Values(Scratch):
    """The market's private record of a round. Each bidder sees its own part; a mechanism sees none.

    Attributes:
        value: Each seat's value for one unit.
        schedules: Each seat's marginal values, in a market with `Facts.steps`.
        worth: What each seat's allocation turned out to be worth to it, before payment.
        seller_reward: What the allocation is worth to the seller.
        rival: The best bid from outside the scenario. No bidder is shown it. While the mechanism clears,
            `item.reserve` is at least this.
        packages: Each seat's values for bundles, in a market of packages.
    """

    value: Floats
    schedules: list[Schedule]
    worth: Floats
    seller_reward: float = 0.0
    rival: float = NO_BID
    packages: "PackageBook" = UNSET

    by_seat = ("value", "worth")


@dataclass(slots=True)
class Outcome(Scratch):
    """What the mechanism decides. Every array starts the round at zero.

    Attributes:
        allocation: How much each seat gets.
        payment: What each seat pays in all; in procurement, what it is paid.
        feedback: A number that the mechanism tells that seat alone, such as the bid to beat.
        seller_reward: Given to the mechanism: the reward that the seller felt in this round.
        again: Set by a clock auction to call the bidders once more, at the new `item.price`.
        won: In a package auction, the row of each seat's winning bid. It starts at −1, for none.
        bundles: The goods that each seat gets by that. The format fills in this and `allocation`, 1 or 0.
    """

    allocation: Floats
    payment: Floats
    feedback: Floats
    seller_reward: float = 0.0
    again: bool = False
    won: Ints = UNSET
    bundles: Ints = UNSET

    by_seat = ("allocation", "payment", "feedback")


def highest(bids: Bids, random: Random) -> tuple[int, float, float]:
    """Return the seat with the highest bid, that bid and the runner-up. Ties break at random.

    With no bids, the seat is 0 and both bids are `NO_BID`.
    """
    winner = 0
    best = second = NO_BID
    for seat, bid in enumerate(numbers(bids)):
        # Written without branches, which random bids would mispredict.
        lower = bid if bid < best else best
        second = lower if lower > second else second
        winner = seat if bid > best else winner
        best = bid if bid > best else best
    if best == second and best > NO_BID:
        tied = 0
        for seat in range(len(bids)):
            if bids[seat] == best:
                tied += 1
                if random.uniform() * tied < 1.0:
                    winner = seat
    return winner, best, second
