"""Markets in which a function of a bundle gives its value."""

import inspect
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gavelsim.markets.values.correlated import as_distribution
from gavelsim.simulator import (
    AgentError,
    Block,
    Floats,
    InputError,
    Ints,
    Item,
    PackageBook,
    PackageFacts,
    PackageMarket,
    check_count,
    check_distribution,
    check_number,
)
from gavelsim.simulator.model.draws import Draws
from gavelsim.simulator.model.markers import numbers
from gavelsim.simulator.model.packages import words_for

from .goods import each_bidders, names_of, numbers_of

MOST_BUNDLES, MOST_DRAWS = 1_000_000, 10_000
"""The most bundles that all bidders together value in a round, and the most numbers that they draw."""


@dataclass
class BundleValues(PackageMarket):
    """Each round, every bidder draws a number for each good, and a function says what each bundle is worth.

    Every bundle within a bidder's `interests` and `largest` is valued. Any other is worth as much as the best
    of those within it.

    Args:
        goods: The goods' names, or how many there are.
        value: A function `value(bidder, goods, draws)`: of the bidder's number, an array of the numbers of a
            bundle's goods, and an array of the bidder's draws. A bundle with no value above 0 is left out.
        draws: A SciPy distribution or a number; or a list with an entry for each bidder, which may itself
            be a list with one for each draw.
        interests: For each bidder, a list of the goods that it may want. By default, all.
        largest: The most goods that a bidder wants: a number, or a list with one for each bidder.
        size: How many numbers a bidder draws, if not one for each good.
    """

    goods: Any
    value: Callable[[int, Ints, Floats], float]
    draws: Any = 1.0
    interests: Any = field(default=None, kw_only=True)
    largest: Any = field(default=None, kw_only=True)
    size: int | None = field(default=None, kw_only=True)

    transient = ("_members", "_starts", "_firsts", "_bundles")

    def __post_init__(self) -> None:
        self._names = names_of(self.goods)
        try:
            inspect.signature(self.value).bind("bidder", "goods", "draws")
        except (TypeError, ValueError):
            raise InputError(
                "value must be a function of three things: value(bidder, goods, draws)"
            ) from None
        if self.interests is not None:
            self.interests = each_bidders("interests", self.interests)
        lists: list[Any] = [each for each in (self.interests, self.largest, self.draws) if _is_list(each)]
        self._choices(bidders := len(lists[0]) if lists else 1)
        self._distributions(bidders)

    def start(self, bidders: int) -> PackageFacts:
        self.__post_init__()
        choices, self._given = self._choices(bidders), self._distributions(bidders)
        self._draws, self._drawn = Draws(len(self._given), False), np.zeros(len(self._given))
        self._size, self._supply = len(self._given) // bidders, float(len(self._names))
        self._enumerate(choices)
        return PackageFacts(bidders=bidders, goods=self._names, packages=len(self._bundles))

    def draw(self, block: Block) -> None:
        self._draws.draw(block, self._given)

    def announce(self, item: Item) -> None:
        item.supply = self._supply

    def list_packages(self, item: Item, book: PackageBook) -> None:
        self._draws.fill(item.row, self._drawn)
        for seat in range(item.seats):
            draws = self._drawn[seat * self._size : (seat + 1) * self._size]
            for at in range(self._firsts[seat], self._firsts[seat + 1]):
                value = self._value_of(seat, self._members[self._starts[at] : self._starts[at + 1]], draws)
                if not value < math.inf:
                    raise AgentError("the function of BundleValues gave a value that is not finite")
                if value > 0:
                    book.add_bundle(seat, value, self._bundles[at])

    def _value_of(self, bidder: int, goods: Ints, draws: Floats) -> float:
        return float(self.value(bidder, goods, draws))

    def _choices(self, bidders: int) -> list[tuple[list[int], int]]:
        """Return each bidder's goods, and the most of them that it wants."""
        interests = [list(range(len(self._names)))] * bidders
        if self.interests is not None:
            interests = numbers_of(
                "interests", _each("interests", self.interests, bidders, "bidders"), self._names
            )
        choices, count = [], 0
        for goods, most in zip(interests, _each("largest", self.largest, bidders, "bidders"), strict=True):
            choices.append(
                (goods, len(goods) if most is None else min(check_count("largest", most), len(goods)))
            )
            for size in range(1, choices[-1][1] + 1):
                if (count := count + math.comb(len(goods), size)) > MOST_BUNDLES:
                    raise InputError(
                        f"the bidders would value more than {MOST_BUNDLES:,} bundles a round: narrow them by "
                        "interests or largest, or list the bundles that matter in a PackageMarket of your own"
                    )
        return choices

    def _distributions(self, bidders: int) -> tuple[Any, ...]:
        """Return the distribution of each draw, one bidder after another."""
        size = len(self._names) if self.size is None else check_count("size", self.size, 1)
        if bidders * size > MOST_DRAWS:
            raise InputError(
                f"the bidders would draw {bidders * size:,} numbers a round: the most is {MOST_DRAWS:,}"
            )
        given = [
            each
            for bidder, own in enumerate(_each("draws", self.draws, bidders, "bidders"))
            for each in _each(f"draws[{bidder}]", own, size, "draws")
        ]
        distinct = {id(each): as_distribution(each) for each in given}
        for each in distinct.values():
            check_distribution("draws", each)
        return tuple(distinct[id(each)] for each in given)

    def _enumerate(self, choices: list[tuple[list[int], int]]) -> None:
        """Lay every bundle's goods end to end, and make its words."""
        members, sizes, counts = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)], []
        for goods, most in choices:
            for size in range(1, most + 1):
                members.append(np.fromiter(itertools.chain(*itertools.combinations(goods, size)), np.int64))
                sizes.append(np.full(math.comb(len(goods), size), size))
            counts.append(sum(math.comb(len(goods), size) for size in range(1, most + 1)))
        self._members, lengths = np.concatenate(members), np.concatenate(sizes)
        self._firsts, self._starts = np.cumsum([0, *counts]), np.r_[0, lengths.cumsum()]
        self._bundles = np.zeros((len(lengths), words_for(len(self._names))), np.int64)
        rows = np.arange(len(lengths)).repeat(lengths)
        np.bitwise_or.at(self._bundles, (rows, self._members >> 6), 1 << (self._members & 63))
        self._members.flags.writeable = False


def _is_list(given: Any) -> bool:
    return isinstance(given, list | tuple | np.ndarray)


def _each(name: str, given: Any, count: int, what: str) -> tuple[Any, ...]:
    if not _is_list(given):
        return (given,) * count
    if len(given) != count:
        raise InputError(f"{name} has {len(given)} entries for {count} {what}: give one for each")
    return tuple(given)


_NATIONAL, _REGIONS = 12, 6


def _sum_of(bidder: int, goods: Ints, draws: Floats) -> float:
    total = 0.0
    for good in numbers(goods):
        total += draws[good]
    return total


@dataclass
class GSVM(BundleValues):
    """The global synergy value model of spectrum (Goeree and Holt): 12 national and 6 regional licences.

    Regional bidder i of 6 values national licences 2i to 2i + 3 and regional ones i and i + 1, both counted
    round a circle, at U[0, 20] each, and wants at most four. The seventh bidder values the 12 national
    licences at U[0, 10] each. National licences 4 to 7 are worth double to all.

    Args:
        synergy: A bundle of k licences is worth their sum × (1 + `synergy` × (k − 1)).
    """

    synergy: float = 0.2

    goods: Any = field(init=False, repr=False, compare=False)
    value: Any = field(init=False, repr=False, compare=False)
    draws: Any = field(init=False, repr=False, compare=False)
    interests: Any = field(init=False, repr=False, compare=False)
    largest: Any = field(init=False, repr=False, compare=False)
    size: int | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        from scipy import stats

        self.synergy, self.value = check_number("synergy", self.synergy, low=0), _sum_of
        self.goods = [f"N{at}" for at in range(_NATIONAL)] + [f"R{at}" for at in range(_REGIONS)]
        self.interests = [
            [f"N{(2 * region + at) % _NATIONAL}" for at in range(4)]
            + [f"R{region}", f"R{(region + 1) % _REGIONS}"]
            for region in range(_REGIONS)
        ] + [self.goods[:_NATIONAL]]
        self.largest = [4] * _REGIONS + [_NATIONAL]
        uniform = {top: stats.uniform(0, top) for top in (10, 20, 40)}
        self.draws = [
            [uniform[2 * top if 4 <= good <= 7 else top] for good in range(len(self.goods))]
            for top in [20] * _REGIONS + [10]
        ]
        super().__post_init__()

    def start(self, bidders: int) -> PackageFacts:
        return super().start(_REGIONS + 1)

    def names(self) -> list[str]:
        return [*(f"regional {region}" for region in range(_REGIONS)), "national"]

    def _value_of(self, bidder: int, goods: Ints, draws: Floats) -> float:
        return _sum_of(bidder, goods, draws) * (1.0 + self.synergy * (len(goods) - 1))
