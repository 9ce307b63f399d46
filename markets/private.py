"""One item a round, with independent private values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from gavelsim.simulator import Block, Facts, InputError, Item, Market, Values, check_distribution

from .participants import Participants, quantiles

# Rows a power of two apart would all compete for the same few cache lines.
_ROW_PADDING = 8


@dataclass
class PrivateValues(Market):
    """Each round, every bidder draws a value of its own for one item.

    Args:
        distribution: Any SciPy distribution, or a list with one for each bidder.
        participants: How many bidders take part in a round, chosen at random: a number, or a SciPy
            distribution of whole numbers. By default, all do.
    """

    distribution: Any
    participants: Any = field(default=None, kw_only=True)

    transient: ClassVar[tuple[str, ...]] = ("_values",)

    adjustable: ClassVar[tuple[str, ...]] = ("distribution",)

    def __post_init__(self) -> None:
        if isinstance(self.distribution, list):
            self.distribution = tuple(self.distribution)
        self._supports()
        Participants.check(self.participants)

    def start(self, bidders: int) -> Facts:
        self._bidders = bidders
        self._seating = None if self.participants is None else Participants(self.participants, bidders)
        self._distributions()
        self._values = np.empty((self._seating.most if self._seating else bidders, 0))
        return Facts(bidders=bidders, crowd=self._seating.most if self._seating else 0)

    def draw(self, block: Block) -> None:
        if self._values.shape[1] < block.rounds:
            self._values = np.empty((len(self._values), block.rounds + _ROW_PADDING))
        if self.distribution is not self._checked:
            self._supports()
        if self._seating:
            self._distributions()
            seats, rows, bidders = self._seating.draw(block)
            chances = block.chances(bidders, rows, "values")
            self._values[seats, rows] = quantiles(
                self._distinct, self._kinds[bidders % len(self._kinds)], chances
            )
            return
        for bidder, distribution in enumerate(self._distributions()):
            block.fill(self._values[bidder, : block.rounds], distribution, "values", bidder)

    def announce(self, item: Item) -> None:
        item.bound = self._bound

    def invite(self, item: Item) -> None:
        self._seating.seat(item)  # type: ignore[union-attr]

    def reveal(self, item: Item, values: Values) -> None:
        for seat in range(item.seats):
            values.value[seat] = self._values[seat, item.row]

    def _supports(self) -> None:
        listed = isinstance(self.distribution, list | tuple)
        given = self.distribution if listed else [self.distribution]
        firsts: dict[int, int] = {}
        _, self._kinds = np.unique(
            [firsts.setdefault(id(each), at) for at, each in enumerate(given)], return_inverse=True
        )
        self._distinct = [given[at] for at in firsts.values()]
        names = [f"distribution[{at}]" if listed else "distribution" for at in firsts.values()]
        self._bound = max(
            (check_distribution(*pair)[1] for pair in zip(names, self._distinct, strict=True)), default=0.0
        )
        self._checked = self.distribution

    def _distributions(self) -> Sequence[Any]:
        if not isinstance(self.distribution, list | tuple):
            return [self.distribution] * (1 if self._seating else self._bidders)
        if len(self.distribution) != self._bidders:
            raise InputError(
                f"PrivateValues has {len(self.distribution)} distributions for {self._bidders} bidders: "
                "give one for each bidder, or one for all"
            )
        return self.distribution
