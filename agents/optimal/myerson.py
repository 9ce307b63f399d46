"""The auction that earns most from one round (Myerson 1981)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.agents.priors.best_prices import count_below
from gavelsim.agents.priors.law import Law, check_law_count, read_laws
from gavelsim.simulator import Bids, Facts, Floats, Guarantees, Item, Mechanism, Outcome, meets


@dataclass
class Myerson(Mechanism):
    """Sell to the highest ironed virtual value, if it is not negative, at the least bid that would win.

    Ties break by a random order of the bidders, drawn apart from the bids, so truth is best on every draw.

    Args:
        prior: A SciPy distribution, continuous or discrete; a sample of past bids; or a list with one of
            those for each bidder.
    """

    prior: Any

    guarantees = Guarantees(truthful=True, rational="round")

    def __post_init__(self) -> None:
        self._laws, self._prior_read = read_laws("prior", self.prior), self.prior

    def start(self, facts: Facts) -> None:
        if self.prior is not self._prior_read:
            self.__post_init__()
        check_law_count(self._laws, facts.bidders)
        places = {law: place for place, law in enumerate(dict.fromkeys(self._laws))}
        self._virtuals = [VirtualValue(law) for law in places]
        self._virtual_of = np.resize([places[law] for law in self._laws], facts.bidders)
        self._reserves = [law.best_prices for law in places]
        self._least_reserve = min(law.monopoly_price for law in places)

    def open(self, item: Item) -> None:
        item.reserve = max(item.reserve, self._least_reserve)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        winner, best, best_luck, second, second_luck = -1, -math.inf, 0.0, -math.inf, 0.0
        for seat in range(len(bids)):
            luck = self.random.uniform() if len(bids) > 1 else 0.5
            kind = self._virtual_of[item.bidders[seat]]
            reserve = self._reserves[kind].at_least(item.reserve)
            if meets(bids[seat], reserve):
                virtual = self._virtuals[kind].at(max(bids[seat], reserve))
                if virtual > best or (virtual == best and luck > best_luck):
                    winner, best, best_luck, second, second_luck = seat, virtual, luck, best, best_luck
                elif virtual > second or (virtual == second and luck > second_luck):
                    second, second_luck = virtual, luck
        for seat in range(len(bids)):
            kind = self._virtual_of[item.bidders[seat]]
            rival = second if seat == winner else best
            to_beat = self._virtuals[kind].least_bid(rival, seat == winner and best_luck > second_luck)
            outcome.feedback[seat] = max(to_beat, self._reserves[kind].at_least(item.reserve))
        if winner >= 0:
            outcome.allocation[winner] = 1.0
            outcome.payment[winner] = min(outcome.feedback[winner], bids[winner])


class VirtualValue:
    """A bidder's ironed virtual value from the monopoly price up: a line that never falls."""

    transient = ("_bids", "_virtuals")

    def __init__(self, law: Law) -> None:
        if VirtualValue not in law.tables:
            law.tables[VirtualValue] = _corners(law)
        self._bids, self._virtuals = law.tables[VirtualValue]

    def at(self, bid: float) -> float:
        """Return the virtual value of a bid that reaches the monopoly price."""
        return _along(self._bids, self._virtuals, bid, count_below(self._bids, bid, True))

    def least_bid(self, virtual: float, wins_ties: bool) -> float:
        """Return the least bid that beats a rival's virtual value."""
        passed = count_below(self._virtuals, virtual, not wins_ties)
        return _along(self._virtuals, self._bids, virtual, passed)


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


def _corners(law: Law) -> tuple[Floats, Floats]:
    """Iron the slope of revenue against the chance of a sale, and return the line's corners."""
    from scipy.optimize import isotonic_regression

    prices = law.prices()
    prices = np.append(law.monopoly_price, prices[prices > law.monopoly_price])
    chances = law.at_least(prices)
    # Of two prices that sell as often, only the higher matters.
    distinct = np.append(chances[1:], 0.0) < chances * (1 - (1e-7 if law.atoms is None else 0.0))
    distinct[0] = True
    prices, chances = prices[distinct], chances[distinct]
    weights = np.maximum(-np.diff(chances, append=0.0), 1e-300)
    ends = np.append(prices[1:], prices[-1])
    slopes = prices - (ends - prices) * np.append(chances[1:], 0.0) / weights
    if law.atoms is None and len(prices) > 1:
        slopes, weights = slopes[:-1], weights[:-1]
    ironed = isotonic_regression(slopes, weights=weights)
    first, last = ironed.blocks[:-1], ironed.blocks[1:] - 1
    corners = np.column_stack([prices[first], ends[last]])
    if law.atoms is None:
        # Where nothing was ironed, the line runs through the middle of each cell and makes no ties.
        corners[first == last] = corners[first == last].mean(axis=1, keepdims=True)
    virtuals = np.repeat(np.maximum(ironed.x[first], 0.0), 2)
    bids = corners.ravel()
    if law.atoms is None and math.isfinite(law.top) and law.top > bids[-1]:
        bids, virtuals = np.append(bids, law.top), np.append(virtuals, max(law.top, virtuals[-1]))
    lowest = max(virtuals[0] - (bids[0] - prices[0]), 0.0)
    return np.append(prices[0], bids), np.append(lowest, virtuals)
