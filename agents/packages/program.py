"""Find the winners among any number of bids, as an integer program that HiGHS solves."""

import math
import time
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, Ints

_OPTIONS = {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0}

# HiGHS's tolerances are absolute, and about 1e-6. The heaviest bid is scaled to just under 2 to this power.
_SCALE = 21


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
    return rows[_solve(matrix, costs, np.isin(rows, hint), deadline)]


def _constraints(owners: Ints, bundles: Ints) -> Any:
    """Return a matrix with a column for each bid, and a row for each good and seat that bids contend for."""
    from scipy import sparse

    goods = np.unpackbits(bundles.astype("<i8").view(np.uint8), axis=1, bitorder="little")
    seats = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    matrix = sparse.vstack([sparse.csr_array(goods).T, seats], format="csr", dtype=float)
    return matrix[np.diff(matrix.indptr) > 1].tocsc()


def _solve(matrix: Any, costs: Floats, start: Any, deadline: float) -> Any:
    import highspy

    highs, (height, width) = highspy.Highs(), matrix.shape
    highs.silent()
    for option, value in {**_OPTIONS, "time_limit": max(deadline - time.perf_counter(), 0.0)}.items():
        highs.setOptionValue(option, value)
    highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
    nothing, columns = np.empty(0, np.int32), np.arange(width, dtype=np.int32)
    highs.addRows(height, np.full(height, -np.inf), np.ones(height), 0, nothing, nothing, np.empty(0))
    bounds = np.zeros(width), np.ones(width)
    highs.addCols(width, costs, *bounds, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)
    highs.changeColsIntegrality(width, columns, np.ones(width, np.uint8))
    highs.setSolution(width, columns, start.astype(float))
    highs.run()
    status = highs.getModelStatus()
    if status == highspy.HighsModelStatus.kTimeLimit:
        raise TimeoutError
    if status != highspy.HighsModelStatus.kOptimal:
        raise NotSolved(highs.modelStatusToString(status))
    return np.array(highs.getSolution().col_value) > 0.5
