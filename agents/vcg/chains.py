"""The Markov chain that a policy makes of a market: its closed classes and its long-run shares."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, GavelsimError, Ints

_BALANCED = 1e-14


class PlanningError(GavelsimError, RuntimeError):
    """A solver failed."""


def chain_of(kernel: Any, policy: Floats) -> Any:
    """Return the sparse matrix of moves from state to state under a policy."""
    from scipy import sparse

    states, allocations = policy.shape
    pairs = np.flatnonzero(policy)
    weights = (policy.ravel()[pairs], (pairs // allocations, pairs))
    return sparse.csr_array(weights, shape=(states, policy.size)) @ kernel


def closed_classes(chain: Any) -> list[Ints]:
    """Return each set of states that reach one another and that the chain never leaves."""
    from scipy.sparse.csgraph import connected_components

    count, component = connected_components(chain, connection="strong")
    if count == 1:
        return [np.arange(chain.shape[0])]
    import networkx

    # A node for each component, not each state, keeps the graph small.
    links = np.unique(component[np.array(chain.nonzero())], axis=1)
    graph = networkx.DiGraph(links.T.tolist())
    members = np.split(np.argsort(component, kind="stable"), np.cumsum(np.bincount(component))[:-1])
    closed = [members[node] for (node,) in networkx.attracting_components(graph)]
    return sorted(closed, key=lambda states: states[0])


def discounted_solver(chain: Any, rate: float) -> Any:
    """Factor I − (1 − rate)·chain, which has an inverse however many classes the chain has."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    try:
        return splu(sparse.csc_array(sparse.eye_array(chain.shape[0]) - (1 - rate) * chain))
    except (RuntimeError, MemoryError) as error:
        raise PlanningError(f"the sparse solver could not evaluate a policy: {error}") from error


def long_run_shares(chain: Any, start: Floats) -> Floats:
    """Return the long-run share of rounds in each state, from a distribution of the first state."""
    backward = chain.T.tocsr()
    shares = start / start.sum()
    for step, repeats in _steps(chain, backward):
        for _ in range(repeats):
            shares = np.maximum(step(shares), 0.0)
            shares /= shares.sum()
            if np.abs(backward @ shares - shares).sum() <= _BALANCED:
                return shares
    return shares


def _steps(chain: Any, backward: Any) -> Iterator[tuple[Callable[[Floats], Floats], int]]:
    """Yield ever longer strides through time. A chain that mixes fast needs only the first, unfactored."""
    yield (lambda shares: 0.1 * shares + 0.9 * (backward @ shares)), 2_000
    for rate in (1e-5, 1e-12):
        solver = discounted_solver(chain, rate)
        yield (lambda shares, solver=solver: solver.solve(shares, trans="T")), 30  # type: ignore[misc]
