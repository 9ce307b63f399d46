"""What a permit kept for later is worth, to firms that look ahead.

While any are banked, a permit's price rises at the rate of discount (Hotelling 1931; Rubin 1996). So today's
price fixes every later one, and with them the shortfalls that today's bank must cover.
"""

import math
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, Ints
from gavelsim.simulator.compiler.kernels import compiled
from gavelsim.simulator.model.markers import compiled_as

from .plan import Plan

CURVE_STEPS = 32
EVERYONE = -1
_STEPS_ABOUT_THE_PRICE = 14


def _bank_wanted(price: float, firms: Ints, costs: Any, terms: Any, plan: Any, parts: Floats) -> float:
    """Return the bank that is worth keeping at a price, working back from when permits would cost too much.

    `firms` are in falling order of abatement cost. Each emits its tonnes × (1 − price ÷ abatement). If there
    are `parts`, each firm's is raised by how much of the bank it will use itself.
    """
    (tonnes, abatement), (patience, top, foresight, share, limit) = costs, terms
    round, every, cap, decline, free, floor, trigger, release = plan
    horizon = 0
    while horizon < foresight and price < patience * top:
        price, horizon = price / patience, horizon + 1
    emitting, since_issue = 0, (round + horizon) % every
    bank = issued = unabated = slope = 0.0
    for ahead in range(horizon + 1, horizon + every - since_issue):
        issued += max(cap - decline * ahead, 0.0)
    for ahead in range(horizon, 0, -1):
        while emitting < len(firms) and abatement[firms[emitting]] > price:
            unabated += tonnes[firms[emitting]]
            slope += tonnes[firms[emitting]] / abatement[firms[emitting]]
            emitting += 1
        bank += unabated - slope * price
        issued += max(cap - decline * ahead, 0.0)
        needed = bank
        if not since_issue:
            supply = (issued if price >= floor else issued * free) + (release if price >= trigger else 0.0)
            bank, issued, since_issue = min(max(bank - share * supply, 0.0), limit), 0.0, every
        for firm in firms[: emitting if len(parts) and needed > 0.0 else 0]:
            parts[firm] = (parts[firm] + tonnes[firm] * (1.0 - price / abatement[firm])) * bank / needed
        price, since_issue = price * patience, since_issue - 1
    return bank


@compiled_as(_bank_wanted)
def _quickly(price: float, firms: Ints, costs: Any, terms: Any, plan: Any, parts: Floats) -> float:
    """Even a run in Python has this compiled: it would be nearly all of a round."""
    return compiled(_bank_wanted)(price, firms, costs, terms, plan, parts)


class Outlook:
    """The demand for a bank, as steps. Firms expect their emissions to be as they have been on average.

    Attributes:
        now: What each firm would emit in this round if permits were free.
        usual: And what it expects of later rounds.
        parts: The weights by which firms share the bank.
        prices: The ends of the steps, falling.
        banks: The bank that is wanted at each of those prices.
        clearing: The price that all firms' curve implies for this round.
    """

    def __init__(self, firms: int) -> None:
        self.plan, self.now, self.usual = Plan(), np.zeros(firms), np.zeros(firms)
        self.prices, self.banks = np.zeros(CURVE_STEPS + 1), np.zeros(CURVE_STEPS + 1)
        self._numbers, self.parts, self._no_parts = np.arange(firms), np.zeros(firms), np.zeros(0)
        self.clearing = 0.0

    def set_terms(
        self, abatement: Floats, penalty: float, patience: float, foresight: int, tranches: int
    ) -> None:
        """Take the market's settings."""
        self._abatement, self._dearest_first = abatement.copy(), np.argsort(-abatement)
        self._best_uses = np.minimum(abatement * (tranches - 0.5) / tranches, penalty)
        self._patience, self._foresight = patience, foresight

    def trace(self, firm: int, share: float, limit: float, stock: float) -> None:
        """Find the curve of all firms together, or of one that lives on its `share` of the free permits.

        Args:
            limit: The most that can be kept from one issue's rounds for the next's.
            stock: The permits to be had in this round.
        """
        prices, banks, plan, firms = self.prices, self.banks, self.plan, self._firms(firm)
        most = min(stock + plan.release, limit if plan.is_last() else math.inf)
        prices[0], banks[0], prices[1], banks[1] = self._patience * self._top(firms), 0.0, 0.0, most
        split, clearing = 0, 0.0
        for steps in range(1, CURVE_STEPS):
            if steps > _STEPS_ABOUT_THE_PRICE:
                split = self._most_in_doubt(steps)
            for end in range(steps, split, -1):
                prices[end + 1], banks[end + 1] = prices[end], banks[end]
            price = (prices[split] + prices[split + 2]) / 2
            wanted = self._wanted(price, firm, share, limit, self._no_parts) if price else most
            prices[split + 1], banks[split + 1] = price, min(wanted, most)
            # The first steps are halved towards where this round should clear.
            if steps <= _STEPS_ABOUT_THE_PRICE and banks[split + 1] + self._demand(firms, price) < stock:
                split += 1
            elif steps <= _STEPS_ABOUT_THE_PRICE:
                clearing = price
        if firm == EVERYONE:
            self.clearing = clearing
            # A firm that cannot sell must keep only what it will use.
            self.parts[:] = 0.0
            if plan.resale or not clearing or not self._wanted(clearing, firm, share, limit, self.parts):
                # One that emits nothing can still bank to sell later.
                idle = self.usual.sum() / len(firms) if plan.resale else 0.0
                for each in firms:
                    self.parts[each] = self.usual[each] if self.usual[each] else idle

    def has_enough(self, firm: int, share: float, limit: float, held: float, price: float) -> bool:
        """Return whether a firm's permits, with the free ones to come, cover all its uses at a price."""
        bank = self._wanted(price, firm, share, limit, self._no_parts)
        return held >= bank + self._demand(self._firms(firm), price)

    def _firms(self, firm: int) -> Ints:
        return self._dearest_first if firm == EVERYONE else self._numbers[firm : firm + 1]

    def _top(self, firms: Ints) -> float:
        for firm in firms:
            if self.usual[firm]:
                return self._best_uses[firm]
        return 0.0

    def _wanted(self, price: float, firm: int, share: float, limit: float, parts: Floats) -> float:
        plan, firms = self.plan, self._firms(firm)
        floor, trigger = (plan.floor, plan.trigger) if firm == EVERYONE else (math.inf, math.inf)
        terms = self._patience, self._top(firms), self._foresight, share, limit
        issues = plan.round, plan.every, plan.cap, plan.decline, plan.free, floor, trigger, plan.release
        return _quickly(price, firms, (self.usual, self._abatement), terms, issues, parts)

    def _most_in_doubt(self, steps: int) -> int:
        widest, largest = 0, 0.0
        for step in range(steps):
            area = (self.prices[step] - self.prices[step + 1]) * (self.banks[step + 1] - self.banks[step])
            if area > largest:
                widest, largest = step, area
        return widest

    def _demand(self, firms: Ints, price: float) -> float:
        demand = 0.0
        for firm in firms:
            if self._abatement[firm] > price:
                demand += self.now[firm] * (1.0 - price / self._abatement[firm])
        return demand

    def price(self, step: int) -> float:
        """Return the price of one of the curve's steps."""
        return (self.prices[step] + self.prices[step + 1]) / 2

    def share_out(self, limits: Floats, multiples: Floats) -> None:
        """Say what multiple of its part a firm holds at each step's end, up to its limit."""
        held = 0.0
        for step in range(CURVE_STEPS):
            last = -1.0
            while held > last:
                left, sharing, last = self.banks[step + 1], 0.0, held
                for firm in range(len(limits)):
                    if held * self.parts[firm] >= limits[firm]:
                        left -= limits[firm]
                    else:
                        sharing += self.parts[firm]
                held = max(held, left / sharing) if sharing else held
            multiples[step] = held
