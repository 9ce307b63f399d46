"""Backward induction over a bank account's balance."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from gavelsim.agents.bank.accounts import AccountMechanism
from gavelsim.agents.priors.law import Law
from gavelsim.simulator import Floats, Item

JUST_UNDER = 1 - 1e-9
"""The share of a price at which a bid declines it."""

MOST_EXACT_TRADES = 500_000
"""The most balances times bids that the exact plan looks at."""

_BALANCES, _BIDS, _VALUES = 200, 101, 128
_MOST_IMPROVEMENTS = 100


@dataclass
class _Menu:
    """What each bid would bring, with a row for each balance. Bids rise along a row."""

    bids: Floats
    allocations: Floats
    payments: Floats
    next_balances: Floats


@dataclass
class _Policy:
    """For each balance and range of values: its chance, its expected utility now, and the next balance."""

    chances: Floats
    utilities: Floats
    next_balances: Floats

    def worth(self, discount: float, balances: Floats, later: Floats) -> Floats:
        """Return the expected discounted utility at each balance, given the utility at the next ones."""
        future = self.chances * np.interp(self.next_balances, balances, later)
        return (self.utilities + discount * future).sum(axis=1)

    def worth_forever(self, discount: float, balances: Floats) -> Floats:
        """Return the same for a buyer who follows this policy in every round."""
        places = np.interp(self.next_balances, balances, np.arange(len(balances)))
        below = np.minimum(places.astype(int), len(balances) - 2)
        moves, rows = np.zeros((len(balances),) * 2), np.arange(len(balances))[:, None]
        np.add.at(moves, (rows, below), self.chances * (below + 1 - places))
        np.add.at(moves, (rows, below + 1), self.chances * (places - below))
        return np.linalg.solve(np.eye(len(balances)) - discount * moves, self.utilities.sum(axis=1))


class Plan:
    """What each balance is worth to a buyer who bids as well as she can. It never changes once made.

    Attributes:
        method: "exact" if it follows every balance that the bids can reach, or else "grid".
        utility: Her expected discounted utility from the first round.
        truthful_utility: The same, had she bid her values.
    """

    utility: float
    truthful_utility: float

    transient = ("_balances", "_worths", "_starts")

    def __init__(
        self,
        seller: AccountMechanism,
        item: Item,
        law: Law,
        discount: float,
        rounds: int | None,
        bids: Floats | None,
    ) -> None:
        self._seller, self._item, self._law, self._discount = seller, item, law, discount
        self._prices = np.union1d([0.0], law.prices())
        self._surpluses = np.array([law.curve.area_beyond(price) for price in self._prices])
        self._few_values = law.atoms is not None and len(law.atoms) <= _VALUES
        self._values = law.prices() if self._few_values else self._spread_of_values()
        self._free = bids is None
        highest = item.bound if math.isfinite(item.bound) else self._values[-1]
        bids = np.linspace(0, highest, _BIDS) if bids is None else bids
        self._bids = np.union1d(bids, self._values) if self._few_values or not self._free else bids
        stages = self._reachable(rounds) if rounds and self._few_values and not self._free else None
        self.method: Literal["exact", "grid"] = "exact" if stages else "grid"
        if stages or rounds:
            tables = self._backward(stages or [self._grid(rounds)] * (rounds or 0))
        else:
            tables = [self._forever(*self._grid(None))]
        # The truth is always open to her, even where a grid of values misses it by a hair.
        self.utility = max(self.utility, self.truthful_utility)
        self._balances, self._worths = np.concatenate(tables, axis=1)
        self._starts = np.cumsum([0] + [len(balances) for balances, _ in tables])

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def worth_after(self, round: int, balance: float) -> float:
        """Return the expected discounted utility of starting the next round with this balance."""
        stage = min(round, len(self._starts) - 2)
        first, stop = self._starts[stage], self._starts[stage + 1]
        below = first + np.searchsorted(self._balances[first:stop], balance, side="right") - 1
        if below < first or below == stop - 1:
            return self._worths[max(below, first)]
        along = (balance - self._balances[below]) / (self._balances[below + 1] - self._balances[below])
        return self._worths[below] + along * (self._worths[below + 1] - self._worths[below])

    def _spread_of_values(self) -> Floats:
        falling = self._law.at_least(self._prices)
        quantiles = np.interp(np.linspace(0, 1 - 1e-6, _VALUES // 2), 1 - falling, self._prices)
        return np.union1d(quantiles, np.linspace(0, quantiles[-1], _VALUES // 2))

    def _menu(self, balances: Floats) -> _Menu:
        rows = []
        for balance in balances.tolist():
            terms = self._seller.quote(self._item, balance)
            prices = np.minimum(terms[1:], self._bids[-1])
            bids = (
                np.sort(np.concatenate([self._bids, prices, prices * JUST_UNDER]))
                if self._free
                else self._bids
            )
            trades = np.array([self._seller.trade(bid, 0.0, *terms) for bid in bids.tolist()])
            rows.append([bids, trades[:, 0], trades[:, 1], np.maximum(balance + trades[:, 2], 0.0)])
        return _Menu(*np.transpose(rows, (1, 0, 2)))

    def _reachable(self, rounds: int) -> list[tuple[Floats, _Menu]] | None:
        stages, balances, trades = [], np.zeros(1), 0
        for _ in range(rounds):
            if (trades := trades + len(balances) * len(self._bids)) > MOST_EXACT_TRADES:
                return None
            stages.append((balances, menu := self._menu(balances)))
            balances = np.unique(menu.next_balances)
            balances = balances[np.diff(balances, prepend=-math.inf) > 1e-13 * self._bids[-1]]
        return stages

    def _grid(self, rounds: int | None) -> tuple[Floats, _Menu]:
        """Cover the balances that could run out while the future still matters, most finely near 0."""
        patience = math.log(1e-4) / math.log(self._discount) if 0 < self._discount < 1 else math.inf
        horizon = min(patience, rounds or math.inf) if self._discount else 0
        self._seller.quote(self._item, 0.0)
        largest_fee = self._seller.belief.mean or 1.0
        balances = largest_fee / 10 * (np.geomspace(1, 11 + 10 * horizon, _BALANCES) - 1)
        return balances, self._menu(balances)

    def _backward(self, stages: list[tuple[Floats, _Menu]]) -> list[tuple[Floats, Floats]]:
        later, best, truthful = np.zeros(1), np.zeros(1), np.zeros(1)
        tables = []
        for balances, menu in reversed(stages):
            tables.append((later, best))
            best = self._best_policy(menu, later, best).worth(self._discount, later, best)
            truthful = self._truthful_policy(menu).worth(self._discount, later, truthful)
            later = balances
        self.utility, self.truthful_utility = float(best[0]), float(truthful[0])
        return tables[::-1]

    def _forever(self, balances: Floats, menu: _Menu) -> tuple[Floats, Floats]:
        """Improve on the truth by policy iteration."""
        best = self._truthful_policy(menu).worth_forever(self._discount, balances)
        self.truthful_utility = float(best[0])
        for _ in range(_MOST_IMPROVEMENTS):
            last, best = best, self._best_policy(menu, balances, best).worth_forever(self._discount, balances)
            if np.abs(best - last).max() <= 1e-7 * self._law.mean:
                break
        self.utility = float(best[0])
        return balances, best

    def _truthful_policy(self, menu: _Menu) -> _Policy:
        return self._policy(menu, np.indices(menu.bids.shape)[1], (menu.bids[:, 1:] + menu.bids[:, :-1]) / 2)

    def _best_policy(self, menu: _Menu, balances: Floats, later: Floats) -> _Policy:
        """Pick the best bid at each of some values, and switch from one to the next where they break even."""
        rest = self._discount * np.interp(menu.next_balances, balances, later) - menu.payments
        choices = np.column_stack(
            [np.argmax(value * menu.allocations + rest, axis=1) for value in self._values]
        )
        lower, upper = self._values[:-1], self._values[1:]
        switches = np.tile((lower + upper) / 2, (len(choices), 1))
        if not self._few_values:
            more = np.diff(np.take_along_axis(menu.allocations, choices, axis=1))
            np.divide(-np.diff(np.take_along_axis(rest, choices, axis=1)), more, out=switches, where=more > 0)
        return self._policy(menu, choices, np.clip(switches, lower, upper))

    def _policy(self, menu: _Menu, choices: np.ndarray, switches: Floats) -> _Policy:
        reaching = self._law.at_least(switches)
        value_beyond = np.interp(switches, self._prices, self._surpluses) + switches * reaching
        chances = -np.diff(reaching, prepend=1.0, append=0.0)
        values = -np.diff(value_beyond, prepend=self._law.mean, append=0.0)
        allocations, payments, next_balances = (
            np.take_along_axis(table, choices, axis=1)
            for table in (menu.allocations, menu.payments, menu.next_balances)
        )
        return _Policy(chances, allocations * values - payments * chances, next_balances)
