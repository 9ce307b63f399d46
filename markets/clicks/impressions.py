"""One impression a round, whose click rate comes from a distribution or a table."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gavelsim.markets.values import CorrelatedValues
from gavelsim.markets.values.correlated import as_distribution
from gavelsim.simulator import (
    NO_BID,
    Block,
    Constant,
    Facts,
    Floats,
    InputError,
    Item,
    Outcome,
    Values,
    check_distribution,
)


def check_source(name: str, source: Any, high: float) -> Any:
    """Return a distribution as it is, and a table's column as an array, if they stay from 0 to `high`."""
    allowed = "finite and not negative" if high == math.inf else f"from 0 to {high:g}"
    if hasattr(source, "support") or not hasattr(source, "__len__"):
        source = as_distribution(source)
        least, most = check_distribution(name, source)
        if least < 0 or most > high:
            raise InputError(f"{name} ranges from {least:g} to {most:g}: it must be {allowed}")
        return source
    try:
        column = np.array(source, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a distribution or a column of numbers: {error}") from None
    if column.ndim != 1 or not column.size:
        raise InputError(f"{name} has shape {column.shape}: it must be one column, with a row for each round")
    bad = np.flatnonzero(~(np.isfinite(column) & (column >= 0) & (column <= high)))
    if bad.size:
        raise InputError(f"{name}[{bad[0]}] is {column[bad[0]]:g}: it must be {allowed}")
    return column


def _draw(source: Any, block: Block, name: str) -> Floats:
    numbers = np.zeros(block.rounds)
    if isinstance(source, np.ndarray):
        rows = source[block.start : block.stop]
        numbers[: len(rows)] = rows
    else:
        block.fill(numbers, as_distribution(source), name)
    return numbers


@dataclass
class ClickValues(CorrelatedValues):
    """Each round sells an impression. A bidder's value is its value for a click times the click rate.

    The click rate is public, as `item.features[0]`. The winner gains only if the impression is clicked.
    The log counts the `impressions` won and their `clicks` so far. A column has a row for each round,
    and the market ends with it. It also takes the `correlation` and `persistence` of `CorrelatedValues`.

    Args:
        distribution: A click's value: a SciPy distribution or a number, or a list with one for each bidder.
        click_rate: A distribution, a number, or a column such as `table["rate"]`.
        price: The best bid from outside the scenario, in the same forms. No bidder sees it. A bid that
            equals it wins, and `rounds` has it as `rival`.
        clicked: A column of recorded clicks, 0 or 1. Without it, clicks are drawn at the click rate.
    """

    click_rate: Any
    price: Any = None
    clicked: Any = None

    logged = ("impressions", "clicks")
    transient = ("_rates", "_prices", "_clicked")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.click_rate = check_source("click_rate", self.click_rate, high=1)
        if self.price is not None:
            self.price = check_source("price", self.price, high=math.inf)
        if self.clicked is not None:
            self.clicked = check_source("clicked", self.clicked, high=1)
            if not (isinstance(self.clicked, np.ndarray) and np.isin(self.clicked, (0, 1)).all()):
                raise InputError("clicked must be a column of zeros and ones")
        self._rows()

    def start(self, bidders: int) -> Facts:
        self.impressions = self.clicks = 0.0
        self._has_rival = Constant(self.price is not None)
        self.tagged = (*type(self).tagged, "rival") if self._has_rival else type(self).tagged
        return replace(super().start(bidders), features=1, rounds=self._rows())

    def draw(self, block: Block) -> None:
        super().draw(block)
        self._rates = _draw(self.click_rate, block, "click rates")
        self._prices = (
            np.full(block.rounds, NO_BID) if self.price is None else _draw(self.price, block, "prices")
        )
        if self.clicked is None:
            self._clicked = (block.generator("clicks").random(block.rounds) < self._rates).astype(float)
        else:
            self._clicked = _draw(self.clicked, block, "clicks")

    def announce(self, item: Item) -> None:
        super().announce(item)
        rate = self._rates[item.row]
        item.features[0] = rate
        item.bound = item.bound * rate if rate > 0 else 0.0

    def reveal(self, item: Item, values: Values) -> None:
        values.rival = self._prices[item.row]
        for seat in range(item.seats):
            for_a_click = self._draws.value(item.row, seat)
            values.value[seat] = for_a_click * self._rates[item.row]
            # Kept here for `settle`, by when a later block may have been drawn. NaN stands for no click.
            values.worth[seat] = for_a_click if self._clicked[item.row] else math.nan

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        if self._has_rival:
            item.tags.rival = values.rival
        for seat in range(item.seats):
            clicks = 0.0 if math.isnan(values.worth[seat]) else outcome.allocation[seat]
            values.worth[seat] = clicks * values.worth[seat] if clicks else 0.0
            self.impressions += outcome.allocation[seat]
            self.clicks += clicks

    def _rows(self) -> int | None:
        sources = {"click_rate": self.click_rate, "price": self.price, "clicked": self.clicked}
        lengths = {name: len(source) for name, source in sources.items() if isinstance(source, np.ndarray)}
        if len(set(lengths.values())) > 1:
            raise InputError(f"the columns must be equally long, but their lengths are {lengths}")
        return next(iter(lengths.values()), None)
