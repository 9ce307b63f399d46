"""The best liquid welfare, by column generation (Dantzig and Wolfe).

The dual gives each bidder a weight from 0 to 1. At any weights, ranking each item's bidders by weight × value
gives an allocation, and an upper bound. A small linear program mixes the allocations found so far, batch by
batch of items. That gives a lower bound, and the next weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gavelsim.simulator import InputError, check_number

from .market_tables import blocks, checked_budgets, checked_exposures, checked_values, for_each_bidder

_MIXED_CELLS = 6_000
_ROUGH_PASSES, _MOST_PASSES = 36, 300
_MOST_WORK = 3e9
_IDLE_PASSES = 8
_LARGEST_ENTRY = 1e7


@dataclass(frozen=True, eq=False)
class LiquidWelfare:
    """The best liquid welfare lies between `welfare` and `bound`.

    Attributes:
        welfare: The liquid welfare of the best allocation found.
        bound: What no allocation can exceed.
        by_bidder: Each bidder's part of `welfare`.
    """

    welfare: float
    bound: float
    by_bidder: np.ndarray


def best_liquid_welfare(
    values: ArrayLike,
    budgets: ArrayLike,
    *,
    slots: Sequence[float] = (1.0,),
    target_roas: ArrayLike = 1.0,
    tolerance: float = 1e-4,
) -> LiquidWelfare:
    """Return the most that bidders could be willing and able to pay, over all allocations.

    Liquid welfare (Dobzinski and Paes Leme, 2014) sums min(budget, value won ÷ target ROAS) over the bidders.
    No auction that respects those limits raises more. A slot may be shared, and a bidder has at most one slot
    of an item.

    Args:
        values: Shaped (bidders, items): the value of a full exposure.
        budgets: One for each bidder, or one for all. `inf` is no budget.
        slots: Each slot's exposure, best first.
        target_roas: One for each bidder, or one for all. NaN is no target, and counts as 1.
        tolerance: The search stops once `welfare` is within this share of `bound`, or when its work runs out,
            which takes hundreds of bidders.
    """
    table = checked_values(values)
    limits = checked_budgets(budgets, len(table))
    exposures = checked_exposures(slots)[: len(table)]
    tolerance = max(check_number("tolerance", tolerance, low=0), 1e-9)
    targets = for_each_bidder(target_roas, "target_roas", len(table))
    for bidder in np.flatnonzero(targets <= 0):
        raise InputError(
            f"target_roas[{bidder}] is {targets[bidder]:g}: a target is above 0, or NaN for none"
        )
    worth = 1 / np.where(np.isnan(targets), 1.0, targets)
    caps = np.minimum(limits, table.sum(axis=1) * worth * exposures[0])
    if not caps.any():
        return LiquidWelfare(0.0, 0.0, caps)
    return _search(table, worth, caps, exposures, tolerance)


def _search(
    values: np.ndarray, worth: np.ndarray, caps: np.ndarray, exposures: np.ndarray, tolerance: float
) -> LiquidWelfare:
    mixer = _Mixer(caps, min(max(_MIXED_CELLS // len(caps), 16), 128, values.shape[1]))
    asked = centre = (caps > 0).astype(float)
    steps, moves = np.full(len(caps), 0.2), np.zeros(len(caps))
    bound, paid, caution = float(caps.sum()), np.zeros(len(caps)), 0.8
    for number in range(_MOST_PASSES):
        won = _ranked(values, asked * worth, exposures, mixer.batches) * worth
        gained = won.sum(axis=0)
        if (dual := float(asked @ gained + (1 - asked) @ caps)) < bound:
            bound, centre = dual, asked
        paid = max(paid, np.minimum(gained, caps), key=np.sum)
        if number < _ROUGH_PASSES:
            # Each weight moves toward filling its cap, by a step that halves when it turns back (Rprop).
            last, moves = moves, np.sign(caps - gained) * ((asked < 1) | (gained > caps))
            steps = np.minimum(steps * np.select([moves * last < 0, moves * last > 0], [0.5, 1.2], 1.0), 1.0)
            asked = np.minimum(asked * np.exp(moves * steps), 1.0)
            if 2 * number >= _ROUGH_PASSES:
                mixer.add(won)
        else:
            caution = 0.8 if mixer.add(won) else max(caution - 0.4, 0.0)
            mixed, weights = mixer.solve()
            paid = max(paid, mixed, key=np.sum)
            # The program's own weights swing wildly, so the next are taken near the best so far.
            asked = caution * centre + (1 - caution) * weights
        if bound - paid.sum() <= tolerance * bound or mixer.work > _MOST_WORK:
            break
    return LiquidWelfare(float(paid.sum()), max(bound, float(paid.sum())), paid)


def _ranked(values: np.ndarray, weights: np.ndarray, exposures: np.ndarray, batches: int) -> np.ndarray:
    """Fill each item's slots by weight × value. Return the value won, shaped (batches, bidders)."""
    bidders = len(values)
    won = np.zeros(batches * bidders)
    # Those of no weight still take what nobody else wants.
    weights = weights + 1e-30 * (weights.max() or 1.0)
    for block in blocks(values):
        part = values[:, block].T
        scores, items = np.multiply(part, weights, order="C"), np.arange(len(part))
        rows = (items + block.start) % batches * bidders
        for exposure in exposures:
            best = scores.argmax(axis=1)
            won += exposure * np.bincount(rows + best, part[items, best], len(won))
            scores[items, best] = -1.0
    return won.reshape(batches, bidders)


class _Mixer:
    """The linear program. Its first columns are the shares of their caps that the bidders reach."""

    def __init__(self, caps: np.ndarray, batches: int) -> None:
        import highspy

        self.batches, self._caps, self._units = batches, caps, np.where(caps > 0, caps, np.inf)
        self._won, self._batch, self._idle = np.zeros((0, len(caps))), np.zeros(0, int), np.zeros(0, int)
        self._duals = np.r_[np.ones(len(caps)), np.zeros(batches)]
        self.work = 0.0
        self._program = program = highspy.Highs()
        program.silent()
        program.setOptionValue("simplex_strategy", 4)  # primal: new columns keep the last answer feasible
        program.setOptionValue("dual_feasibility_tolerance", 1e-9)
        program.setOptionValue("primal_feasibility_tolerance", 1e-9)
        for top in [0.0] * len(caps) + [1.0] * batches:
            program.addRow(-np.inf, top, 0, np.zeros(0, np.int32), np.zeros(0))
        for bidder, cap in enumerate(caps):
            program.addCol(-cap / caps.mean(), 0.0, 1.0, 1, np.array([bidder], np.int32), np.ones(1))

    def add(self, won: np.ndarray) -> bool:
        """Offer an allocation of each batch, and return whether any can improve the mix."""
        from scipy import sparse

        entries = np.c_[-np.minimum(won / self._units, _LARGEST_ENTRY), np.eye(self.batches)]
        useful = np.flatnonzero(entries @ self._duals < -1e-11)
        new, zeros = sparse.csr_array(entries[useful]), np.zeros(len(useful))
        self._program.addCols(
            len(useful), zeros, zeros, zeros + np.inf, new.nnz, new.indptr[:-1], new.indices, new.data
        )
        self._won, self._batch = np.r_[self._won, won[useful]], np.r_[self._batch, useful]
        self._idle = np.r_[self._idle, np.zeros(len(useful), int)]
        return bool(len(useful))

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each bidder's liquid welfare under the best mix, and her weight."""
        bidders = len(self._caps)
        self._program.setOptionValue(
            "simplex_iteration_limit", int(_MOST_WORK / self._program.getNumNz()) // 2
        )
        self._program.run()
        self.work += self._program.getInfo().simplex_iteration_count * self._program.getNumNz()
        solution = self._program.getSolution()
        self._duals = -np.array(solution.row_dual)
        # Worked out afresh, so that the lower bound does not rest on the solver's tolerances.
        mix = np.maximum(solution.col_value[bidders:], 0.0)
        mix /= np.maximum(np.bincount(self._batch, mix), 1.0)[self._batch]
        paid = np.minimum(mix @ self._won, self._caps)
        self._idle = np.where(np.array(solution.col_dual[bidders:]) > 1e-9, self._idle + 1, 0)
        stale = self._idle > _IDLE_PASSES
        self._program.deleteCols(stale.sum(), (bidders + np.flatnonzero(stale)).astype(np.int32))
        self._won, self._batch, self._idle = self._won[~stale], self._batch[~stale], self._idle[~stale]
        return paid, np.clip(self._duals[:bidders] * self._caps.mean() / self._units, 0.0, 1.0)
