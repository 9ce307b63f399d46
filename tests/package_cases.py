"""Package agents written as a user would, and a brute-force answer."""

import itertools

import numpy as np

from gavelsim.simulator import PackageMechanism


class Greedy(PackageMechanism):
    """Accept the highest bid that still fits, at its price."""

    def clear_packages(self, item, bids, outcome):
        sold = np.zeros(bids.words, np.int64)
        for row in np.argsort(-bids.prices[: bids.count], kind="stable"):
            seat = bids.seats[row]
            if outcome.won[seat] < 0 and bids.prices[row] > 0 and not (sold & bids.bundles[row]).any():
                sold |= bids.bundles[row]
                outcome.won[seat], outcome.payment[seat] = row, bids.prices[row]


def synergy(bidder, goods, draws):
    return draws[goods].sum() * (1 + 0.5 * (len(goods) - 1))


def subsets(goods):
    return [each for size in range(1, len(goods) + 1) for each in itertools.combinations(goods, size)]
