"""Choosing the reserve that would have earned most."""

import numpy as np

from gavelsim.simulator import NO_BID, Floats, Ints
from gavelsim.simulator.model.rounding import ROUNDING, meets

from .history import Sales, places_by

FEWEST_AUCTIONS = 10
"""A reserve is chosen only if it sets the price in this many auctions, so one wild bid can't choose it."""


def best_reserve(sales: Sales, fewest: int = FEWEST_AUCTIONS, among: Ints | slice = slice(None)) -> float:
    """Return the best second-price reserve that sets `fewest` prices or more, or `NO_BID` if none gains.

    Revenue rises with the reserve until a sale is lost, so the best is some auction's top bid.
    """
    sold = sales.top[among] > NO_BID
    top, price, scale = (column[among][sold] for column in (sales.top, sales.price, sales.scale))
    candidates = np.unique(top)
    lost, lost_scale, _ = _below(top, scale, candidates)
    reached, reached_scale, forgone = _below(price, scale, candidates)
    earned = candidates * (reached_scale - lost_scale) + sales.unsold * lost_scale
    gains = np.where((reached - lost >= fewest) & ~meets(forgone, earned), earned - forgone, 0.0)
    return float(candidates[np.argmax(gains)]) if len(gains) and gains.max() > 0 else NO_BID


def best_reserves(sales: Sales, segment: Ints, segments: int) -> Floats:
    """Return the best reserve for each segment."""
    reserves = np.full(segments, NO_BID)
    for group in places_by(segment):
        if len(group) >= FEWEST_AUCTIONS:
            reserves[segment[group[0]]] = best_reserve(sales, among=group)
    return reserves


def _below(amounts: Floats, scale: Floats, limits: Floats) -> tuple[Ints, Floats, Floats]:
    """For each limit, count the amounts that fall short of it, and sum their scales and their money."""
    order = np.argsort(amounts)
    count = np.searchsorted(amounts[order], limits - ROUNDING * np.abs(limits))
    scales, money = (np.append(0.0, np.cumsum(each[order]))[count] for each in (scale, scale * amounts))
    return count, scales, money
