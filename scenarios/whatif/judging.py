"""Judging a reserve on auctions that had no part in choosing it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gavelsim.markets import BidLog
from gavelsim.simulator import NO_BID, Floats

from .answer import Estimate
from .history import History, Sales
from .side import SELLING

BLOCKS = 20
DRIVERS = 3
_SLIGHT = 0.001


def judge(
    later: History,
    model: Callable[[History], Sales],
    reserves: Floats,
    confidence: float,
    log: BidLog,
    kinked: bool = False,
) -> Estimate:
    """Estimate what each segment's reserve changes.

    The intervals come from a jackknife that leaves out one block of consecutive auctions at a time and fits
    the model again, so they allow for the error of the fit and for dependence between nearby auctions. A
    `kinked` model can sit still under so small a change, so it is also fitted to halves of the auctions, and
    the wider interval stands.
    """
    from scipy import stats

    def outcome(history: History) -> tuple[Sales, Floats, Floats]:
        sales = model(history)
        before = sales.revenue(NO_BID)
        return sales, before, sales.revenue(reserves[history.segment]) - before

    sales, before, change = outcome(later)
    sign = later.side.sign

    def spread(samples: list[NDArray[np.bool_]]) -> Floats:
        kept = (later.only(np.flatnonzero(sample)) for sample in samples)
        return np.var([_measures(*outcome(some)[1:], len(later)) for some in kept], axis=0)

    blocks = min(BLOCKS, len(later))
    block = np.arange(len(later)) * blocks // len(later)
    variance = (blocks - 1) * spread([block != each for each in range(blocks)])
    if kinked:
        variance = np.maximum(variance, 10 / 9 * spread(_halves(len(later))))
    centre = _measures(before, change, len(later))
    reach = stats.t.ppf((1 + confidence) / 2, blocks - 1) * np.sqrt(variance)

    pull = np.abs(change - np.nan_to_num(centre[1]) * sign * before)
    drivers = [each for each in np.argsort(-pull)[:DRIVERS] if pull[each] > 0]
    rest = _measures(np.delete(before, drivers), np.delete(change, drivers), len(later))
    ids = log.labels(later.rounds[drivers])["auction"].to_pylist()
    relative = bool(np.isfinite([centre[1], reach[1], rest[1]]).all())
    worst = -1.0 if later.side is SELLING else -np.inf
    return Estimate(
        before=float(sign * before.sum()),
        after=float(sign * (before.sum() + change.sum())),
        change_interval=(float(centre[0] - reach[0]), float(centre[0] + reach[0])),
        gain=float(centre[1]) if relative else None,
        gain_interval=(float(max(centre[1] - reach[1], worst)), float(centre[1] + reach[1]))
        if relative
        else None,
        sold_before=int(sales.sold(NO_BID).sum()),
        sold_after=int(sales.sold(reserves[later.segment]).sum()),
        drivers=dict(zip(ids, change[drivers].tolist(), strict=True)),
        gain_without_drivers=float(rest[1]) if relative else None,
        driven=bool(
            abs(rest[1] - centre[1]) > max(abs(centre[1]) / 2, _SLIGHT)
            if relative
            else abs(rest[0] - centre[0]) > abs(centre[0]) / 2
        ),
    )


def _halves(auctions: int) -> list[NDArray[np.bool_]]:
    """Return Paley's 19 samples of 10 blocks in 19, in which every two blocks meet equally often."""
    block, squares = np.arange(auctions) * 19 // auctions, np.arange(1, 10) ** 2 % 19
    return [~np.isin((block - shift) % 19, squares) for shift in range(19)]


def _measures(before: Floats, change: Floats, auctions: int) -> Floats:
    """Return the change over this many auctions, and the change as a share of revenue or cost."""
    return np.array([change.mean() * auctions, change.sum() / abs(before.sum()) if before.sum() else np.nan])
