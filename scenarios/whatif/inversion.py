"""From first-price bids to the values that make them best replies (Guerre, Perrigne and Vuong 2000)."""

import math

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
    # W is qᵐ times a polynomial, for the fewest rivals m. Kept apart, a high power of q cannot underflow.
    rivals, rest = sizes.min() - 1, Polynomial(np.bincount(sizes - sizes.min(), sizes))
    elasticity = rivals + ranks * rest.deriv()(ranks) / rest(ranks)
    values = levels + _slopes(np.repeat(levels, counts), ranks) * ranks / elasticity
    return np.maximum(isotonic_regression(values, weights=counts).x, levels)[level]


def _slopes(rising: Floats, ranks: Floats) -> Floats:
    """Return b′ at each rank, from the means of about ∛N stretches of the N bids, less the extremes.

    So many stretches keep the bias under the noise, and means, unlike quantiles, suit a jackknife.
    """
    from scipy.interpolate import make_interp_spline

    stretches = math.ceil(len(rising) ** (1 / 3)) + 1
    edges, width = np.linspace(0.2 / stretches, 1 - 0.2 / stretches, stretches + 1, retstep=True)
    sums = np.append(0.0, np.cumsum(rising - rising[len(rising) // 2])) / len(rising)
    slopes = np.diff(np.interp(edges, np.linspace(0, 1, len(sums)), sums), 2) / width**2
    return np.maximum(make_interp_spline(edges[1:-1], slopes, k=1)(ranks), 0.0)
