"""Let a comparison's bidders respond to each mechanism, or say where they would have."""

import collections
import contextlib
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from gavelsim.agents import RiskAverse, Truthful
from gavelsim.simulator import InputError, Scenario

from ..equilibria import Equilibrium, equilibrium
from ..equilibria.truth import rewards_lies
from .cells import Cell, Finding
from .notes import listed
from .plan import Plan, with_variants
from .variants import Variant

EPSILONS = ["epsilon", "epsilon_high"]

_POINTS_TRIED = 6


@dataclass(frozen=True)
class Solved:
    """A plan whose bidders play equilibria, with each variant's at each horizon, or None for want of one."""

    plan: Plan
    found: list[list[Equilibrium | None]]

    def add_epsilons(self, tables: dict[str, pd.DataFrame]) -> None:
        """Put ε beside each estimate, and each cell."""
        rows = [
            {**variant.labels, "horizon": horizon, **{name: getattr(each, name, np.nan) for name in EPSILONS}}
            for variant, found in zip(self.plan.variants, self.found, strict=True)
            for horizon, each in zip(self.plan.horizons, found, strict=True)
        ]
        epsilons = pd.DataFrame(rows)
        for name in ("estimates", "differences", "cells"):
            tables[name] = tables[name].merge(epsilons, how="left", on=list(epsilons.columns.drop(EPSILONS)))

    def notes(self) -> list[str]:
        """Say what ε is, and pass on what each search had to say."""
        worst = max(each.relative_epsilon for found in self.found for each in found if each)
        notes = [
            "Bidders play an equilibrium of each mechanism. epsilon is the most that one could still gain "
            f"in a round, which is at most {worst:.2%} of its utility. The intervals leave out the "
            "search's own error, which is usually under 0.3% of revenue."
        ]
        told = collections.defaultdict(list)
        for variant, found in zip(self.plan.variants, self.found, strict=True):
            for note in dict.fromkeys(note for each in found if each for note in each.notes):
                told[note].append(variant.labels)
        return notes + [f"{listed(where)}: {note}" for note, where in told.items()]


def check_bidders(bidders: str | None, plan: Plan) -> None:
    """Refuse a value of `bidders` that means nothing, or whose columns would replace a parameter."""
    if bidders is not None and (not isinstance(bidders, str) or bidders != "equilibrium"):
        raise InputError(
            f'bidders is {bidders!r}: give "equilibrium", or leave it out to keep the scenario\'s'
        )
    for name in EPSILONS if bidders else ():
        if name in plan.variants[0].labels or name in plan.metrics:
            raise InputError(f'a parameter or metric is named "{name}", which is already a column: rename it')


def solve(plan: Plan, engine: str, tolerance: float, progress: Callable[[int], object]) -> Solved:
    """Solve each scenario once. Where there is no equilibrium to be found, its cells fail."""
    ends: dict[int, Equilibrium | Exception] = {}
    points = len(plan.variants) // len({variant.labels["mechanism"] for variant in plan.variants})
    # Each mechanism in turn, so that one that must be refused is refused early.
    for done, at in enumerate(sorted(range(len(plan.variants)), key=lambda at: at % points), 1):
        for scenario in plan.variants[at].scenarios:
            if id(scenario) not in ends:
                ends[id(scenario)] = _solve(scenario, plan.variants[at], tolerance)
        progress(done)
    by_variant = [[ends[id(each)] for each in variant.scenarios] for variant in plan.variants]
    variants = [
        dataclasses.replace(variant, scenarios=[e.scenario if isinstance(e, Equilibrium) else e for e in own])
        for variant, own in zip(plan.variants, by_variant, strict=True)
    ]
    found = [[each if isinstance(each, Equilibrium) else None for each in own] for own in by_variant]
    return Solved(with_variants(plan, variants, engine), found)


def _solve(scenario: Scenario | Exception, variant: Variant, tolerance: float) -> Equilibrium | Exception:
    if isinstance(scenario, Exception):
        return scenario
    try:
        # A sweep that goes on must find the same bids to the last digit, whatever the number of threads.
        with threadpool_limits(1):
            return equilibrium(scenario, tolerance=tolerance)
    except InputError as refusal:
        raise InputError(f"{listed([variant.labels])}: {refusal}") from None
    except Exception as failure:
        return failure


def with_lies_tried(plan: Plan) -> Plan:
    """Return a plan in which a few cells of each mechanism with truthful bidders also try lying."""
    by_name = collections.defaultdict(list)
    for cell in plan.cells:
        is_first = cell.keeps_series and cell.seed == plan.seeds[0]
        if is_first and isinstance(scenario := plan.scenario(cell), Scenario) and _has_truthful(scenario):
            by_name[plan.labels(cell)["mechanism"]].append(cell.number)
    advisers: dict[int, Callable[[Scenario], str]] = {
        numbers[round(at)]: _remedy
        for numbers in by_name.values()
        for at in np.linspace(0, len(numbers) - 1, _POINTS_TRIED)
    }
    return dataclasses.replace(plan, job=dataclasses.replace(plan.job, advisers=advisers))


def flattered(plan: Plan, findings: dict[Cell, Finding]) -> list[str]:
    """Return a note if some mechanism has truthful bidders, who would do better to lie."""
    advice, advised = collections.defaultdict(list), set()
    for cell in sorted(cell for cell, finding in findings.items() if finding.advice):
        if (name := plan.labels(cell)["mechanism"]) not in advised:
            advice[findings[cell].advice].append({"mechanism": name})
            advised.add(name)
    return [
        f"Bidders are truthful in {listed(where)}, where the truth may not be their best bid, so the "
        f"figures may change once they respond. {remedy}"
        for remedy, where in advice.items()
    ]


def _has_truthful(scenario: Scenario) -> bool:
    return not {Truthful, RiskAverse}.isdisjoint(map(type, scenario.roster()[0]))


def _remedy(scenario: Scenario) -> str:
    """Return what to do about truthful bidders in a scenario, or "" if they are right to be."""
    # Whatever is wrong with a scenario, its cells report it.
    with contextlib.suppress(Exception):
        try:
            return 'bidders="equilibrium" (--bidders equilibrium) lets them.' * rewards_lies(scenario)
        except InputError:
            simulation = scenario.start(1, 0, engine="messages")
            sellers = map(simulation.seller, scenario.sellers_by_name())
            if simulation.facts.knows_values and not all(
                each.mechanism.guarantees.truthful for each in sellers
            ):
                return "Try bidders who learn, or an audit."
    return ""
