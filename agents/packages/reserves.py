"""The least that the seller takes for each good."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, InputError, PackageBook, check_number, meets
from gavelsim.simulator.model.markers import unsigned


def check_reserve(reserve: Any) -> float | list[float] | dict[str, float]:
    """Return a number, a list by good or a dict by name, or raise `InputError`."""
    if isinstance(reserve, Mapping):
        return {str(good): check_number(f"reserve[{good!r}]", each, 0) for good, each in reserve.items()}
    if isinstance(reserve, list | tuple) or np.ndim(reserve) == 1:
        return [check_number(f"reserve[{good}]", each, 0) for good, each in enumerate(reserve)]
    return check_number("reserve", reserve, 0)


class Reserves:
    """A bundle's reserve is the sum of its goods'. A good's is its own or the item's, whichever is more.

    Attributes:
        common: The reserve that all goods have.
    """

    def __init__(self, goods: tuple[str, ...]) -> None:
        self._goods, self._own, self._differ, self.common = goods, np.zeros(len(goods)), False, 0.0

    def set(self, reserve: Any) -> None:
        """Take a mechanism's setting, or raise `InputError`."""
        reserve, goods = check_reserve(reserve), [str(good) for good in self._goods]
        if isinstance(reserve, dict):
            for unknown in sorted(reserve.keys() - set(goods)):
                listed = ", ".join(goods[:20]) + ", …" * (len(goods) > 20)
                raise InputError(f'reserve names the good "{unknown}", but the goods are {listed}')
            reserve = [reserve.get(good, 0.0) for good in goods]
        if not isinstance(reserve, Real) and np.size(reserve) != len(goods):
            raise InputError(f"reserve has {np.size(reserve):,} entries, but there are {len(goods):,} goods")
        self._own[:] = reserve
        self.common, self._differ = float(self._own.min()), bool(np.ptp(self._own))

    def of(self, bids: PackageBook, row: int, common: float) -> float:
        """Return the reserve of a row's bundle, given the item's."""
        total = 0.0
        if common > 0.0 or self._differ:
            for word in range(bids.words):
                bits = int(bids.bundles[row, word])
                for good in range(64 * word, min(64 * word + 64, len(self._own)) if bits else 0):
                    if bits >> (good & 63) & 1:
                        total += max(self._own[good], common)
        return total

    def deduct(self, bids: PackageBook, common: float, nets: Floats) -> None:
        """Write what each row offers above its reserve. One that meets it up to rounding offers 0."""
        row = 0
        while row < bids.count:
            price, reserve = bids.prices[unsigned(row)], self.of(bids, row, common)
            is_level = reserve > 0.0 and meets(price, reserve) and meets(reserve, price)
            nets[unsigned(row)], row = 0.0 if is_level else price - reserve, row + 1
