"""A table of a function and of the area under it, quick to read in a compiled round."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from gavelsim.simulator import Floats

_TOLERANCE = 1e-9
_MOST_HALVINGS = 40
_MOST_ADDED_KNOTS = 100_000
_BUCKETS = 8_192
# Rounding in a balance must not lift a price just above a value that should buy.
_SNAP = 1e-12

_KNOT, _AREA, _HEIGHT, _SLOPE = range(4)


class Curve:
    """A non-negative function, in straight pieces that may jump, and the area to the right of each point.

    Where the function is P(v > x), the area to the right of a price is the buyer's expected surplus.
    To the left of the first knot the function is 1, and to the right of the last it is 0.

    Args:
        function: The heights at an array of points. At a jump it gives the height on the right.
        knots: Increasing points that include every jump. More are added where the function bends.
        spread: The width over which the function changes most, which sets the accuracy.
    """

    transient = ("_rows", "_guide")

    def __init__(self, function: Callable[[Floats], Floats], knots: Floats, spread: float) -> None:
        knots, heights, falls = _straighten(function, knots, spread)
        widths = np.diff(knots)
        self._rows = np.zeros((len(knots), 4))
        self._rows[:, _KNOT] = knots
        self._rows[:-1, _AREA] = np.cumsum((heights * widths)[::-1])[::-1]
        self._rows[:-1, _HEIGHT] = heights + falls / 2
        self._rows[:-1, _SLOPE] = -falls / widths
        self.first, self.last, self.total = float(knots[0]), float(knots[-1]), float(self._rows[0, _AREA])
        # Equal buckets, each knowing its first piece, spare most of a binary search.
        buckets = min(_BUCKETS, 8 * len(knots))
        self._per_unit = buckets / (self.last - self.first) if len(widths) else 0.0
        bucket_of_knot = ((knots - self.first) * self._per_unit).astype(np.int64)
        self._guide = np.maximum(np.searchsorted(bucket_of_knot, np.arange(buckets + 2)) - 1, 0)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    @property
    def knots(self) -> Floats:
        """Where the pieces meet."""
        return self._rows[:, _KNOT]

    def area_beyond(self, point: float) -> float:
        """Return the area to the right of a point."""
        if point <= self.first:
            return self.total + (self.first - point)
        if not point < self.last:
            return 0.0
        bucket = int((point - self.first) * self._per_unit)
        piece, latest = self._guide[bucket], self._guide[bucket + 1]
        # Two steps without a branch almost always get there.
        piece += self._rows[piece + 1, _KNOT] <= point
        piece += self._rows[piece + 1, _KNOT] <= point
        while self._rows[piece + 1, _KNOT] <= point:
            middle = (piece + latest + 1) >> 1
            if self._rows[middle, _KNOT] <= point:
                piece = middle
            else:
                latest = middle - 1
        run = point - self._rows[piece, _KNOT]
        height = self._rows[piece, _HEIGHT] + 0.5 * run * self._rows[piece, _SLOPE]
        return max(self._rows[piece, _AREA] - run * height, 0.0)

    def point_leaving(self, area: float) -> float:
        """Return the point that has this positive area to its right."""
        if area >= self.total:
            return self.first - (area - self.total)
        piece, latest = 0, len(self._rows) - 2
        while piece < latest:
            middle = (piece + latest + 1) >> 1
            if self._rows[middle, _AREA] >= area:
                piece = middle
            else:
                latest = middle - 1
        excess = self._rows[piece, _AREA] - area
        if excess <= _SNAP * self.total:
            return self._rows[piece, _KNOT]
        height = self._rows[piece, _HEIGHT]
        root = math.sqrt(max(height * height + 2.0 * self._rows[piece, _SLOPE] * excess, 0.0))
        return min(self._rows[piece, _KNOT] + 2.0 * excess / (height + root), self._rows[piece + 1, _KNOT])


def _straighten(
    function: Callable[[Floats], Floats], knots: Floats, spread: float
) -> tuple[Floats, Floats, Floats]:
    """Halve the pieces that bend. Return the knots, and each piece's mean height and its fall."""
    most_knots = len(knots) + _MOST_ADDED_KNOTS
    starts, ends = knots[:-1], knots[1:]
    pieces = []
    count, settled_area = len(knots), 0.0
    for halving in range(_MOST_HALVINGS + 1):
        middles = starts + (ends - starts) / 2
        left, right = function(starts), function(np.nextafter(ends, -np.inf))
        bends = left + right - 2 * function(np.where(middles < ends, middles, starts))
        heights = (left + right) / 2 - bends / 3  # Simpson's rule
        areas = heights * (ends - starts)
        split = np.abs(bends) * (ends - starts) > _TOLERANCE * min(spread, settled_area + areas.sum())
        split &= (starts < middles) & (middles < ends) & (count < most_knots) & (halving < _MOST_HALVINGS)
        falls = np.clip(left - right, -2 * heights, 2 * heights)
        pieces.append(np.stack([starts, heights, falls])[:, ~split])
        if not split.any():
            break
        count += int(split.sum())
        settled_area += areas[~split].sum()
        starts, ends = np.append(starts[split], middles[split]), np.append(middles[split], ends[split])
    table = np.concatenate(pieces, axis=1)
    starts, heights, falls = table[:, np.argsort(table[0])]
    return np.append(starts, knots[-1]), heights, falls
