"""From first-price bids to the values that make them best replies (Guerre, Perrigne and Vuong 2000)."""

import numpy as np
from numpy.polynomial import Polynomial

from gavelsim.simulator import Floats, Ints


def first_price_values(bids: Floats, sizes: Ints) -> Floats:
    """Return the values behind bids that follow one rule, in auctions with these numbers of bids.

    The bid b at quantile q wins with chance W(q), the mean of qᵏ⁻¹ over all bids, where k is the number in
    the bid's auction. It is best for the value b + b′(q)·W(q)/W′(q). Values are then made to rise with bids.
    """
    from scipy.optimize import isotonic_regression

    if sizes.max() == 1:
        return bids
    levels, level, counts = np.unique(bids, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / len(bids)
    # Each gap between neighbouring bids measures b′. The outermost are left out, as a wild bid makes one.
    outer = int(len(bids) ** (1 / 3) / 4)
    gaps = np.arange(1 + outer, len(bids) - outer)
    slopes = np.diff(np.repeat(levels, counts))[gaps - 1] * (len(bids) + 1)
    quantiles = gaps / len(bids)
    margins = _smooth(quantiles, slopes * quantiles / _elasticity(quantiles, sizes), ranks)
    return np.maximum(isotonic_regression(levels + margins, weights=counts).x, levels)[level]


def _elasticity(quantiles: Floats, sizes: Ints) -> Floats:
    """Return q·W′(q)/W(q). The lowest power of q is kept apart, since with many rivals it would underflow."""
    rest = Polynomial(np.bincount(sizes - sizes.min(), sizes))
    return sizes.min() - 1 + quantiles * rest.deriv()(quantiles) / rest(quantiles)


def _smooth(quantiles: Floats, noisy: Floats, ranks: Floats) -> Floats:
    """Average N noisy numbers around each of 1.5·∛N knots, and interpolate at some ranks.

    So many knots keep the bias under the noise. They crowd towards the ends, where skewed bids bend most.
    """
    knots = int(1.5 * len(noisy) ** (1 / 3)) + 1
    places = np.arccos(1 - 2 * quantiles) / np.pi * (knots - 1)
    share, knot = np.modf(places)
    both, weights = np.append(knot, knot + 1).astype(int), np.append(1 - share, share)
    totals = np.bincount(both, weights)
    centres, means = (
        np.bincount(both, weights * np.tile(each, 2))[totals > 0] / totals[totals > 0]
        for each in (quantiles, noisy)
    )
    return np.interp(ranks, centres, means)
