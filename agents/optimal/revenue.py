"""The most that any mechanism can earn from one buyer over many rounds."""

import math
from typing import Any, Literal, Self

import numpy as np

from gavelsim.agents.priors.law import Law, read_law
from gavelsim.simulator import GavelsimError, InputError, check_count

from .promises import best_by_promises, planning_prices

Method = Literal["exact", "dynamic program", "upper bound"]

MOST_PATHS = 4_096
"""The most paths of values for the exact linear program."""

MOST_PROGRAM_WORK = 6_000
"""The most rounds times prices for the dynamic program."""

_QUICK_PROGRAM_WORK = 1_000


class Revenue(float):
    """An expected total revenue, which says in `method` how it was found."""

    method: Method

    def __new__(cls, amount: float, method: Method = "exact") -> Self:
        revenue = super().__new__(cls, amount)
        revenue.method = method
        return revenue

    def __repr__(self) -> str:
        return f"{float(self)!r} ({self.method})"

    __str__ = float.__repr__


def optimal_revenue(prior: Any, rounds: int, method: Method | Literal["auto"] = "auto") -> Revenue:
    """Return the most that a seller who knows the distribution can expect in all, from one buyer.

    Truth must be optimal after every history, and the buyer's total utility non-negative on every path.

    Args:
        prior: A SciPy distribution or a sample, from which each round's value is drawn independently.
        rounds: The horizon.
        method: "exact" solves a linear program over the tree of histories. "dynamic program" gives what
            a nearly optimal mechanism earns, so it errs low. "upper bound" is the total expected value.
            "auto" takes the first of these that needs no more than seconds.

    Returns:
        A float, whose `method` says which of the three it is.
    """
    law, rounds = read_law("prior", prior), check_count("rounds", rounds)
    small = law.atoms is not None and rounds * math.log2(len(law.atoms)) <= math.log2(MOST_PATHS) + 1e-9
    work = rounds * len(planning_prices(law))
    if method == "auto":
        quick = work <= _QUICK_PROGRAM_WORK
        method = "exact" if small or rounds <= 1 else "dynamic program" if quick else "upper bound"
    if method == "upper bound":
        return Revenue(rounds * law.mean, method)
    if method == "dynamic program":
        if work > MOST_PROGRAM_WORK:
            raise InputError(
                f"the dynamic program takes at most {MOST_PROGRAM_WORK * rounds // work:,} rounds of this "
                'prior: use method="upper bound"'
            )
        return Revenue(best_by_promises(law, rounds), method)
    if method != "exact":
        raise InputError(
            f'method is {method!r}: it must be "auto", "exact", "dynamic program" or "upper bound"'
        )
    if rounds <= 1 or law.atoms is not None and len(law.atoms) == 1:
        return Revenue(rounds * law.monopoly_revenue)
    if not small:
        raise InputError(
            f"the exact optimum needs discrete values with at most {MOST_PATHS:,} paths: "
            'use method="dynamic program"'
        )
    return Revenue(_best_on_tree(law, rounds))


def _best_on_tree(law: Law, rounds: int) -> float:
    """Choose, for each history, the allocation and the total utility that the buyer can then expect."""
    from scipy import sparse
    from scipy.optimize import linprog

    assert law.atoms is not None
    values = law.atoms / law.mean
    chances = law.at_least(law.atoms) - law.above(law.atoms)
    reach: list[Any] = [np.ones(1)]
    for _ in range(rounds):
        reach.append(np.kron(reach[-1], chances))
    # Histories are numbered level by level, without the root: each parent's children lie together.
    welfare = np.concatenate([np.kron(level, chances * values) for level in reach[:-1]])
    histories = len(welfare)
    parents = sparse.eye_array(histories // len(values))
    lower, higher = (sparse.eye_array(len(values) - 1, len(values), k=k) for k in (0, 1))
    gaps = sparse.diags_array(np.diff(values))
    nothing = sparse.coo_array((histories - parents.shape[0], 1))
    rise = sparse.kron(parents, higher - lower)
    no_lie = sparse.block_array(
        [
            [sparse.kron(parents, gaps @ lower), nothing, -rise],
            [-sparse.kron(parents, gaps @ higher), None, rise],
        ]
    )
    averages = sparse.hstack(
        [sparse.coo_array((parents.shape[0], histories + 1)), sparse.kron(parents, [chances])]
    )
    promises_kept = averages - sparse.eye_array(*averages.shape, k=histories)
    # The solver's tolerances are absolute, so rare histories need their weights raised.
    weight = 1e4
    result = linprog(
        weight * np.concatenate([-welfare, [1.0], np.zeros(histories)]),
        A_ub=no_lie,
        b_ub=np.zeros(no_lie.shape[0]),
        A_eq=promises_kept,
        b_eq=np.zeros(parents.shape[0]),
        bounds=[(0, 1)] * histories + [(0, None)] * (histories + 1),
    )
    if not result.success:
        raise GavelsimError(
            f'the exact optimum could not be solved for ({result.message}): try "dynamic program"'
        )
    return -result.fun / weight * law.mean
