"""Values that are a scale, which the seller knows for each buyer and round, times a random factor."""

import math

import numpy as np

from gavelsim.simulator import Constant, Facts, Floats, Item

from .known import FAR_QUANTILE
from .prior import Prior
from .reach import REACH_CHANCE

ABSENT = -1e3
"""The logarithm of the scale of a buyer whose value is 0, or of whom nothing is known."""

_POINTS, _CELLS = 64, 8_192
_LEAST_WIDTH, _LEAST_CHANCE, _NEGLIGIBLE = 1e-6, 1e-12, 1e-200


class ScaledEstimate(Prior):
    """Each buyer's factor is drawn alike and alone, so given the scales, values are independent.

    Her surplus at a reserve r is the area beyond r under P(best rival ≤ x < her value). Each round that is
    tabulated where it changes: over the values of the two buyers with the largest scales.

    Attributes:
        factors: Equally likely factors, in order.
        scales: The logarithm of each seat's scale, after `read_scales`.
        kept: The share of that surplus that each buyer really gets, where values are not so independent.
    """

    top = 1.0  # never used: `top_in` gives each round's

    def seat_buyers(self, facts: Facts) -> None:
        """Make room for a market's buyers."""
        self._lone, self.scales = Constant(facts.bidders == 1), np.zeros(facts.seats)
        self._points, self._heights, self._areas, self._all_below = np.zeros((4, 3 * _POINTS + 1))
        self._below = np.zeros((facts.seats, len(self._points)))
        self.kept, self._kept = np.ones(facts.bidders), 1.0
        self._count, self._seat = 1, 0
        self._floor = self._highest = self._smeared = self.mean = 0.0

    def use_factors(self, factors: Floats) -> None:
        """Tabulate the factor's distribution."""
        logs = np.log(factors[factors > 0])
        self.factors, self._least = factors, logs[0] - _LEAST_WIDTH
        self._width = logs[-1] + _LEAST_WIDTH - self._least
        self._steps = np.linspace(0.0, self._width, _POINTS)
        edges = np.exp(self._least + np.linspace(0.0, self._width, _CELLS + 1))
        self._chances = np.maximum(np.searchsorted(factors, edges, "right") / len(factors), _LEAST_CHANCE)
        self._far = float(np.quantile(factors, FAR_QUANTILE))
        self._best = float(factors[np.argmax(factors * np.arange(len(factors), 0, -1))])

    def read_scales(self, item: Item) -> None:
        """Fill in `scales`."""
        raise NotImplementedError

    def top_in(self, item: Item) -> float:
        self.read_scales(item)
        return math.exp(self.scales[: item.seats].max()) * self._far if item.seats else 0.0

    def prepare(self, item: Item) -> None:
        self.read_scales(item)
        first, second, last = ABSENT, ABSENT, -ABSENT
        for scale in self.scales[: item.seats]:
            first, second = max(first, scale), max(second, min(first, scale))
            last = min(last, scale) if scale > ABSENT else last
        # The first point is a price of 0. Only where values can be 0 do those under the second's matter.
        lower = np.linspace(last, second, _POINTS + 1)[: _POINTS * (self.factors[0] == 0.0 and last < second)]
        middle = second + self._steps[second + self._steps < first]
        logs = np.concatenate((np.full(1, 2 * ABSENT), lower, middle, first + self._steps))
        self._count = count = len(logs)
        for point in range(count):
            # NumPy's own exp would differ between the engines in the last digit.
            self._points[point], self._all_below[point] = math.exp(logs[point] + self._least), 1.0
        per_unit = _CELLS / self._width
        for seat in range(item.seats):
            cells = np.minimum(np.maximum((logs - self.scales[seat]) * per_unit + 0.5, 0.0), _CELLS)
            self._below[seat, :count] = below = self._chances[cells.astype(np.int64)]
            product = self._all_below[:count] * below
            self._all_below[:count] = product * (product > _NEGLIGIBLE)

    def focus(self, item: Item, seat: int, floor: float) -> None:
        if self._lone:
            self.prepare(item)
        self._seat, self._floor, last = seat, floor, self._count - 1
        points, heights, below = self._points, self._heights, self._below[seat]
        self._kept = kept = self.kept[item.bidders[seat]] if item.seats else 0.0
        heights[last] = self._areas[last] = area = 0.0
        for point in range(last - 1, -1, -1):
            heights[point] = kept * (1.0 - below[point]) * self._all_below[point] / below[point]
            area += 0.5 * (heights[point] + heights[point + 1]) * (points[point + 1] - points[point])
            self._areas[point] = area
        # The grid can smear her values past the highest that she has.
        self._highest = math.exp(self.scales[seat]) * self.factors[-1]
        self._smeared = self._area_beyond(self._highest)
        self.mean = self.surplus(floor)

    def surplus(self, price: float) -> float:
        return max(self._area_beyond(price) - self._smeared, 0.0)

    def _area_beyond(self, price: float) -> float:
        points, heights = self._points, self._heights
        after = max(int(np.searchsorted(points[: self._count], price, "right")), 1)
        if after == self._count:
            return 0.0
        rest = points[after] - price
        height = heights[after] + (heights[after - 1] - heights[after]) * rest / (
            points[after] - points[after - 1]
        )
        return self._areas[after] + 0.5 * (height + heights[after]) * rest

    def price_leaving(self, surplus: float) -> float:
        if surplus >= self.mean:
            return self._floor
        return max(min(self._point_leaving(surplus + self._smeared), self._highest), self._floor)

    def _point_leaving(self, surplus: float) -> float:
        points, heights, after = self._points, self._heights, 1
        while self._areas[after] > max(surplus, 0.0):
            after += 1
        lacking, height = surplus - self._areas[after], heights[after]
        if lacking <= 0.0:
            return points[after]
        slope = (heights[after - 1] - height) / (points[after] - points[after - 1])
        root = math.sqrt(max(height * height + 2.0 * slope * lacking, 0.0))
        # A hopeless buyer's chances are small enough to vanish when squared.
        run = 2.0 * lacking / (height + root) if height + root > 0.0 else 0.0
        return points[after] - run

    def monopoly_price(self) -> float:
        return self.reserve_of(self._seat, self._floor)

    def reserve(self, item: Item, seat: int, floor: float) -> float:
        if seat == 0:
            self.read_scales(item)
        return self.reserve_of(seat, floor)

    def reserve_of(self, seat: int, floor: float) -> float:
        """Return a seat's monopoly price, after `read_scales`."""
        return max(math.exp(self.scales[seat]) * self._best, floor)

    def kept_share(self) -> float:
        return self._kept

    def rival_reach(self) -> float:
        point, below = 0, self._below[self._seat]
        while point < self._count - 1 and self._all_below[point] < (1.0 - REACH_CHANCE) * below[point]:
            point += 1
        return self._points[point]
