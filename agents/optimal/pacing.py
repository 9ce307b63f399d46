"""The first-price pacing equilibrium."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from .market_tables import blocks, checked_budgets, checked_values
from .softened import Contest, harden, scrambled

_PRECISION = 1e-9
_FEW_ITEMS = 2_000
_SAMPLED = 8
_ATTEMPTS = 12


@dataclass(frozen=True, eq=False)
class PacingEquilibrium:
    """Where bidders with budgets settle at first price.

    Attributes:
        revenue: The sum of the prices.
        multipliers: By bidder, from 0 to 1. She bids this times her value.
        spend: By bidder. It is her whole budget if her multiplier is below 1.
        value: By bidder, the value of what she wins.
        prices: By item, the highest bid.
        allocation: Shaped (bidders, items), the share that each wins. Tied bidders split an item.
    """

    revenue: float
    multipliers: np.ndarray
    spend: np.ndarray
    value: np.ndarray
    prices: np.ndarray = field(repr=False)
    allocation: np.ndarray = field(repr=False)


def pacing_equilibrium(values: ArrayLike, budgets: ArrayLike) -> PacingEquilibrium:
    """Return the first-price pacing equilibrium (Conitzer and others, 2022), to nine digits.

    Each bidder bids one multiple of her values, at most 1. Each item goes to its highest bids, at that price.
    Nobody overspends, and whoever bids below her values spends her whole budget. The multipliers and prices
    are unique, and solve the Eisenberg–Gale program. A bidder with a budget of 0 gets the highest multiplier
    at which she outbids nobody.

    Args:
        values: Shaped (bidders, items). For a bidder with a target ROAS, divide her row by it.
        budgets: One for each bidder, or one for all. `inf` is no budget.
    """
    table = checked_values(values)
    limits = checked_budgets(budgets, len(table))
    merged, kinds = _merged(table)
    multipliers, (bidder, item, share) = _solve(merged, limits)
    prices = np.zeros(table.shape[1])
    for block in blocks(table):
        prices[block] = (multipliers[:, None] * table[:, block]).max(axis=0)
    for idle in np.flatnonzero(multipliers == 0):
        wanted = table[idle] > 0
        multipliers[idle] = (prices[wanted] / table[idle, wanted]).min(initial=1.0)
    allocation = np.zeros(merged.shape)
    allocation[bidder, item] = share
    value = np.einsum("ij,ij->i", allocation, merged)
    if merged is not table:
        allocation = allocation[:, kinds]
    spend = np.minimum(multipliers * value, limits)
    return PacingEquilibrium(float(prices.sum()), multipliers, spend, value, prices, allocation)


def _merged(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the items whose values are in proportion, if many are. Also return each item's kind."""
    marks, salt = np.zeros(values.shape[1], np.uint64), scrambled(np.arange(len(values)) + 1)[:, None]
    for block in blocks(values):
        tops = values[:, block].max(axis=0)
        ratios = values[:, block] / np.where(tops > 0, tops, 1.0)
        # The last 12 bits of a ratio are rounded away.
        marks[block] = scrambled(((ratios.view(np.uint64) + 2048) >> 12) + salt).sum(axis=0)
    distinct, kinds = np.unique(marks, return_inverse=True)
    if 2 * len(distinct) >= len(kinds):
        return values, kinds
    return np.array([np.bincount(kinds, row) for row in values]), kinds


def _solve(values: np.ndarray, budgets: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Return the multipliers, 0 for those who cannot buy, and the bidder, item and share of each win."""
    totals = values.sum(axis=1)
    buyers = np.flatnonzero((totals > 0) & (budgets > 0))
    multipliers = np.zeros(len(values))
    if not len(buyers):
        return multipliers, (buyers, buyers, np.zeros(0))
    limits = np.minimum(budgets, 2 * totals)[buyers]
    unit = limits.max()
    if values.shape[1] > _FEW_ITEMS:
        # A sample of the items tells which few bids on each have a chance.
        sample = np.flatnonzero(np.random.default_rng(0).random(values.shape[1]) < 1 / _SAMPLED)
        guess = _solve(values[:, sample], budgets / _SAMPLED)[0][buyers]
        logs, margin = np.log(np.where(guess > 0, guess, np.minimum(limits / totals[buyers], 1.0))), 0.1
    else:
        logs, margin = np.log(np.minimum(limits / totals[buyers], 1.0)), np.inf
    pairs, reach = np.zeros(0, int), 30.0
    for _ in range(_ATTEMPTS):
        pairs = np.sort(np.r_[pairs, _near_the_top(values, buyers, logs, margin)], kind="stable")
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        item, seat = np.divmod(pairs, len(buyers))
        sold = np.cumsum(np.diff(item, prepend=-1) > 0) - 1
        gaps = np.log(values[buyers[seat], item]) - np.log(unit)
        contest = Contest(seat, sold, gaps, np.ones(sold[-1] + 1)).raised(logs)
        logs, share = harden(contest, logs, limits / unit, min(margin / 4, 0.5), reach)
        multipliers[buyers] = np.where(logs > -_PRECISION / 4, 1.0, np.exp(logs))
        won = share > 0
        wins = buyers[seat[won]], item[won], share[won]
        if _is_equilibrium(values, budgets, multipliers, *wins):
            return multipliers, wins
        margin, reach = 1.5 * margin, 2 * reach
    raise ArithmeticError(
        "no pacing equilibrium was found: the values or budgets span too many orders of magnitude"
    )


def _near_the_top(values: np.ndarray, buyers: np.ndarray, logs: np.ndarray, margin: float) -> np.ndarray:
    """Return the bids within a margin of their item's highest, as item × buyers + seat."""
    found = []
    for block in blocks(values):
        bids = values[buyers, block].T * np.exp(logs)
        near = (bids >= bids.max(axis=1, keepdims=True) * np.exp(-margin)) & (bids > 0)
        found.append(np.flatnonzero(near) + block.start * len(buyers))
    return np.concatenate(found)


def _is_equilibrium(
    values: np.ndarray,
    budgets: np.ndarray,
    multipliers: np.ndarray,
    bidder: np.ndarray,
    item: np.ndarray,
    share: np.ndarray,
) -> bool:
    paid = share * multipliers[bidder] * values[bidder, item]
    spend, raised = np.bincount(bidder, paid, len(values)), np.bincount(item, paid, values.shape[1])
    paced = (multipliers > 0) & (multipliers < 1)
    enough = 1 - _PRECISION
    return bool(
        (spend * enough <= budgets).all()
        and (spend[paced] >= budgets[paced] * enough).all()
        and all(
            (multipliers[:, None] * values[:, block] * enough <= raised[block]).all()
            for block in blocks(values)
        )
    )
