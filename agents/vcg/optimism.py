"""Extended value iteration: the best policy over every kernel that the evidence allows."""

import numpy as np

from gavelsim.simulator import Floats, Ints

from .evidence import Estimates
from .iteration import TOLERANCE, Optimum, greedy, sparse_parts, to_unit

# Its bounds hold whenever iteration stops, so a market that is slow to settle may stop it early.
_MOST_SWEEPS = 20_000
_MOST_WORK = 2_000_000_000


class PlausibleKernels:
    """The kernels within the confidence bounds, on the states that the market can still be seen to reach.

    Hope of a state that it has left for good would draw the policy after it for ever.
    """

    def __init__(self, estimates: Estimates, explore: float) -> None:
        from scipy import sparse

        self.explore = explore
        self.reachable = _reachable(estimates)
        states = estimates.least.shape[1]
        least, most = (
            bounds.reshape(states, -1, states)[self.reachable][:, :, self.reachable].reshape(
                -1, len(self.reachable)
            )
            for bounds in (estimates.least, estimates.most)
        )
        self.bounds = (*sparse_parts(sparse.csr_array(least)), np.ascontiguousarray(most - least))
        self.sweeps = min(_MOST_SWEEPS, _MOST_WORK // least.size)

    def best(self, rewards: Floats, bias: Floats, favour: float = 1.0) -> Optimum:
        """Find the best policy under the kindest kernel (`favour` 1) or the harshest (−1).

        `bias` is a first guess at the states' relative values, and is improved in place.
        """
        from .sweeps import iterate

        unit, offset, scale = to_unit(rewards[self.reachable])
        guess = bias[self.reachable]
        worth, low, high = iterate(*self.bounds, favour, unit, self.explore, guess, TOLERANCE, self.sweeps)
        bias[self.reachable] = guess
        policy = np.full(rewards.shape, 1 / rewards.shape[1])
        policy[self.reachable] = greedy(worth, self.explore)
        return Optimum(offset + scale * min(max(high if favour > 0 else low, 0.0), 1.0), policy)


def _reachable(estimates: Estimates) -> Ints:
    """Return the states that seen moves lead to from the last one. An untried pair may lead anywhere."""
    from scipy import sparse
    from scipy.sparse.csgraph import breadth_first_order

    states = estimates.moves.shape[1]
    seen = estimates.moves.reshape(states, -1, states) > 0
    links = (seen | ~seen.any(axis=2, keepdims=True)).any(axis=1)
    return np.sort(breadth_first_order(sparse.csr_array(links), estimates.state, return_predecessors=False))
