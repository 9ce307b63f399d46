"""Find the winners among any number of bids, as an integer program that HiGHS solves."""

import math
import threading
import time
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, Ints

_RELAXED: dict[str, Any] = {"presolve": "off"}
_WHOLE: dict[str, Any] = {
    "mip_rel_gap": 0.0,
    "mip_abs_gap": 0.0,
    # The work lies in the proof. Heuristics, restarts and strong branching about double it.
    **{
        f"mip_heuristic_run_{name}": False
        for name in ("rins", "rens", "root_reduced_cost", "feasibility_jump")
    },
    "mip_heuristic_effort": 0.0,
    "mip_allow_restart": False,
    "mip_pscost_minreliable": 0,
}
_FEW = 50

# HiGHS's tolerances are absolute, and about 1e-6. The heaviest bid is scaled to just under 2 to this power.
_SCALE, _TOLERANCE = 21, 1e-6


class NotSolved(Exception):
    """HiGHS stopped before it had proved an allocation best."""


def heaviest(owners: Ints, bundles: Ints, weights: Floats, hint: Ints, seed: int, seconds: float) -> Ints:
    """Return the rows of a heaviest allocation, or raise `TimeoutError` or `NotSolved`.

    Args:
        owners: Each row's seat.
        bundles: Each row's bundle.
        weights: Each row's weight. Rows of no weight are left out.
        hint: The rows of a good allocation.
        seed: Shuffles the seats, so that ties favour none.
        seconds: The time allowed.
    """
    deadline = time.perf_counter() + seconds
    rows = np.flatnonzero(weights > 0.0)
    if not len(rows):
        return rows
    places = np.random.default_rng(seed).permutation(owners.max() + 1)[owners]
    rows = rows[np.argsort(places[rows], kind="stable")]
    costs = np.ldexp(weights[rows], _SCALE - math.frexp(weights[rows].max())[1])
    matrix = _constraints(places[rows], bundles[rows])
    return rows[_narrow(matrix, costs, np.isin(rows, hint), deadline)]


def _constraints(owners: Ints, bundles: Ints) -> Any:
    """Return a matrix with a column for each bid, and a row for each good and seat that bids contend for."""
    from scipy import sparse

    goods = np.unpackbits(bundles.astype("<i8").view(np.uint8), axis=1, bitorder="little")
    seats = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    matrix = sparse.vstack([sparse.csr_array(goods).T, seats], format="csr", dtype=float)
    return matrix[np.diff(matrix.indptr) > 1].tocsc()


def _narrow(matrix: Any, costs: Floats, best: Any, deadline: float) -> Any:
    """Solve for the bids that could beat the best allocation known, going by the relaxation's prices.

    At any prices, an allocation is worth at most `bound`, less what each of its bids falls short of them.
    """
    relaxed = _run(matrix, costs, None, deadline)
    prices, rounded = np.abs(relaxed.row_dual), np.array(relaxed.col_value) > 0.5 + _TOLERANCE
    gains = costs - prices @ matrix
    bound = prices.sum() + gains.clip(min=0.0).sum()
    best = rounded if costs[rounded].sum() > costs[best].sum() else best
    # A first program over the most promising bids is quick, and its answer rules most of the others out.
    few = min(len(costs), matrix.shape[0] + _FEW)
    tried, allowed = np.zeros(len(costs), bool), gains >= np.sort(gains)[-few]
    while (gap := bound - costs[best].sum()) > _TOLERANCE:
        hopeful = gains >= -gap - _TOLERANCE
        if tried[hopeful].all():
            break
        tried = best | (hopeful if tried.any() or hopeful.sum() < 5 * few else hopeful & allowed)
        best[tried] = np.array(_run(matrix[:, tried], costs[tried], best[tried], deadline).col_value) > 0.5
    return best


def _run(matrix: Any, costs: Floats, start: Any, deadline: float) -> Any:
    """Return the integer program's solution, from a start; or without one, the relaxation's."""
    import highspy

    highs, (height, width) = highspy.Highs(), matrix.shape
    highs.silent()
    options = _RELAXED if start is None else _WHOLE
    for option, value in {**options, "time_limit": max(deadline - time.perf_counter(), 0.0)}.items():
        highs.setOptionValue(option, value)
    highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
    nothing, columns = np.empty(0, np.int32), np.arange(width, dtype=np.int32)
    highs.addRows(height, np.full(height, -np.inf), np.ones(height), 0, nothing, nothing, np.empty(0))
    bounds = np.zeros(width), np.ones(width)
    highs.addCols(width, costs, *bounds, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    if start is not None:
        highs.changeColsIntegrality(width, columns, np.ones(width, np.uint8))
        highs.setSolution(width, columns, start.astype(float))
        _run_until_interrupted(highs)
    else:
        highs.run()
    status = highs.getModelStatus()
    if status == highspy.HighsModelStatus.kTimeLimit:
        raise TimeoutError
    if status != highspy.HighsModelStatus.kOptimal:
        raise NotSolved(highs.modelStatusToString(status))
    return highs.getSolution()


def _run_until_interrupted(highs: Any) -> None:
    """Run on another thread, so that this one hears Ctrl-C."""
    stop, done = threading.Event(), threading.Event()
    highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))

    def run() -> None:
        try:
            highs.run()
        finally:
            done.set()

    threading.Thread(target=run).start()
    try:
        done.wait()
    finally:
        stop.set()
        done.wait()
