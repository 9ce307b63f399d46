"""One item a round, with independent private values."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from gavelsim.simulator import Block, Facts, InputError, Item, Market, Values, check_distribution

# Rows a power of two apart would all compete for the same few cache lines.
_ROW_PADDING = 8


@dataclass
class PrivateValues(Market):
    """Each round, every bidder draws a value of its own for one item.

    Args:
        distribution: Any SciPy distribution, or a list with one for each bidder.
    """

    distribution: Any

    transient: ClassVar[tuple[str, ...]] = ("_values",)

    adjustable: ClassVar[tuple[str, ...]] = ("distribution",)

    def __post_init__(self) -> None:
        if isinstance(self.distribution, list):
            self.distribution = tuple(self.distribution)
        self._supports()

    def start(self, bidders: int) -> Facts:
        self._bidders = bidders
        self._distributions()
        self._values = np.empty((bidders, 0))
        return Facts(bidders=bidders)

    def draw(self, block: Block) -> None:
        if self._values.shape[1] < block.rounds:
            self._values = np.empty((self._bidders, block.rounds + _ROW_PADDING))
        if self.distribution is not self._checked:
            self._supports()
        for bidder, distribution in enumerate(self._distributions()):
            block.fill(self._values[bidder, : block.rounds], distribution, "values", bidder)

    def announce(self, item: Item) -> None:
        item.bound = self._bound

    def reveal(self, item: Item, values: Values) -> None:
        for seat in range(item.seats):
            values.value[seat] = self._values[seat, item.row]

    def _supports(self) -> None:
        if isinstance(self.distribution, list | tuple):
            named = {f"distribution[{index}]": each for index, each in enumerate(self.distribution)}
        else:
            named = {"distribution": self.distribution}
        self._bound = max((check_distribution(*pair)[1] for pair in named.items()), default=0.0)
        self._checked = self.distribution

    def _distributions(self) -> list[Any]:
        if not isinstance(self.distribution, list | tuple):
            return [self.distribution] * self._bidders
        if len(self.distribution) != self._bidders:
            raise InputError(
                f"PrivateValues has {len(self.distribution)} distributions for {self._bidders} bidders: "
                "give one for each bidder, or one for all"
            )
        return list(self.distribution)
