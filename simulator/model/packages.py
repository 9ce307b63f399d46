"""Prices for bundles of goods: one seat's, or a whole round's.

A *bundle* is an array of 64-bit words, in which good g is bit g % 64 of word g // 64. A *package* is a
bundle with a price. A seat's packages are exclusive: it wins at most one.
"""

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

import numpy as np

from .errors import AgentError
from .markers import Constant, compiled_as, numbers, unsigned
from .round import NO_BID, Ints

_ONE = np.int64(1)
_FIRST_ROOM = 8
_NO_ROOM = "a round has too many packages: raise the market's Facts.packages, or the mechanism's spare_bids"


def words_for(goods: int) -> int:
    """Return how many words a bundle takes."""
    return (goods + 63) // 64


def _set_bits(bundle: Ints, goods: Sequence[int], available: int) -> None:
    for word in range(len(bundle)):
        bundle[word] = 0
    for good in goods:
        # This is 0 <= good < available, but in compiled code a mask of bools also fails it.
        if not -available <= ~good < 0:
            raise IndexError("a package has a good that the market has not: goods are numbered from 0")
        bundle[good >> 6] |= _ONE << (good & 63)


@compiled_as(_set_bits)
def _fill(bundle: Ints, goods: Sequence[int], available: int) -> None:
    listed = list(goods) if isinstance(goods, Iterable) else [None]
    if any(type(good) is bool or not isinstance(good, int | np.integer) for good in listed):
        raise AgentError(
            f"a package's goods are {goods!r}: list their numbers, which are their places in facts.goods"
        )
    _set_bits(bundle, list(map(int, listed)), available)


def bundle_of(goods: Sequence[int], available: int) -> Ints:
    """Return the bundle of some goods, by their numbers among those `available`."""
    bundle = np.empty(words_for(available), np.int64)
    _fill(bundle, goods, available)
    return bundle


def goods_in(bundle: Ints) -> list[int]:
    """Return the numbers of a bundle's goods."""
    words = numbers(bundle)
    return [good for good in range(64 * len(words)) if words[good >> 6] >> (good & 63) & 1]


class PackageRows:
    """Packages, a row each. Only the first `count` rows of the arrays are in use.

    Args:
        goods: How many goods the market has.
        room: How many rows to begin with. In Python there are more as they are needed, up to `most`.

    Attributes:
        prices: Each row's price, or value.
        bundles: Each row's bundle, of `words` words.
    """

    _by_row: tuple[str, ...] = ("prices", "bundles")

    def __init__(self, goods: int, room: int = _FIRST_ROOM, most: float = inf) -> None:
        self.goods, self.words, self.count, self._most = goods, Constant(words_for(goods)), 0, most
        room = int(min(room, most))
        self.prices, self.bundles = np.zeros(room), np.zeros((room, self.words), np.int64)

    def __repr__(self) -> str:
        listed = [f"{self.prices[row]:g} for {self.goods_in(row)}" for row in range(min(self.count, 10))]
        return f"{type(self).__name__}({', '.join(listed + ['…'] * (self.count > 10))})"

    def has(self, row: int, good: int) -> bool:
        """Return whether a row's bundle has a good."""
        self._check_row(row)
        return 0 <= good < self.goods and bool(self.bundles[row, good >> 6] >> (good & 63) & 1)

    def goods_in(self, row: int) -> list[int]:
        """Return the numbers of the goods in a row's bundle."""
        self._check_row(row)
        return goods_in(self.bundles[row])

    def _check_row(self, row: int) -> None:
        if not 0 <= row < self.count:
            raise IndexError("there is no such package: rows are numbered from 0 to count - 1")

    def _check_words(self, bundle: Ints) -> None:
        if bundle.shape[0] != self.words:
            raise IndexError("a bundle needs one word for each 64 goods: make it with bundle_of")

    @compiled_as(_check_words)
    def _check_bundle(self, bundle: Ints) -> None:
        if not isinstance(bundle, np.ndarray):
            raise AgentError(f"{bundle!r} is not a bundle: make one from goods' numbers with bundle_of")
        self._check_words(bundle)

    def _cut(self, count: int) -> None:
        """Keep the first rows, and blank the rest, so that the next agent to be lent these finds nothing."""
        while self.count > count:
            self.count -= 1
            self.prices[unsigned(self.count)] = 0.0
            for word in range(self.words):
                self.bundles[unsigned(self.count), word] = 0

    def _append(self, price: float, bundle: Ints) -> None:
        self._check_bundle(bundle)
        row = self._new_row(price)
        for word in range(self.words):
            self.bundles[row, word] = bundle[word]

    def _new_row(self, price: float) -> int:
        row = self.count
        if row == len(self.prices):
            self._make_room(row + 1)
        self.prices[unsigned(row)], self.count = price, row + 1
        return unsigned(row)

    def _refuse_room(self, rows: int) -> None:
        if rows > len(self.prices):
            raise IndexError(_NO_ROOM)

    @compiled_as(_refuse_room)
    def _make_room(self, rows: int) -> None:
        if rows > self._most:
            raise IndexError(_NO_ROOM)
        room = int(min(max(rows, 2 * len(self.prices)), self._most))
        for name in self._by_row:
            old = getattr(self, name)
            setattr(self, name, np.zeros((room, *old.shape[1:]), old.dtype))
            getattr(self, name)[: len(old)] = old

    def _copy_in_turn(self, source: "PackageRows", first: int, stop: int) -> None:
        if self.count + stop - first > len(self.prices):
            self._make_room(self.count + stop - first)
        row = self.count
        # A `for` would be vectorised, which costs more than a few rows do.
        while first < stop:
            self.prices[unsigned(row)] = source.prices[unsigned(first)]
            for word in range(self.words):
                self.bundles[unsigned(row), word] = source.bundles[unsigned(first), word]
            row, first = row + 1, first + 1
        self.count = row

    @compiled_as(_copy_in_turn)
    def copy_rows(self, source: "PackageRows", first: int, stop: int) -> None:
        """Append some of another's rows."""
        rows = slice(self.count, self.count + stop - first)
        if rows.stop > len(self.prices):
            self._make_room(rows.stop)
        self.prices[rows], self.bundles[rows] = source.prices[first:stop], source.bundles[first:stop]
        self.count = int(rows.stop)

    def _highest_in_turn(self, first: int, stop: int) -> float:
        highest = NO_BID
        while first < stop:
            price = self.prices[unsigned(first)]
            highest, first = price if price > highest else highest, first + 1
        return highest

    @compiled_as(_highest_in_turn)
    def _highest(self, first: int, stop: int) -> float:
        return max(self.prices[first:stop].tolist(), default=NO_BID)

    def _worth_in_turn(self, first: int, stop: int, bundle: Ints) -> float:
        self._check_bundle(bundle)
        worth = 0.0
        while first < stop:
            missing, price = 0, self.prices[unsigned(first)]
            for word in range(self.words):
                missing |= self.bundles[unsigned(first), word] & ~bundle[word]
            worth, first = price if missing == 0 and price > worth else worth, first + 1
        return worth

    @compiled_as(_worth_in_turn)
    def _worth(self, first: int, stop: int, bundle: Ints) -> float:
        self._check_bundle(bundle)
        is_within = ~(self.bundles[first:stop] & ~bundle).any(axis=1)
        return float(self.prices[first:stop][is_within].max(initial=0.0))


class Packages(PackageRows):
    """One seat's exclusive bids, or its values. `Packages(goods)` makes an empty one."""

    def add(self, price: float, goods: Sequence[int]) -> None:
        """Append a price for some goods, given by their numbers."""
        row = self._new_row(price)
        _fill(self.bundles[row], goods, self.goods)

    def add_bundle(self, price: float, bundle: Ints) -> None:
        """Append a price for a bundle, such as `values.bundles[row]`."""
        self._append(price, bundle)

    def highest(self) -> float:
        """Return the highest price, or `NO_BID` if there is none."""
        return self._highest(0, self.count)

    def worth(self, bundle: Ints) -> float:
        """Return the highest price of a package within a bundle, or 0: unwanted goods can be thrown away."""
        return self._worth(0, self.count, bundle)


class PackageBook(PackageRows):
    """Every seat's packages in a round. A seat's rows lie together.

    Attributes:
        seats: Each row's seat.
        first: Each seat's first row.
        stop: The row after its last. For a seat with none, that equals `first`.
    """

    _by_row = (*PackageRows._by_row, "seats")

    def __init__(self, goods: int, seats: int, room: int = _FIRST_ROOM, most: float = inf) -> None:
        super().__init__(goods, room, most)
        self.seats = np.zeros(len(self.prices), np.int64)
        self.first, self.stop = np.zeros(seats, np.int64), np.zeros(seats, np.int64)

    def add(self, seat: int, price: float, goods: Sequence[int]) -> None:
        """Append a seat's price for some goods, given by their numbers."""
        row = self._new_row(price)
        _fill(self.bundles[row], goods, self.goods)
        self._give_last_row(seat)

    def add_bundle(self, seat: int, price: float, bundle: Ints) -> None:
        """Append a seat's price for a bundle."""
        self._append(price, bundle)
        self._give_last_row(seat)

    def put(self, seat: int, source: Any, first: int, stop: int) -> None:
        """Append rows of another book, or of some `Packages`, as all of a seat's."""
        start = self.count
        self.copy_rows(source, first, stop)
        self.first[unsigned(seat)], self.stop[unsigned(seat)] = start, self.count
        self._label(seat, start)

    def highest(self, seat: int) -> float:
        """Return a seat's highest price, or `NO_BID` if it has none."""
        self._check_seat(seat)
        return self._highest(self.first[seat], self.stop[seat])

    def worth(self, seat: int, bundle: Ints) -> float:
        """Return a seat's highest price for a package within a bundle, or 0."""
        self._check_seat(seat)
        return self._worth(self.first[seat], self.stop[seat], bundle)

    def empty(self, seats: int) -> None:
        """Drop every row, for a round with this many seats."""
        self._cut(0)
        for seat in range(seats):
            self.first[seat] = self.stop[seat] = 0

    def _check_seat(self, seat: int) -> None:
        if not 0 <= seat < len(self.first):
            raise IndexError("the round has no such seat")

    def _give_last_row(self, seat: int) -> None:
        self._check_seat(seat)
        row, at = self.count - 1, unsigned(seat)
        if self.first[at] == self.stop[at]:
            self.first[at] = row
        elif self.stop[at] != row:
            raise IndexError("a seat's packages must be added together, before the next seat's")
        self.stop[at], self.seats[unsigned(row)] = row + 1, seat

    def _label_in_turn(self, seat: int, row: int) -> None:
        while row < self.count:
            self.seats[unsigned(row)], row = seat, row + 1

    @compiled_as(_label_in_turn)
    def _label(self, seat: int, row: int) -> None:
        self.seats[row : self.count] = seat
