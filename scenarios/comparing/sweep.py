"""`compare`: plan a sweep, run the cells that are not yet done, and make the tables."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import loky
from threadpoolctl import threadpool_limits

from gavelsim.simulator import GavelsimError, InputError, Scenario, check_count
from gavelsim.simulator.code.describe import describe, plain
from gavelsim.simulator.saving.manifest import versions
from gavelsim.simulator.saving.scripts import stop_if_importing

from ..equilibria.solving import TOLERANCE
from .cells import Cell, Finding
from .cluster import on_cluster
from .comparison import Comparison, save
from .estimates import Estimates, make_tables
from .journal import Journal, open_journal
from .notes import alarms, remarks
from .plan import Plan, make_plan
from .question import make_question
from .responding import check_bidders, flattered, solve, with_lies_tried
from .tables import Tables
from .workers import Finished, processes, run_on


def compare(
    scenario: Scenario | Callable[..., Scenario] | str | PathLike[str],
    mechanisms: Iterable[Any] | Mapping[str, Any] | None = None,
    parameters: Mapping[str, Any] | None = None,
    *,
    bidders: str | None = None,
    tolerance: float = TOLERANCE,
    rounds: int | Iterable[int] = 10_000,
    seeds: int | Iterable[int] = 20,
    metrics: Iterable[Any] = ("revenue", "welfare", "utility"),
    baseline: str | Mapping[str, Any] | None = None,
    benchmark: float | str | Callable[[Scenario], float] | None = None,
    objective: str = "revenue",
    confidence: float = 0.95,
    survivors: bool = False,
    workers: int | None = None,
    cluster: Any = None,
    out: str | PathLike[str] | None = None,
    log: str | range = "series",
    engine: str = "auto",
    progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """Run every mechanism at every point of a grid, for every horizon and seed, on common random numbers.

    Args:
        scenario: A `Scenario`, a function with keyword parameters that returns one, a gallery name or a
            Python file. A function with a parameter `rounds` is given the horizon.
        mechanisms: The rivals, as a list or a dict by name. Each is a mechanism, a whole `Scenario` (for
            bidders who suit it), a class or function that makes either, or a kebab-case name.
        parameters: A list of values for each name, or a dict of them by label. A name is a keyword of those
            functions, a field of the mechanism or scenario, or a path such as "bidders.factor" or,
            for one bidder, "bidders.alice.factor".
        bidders: "equilibrium" replaces the bidders by those of each variant's `equilibrium`, and puts its
            `epsilon` beside each figure.
        tolerance: That of each `equilibrium`. Where none is found within it, the cells fail.
        rounds: The horizon, or several.
        seeds: How many replicates, on seeds 0, 1 and so on; or the seeds themselves.
        metrics: What to estimate: columns of `Comparison.cells`, functions of a `Run`, or a dict of them.
            A function returns a number, or a dict of numbers by name.
        baseline: What differences are from: a mechanism's name, or labels such as `{"reserve": 0}`. By
            default it is the first mechanism, or if there is only one, the first point of the grid.
        benchmark: What regret is against: a figure a round, a function of the scenario that gives one, or
            the name of one of the mechanisms.
        objective: What regret is in: "revenue", "welfare" or "utility".
        confidence: The level of each interval.
        survivors: Whether to estimate from the other seeds where some fail or give NaN. That may be biased.
        workers: How many local processes; by default one for each core. With 1, cells run in this process.
        cluster: A Dask scheduler's address, a cluster or a client, to use in their place.
        out: A folder for the results. Cells that it holds are kept, once one of each variant is checked.
        log: What each run keeps in memory for `metrics` to read, as in `Scenario.run`.
        engine: As in `Scenario.run`, but "auto" goes by the work of the whole sweep.
        progress: Called with the cells done and the cells in all. Each equilibrium counts as one.
    """
    stop_if_importing()
    if workers is not None and cluster is not None:
        raise InputError("give workers or cluster, not both: a cluster has its own workers")
    workers = loky.cpu_count() if workers is None else check_count("workers", workers, 1, 1024)
    if mechanisms is None and isinstance(parameters, Mapping) and "mechanism" in parameters:
        parameters = dict(parameters)
        mechanisms = parameters.pop("mechanism")
    plan = make_plan(scenario, mechanisms, parameters, rounds, seeds, metrics, log, engine)
    check_bidders(bidders, plan)
    question = make_question(plan, baseline, benchmark, objective, confidence, survivors)
    solved, searches = None, len(plan.variants) if bidders else 0

    def report(done: int) -> None:
        if progress:
            progress(done, searches + len(plan.cells))

    if bidders:
        solved = solve(plan, engine, tolerance, report)
    plan = solved.plan if solved else with_lies_tried(plan)
    folder = None if out is None else Path(out).expanduser().resolve()
    with open_journal(folder, plan) if folder else contextlib.nullcontext() as journal:
        findings = _find(plan, journal, workers, cluster, lambda done: report(searches + done))
        estimates = Estimates(Tables(plan, question, findings))
        tables = make_tables(estimates)
        warned = alarms(estimates, tables)
        notes = (
            warned + (solved.notes() if solved else flattered(plan, findings)) + remarks(estimates, tables)
        )
        settings = _settings(estimates.tables, engine) | {"notes": notes}
        if solved:
            solved.add_epsilons(tables)
            settings |= {"bidders": bidders, "tolerance": float(tolerance)}
        if folder:
            save(folder, tables, settings)
    for note in warned:
        warnings.warn(note, stacklevel=2)
    return Comparison.of(tables, settings, folder)


def _find(
    plan: Plan,
    journal: Journal | None,
    workers: int,
    cluster: Any,
    progress: Callable[[int], object],
) -> dict[Cell, Finding]:
    def rerun(cells: list[Cell]) -> dict[Cell, Finding]:
        with _batches(plan, cells, workers, cluster) as batches:
            return dict(itertools.chain.from_iterable(batches))

    findings = journal.kept(rerun) if journal else {}
    for cell in plan.cells:
        if isinstance(error := plan.scenario(cell), Exception):
            findings[cell] = Finding.failure(error)
    waiting = [cell for cell in plan.cells if cell not in findings]
    try:
        with _batches(plan, waiting, workers, cluster) as batches:
            for finished in batches:
                if journal:
                    journal.add(finished)
                findings.update(finished)
                progress(len(findings))
    except KeyboardInterrupt as interrupt:
        if journal:
            interrupt.add_note(f"{len(findings):,} cells are kept; to go on, run the same comparison again.")
        raise
    if all(finding.error for finding in findings.values()):
        first = findings[plan.cells[0]]
        raise GavelsimError(f"every cell failed; the first with {first.error}") from Exception(
            first.traceback
        )
    return findings


@contextlib.contextmanager
def _batches(plan: Plan, cells: list[Cell], workers: int, cluster: Any) -> Iterator[Iterator[Finished]]:
    if not cells or (cluster is None and workers == 1):
        # As on a worker: the number of threads can change how a linear-algebra library rounds.
        with threadpool_limits(1):
            yield ([(cell, plan.job.run(cell))] for cell in cells)
        return
    with processes(plan.job, workers) if cluster is None else on_cluster(plan.job, cluster) as pool:
        yield run_on(pool, plan.job, cells)


def _settings(tables: Tables, engine: str) -> dict[str, Any]:
    plan, asked = tables.plan, ("baseline", "benchmark", "objective", "confidence", "survivors")
    labels = [variant.labels for variant in plan.variants]
    axes = {key: list(dict.fromkeys(each[key] for each in labels)) for key in labels[0]}
    first_of_each = {
        variant.labels["mechanism"]: variant.scenarios[-1]
        for variant in reversed(plan.variants)
        if isinstance(variant.scenarios[-1], Scenario)
    }
    settings = {
        "mechanisms": axes.pop("mechanism"),
        "parameters": axes,
        "horizons": plan.horizons,
        "seeds": plan.seeds,
        "metrics": plan.metrics,
        **{name: getattr(tables.question, name) for name in asked},
        "spends": (tables.payment_signs < 0).any(),
        "engine": engine,
        "scenarios": {name: describe(scenario) for name, scenario in reversed(first_of_each.items())},
        "versions": versions(),
    }
    return dict(plain(settings))
