"""Run cells: what a worker does."""

import os
import platform
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gavelsim.simulator import Floats, InputError, Ints, Scenario

if TYPE_CHECKING:
    from gavelsim.simulator import Run

BIDDERS_LISTED = 20
"""The most bidders for which the tables have a column of each one's utility."""

_POINTS_A_SCALE = 64

# A Dask worker may have several threads, which must not survey and compile the same classes at once.
_starting = threading.Lock()


class Cell(NamedTuple):
    """One run: its place in the sweep, its scenario's place in the job, its horizon and its seed."""

    number: int
    scenario: int
    rounds: int
    seed: int
    keeps_series: bool


@dataclass
class Finding:
    """What came of a cell: figures and a series with a row for each of `columns`, or else an error.

    Attributes:
        returned: The names of the figures that each of the user's metrics gave.
        payment_sign: −1 if the bidders are paid, and otherwise 1.
        has_conversions: Whether welfare and utility come from an ad market's conversions.
        advice: What the job's adviser said of the scenario, if the cell has one.
    """

    figures: dict[str, float] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    series: Floats = field(default_factory=lambda: np.empty((0, 0)))
    returned: dict[str, list[str]] = field(default_factory=dict)
    payment_sign: float = 1.0
    has_conversions: bool = False
    advice: str = ""
    timing: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    traceback: str = ""

    @classmethod
    def failure(cls, error: BaseException) -> "Finding":
        """Describe the error that stopped a cell."""
        told = " ".join(
            [f"{type(error).__name__}: {error}", *(f"({n})" for n in getattr(error, "__notes__", ()))]
        )
        return cls(error=told, traceback="".join(traceback.format_exception(error)))


@dataclass
class Job:
    """All that a worker needs, sent to it once.

    Attributes:
        kinds: For each scenario, a number shared by those with the same classes of agent.
        engines: The engine for each scenario.
        taken: Names of columns, which a logged attribute must not replace.
        advisers: By a cell's number, what also tries its scenario, where users' code can do no harm.
    """

    scenarios: list[Scenario | None]
    kinds: list[int]
    engines: list[str]
    metrics: dict[str, Callable[["Run"], Any]]
    log: str | range
    taken: frozenset[str]
    advisers: dict[int, Callable[[Any], str]] = field(default_factory=dict)

    def run(self, cell: Cell) -> Finding:
        """Run one cell. Whatever goes wrong in it is part of the finding."""
        started, compiled = time.perf_counter(), _compilations()
        try:
            run = self._simulate(cell)
            finding = self._measure(run, cell)
        except (Exception, SystemExit) as error:
            return Finding.failure(error)
        finding.timing = {
            "engine": run.summary.engine,
            "worker": f"{platform.node()}:{os.getpid()}",
            "seconds": time.perf_counter() - started,
            "compile_seconds": run.summary.compile_seconds,
            "compilations": _compilations() - compiled,
        }
        if adviser := self.advisers.get(cell.number):
            with _starting:
                finding.advice = adviser(self.scenarios[cell.scenario])
        return finding

    def _simulate(self, cell: Cell) -> "Run":
        scenario, engine = self.scenarios[cell.scenario], self.engines[cell.scenario]
        assert scenario is not None
        with _starting:
            simulation = scenario.start(cell.rounds, cell.seed, None, self.log, engine)
        run = simulation.finish()
        if run.summary.stopped:
            raise InputError(
                f"the run ended after {run.summary.rounds:,} rounds ({run.summary.stopped}), but a "
                "comparison needs runs of one length"
            )
        return run

    def figures_of(self, scenario: Scenario) -> list[str]:
        """Play one round, and return the names of the figures that need no function of the user's."""
        try:
            return list(self._figures(scenario.start(1, 0, None, "series", "messages").finish(), 1))
        except Exception:
            # Its cells will report the error.
            return []

    def _measure(self, run: "Run", cell: Cell) -> Finding:
        finding = Finding(self._figures(run, cell.rounds), payment_sign=run.trade.sign)
        if "accounts" in run.tables:
            finding.has_conversions = "conversions" in run.sql("from accounts limit 0")
        for name, metric in self.metrics.items():
            value = metric(run)
            if hasattr(value, "items"):  # a dict, or a pandas Series
                taken = {*self.taken, *finding.figures, *self.metrics}
                own = {f"{name}.{key}" if str(key) in taken else str(key): x for key, x in value.items()}
            else:
                own = {name: value}
            finding.figures |= {key: float(each) for key, each in own.items()}
            finding.returned[name] = list(own)
        if cell.keeps_series:
            series = self._series(run)
            finding.columns, finding.series = list(series), np.array(list(series.values()))
        return finding

    def _figures(self, run: "Run", rounds: int) -> dict[str, float]:
        summary = run.summary
        totals = {"revenue": summary.revenue, "welfare": summary.welfare}
        totals |= _utilities(np.array(summary.utilities or [np.nan]))
        figures = {name: np.nan if total is None else float(total) / rounds for name, total in totals.items()}
        if summary.discounted:
            figures["discounted_revenue"] = summary.discounted.revenue
            figures["discounted_welfare"] = float(np.array(summary.discounted.welfare, float))
        if logged := self._logged(run):
            table = run.table("series")
            figures |= {name: float(table[column].iloc[-1]) for name, column in logged.items()}
        return figures

    def _series(self, run: "Run") -> dict[str, Floats]:
        table = run.table("series")
        rows = _thinned(table["rounds"].to_numpy())
        series = {
            name: table[name].to_numpy(float)[rows] for name in ("rounds", "time", "revenue", "welfare")
        }
        utilities = table["utilities"].to_numpy()[rows]
        if utilities[0] is not None:
            series |= _utilities(np.stack(utilities).T)
        return series | {name: table[each].to_numpy(float)[rows] for name, each in self._logged(run).items()}

    def _logged(self, run: "Run") -> dict[str, str]:
        return {f"logged_{name}" if name in self.taken else name: name for name in run.manifest["logged"]}


def _utilities(by_bidder: Floats) -> dict[str, Any]:
    listed = by_bidder if len(by_bidder) <= BIDDERS_LISTED else by_bidder[:0]
    return {"utility": by_bidder.sum(axis=0), **{f"utility_{i}": each for i, each in enumerate(listed)}}


def _thinned(rounds: Ints) -> Ints:
    """Return rows that suit both linear and log axes, with the powers of ten and each 2ᵏ − 1."""
    last = rounds[-1]
    wanted = np.r_[
        np.geomspace(1, last, _POINTS_A_SCALE).round(),
        np.linspace(1, last, _POINTS_A_SCALE).round(),
        10 ** np.arange(16),
        2 ** np.arange(1, 50) - 1,
    ]
    return np.unique(np.searchsorted(rounds, wanted[wanted <= last]))


def _compilations() -> int:
    """Count the functions compiled in this process, without loading Numba to ask."""
    return len(getattr(sys.modules.get("gavelsim.simulator.compiler.functions"), "_compiled", ()))
