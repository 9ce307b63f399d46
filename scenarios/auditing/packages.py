"""Lies about bundles of goods."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from gavelsim.simulator import NEVER, Facts, Item, PackageFacts, Packages, bundle_of

from .liar import Liar
from .menu import in_turn

if TYPE_CHECKING:
    from .replays import Replay

_SINGLED_OUT, _ADDED = 4, 4


@dataclass(kw_only=True)
class PackageLiar(Liar):
    """A `Liar` whose lie may concern only some bundles, and may be to bid on larger ones.

    Args:
        bundle: The numbers of the goods in the one bundle to lie about. By default, it lies about all.
        others: Whether to lie about every bundle but that one instead.
        smallest: The fewest goods in a bundle to lie about.
        largest: The most.
        extra: The numbers of goods to add to each such bundle.
    """

    bundle: tuple[int, ...] = ()
    others: bool = False
    smallest: int = 0
    largest: int = NEVER
    extra: tuple[int, ...] = ()

    memoryless = True

    def start(self, facts: Facts, index: int) -> None:
        super().start(facts, index)
        goods = len(cast(PackageFacts, facts).goods)
        self._bundle, self._extra = bundle_of(self.bundle, goods), bundle_of(self.extra, goods)
        self._names_one, self._goes_by_size = bool(self.bundle), self.smallest > 0 or self.largest < NEVER

    def bid_packages(self, item: Item, values: Packages, bids: Packages) -> None:
        for row in range(values.count):
            value = float(values.prices[row])
            lies = self.lies(item, value) and self._concerns(values, row)
            bids.add_bundle(self.bid(item, value) if lies else self.play(item, value), values.bundles[row])
            for word in range(values.words if lies else 0):
                bids.bundles[row, word] |= self._extra[word]

    def _concerns(self, values: Packages, row: int) -> bool:
        is_named, size = True, 0
        for word in range(values.words):
            is_named = is_named and values.bundles[row, word] == self._bundle[word]
        for good in range(values.goods if self._goes_by_size else 0):
            size += 1 if values.has(row, good) else 0
        return (not self._names_one or is_named != self.others) and self.smallest <= size <= self.largest


def package_lies(honest: list["Replay"], bidder: int, facts: PackageFacts, plain: list[Liar]) -> list[Liar]:
    """Return some `plain` lies about every bundle, in turn with lies about the bundles that a bidder has."""
    bundles = _bundles_of(honest, bidder, facts)
    if not bundles:
        return plain
    sizes, everything = sorted({len(each) for each in bundles}), tuple(range(len(facts.goods)))
    # The goods that it lacks for its best bundle, those that it most often wants first.
    wanted = dict.fromkeys(good for each in (*bundles, everything) for good in each)
    lacking = [(good,) for good in wanted if good not in bundles[0]]
    added = [*lacking[: _ADDED - 1], *lacking[_ADDED - 1 :][-1:], *[everything] * (len(lacking) > 1)]
    larger: list[Liar] = [PackageLiar(extra=extra) for extra in added]
    if len(bundles) == 1:
        return in_turn([plain, larger])
    lower, upper = sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :] * (len(sizes) > 1)
    by_size = [{"largest": size} for size in dict.fromkeys(lower[-1:] + lower[:1])]
    by_size += [{"smallest": size} for size in dict.fromkeys(upper[-1:] + upper[:1])]
    singly = [{"bundle": each} for each in bundles[:_SINGLED_OUT]]
    but_one = [{"bundle": each, "others": True} for each in bundles[: 2 * (len(bundles) > 2)]]
    acts = {"silent": True}, {"factor": 0.7}, {"factor": 1.4}
    menus: list[list[Liar]] = [
        [PackageLiar(**act, **which) for act in acts for which in each] for each in (singly, by_size, but_one)
    ]
    return in_turn([plain, *menus, larger])


def _bundles_of(honest: list["Replay"], bidder: int, facts: PackageFacts) -> list[tuple[int, ...]]:
    """Return the bundles that a bidder has bid on: first those that it won most, and then the dearest."""
    numbers = {str(name): number for number, name in enumerate(facts.goods)}
    totals: dict[tuple[int, ...], np.ndarray] = {}
    for each in honest:
        table = each.run.sql("select bidder, goods, sum(won::int), max(price) from packages group by all")
        # A replay logs bidders by name.
        own = table[table["bidder"].isin([bidder, each.run.summary.names[bidder]])]
        for _, goods, *figures in own.itertuples(index=False):
            bundle = tuple(numbers[name] for name in goods)
            totals[bundle] = totals.get(bundle, 0.0) + np.array(figures, float)
    return sorted(totals, key=lambda bundle: (*-totals[bundle], bundle))
