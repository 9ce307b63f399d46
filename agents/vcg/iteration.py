"""The best long-run average reward under a known kernel, by value and policy iteration."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, Ints

from .chains import PlanningError, chain_of, closed_classes, discounted_solver, long_run_shares

TOLERANCE = 1e-11
"""How closely a best average is found, as a share of the spread of the rewards."""

TIE = 1e-9
"""Allocations that are worth this nearly the same, on that scale, are tied."""

SWEEPS = 1_000
"""How long value iteration runs before a policy is evaluated exactly."""

# Evaluating at a vanishing discount rate keeps the equations solvable for every policy on the way.
_RATE = 1e-12


@dataclass
class Optimum:
    """The best average reward, and a policy that attains it."""

    gain: float
    policy: Floats


@dataclass
class DependsOnStart(Exception):
    """The best average is `gain` from the `better` states, and less from the `worse`."""

    gain: float
    better: Ints
    worse: Ints


def greedy(worth: Floats, explore: float = 0.0) -> Floats:
    """Return the policy that shares each state among its best allocations, above the floor."""
    best = worth >= worth.max(axis=1, keepdims=True) - TIE
    return (1 - explore) * best / best.sum(axis=1, keepdims=True) + explore / worth.shape[1]


def to_unit(rewards: Floats) -> tuple[Floats, float, float]:
    """Return rewards moved into [0, 1], where tolerances have no units, with their offset and scale."""
    offset = float(rewards.min())
    scale = float(rewards.max()) - offset or 1.0
    return (rewards - offset) / scale, offset, scale


def sparse_parts(kernel: Any) -> tuple[Ints, Ints, Floats]:
    """Return a sparse matrix's arrays, in the types that the sweeps are compiled for."""
    return kernel.indptr.astype(np.uint32), kernel.indices.astype(np.uint32), kernel.data


def optimise(kernel: Any, rewards: Floats, explore: float, bias: Floats, sweeps: int = SWEEPS) -> Optimum:
    """Find the best policy with π(a | s) ≥ explore/A.

    Value iteration settles a market that mixes fast. Where `sweeps` of it are not enough, a step of policy
    iteration comes between; with no sweeps, that is all there is, and nothing is compiled.

    Args:
        kernel: A sparse matrix with a row for each pair.
        rewards: The reward of each state and allocation.
        explore: The floor.
        bias: A first guess at the states' relative values. It is improved in place, to start the next call.
        sweeps: How many sweeps of value iteration precede each step of policy iteration.

    Raises:
        DependsOnStart: If there is no one best average.
    """
    unit, offset, scale = to_unit(rewards)
    every = np.arange(len(unit))
    choice = None
    tried: set[int] = set()
    for _ in range(1_000 + 10 * len(unit)):
        if sweeps:
            from .sweeps import iterate

            known = (*sparse_parts(kernel), np.empty((0, 0)), 1.0)
            worth, low, high = iterate(*known, unit, explore, bias, TOLERANCE, sweeps)
            if high - low <= TOLERANCE:
                return Optimum(offset + scale * (low + high) / 2, greedy(worth, explore))
        else:
            worth = unit + (kernel @ bias).reshape(unit.shape)
        best = worth.argmax(axis=1)
        if choice is not None:
            lead = worth[every, best] - worth[every, choice]
            best = np.where(lead > TOLERANCE + 4 * np.spacing(np.abs(bias)), best, choice)
        choice = best
        # A policy comes round again when nothing but rounding can improve it.
        if (key := hash(choice.tobytes())) in tried:
            policy = greedy(worth, explore)
            return Optimum(offset + scale * _common_gain(kernel, policy, unit, offset, scale), policy)
        tried.add(key)
        policy = np.full(unit.shape, explore / unit.shape[1])
        policy[every, choice] += 1 - explore
        bias[:] = _evaluate(kernel, policy, unit)
    raise PlanningError(f"policy iteration did not settle in {len(tried):,} steps")


def _evaluate(kernel: Any, policy: Floats, rewards: Floats) -> Floats:
    solver = discounted_solver(chain_of(kernel, policy), _RATE)
    excess = (policy * rewards).sum(axis=1)
    # Taking out the gain, a few digits at a time, leaves values small enough to compare.
    for _ in range(5):
        values = solver.solve(excess)
        excess -= _RATE * values.max()
    return values - values.max()


def _common_gain(kernel: Any, policy: Floats, unit: Floats, offset: float, scale: float) -> float:
    chain = chain_of(kernel, policy)
    classes = closed_classes(chain)
    start = np.zeros(len(unit))
    start[[states[0] for states in classes]] = 1.0
    shares = long_run_shares(chain, start)
    earned = shares * (policy * unit).sum(axis=1)
    gains = [float(earned[states].sum() / shares[states].sum()) for states in classes]
    top = max(gains)
    if worse := [states for states, gain in zip(classes, gains, strict=True) if gain < top - 10 * TIE]:
        raise DependsOnStart(offset + scale * top, classes[gains.index(top)], np.sort(np.concatenate(worse)))
    return top
