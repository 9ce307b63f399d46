"""The cells of a sweep, and all that was asked of it, checked."""

import collections
import itertools
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from gavelsim.simulator import InputError, Scenario, check_count
from gavelsim.simulator.engine.shortcut import WORTH_COMPILING, check_engine, work_of
from gavelsim.simulator.saving.recording import MAX_ROUNDS, detail_of

from .cells import Cell, Job
from .metrics import FROM_BIDS, check_names, read_metrics
from .variants import Variant, grid_of, make_variants

MAX_CELLS = 100_000
"""The most cells in a sweep."""

COLUMNS = {
    *("mechanism", "horizon", "seed", "seeds", "rounds", "time", "metric", "engine", "error", "traceback"),
    *("estimate", "std_error", "ci_low", "ci_high", "baseline", "first", "last", "worker", "seconds"),
    *("revenue", "welfare", "utility", "regret", "compile_seconds", "compilations"),
    *(f"{name}{end}" for name in ("difference", "slope") for end in ("", "_low", "_high")),
}
"""The tables' own columns, which no parameter or metric of a user's may be named after."""


@dataclass(frozen=True)
class Plan:
    """A sweep: every variant at every horizon, on every seed. `cells` are in that order."""

    variants: list[Variant]
    horizons: list[int]
    seeds: list[int]
    metrics: list[str]
    cells: list[Cell]
    job: Job

    def variant(self, cell: Cell) -> int:
        """Return the number of a cell's variant."""
        return cell.number // (len(self.horizons) * len(self.seeds))

    def labels(self, cell: Cell) -> dict[str, Any]:
        """Return the columns that tell a cell from the others."""
        return {**self.variants[self.variant(cell)].labels, "horizon": cell.rounds, "seed": cell.seed}

    def scenario(self, cell: Cell) -> Scenario | Exception:
        """Return a cell's scenario, or the error that building it raised."""
        variant, horizon = divmod(cell.number // len(self.seeds), len(self.horizons))
        return self.variants[variant].scenarios[horizon]


def make_plan(
    source: Any,
    mechanisms: Any,
    parameters: Any,
    rounds: Any,
    seeds: Any,
    metrics: Any,
    log: Any,
    engine: str,
) -> Plan:
    """Check the arguments of `compare`, and lay out its cells."""
    check_engine(engine)
    detail_of(log)
    horizons = sorted(_distinct("rounds", rounds if _is_list(rounds) else [rounds], 1, MAX_ROUNDS))
    seeds = _distinct("seeds", seeds if _is_list(seeds) else range(check_count("seeds", seeds, 1, MAX_CELLS)))
    axes = grid_of(parameters)
    names, functions = read_metrics(metrics)
    for name in [*axes, *functions]:
        if name in COLUMNS or (name in axes and name in functions):
            raise InputError(f'a parameter or metric is named "{name}", which is already a column: rename it')
    each = math.prod(map(len, axes.values())) * len(horizons) * len(seeds)
    _check_size(each)
    variants = make_variants(source, mechanisms, axes, horizons)
    _check_size(len(variants) * len(horizons) * len(seeds))
    points = itertools.product(enumerate(horizons * len(variants)), seeds)
    cells = [
        Cell(number, scenario, horizon, seed, horizon == horizons[-1])
        for number, ((scenario, horizon), seed) in enumerate(points)
    ]
    if any(each in FROM_BIDS.values() for each in functions.values()):
        log = "full"
    job = Job([], [], [], functions, log, frozenset(COLUMNS | axes.keys()))
    plan = with_variants(Plan([], horizons, seeds, names, cells, job), variants, engine)
    check_names(names, plan.job)
    return plan


def with_variants(plan: Plan, variants: list[Variant], engine: str) -> Plan:
    """Return a plan whose cells run these variants' scenarios."""
    scenarios = [each if isinstance(each, Scenario) else None for v in variants for each in v.scenarios]
    kinds = _kinds(scenarios)
    engines = _engines(scenarios, kinds, plan.cells) if engine == "auto" else [engine] * len(scenarios)
    job = replace(plan.job, scenarios=scenarios, kinds=kinds, engines=engines)
    return replace(plan, variants=variants, job=job)


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"the sweep has at least {cells:,} cells, and the most is {MAX_CELLS:,}: split it")


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _distinct(name: str, values: Iterable[Any], low: int = 0, high: float = math.inf) -> list[int]:
    numbers = [check_count(name, each, low, high) for each in itertools.islice(values, MAX_CELLS + 1)]
    if not numbers:
        raise InputError(f"{name} is empty: give at least one")
    repeated, times = collections.Counter(numbers).most_common(1)[0]
    if times > 1:
        raise InputError(f"{name} has {repeated} twice: a repeated run is no new evidence")
    return numbers


def _kinds(scenarios: list[Scenario | None]) -> list[int]:
    """Number the scenarios so that those that can share compiled code share a number."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(each and _classes(each), len(numbers)) for each in scenarios]


def _classes(scenario: Scenario) -> Hashable:
    sellers = [(type(each.market), type(each.mechanism)) for each in scenario.sellers_by_name().values()]
    return *sellers, *map(type, scenario.roster()[0])


def _engines(scenarios: list[Scenario | None], kinds: list[int], cells: list[Cell]) -> list[str]:
    """Choose from the work of all cells that share code, and not from the workers, so that results don't."""
    work: collections.Counter[int] = collections.Counter()
    for cell in cells:
        if scenario := scenarios[cell.scenario]:
            work[kinds[cell.scenario]] += work_of(cell.rounds, len(scenario.bidders))
    return ["eager" if work[kind] >= WORTH_COMPILING else "auto" for kind in kinds]
