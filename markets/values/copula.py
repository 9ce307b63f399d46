"""Normal scores that are correlated across bidders and persist from round to round."""

import math
from typing import Any

import numpy as np

from gavelsim.simulator import Block, Floats, InputError, check_number

_ROUNDING = 1e-10


def check_correlation(correlation: Any) -> float | Floats:
    """Return one correlation for every pair as a float, or a correlation matrix as an array."""
    try:
        matrix = np.array(correlation, float)
    except (TypeError, ValueError):
        raise InputError(f"correlation is {correlation!r}: it must be a number or a square matrix") from None
    if matrix.ndim == 0:
        return check_number("correlation", correlation, -1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(f"correlation has shape {matrix.shape}: it must be a number or a square matrix")
    symmetric = np.allclose(matrix, matrix.T, rtol=0, atol=_ROUNDING)
    if not (
        symmetric and np.isfinite(matrix).all() and np.allclose(matrix.diagonal(), 1, rtol=0, atol=_ROUNDING)
    ):
        raise InputError("a correlation matrix must be symmetric and finite, with ones on its diagonal")
    if np.linalg.eigvalsh(matrix)[0] < -_ROUNDING:
        raise InputError("no values have these correlations: the matrix must be positive semidefinite")
    return matrix


class Copula:
    """A stationary Gaussian AR(1) process with one standard normal score for each bidder."""

    def __init__(self, bidders: int) -> None:
        self.start = self.stop = 0
        self.before = np.zeros(bidders)
        self.after = np.zeros(bidders)

    def scores(self, block: Block, correlation: float | Floats, persistence: float) -> Floats:
        """Return a block's scores, a row for each bidder. Blocks may be asked for in any order."""
        if block.start != self.start:
            if block.start < self.stop:
                self.stop = 0
            while self.stop < block.start:
                self.scores(Block.holding(self.stop, block.seed), correlation, persistence)
            self.before = self.after
        scores = np.empty((len(self.before), block.rounds))
        for bidder, row in enumerate(scores):
            block.generator("values", bidder).standard_normal(out=row)
        scores = correlate(scores, correlation)
        if persistence:
            from scipy.signal import lfilter

            first = 0 if block.start else 1  # Round 0 is a draw from the stationary distribution.
            before = self.before[:, None] if block.start else scores[:, :1]
            scores[:, first:], _ = lfilter(
                [math.sqrt(1 - persistence**2)], [1, -persistence], scores[:, first:], zi=persistence * before
            )
        self.start, self.stop, self.after = block.start, block.stop, scores[:, -1].copy()
        return scores


def check_fit(correlation: float | Floats, bidders: int) -> None:
    """Refuse a correlation that this many bidders cannot have."""
    if isinstance(correlation, np.ndarray):
        if len(correlation) != bidders:
            raise InputError(
                f"correlation has {len(correlation)} rows for {bidders} bidders: give one for each"
            )
    elif 1 + (bidders - 1) * correlation < -_ROUNDING:
        raise InputError(
            f"correlation is {correlation}: among {bidders} bidders the least is {-1 / (bidders - 1):.4g}"
        )


def correlate(scores: Floats, correlation: float | Floats) -> Floats:
    """Multiply independent rows, perhaps in place, by the symmetric root of their correlation matrix."""
    if isinstance(correlation, np.ndarray):
        sizes, axes = np.linalg.eigh(correlation)
        return (axes * np.sqrt(sizes.clip(0))) @ axes.T @ scores
    own = math.sqrt(1 - correlation)
    shared = math.sqrt(max(0.0, 1 + (len(scores) - 1) * correlation))
    common = (shared - own) / len(scores) * scores.sum(axis=0)
    scores *= own
    scores += common
    return scores
