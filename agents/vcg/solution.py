"""Exact long-run figures of VCG on a Markov market."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gavelsim.markets.markov import MarkovMarket
from gavelsim.simulator import Floats, InputError, check_number

from .plans import METHODS, Plan, dynamic_plan, myopic_plan, stack_tables
from .programs import check_delta


@dataclass(frozen=True, eq=False)
class VCGSolution:
    """Long-run averages per round, at the true rewards.

    Attributes:
        welfare: Everyone's rewards, the seller's included.
        revenue: The sum of the payments.
        payments: What each bidder pays.
        utilities: Each bidder's reward less its payment.
        pivots: For each bidder, the best average that the others could have without it, by their bids.
        policy: π(a | s), shaped (S, A).
        occupancy: The share of rounds in each state and allocation, shaped (S, A).
        prices: Each bidder's charge in each state and allocation, shaped (n, S, A).
        states: The states' labels.
        allocations: The allocations' labels.
    """

    welfare: float
    revenue: float
    payments: Floats
    utilities: Floats
    pivots: Floats
    policy: Floats = field(repr=False)
    occupancy: Floats = field(repr=False)
    prices: Floats = field(repr=False)
    states: Sequence[Hashable] = field(repr=False)
    allocations: Sequence[Hashable] = field(repr=False)


def solve_vcg(
    market: MarkovMarket, *, bids: Any = None, delta: float = 0.0, explore: float = 0.0, method: str = "auto"
) -> VCGSolution:
    """Return the exact long-run figures of `DynamicVCG`, or of the limit of a learner.

    Args:
        market: The market.
        bids: The bidders' tables, shaped (n, S, A). By default they are the true rewards.
        delta: A floor on every pair's occupancy, as in `IHMDPVCG`.
        explore: A floor of `explore`/A on every allocation's probability, as in `LearningVCG`.
        method: "policy-iteration", "value-iteration" (compiled, with steps of policy iteration if it is slow
            to converge) or "linear-program" (HiGHS). "auto" chooses by size. `delta` needs the program.

    Raises:
        InputError: If the best average depends on the starting state, or `delta` is infeasible.
    """
    market, tables = _prepared(market, bids)
    delta, explore = check_number("delta", delta, 0, 1), check_number("explore", explore, 0, 1)
    if method not in METHODS:
        raise InputError(f"method is {method!r}: it must be one of {', '.join(METHODS)}")
    if delta and explore:
        raise InputError("delta and explore are both set: they are two kinds of floor, so choose one")
    if delta and method.endswith("iteration"):
        raise InputError(
            f'{method} cannot keep a floor on occupancy: with delta, use method="linear-program"'
        )
    check_delta(delta, tables[0].size)
    return _evaluate(market, dynamic_plan(market.model(), tables, delta, explore, method))


def solve_myopic_vcg(market: MarkovMarket, *, bids: Any = None) -> VCGSolution:
    """Return the exact long-run figures of `MyopicVCG`, from the market's initial state."""
    market, tables = _prepared(market, bids)
    return _evaluate(market, myopic_plan(market.model(), tables))


def _prepared(market: MarkovMarket, bids: Any) -> tuple[MarkovMarket, Floats]:
    """Return the market as a run would find it, with any settings changed since it was made, and the bids."""
    if not isinstance(market, MarkovMarket):
        raise InputError(f"the market is a {type(market).__name__}: dynamic VCG needs a MarkovMarket")
    market = copy.copy(market)
    market.start(len(market.rewards))
    if bids is None:
        return market, market.rewards
    if len(bids) != len(market.rewards):
        raise InputError(f"bids has {len(bids)} tables, and the market has {len(market.rewards)} bidders")
    return market, stack_tables(bids, market.facts)


def _evaluate(market: MarkovMarket, plan: Plan) -> VCGSolution:
    model = market.model()
    felt = (market.rewards * plan.occupancy).sum(axis=(1, 2))
    payments = (plan.prices * plan.occupancy).sum(axis=(1, 2))
    return VCGSolution(
        welfare=float(felt.sum() + (model.seller_reward * plan.occupancy).sum()),
        revenue=float(payments.sum()),
        payments=payments,
        utilities=felt - payments,
        states=model.facts.state_labels,
        allocations=model.facts.allocation_labels,
        **vars(plan),
    )
