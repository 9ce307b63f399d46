"""The price that earns most from one buyer, where a market forbids any under a floor."""

import math
from typing import Self

import numpy as np

from gavelsim.simulator import Floats, meets

TIE = 1e-12
"""Revenues within this share of each other count as equal."""


class BestPrices:
    """The stretches of price over which a higher one earns more. A floor within one is lifted to its end.

    Args:
        prices: The monopoly price, and then each higher one worth trying, in order.
        revenues: What each earns.
        discrete: Whether no value lies between two of the prices.
    """

    transient = ("_starts", "_ends")

    def __init__(self, prices: Floats, revenues: Floats, discrete: bool) -> None:
        unbeaten = revenues >= np.maximum.accumulate(revenues[::-1])[::-1] * (1 - TIE)
        places = np.union1d([0], np.flatnonzero(unbeaten))
        dips = np.diff(places) > (0 if discrete else 1)
        self._monopoly_price = float(prices[0])
        self._starts = np.append(prices[places[:-1][dips]], math.inf)
        self._ends = np.append(prices[places[1:][dips]], math.inf)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def at_least(self, floor: float) -> float:
        """Return the lowest of the prices from `floor` up that earn most."""
        if floor <= self._monopoly_price:
            return self._monopoly_price
        stretch = count_below(self._ends, floor, False)
        return floor if meets(self._starts[stretch], floor) else self._ends[stretch]


def count_below(points: Floats, point: float, or_equal: bool) -> int:
    """Return how many of some rising points lie below a point."""
    low, high = 0, len(points)
    while low < high:
        middle = (low + high) >> 1
        if points[middle] < point or (or_equal and points[middle] == point):
            low = middle + 1
        else:
            high = middle
    return low
