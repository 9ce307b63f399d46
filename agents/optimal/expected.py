"""A mechanism's exact expected revenue, from every path of values."""

import copy
from typing import Any, TypeVar

import numpy as np

from gavelsim.agents.priors.law import read_law
from gavelsim.simulator import (
    NEVER,
    Facts,
    InputError,
    Item,
    Mechanism,
    Outcome,
    Random,
    check_count,
    check_number,
)

Seller = TypeVar("Seller", bound=Mechanism)

MOST_HISTORIES = 100_000
"""The most histories of values that `expected_revenue` follows."""


def expected_revenue(mechanism: Mechanism, values: Any, rounds: int, bound: float | None = None) -> float:
    """Return a mechanism's exact expected total revenue from one truthful buyer.

    Args:
        mechanism: Any mechanism for one item that doesn't learn, and whose payments involve no luck.
        values: A discrete SciPy distribution or a sample, from which each value is drawn independently.
        rounds: The horizon.
        bound: The public bound on values. By default, the highest.
    """
    law, rounds = read_law("values", values), check_count("rounds", rounds)
    if law.atoms is None:
        raise InputError("values is continuous: exact revenue needs discrete values, so simulate instead")
    atoms, chances = law.atoms, law.at_least(law.atoms) - law.above(law.atoms)
    if (
        rounds > MOST_HISTORIES
        or sum(len(atoms) ** t for t in range(1, min(rounds, 20) + 1)) > MOST_HISTORIES
    ):
        raise InputError(
            f"{len(atoms):,} values over {rounds:,} rounds give more than {MOST_HISTORIES:,} histories: "
            "simulate instead"
        )
    bound = law.top if bound is None else check_number("bound", bound, low=law.top)
    revenue = 0.0
    pending = [(started_alone(mechanism), 0, 1.0)] if rounds else []
    while pending:
        before, round, reach = pending.pop()
        for value, chance in zip(atoms, chances, strict=True):
            after, payment = _play(before, lone_item(round, bound), value)
            revenue += reach * chance * payment
            if round + 1 < rounds:
                pending.append((after, round + 1, reach * chance))
    return float(revenue)


def started_alone(mechanism: Seller) -> Seller:
    """Return a copy of a mechanism, ready to sell to one buyer outside a simulation."""
    if not isinstance(mechanism, Mechanism) or "item" not in mechanism.sells:
        raise InputError(f"mechanism is {mechanism!r}: it must sell one item, as BankAccount(prior) does")
    mechanism = copy.deepcopy(mechanism)
    mechanism.random = Random()
    mechanism.start(Facts(bidders=1))
    if mechanism.next_update != NEVER:
        raise InputError(f"{type(mechanism).__name__} learns as it goes, so it can only be simulated")
    return mechanism


def lone_item(round: int, bound: float) -> Item:
    """Return the item of a round with one buyer."""
    return Item(round, float(round), 0, 1, np.zeros(1, dtype=np.int64), np.zeros(0), bound=bound)


def _play(before: Mechanism, item: Item, bid: float) -> tuple[Mechanism, float]:
    mechanism, outcome = copy.deepcopy(before), Outcome(np.zeros(1), np.zeros(1), np.zeros(1))
    mechanism.open(item)
    mechanism.clear(item, np.array([bid]), outcome)
    if mechanism.random.position:
        raise InputError(f"{type(mechanism).__name__} draws random numbers, so it can only be simulated")
    return mechanism, float(outcome.payment[0])
