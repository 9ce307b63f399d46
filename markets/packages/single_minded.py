"""Bidders who each want one bundle."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np

from gavelsim.markets.stages import Stages
from gavelsim.markets.values import CorrelatedValues
from gavelsim.markets.values.correlated import as_distribution
from gavelsim.simulator import (
    Block,
    InputError,
    Item,
    PackageFacts,
    PackageMarket,
    Values,
    bundle_of,
    check_distribution,
    check_number,
)

from .goods import each_bidders, names_of, numbers_of


@dataclass
class SingleMinded(PackageMarket):
    """Each bidder wants one bundle, and draws its value for it each round. Anything less is worth nothing.

    Args:
        wants: For each bidder, a list of goods by name or number.
        distribution: A SciPy distribution or a number, or a list with one for each bidder.
        goods: The goods' names, or how many there are. By default, those in `wants`.
        correlation: As in `CorrelatedValues`.
        persistence: As in `CorrelatedValues`.

    Attributes:
        private_values: The market of one item that draws the values.
        wanted: Each bidder's bundle.
    """

    wants: Any
    distribution: Any
    goods: Any = None
    correlation: Any = field(default=0.0, kw_only=True)
    persistence: float = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        self.wants = each_bidders("wants", self.wants)
        if not self.wants or not all(self.wants):
            raise InputError("wants must list at least one good for each bidder")
        named = list(dict.fromkeys(good for goods in self.wants for good in goods))
        by_number = all(isinstance(good, Integral) for good in named)
        self._names = names_of((max(named) + 1 if by_number else named) if self.goods is None else self.goods)
        numbers = numbers_of("wants", self.wants, self._names)
        self.wanted = np.array([bundle_of(goods, len(self._names)) for goods in numbers])
        self.private_values = CorrelatedValues(
            self.distribution, correlation=self.correlation, persistence=self.persistence
        )
        given = self.private_values.distribution
        if isinstance(given, Stages):
            raise InputError("distribution is given in Stages, which a market of packages does not take")
        if isinstance(given, tuple) and len(given) != len(self.wants):
            raise InputError(
                f"there are {len(given)} distributions for {len(self.wants)} bidders: give one for each"
            )

    def start(self, bidders: int) -> PackageFacts:
        self.__post_init__()
        self.private_values.start(bidders := len(self.wants))
        self._supply = float(len(self._names))
        return PackageFacts(bidders=bidders, goods=self._names, packages=bidders)

    def draw(self, block: Block) -> None:
        self.private_values.draw(block)

    def announce(self, item: Item) -> None:
        self.private_values.announce(item)
        item.supply = self._supply

    def reveal(self, item: Item, values: Values) -> None:
        self.private_values.reveal(item, values)
        for seat in range(len(values.value)):
            values.packages.add_bundle(seat, values.value[seat], self.wanted[seat])


@dataclass
class LLG(SingleMinded):
    """Two local bidders want a good each, A and B, and a global bidder wants both.

    Args:
        local_values: Each local bidder's distribution, or a number. By default it is uniform on [0, 1].
        global_values: The global bidder's. By default it is uniform on [0, 2].
        local_correlation: Between the local bidders' scores, as in `CorrelatedValues`.
    """

    local_values: Any = None
    global_values: Any = None
    local_correlation: float = 0.0

    wants: Any = field(init=False, repr=False, compare=False)
    distribution: Any = field(init=False, repr=False, compare=False)
    goods: Any = field(default=None, init=False, repr=False, compare=False)
    correlation: Any = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        from scipy import stats

        local = stats.uniform(0, 1) if self.local_values is None else self.local_values
        whole = stats.uniform(0, 2) if self.global_values is None else self.global_values
        together = check_number("local_correlation", self.local_correlation, -1, 1)
        for name, given in ("local_values", local), ("global_values", whole):
            check_distribution(name, as_distribution(given))
        self.wants, self.distribution = [["A"], ["B"], ["A", "B"]], (local, local, whole)
        self.correlation = [[1, together, 0], [together, 1, 0], [0, 0, 1]] if together else 0.0
        super().__post_init__()

    def names(self) -> list[str]:
        return ["local A", "local B", "global"]
