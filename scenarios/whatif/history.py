"""Past single-item auctions in memory, and what they earn under a reserve."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gavelsim.markets import BidLog
from gavelsim.simulator import NO_BID, Floats, InputError, Ints, check_number

RULES = ("second-price", "first-price")

FEWEST_BIDS = 30
"""Values are inferred only from a group of auctions with this many bids."""

POOR_FIT = 0.15
"""A fitted market is not used if it misses the revenue that the log earned by more than this share."""


def check_rule(name: str, rule: str) -> None:
    """Refuse a pricing rule whose bids cannot be turned into values."""
    if rule not in RULES:
        raise InputError(f"{name} is {rule!r}: it must be {' or '.join(RULES)}")


@dataclass(frozen=True)
class Sales:
    """Each auction's highest offer, and its price under the floor alone. Both are divided by `scale`."""

    top: Floats
    price: Floats
    scale: Floats
    pays_bid: bool = False

    def sold(self, reserves: Floats | float) -> NDArray[np.bool_]:
        """Return which auctions sell under a further reserve."""
        return (self.top > NO_BID) & (self.top >= reserves)

    def revenue(self, reserves: Floats | float) -> Floats:
        """Return each auction's revenue under a further reserve."""
        price = self.top if self.pays_bid else np.maximum(self.price, reserves)
        return np.where(self.sold(reserves), price, 0.0) * self.scale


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
    """

    rounds: Ints
    floor: Floats
    scale: Floats
    segment: Ints
    sizes: Ints
    bids: Floats

    @classmethod
    def of(cls, log: BidLog, floor: float | None) -> "History":
        """Load a log. With no floor given, nothing is assumed of prices under the lowest bid."""
        if log.steps or log.layout.lowest_wins:
            raise InputError("a what-if needs auctions of one item to the highest bid: replay the others")
        if floor is not None and "reserve" in log.store:
            raise InputError("floor is given both as a number and as a column: give one")
        bids, starts = log.store.read("bid"), log.store.read("seat starts")
        lowest = bids[bids > NO_BID].min() if floor is None else check_number("floor", floor)
        floors, scale, segment = (
            np.array(log.store.read(name)) if name in log.store else np.full(log.auctions, default)
            for name, default in (("reserve", lowest), ("scale", 1.0), ("segment", 0))
        )
        floors = np.maximum(floors, 0.0)
        counts = bids >= np.repeat(floors, np.diff(starts))
        if not counts.any():
            raise InputError(f"in {log.name}, no bid reaches the floor")
        sizes = np.add.reduceat(counts, starts[:-1], dtype=np.int64)
        return cls(
            np.arange(log.auctions),
            floors / scale,
            scale,
            segment,
            sizes,
            bids[counts] / np.repeat(scale, sizes),
        )

    def __len__(self) -> int:
        return len(self.rounds)

    def only(self, keep: NDArray[np.bool_]) -> "History":
        """Return some of the auctions."""
        kept = {name: getattr(self, name)[keep] for name in ("rounds", "floor", "scale", "segment", "sizes")}
        return History(**kept, bids=self.bids[np.repeat(keep, self.sizes)])

    def frozen(self, rule: str) -> Sales:
        """Return the sales if every bid stays as it was."""
        top, second = self._top_two(self.bids)
        return Sales(top, np.maximum(second, self.floor), self.scale, pays_bid=rule == "first-price")

    def responding(self, rule: str) -> Sales:
        """Return the expected sales if bidders play the equilibrium for whatever reserve they face.

        By revenue equivalence those are the sales of a second-price auction among their values. An auction
        whose values cannot be inferred keeps its price, and sells only if its top bid meets the reserve.
        """
        values, inferred = self.values(rule)
        sales = replace(self, bids=values).frozen("second-price")
        return replace(sales, price=np.where(inferred, sales.price, sales.top))

    def values(self, rule: str) -> tuple[Floats, NDArray[np.bool_]]:
        """Return the value behind each bid, or else the bid, and which auctions reveal their values."""
        if rule == "second-price":
            return self.bids, np.ones(len(self), bool)
        kinds, kind = np.unique(self.segment.astype(np.int64) << 32 | self.sizes, return_inverse=True)
        kind_of_bid = np.repeat(kind, self.sizes)
        groups = np.split(
            np.argsort(kind_of_bid), np.cumsum(np.bincount(kind_of_bid, minlength=len(kinds)))[:-1]
        )
        values, inferred = self.bids.copy(), np.zeros(len(kinds), bool)
        for index, (bidders, group) in enumerate(zip(kinds & 0xFFFFFFFF, groups, strict=True)):
            if bidders > 1 and len(group) >= FEWEST_BIDS:
                values[group], inferred[index] = first_price_values(self.bids[group], bidders), True
        return values, inferred[kind]

    def misfit(self, rule: str) -> str | None:
        """Say why the inferred values cannot be trusted, if they cannot."""
        if not self.values(rule)[1].any():
            return "it has too few rival bids to reveal values"
        recorded, fitted = (
            sales.revenue(NO_BID).sum() for sales in (self.frozen(rule), self.responding(rule))
        )
        if abs(fitted - recorded) > POOR_FIT * recorded:
            return (
                f"a market of independent values fitted to it earns {fitted / recorded:.0%} of what it did. "
                "If its items differ, sort them into segments (by) or give a column of sizes (scale)"
            )
        return None

    def _top_two(self, numbers: Floats) -> tuple[Floats, Floats]:
        auction = np.repeat(np.arange(len(self)), self.sizes)
        top, second = np.full(len(self), NO_BID), np.full(len(self), NO_BID)
        np.maximum.at(top, auction, numbers)
        on_top = numbers == top[auction]
        np.maximum.at(second, auction[~on_top], numbers[~on_top])
        return top, np.where(np.bincount(auction[on_top], minlength=len(self)) > 1, top, second)


def first_price_values(bids: Floats, bidders: int) -> Floats:
    """Return the values for which these first-price bids are best replies to one another.

    The bid b at quantile q is best for the value b + q·b′(q)/(n − 1) (Guerre, Perrigne and Vuong 2000).
    The slope b′ is measured between about ∛N quantiles of the N bids, which leave out the extremes, and the
    values are then made to rise with the bids.
    """
    from scipy.optimize import isotonic_regression

    levels, level, counts = np.unique(bids, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / len(bids)
    spans = math.ceil(len(bids) ** (1 / 3))
    edges = np.linspace(0.25 / spans, 1 - 0.25 / spans, spans + 1)
    slopes = np.diff(np.quantile(bids, edges)) / np.diff(edges)
    margins = ranks * np.interp(ranks, (edges[1:] + edges[:-1]) / 2, slopes) / (bidders - 1)
    return np.maximum(isotonic_regression(levels + margins, weights=counts).x, levels)[level]
