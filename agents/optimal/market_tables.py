"""Checks on the values and budgets that the benchmarks of an ad market are given."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from gavelsim.simulator import InputError

_BLOCK_CELLS = 1 << 19


def checked_values(values: ArrayLike) -> np.ndarray:
    """Return the values as floats shaped (bidders, items), without a copy if they already are."""
    table = _floats(values, "values")
    if table.ndim != 2 or not len(table):
        raise InputError(
            f"values has shape {table.shape}: give a row for each bidder and a column for each item"
        )
    if table.size and not (table.min() >= 0 and table.max() < np.inf):
        bidder, item = np.argwhere(~(np.isfinite(table) & (table >= 0)))[0]
        raise InputError(
            f"values[{bidder}, {item}] is {table[bidder, item]:g}: a value is a finite number, "
            "and 0 for an item that the bidder does not want"
        )
    return table


def checked_budgets(budgets: ArrayLike, bidders: int) -> np.ndarray:
    """Return a budget for each bidder."""
    amounts = for_each_bidder(budgets, "budgets", bidders)
    for bidder in np.flatnonzero(~(amounts >= 0)):
        raise InputError(
            f"budgets[{bidder}] is {amounts[bidder]:g}: a budget is 0 or more, and inf is no budget"
        )
    return amounts


def checked_exposures(slots: ArrayLike) -> np.ndarray:
    """Return each slot's exposure."""
    each = _floats(slots, "slots")
    if (
        each.ndim != 1
        or not len(each)
        or not (0 < each[-1] <= each[0] < np.inf and (np.diff(each) <= 0).all())
    ):
        raise InputError(f"slots is {slots!r}: list each slot's exposure, best first, as in [1, 0.8, 0.6]")
    return each


def for_each_bidder(given: ArrayLike, name: str, bidders: int) -> np.ndarray:
    """Return a number for each bidder, from as many numbers or from one."""
    amounts = _floats(given, name)
    if amounts.shape not in ((), (bidders,)):
        raise InputError(
            f"{name} has shape {amounts.shape}, but values has {bidders:,} rows: give one number for each "
            "bidder, and values shaped (bidders, items)"
        )
    return np.broadcast_to(amounts, bidders)


def blocks(values: np.ndarray) -> Iterator[slice]:
    """Yield runs of items, few enough that work on one takes little memory."""
    width = max(1, _BLOCK_CELLS // len(values))
    for first in range(0, values.shape[1], width):
        yield slice(first, first + width)


def _floats(given: ArrayLike, name: str) -> np.ndarray:
    try:
        return np.asarray(given, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, in rows of one length: {error}") from None
