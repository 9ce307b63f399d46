"""The search for a pacing equilibrium: soften each auction, and harden it by steps.

At temperature t an item is shared in proportion to bid ** (1 / t), and a bidder keeps the share
multiplier ** (1 / t) of her budget. Then the budgets balance at the minimum of a smooth convex function,
which Newton's method finds. As t falls, that tends to the dual of the Eisenberg–Gale program.
"""

from dataclasses import dataclass, replace

import numpy as np

COLDEST = 1e-11
_COOLING = 4.0
_NEWTON_STEPS = 400
_SAME_GAP = 1e-13


@dataclass(frozen=True)
class Contest:
    """The bids that may win, in order of item.

    A bid is kept as its `gap`, the log of its ratio to the item's `top` bid. So it keeps its precision when
    only its last digits matter.
    """

    bidder: np.ndarray
    item: np.ndarray
    gap: np.ndarray
    top: np.ndarray

    @property
    def firsts(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.item, prepend=-1))

    def raised(self, logs: np.ndarray) -> "Contest":
        """Return the contest after each bidder's multiplier grows by a factor of exp(logs)."""
        gap = self.gap + logs[self.bidder]
        lead = np.maximum.reduceat(gap, self.firsts)
        return replace(self, gap=gap - lead[self.item], top=self.top * np.exp(lead))

    def shares(self, temperature: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each bid's share of its item, and the item's price."""
        weight = np.exp(self.gap / temperature)
        total = np.bincount(self.item, weight)
        return weight / total[self.item], (self.top * total**temperature)[self.item]

    def reduced(self, keep: np.ndarray) -> tuple["Contest", np.ndarray]:
        """Keep some bids, and merge items whose bids are in proportion. Also return where each bid went."""
        kept = replace(self, bidder=self.bidder[keep], item=self.item[keep], gap=self.gap[keep])
        firsts = kept.firsts
        marks = scrambled(scrambled(kept.bidder + 1) + np.rint(-kept.gap / _SAME_GAP).astype(np.uint64))
        _, examples, group = np.unique(np.add.reduceat(marks, firsts), return_index=True, return_inverse=True)
        sizes = np.diff(firsts, append=len(marks))[examples]
        starts = np.cumsum(sizes) - sizes
        item = np.repeat(np.arange(len(sizes)), sizes)
        chosen = np.arange(len(item)) + (firsts[examples] - starts)[item]
        went = np.full(len(keep), -1)
        went[keep] = np.arange(len(marks)) + (starts[group] - firsts)[kept.item]
        return Contest(kept.bidder[chosen], item, kept.gap[chosen], np.bincount(group, self.top)), went


def harden(
    contest: Contest, logs: np.ndarray, budgets: np.ndarray, temperature: float, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the equilibrium's log multipliers, and each bid's share of its item.

    Bids that fall `reach` temperatures short of mattering are dropped on the way, so the caller must check
    that none of them wins in the end.
    """
    contest, went = contest.reduced(np.ones(len(contest.gap), bool))
    before = None
    while True:
        contest, logs = _balance(contest, logs, budgets, temperature)
        if temperature <= COLDEST:
            return logs, np.append(contest.shares(temperature)[0], 0.0)[went]
        # A small budget is spent on a small share of an item, which a bid well below the top still earns.
        smallness = np.maximum(np.log(contest.top[contest.item] / budgets[contest.bidder]), 0.0)
        contest, moved = contest.reduced(contest.gap >= -(reach + smallness) * temperature)
        went = np.append(moved, -1)[went]
        ahead = np.zeros(len(logs)) if before is None else (logs - before) / _COOLING
        ahead = np.minimum(ahead, -logs * (1 - 1 / _COOLING))
        before, temperature = logs, temperature / _COOLING
        contest, logs = contest.raised(ahead), logs + ahead


def _balance(
    contest: Contest, logs: np.ndarray, budgets: np.ndarray, temperature: float
) -> tuple[Contest, np.ndarray]:
    """Move the multipliers until what each bidder spends and keeps comes to her budget."""

    def excess(contest: Contest, logs: np.ndarray) -> np.ndarray:
        share, price = contest.shares(temperature)
        spend = np.bincount(contest.bidder, share * price, len(budgets))
        return spend + budgets * np.expm1(np.minimum(logs / temperature, 50.0))

    tolerance = max(temperature / 20, 1e-12)
    over, stride, least = excess(contest, logs), 2.0, np.inf
    for _ in range(_NEWTON_STEPS):
        worst = np.abs(over / budgets).max()
        if worst <= tolerance:
            break
        least = min(least, worst)
        slopes = _slopes(contest, len(budgets), temperature)
        kept = budgets * np.exp(np.minimum(logs / temperature, 50.0))
        # The damping holds a step to about `stride` temperatures where spending hardly responds.
        slopes[np.diag_indices_from(slopes)] += kept + np.abs(over) / stride + 1e-14 * budgets
        step = -temperature * np.linalg.solve(slopes / budgets[:, None], over / budgets)
        stride *= 2
        for _ in range(60):
            tried = contest.raised(step)
            after = excess(tried, logs + step)
            if after @ step <= 0 or np.abs(after / budgets).max() < 0.9 * least:
                break
            step, stride = step / 2, max(stride / 4, 1.0)
        contest, logs, over = tried, logs + step, after
    return contest, logs


def _slopes(contest: Contest, bidders: int, temperature: float) -> np.ndarray:
    """Return how each bidder's spending responds to each log multiplier, in units of the temperature."""
    from scipy import sparse

    share, price = contest.shares(temperature)
    rows = np.append(contest.firsts, len(share))
    roots = sparse.csr_array((share * np.sqrt(price), contest.bidder, rows), (len(contest.top), bidders))
    if len(share) > 0.1 * bidders * len(contest.top):
        dense = roots.toarray()
        rivalry = dense.T @ dense
    else:
        rivalry = (roots.T @ roots).toarray()
    np.fill_diagonal(rivalry, 0.0)
    rivalry *= 1 - temperature
    spend = np.bincount(contest.bidder, share * price, bidders)
    return np.diag(rivalry.sum(axis=1) + temperature * spend) - rivalry


def scrambled(numbers: np.ndarray) -> np.ndarray:
    """Hash whole numbers, by SplitMix64's last step."""
    bits = numbers.astype(np.uint64)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
