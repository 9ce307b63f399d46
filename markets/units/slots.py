"""Advertising slots, ranked by the clicks that they bring."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from gavelsim.markets.values import CorrelatedValues
from gavelsim.markets.values.correlated import as_distribution
from gavelsim.simulator import Block, Constant, Facts, InputError, Item, check_distribution, check_number
from gavelsim.simulator.model.draws import Draws
from gavelsim.simulator.model.randomness import stream_key


def check_clicks(clicks: Any) -> tuple[float, ...]:
    """Return each slot's clicks as floats, if they are positive and do not rise."""
    if np.ndim(clicks) != 1 or not len(clicks):
        raise InputError(f"clicks is {clicks!r}: it must list each slot's clicks, such as [200, 100]")
    checked = tuple(check_number(f"clicks[{slot}]", each, low=0) for slot, each in enumerate(clicks))
    if checked[-1] == 0 or any(lower > upper for upper, lower in pairwise(checked)):
        raise InputError(f"clicks is {list(checked)}: list the best slot first, and only slots with clicks")
    return checked


@dataclass(frozen=True, kw_only=True)
class SlotFacts(Facts):
    """The facts of a market with slots. An allocation is a number of clicks, and the supply their total.

    Attributes:
        clicks: The clicks that each slot brings in a round, best slot first.
    """

    clicks: tuple[float, ...]
    kind: str = "slots"

    def __post_init__(self) -> None:
        object.__setattr__(self, "clicks", check_clicks(self.clicks))


@dataclass
class PositionValues(CorrelatedValues):
    """Each round, every advertiser draws its value for a click, and can win one slot.

    It also takes the `correlation` and `persistence` of `CorrelatedValues`.

    Args:
        distribution: A SciPy distribution or a number, or a list with one for each advertiser.
        clicks: The clicks that each slot brings in a round, best slot first.
        quality: What an advertiser's clicks are multiplied by: a number or a distribution, which is drawn
            each round, or a list with one for each advertiser. It is public, and `bids` has it.
    """

    clicks: Any
    quality: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.clicks = check_clicks(self.clicks)
        self.quality = as_distribution(self.quality)
        listed = isinstance(self.quality, tuple)
        for at, each in enumerate(self.quality if listed else () if self.quality is None else [self.quality]):
            name = f"quality[{at}]" if listed else "quality"
            if (least := check_distribution(name, each)[0]) < 0:
                raise InputError(f"{name} can be {least:g}: a quality must be at least 0")

    def start(self, bidders: int) -> Facts:
        if isinstance(self.quality, tuple) and len(self.quality) != bidders:
            raise InputError(
                f"quality has {len(self.quality):,} entries for {bidders:,} bidders: "
                "give one for each bidder, or one for all"
            )
        self._supply, self._qualified = sum(self.clicks), Constant(self.quality is not None)
        crowd = super().start(bidders).crowd
        if self._qualified:
            self._qualities = Draws(crowd or bidders, crowd > 0)
        return SlotFacts(bidders=bidders, crowd=crowd, clicks=self.clicks, qualities=bool(self._qualified))

    def draw(self, block: Block) -> None:
        super().draw(block)
        if self._qualified:
            own = replace(block, seed=int.from_bytes(stream_key(block.seed, "qualities")))
            self._qualities.draw(own, self.quality, self._seating.draw(block) if self._seating else None)

    def announce(self, item: Item) -> None:
        super().announce(item)
        best = 1.0
        if self._qualified:
            self._qualities.fill(item.row, item.qualities[: item.seats])
            for seat in range(item.seats):
                best = max(best, item.qualities[seat])
        item.supply = best * self._supply
