"""Ironed virtual values, by which Myerson's auction ranks bids."""

import math

import numpy as np

from gavelsim.agents.priors.best_prices import count_below
from gavelsim.agents.priors.ironing import iron
from gavelsim.agents.priors.law import Law
from gavelsim.simulator import Floats


class VirtualValue:
    """An ironed virtual value: a line that never falls.

    Args:
        law: The distribution of a bidder's value. The line starts at the monopoly price.
        of_noise: It is that of noise, which is added to a value. The line then covers it all.
    """

    transient: tuple[str, ...] = ("_bids", "_virtuals")

    def __init__(self, law: Law, of_noise: bool = False) -> None:
        if (key := (VirtualValue, of_noise)) not in law.tables:
            law.tables[key] = _corners(law, of_noise)
        self._bids, self._virtuals = law.tables[key]

    def at(self, bid: float) -> float:
        """Return the virtual value of a bid."""
        return _along(self._bids, self._virtuals, bid, count_below(self._bids, bid, True))

    def least_bid(self, virtual: float, wins_ties: bool) -> float:
        """Return the least bid that beats a rival's virtual value."""
        passed = count_below(self._virtuals, virtual, not wins_ties)
        return _along(self._virtuals, self._bids, virtual, passed)


class ChangingVirtualValue(VirtualValue):
    """One that a learner replaces, so that a checkpoint must hold it."""

    transient = ()


def _along(inputs: Floats, outputs: Floats, point: float, passed: int) -> float:
    """Follow a line to a point that lies after `passed` of its corners. Past the last, the slope is 1."""
    if passed == 0:
        return outputs[0]
    run = point - inputs[passed - 1]
    if passed == len(inputs):
        return outputs[passed - 1] + run
    if point == inputs[passed]:
        return outputs[passed]
    rise = outputs[passed] - outputs[passed - 1]
    return min(outputs[passed - 1] + rise * (run / (inputs[passed] - inputs[passed - 1])), outputs[passed])


def _corners(law: Law, of_noise: bool) -> tuple[Floats, Floats]:
    """Return the bids at the line's corners, and their virtual values."""
    prices, least = law.prices(), -math.inf if of_noise else 0.0
    if of_noise and law.atoms is None:
        # Chances this close to 1 cannot be told apart.
        prices = prices[max(np.argmax(law.at_least(prices) < 1 - 1e-4) - 1, 0) :]
    prices, ironed, blocks = iron(law, prices if of_noise else None)
    if law.atoms is None and len(blocks) > 2:
        blocks = blocks[:-1]  # the last price starts no cell
    first, last = blocks[:-1], blocks[1:] - 1
    ends = np.append(prices[1:], prices[-1])
    corners = np.column_stack([prices[first], ends[last]])
    if law.atoms is None:
        # Where nothing was ironed, the line runs through the middle of each cell and makes no ties.
        corners[first == last] = corners[first == last].mean(axis=1, keepdims=True)
    virtuals = np.repeat(np.maximum(ironed[first], least), 2)
    bids = corners.ravel()
    if law.atoms is None and math.isfinite(law.top) and law.top > bids[-1]:
        bids, virtuals = np.append(bids, law.top), np.append(virtuals, max(law.top, virtuals[-1]))
    lowest = max(virtuals[0] - (bids[0] - prices[0]), least)
    return np.append(prices[0], bids), np.append(lowest, virtuals)
