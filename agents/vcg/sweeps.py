"""Compiled relative value iteration, over a known kernel or every kernel within bounds.

Importing this module imports Numba. It calls nothing from other files, so its disk cache is never stale.
"""

import numpy as np
from numba import njit

from gavelsim.simulator import Floats, Ints

STEP = 0.9
"""Moving only part of the way in each sweep makes periodic chains converge."""


@njit(cache=True)
def look_ahead(
    starts: Ints, targets: Ints, certain: Floats, room: Floats, favour: float, bias: Floats, ahead: Floats
) -> None:
    """Write each pair's expected next bias into `ahead`.

    The first three arrays are a sparse matrix of the probability that is certain. If `room` has rows, the
    rest goes to the best states (`favour` 1) or the worst (−1), each taking as much as it has room for.
    """
    order = np.argsort(-favour * bias, kind="mergesort")
    for pair in range(len(ahead)):
        total, spare = 0.0, 1.0
        for entry in range(starts[pair], starts[pair + 1]):
            total += certain[entry] * bias[targets[entry]]
            spare -= certain[entry]
        if len(room):
            for state in order:
                share = min(spare, room[pair, state])
                total += share * bias[state]
                spare -= share
                if spare <= 0.0:
                    break
        ahead[pair] = total


@njit(cache=True)
def iterate(
    starts: Ints,
    targets: Ints,
    certain: Floats,
    room: Floats,
    favour: float,
    rewards: Floats,
    explore: float,
    bias: Floats,
    tolerance: float,
    sweeps: int,
) -> tuple[Floats, float, float]:
    """Improve `bias` in place, until the bounds on the best average meet or the sweeps run out.

    Returns:
        What each pair is worth, and a lower and an upper bound on the best average from every state.
    """
    states, allocations = rewards.shape
    ahead = np.empty(states * allocations)
    worth = np.empty((states, allocations))
    low, high = -np.inf, np.inf
    for _ in range(sweeps):
        look_ahead(starts, targets, certain, room, favour, bias, ahead)
        low, high, top = np.inf, -np.inf, -np.inf
        for state in range(states):
            best, total = -np.inf, 0.0
            for allocation in range(allocations):
                worth[state, allocation] = (
                    rewards[state, allocation] + ahead[state * allocations + allocation]
                )
                best = max(best, worth[state, allocation])
                total += worth[state, allocation]
            rise = (1.0 - explore) * best + explore * total / allocations - bias[state]
            low, high = min(low, rise), max(high, rise)
            bias[state] += STEP * rise
            top = max(top, bias[state])
        for state in range(states):
            bias[state] -= top
        if high - low <= tolerance:
            break
    return worth, low, high


@njit(cache=True)
def extreme_kernel(least: Floats, room: Floats, orders: Ints) -> Floats:
    """Return the kernel in which each pair's spare probability fills the states in its own state's order."""
    kernel = least.copy()
    allocations = len(least) // len(orders)
    for pair in range(len(least)):
        spare = 1.0 - least[pair].sum()
        for state in orders[pair // allocations]:
            if spare <= 0.0:
                break
            share = min(spare, room[pair, state])
            kernel[pair, state] += share
            spare -= share
    return kernel
