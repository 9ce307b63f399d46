"""Past single-item auctions in memory, and what they earn under a reserve.

In procurement every amount is negated, so that the best offer is the highest and a ceiling is a floor.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gavelsim.markets import BidLog
from gavelsim.simulator import NO_BID, Floats, InputError, Ints, check_number, meets

from .side import BUYING, SELLING, Side

RULES = ("second-price", "first-price")


def check_rule(name: str, rule: str) -> None:
    """Refuse a pricing rule whose bids cannot be turned into values."""
    if rule not in RULES:
        raise InputError(f"{name} is {rule!r}: it must be {' or '.join(RULES)}")


def places_by(labels: Ints) -> list[Ints]:
    """Return the places of each distinct label, in order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


@dataclass(frozen=True)
class Sales:
    """Each auction's highest bid, its price under the floor alone, and what no sale brings, over `scale`."""

    top: Floats
    price: Floats
    scale: Floats
    pays_bid: bool = False
    unsold: float = 0.0

    def sold(self, reserves: Floats | float) -> NDArray[np.bool_]:
        """Return which auctions sell under a further reserve."""
        return (self.top > NO_BID) & meets(self.top, reserves)

    def revenue(self, reserves: Floats | float) -> Floats:
        """Return each auction's revenue under a further reserve."""
        price = self.top if self.pays_bid else np.where(meets(self.price, reserves), self.price, reserves)
        return np.where(self.sold(reserves), price, self.unsold) * self.scale


@dataclass(frozen=True)
class History:
    """Auctions in order, with the bids that reached their floors. Money is divided by each auction's `scale`.

    Attributes:
        rounds: Each auction's place in the log.
        floor: The reserve in force in each auction.
        scale: Each auction's size, or 1.
        segment: Each auction's segment, or 0.
        sizes: How many bids each auction has.
        bids: The bids, auction after auction.
        side: Whether the auctioneer sells or buys.
        unsold: What an auction brings if no bid wins.
    """

    rounds: Ints
    floor: Floats
    scale: Floats
    segment: Ints
    sizes: Ints
    bids: Floats
    side: Side
    unsold: float = 0.0

    @classmethod
    def of(cls, log: BidLog, floor: float | None) -> "History":
        """Load a log. With no floor given, nothing is assumed of prices under the lowest bid."""
        if log.steps:
            raise InputError("a what-if needs auctions of one item: replay those of step bids")
        side = BUYING if log.layout.lowest_wins else SELLING
        if floor is not None and "reserve" in log.store:
            raise InputError("floor is given both as a number and as a column: give one")
        bids, starts = _signed(log.store.read("bid"), side), log.store.read("seat starts")
        scale, segment = (
            np.array(log.store.read(name)) if name in log.store else np.full(log.auctions, default)
            for name, default in (("scale", 1.0), ("segment", 0))
        )
        lowest = bids[bids > NO_BID].min()
        if "reserve" in log.store:
            floors = _signed(log.store.read("reserve"), side)
        else:
            floors = np.full(
                len(scale), lowest if floor is None else side.sign * check_number("floor", floor)
            )
        floors = np.maximum(floors, 0.0) if side is SELLING else np.where(floors > NO_BID, floors, lowest)
        counts = meets(bids, np.repeat(floors, np.diff(starts)))
        if not counts.any():
            raise InputError(f"in {log.name}, no bid reaches the {side.floor}")
        sizes = np.add.reduceat(counts, starts[:-1], dtype=np.int64)
        bids = bids[counts] / np.repeat(scale, sizes)
        return cls(np.arange(log.auctions), floors / scale, scale, segment, sizes, bids, side)

    def __len__(self) -> int:
        return len(self.rounds)

    def only(self, places: Ints) -> "History":
        """Return the auctions in these places."""
        names = "rounds", "floor", "scale", "segment", "sizes"
        return replace(
            self, **{name: getattr(self, name)[places] for name in names}, bids=self.bids[self.seats(places)]
        )

    def seats(self, places: Ints) -> Ints:
        """Return where in `bids` those of the auctions in these places are."""
        sizes = self.sizes[places]
        return np.repeat(self._ends[places] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())

    def frozen(self, rule: str) -> Sales:
        """Return the sales if every bid stays as it was."""
        top, second = self._top_two()
        return Sales(top, np.maximum(second, self.floor), self.scale, rule == "first-price", self.unsold)

    @cached_property
    def _ends(self) -> Ints:
        return np.cumsum(self.sizes)

    def _top_two(self) -> tuple[Floats, Floats]:
        auction = np.repeat(np.arange(len(self)), self.sizes)
        top, second = np.full(len(self), NO_BID), np.full(len(self), NO_BID)
        np.maximum.at(top, auction, self.bids)
        on_top = self.bids == top[auction]
        np.maximum.at(second, auction[~on_top], self.bids[~on_top])
        return top, np.where(np.bincount(auction[on_top], minlength=len(self)) > 1, top, second)


def _signed(amounts: Floats, side: Side) -> Floats:
    return np.where(amounts > NO_BID, side.sign * amounts, NO_BID)
