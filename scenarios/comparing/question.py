"""What a comparison is asked to work out from its cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gavelsim.simulator import Floats, InputError, Scenario, check_number

from .plan import Plan

OBJECTIVES = ("revenue", "welfare", "utility")


@dataclass(frozen=True)
class Question:
    """The statistics wanted.

    Attributes:
        survivors: Whether to estimate from the seeds that are left, where some have no figure.
        baseline: The labels that turn a variant into the one that it is measured against.
        baselines: That variant's number, for each variant.
        benchmark: How regret is measured, for the record; None for no regret.
        rates: The benchmark a round, by variant and horizon, if it is a figure.
        rivals: The benchmark's variant for each variant, if it is a mechanism.
    """

    confidence: float
    survivors: bool
    baseline: dict[str, Any]
    baselines: list[int]
    objective: str
    benchmark: Any = None
    rates: Floats | None = None
    rivals: list[int] | None = None


def make_question(
    plan: Plan, baseline: Any, benchmark: Any, objective: str, confidence: float, survivors: bool
) -> Question:
    """Check the arguments of `compare` that concern its statistics."""
    if check_number("confidence", confidence, 0, 1) in (0, 1):
        raise InputError(f"confidence is {confidence}: it must lie between 0 and 1, such as 0.95")
    if objective not in OBJECTIVES:
        raise InputError(f"objective is {objective!r}: it must be one of {', '.join(OBJECTIVES)}")
    first, last = plan.variants[0].labels, plan.variants[-1].labels
    if baseline is None:
        rivalry = first["mechanism"] != last["mechanism"]
        baseline = (
            first["mechanism"] if rivalry else {key: first[key] for key in first if first[key] != last[key]}
        )
    baseline = dict(baseline) if isinstance(baseline, Mapping) else {"mechanism": baseline}
    asked = float(confidence), bool(survivors), baseline, _counterparts(plan, "baseline", baseline), objective
    if benchmark is None:
        if "regret" in plan.metrics:
            raise InputError("regret needs a benchmark: a figure a round, or the name of a mechanism")
        return Question(*asked)
    if isinstance(benchmark, str):
        return Question(*asked, benchmark, rivals=_counterparts(plan, "benchmark", {"mechanism": benchmark}))
    rates = np.array([[_rate(benchmark, each) for each in variant.scenarios] for variant in plan.variants])
    shown = getattr(benchmark, "__name__", "a function") if callable(benchmark) else float(benchmark)
    return Question(*asked, shown, rates=rates)


def _rate(benchmark: Any, scenario: Scenario | Exception) -> float:
    if not isinstance(scenario, Scenario):
        return np.nan
    return check_number("benchmark", benchmark(scenario) if callable(benchmark) else benchmark)


def _counterparts(plan: Plan, role: str, changes: dict[str, Any]) -> list[int]:
    labels = [variant.labels for variant in plan.variants]
    for key, wanted in changes.items():
        if key not in labels[0]:
            raise InputError(f'the {role} names "{key}", which is not among {", ".join(labels[0])}')
        known = list(dict.fromkeys(each[key] for each in labels))
        if wanted not in known:
            raise InputError(f"the {role}'s {key} is {wanted!r}: choose from {', '.join(map(str, known))}")
    numbers = {tuple(each.values()): number for number, each in enumerate(labels)}
    return [numbers[tuple((each | changes).values())] for each in labels]
