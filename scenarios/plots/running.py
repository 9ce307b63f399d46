"""Running totals of runs or of a comparison, in the one shape that the plots read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gavelsim.simulator import InputError, Run, check_number

from ..comparing import Comparison
from ..comparing.question import OBJECTIVES
from .bands import Band
from .canvas import NothingToPlot
from .sources import check_window, named_replicates
from .variants import looks, select, split


@dataclass
class RunningTotals:
    """Running totals in one table, with a row for each variant, seed and count of rounds."""

    table: pd.DataFrame
    objective: str
    name: str
    labels: list[str]
    comparison: Comparison | None = None

    @classmethod
    def read(cls, source: Any, objective: str | None, rounds: range | None) -> "RunningTotals":
        """Read the totals of an objective in some rounds: by default, all but the first few."""
        check_window(rounds)
        compared = isinstance(source, Comparison)
        objective = objective or (source.settings["objective"] if compared else "revenue")
        if objective not in OBJECTIVES:
            raise InputError(f"objective is {objective!r}: it must be one of {', '.join(OBJECTIVES)}")
        if compared:
            totals = cls(
                source.series, objective, objective, ["mechanism", *source.settings["parameters"]], source
            )
        else:
            groups = named_replicates(source)
            series = [_series(run, name, objective) for name, group in groups.items() for run in group]
            trade = next(iter(groups.values()))[0].trade
            name = trade.revenue if objective == "revenue" else objective
            totals = cls(pd.concat(series, ignore_index=True), objective, name, ["mechanism"])
        table = totals.table
        if table.empty:
            raise NothingToPlot("there is no series to plot: no round was finished")
        if objective not in table or table[objective].isna().all():
            raise NothingToPlot(f"{objective} is unknown: the log holds bids, not values")
        rounds = rounds or range(min(100, max(1, table.rounds.max() // 100)) - 1, table.rounds.max())
        totals.table = table[table.rounds.between(rounds.start + 1, rounds.stop)]
        if totals.table.empty:
            raise NothingToPlot(
                f"the series has no point in {rounds}: it ends after {table.rounds.max():,} rounds"
            )
        return totals

    def regret(self, benchmark: Any) -> pd.Series:
        """Return each row's regret, which is NaN for the benchmark's own rows."""
        table, objective = self.table, self.objective
        if benchmark is None:
            if (
                self.comparison is None
                or "regret" not in table
                or objective != self.comparison.settings["objective"]
            ):
                raise InputError(
                    "regret needs a benchmark: a figure a round, or the name of one of the rivals"
                )
            benchmark = self.comparison.settings["benchmark"]
            return table.regret.mask(table.mechanism == benchmark)
        if isinstance(benchmark, str):
            lost = self._rival(benchmark) - table[objective].mask(table.mechanism == benchmark)
        else:
            if hasattr(benchmark, "utilities") and hasattr(benchmark, "policy"):
                benchmark = (
                    sum(benchmark.utilities) if objective == "utility" else getattr(benchmark, objective)
                )
            lost = check_number("benchmark", benchmark) * table.rounds - table[objective]
        # A buyer regrets spending more than the benchmark, not less.
        return -lost if self.name == "spending" else lost

    def _rival(self, name: str) -> pd.Series:
        """Return, for each row, the named rival's total on the same seed."""
        table, keys = self.table, [*self.labels[1:], "seed", "rounds"]
        rival = table[table.mechanism == name]
        if rival.empty:
            known = ", ".join(table.mechanism.dropna().unique()) or "unnamed: put them in a dict"
            raise InputError(f'the benchmark "{name}" is not among the rivals, which are {known}')
        if self.comparison is None and not table.seed.isin(rival.seed).all():
            raise InputError(f'regret is paired by seed: run "{name}" on every seed that the others have')
        paired = table[keys].merge(rival[[*keys, self.objective]], "left", keys)
        return paired[self.objective].set_axis(table.index)

    def bands(self, table: pd.DataFrame, column: str, where: Mapping[str, Any] | None) -> dict[Any, Band]:
        """Return each variant's mean of a column that was added to the table."""
        if self.comparison is None:
            if where:
                raise InputError("where picks from a comparison: of runs, pass only those to be shown")
            groups = table.groupby("mechanism", sort=False, dropna=False)
            return {None if pd.isna(name) else name: Band.over(_paths(rows, column)) for name, rows in groups}
        variants = split(select(self.comparison, table, where), self.labels)
        confidence, look = self.comparison.settings["confidence"], looks(self.comparison, variants)
        return {
            name: replace(Band.over(_paths(rows, column), confidence), look=look[name])
            for name, rows in variants.items()
        }


def _paths(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return a column for each seed, but for those with no figures, as where the benchmark failed."""
    paths = rows.pivot(index="rounds", columns="seed", values=column)
    return paths.dropna(axis=1, how="all").dropna(how="all")


def _series(run: Run, name: Any, objective: str) -> pd.DataFrame:
    series = run.table("series")
    if objective == "utility" and run.manifest["welfare"] is not None:
        if series.utilities.isna().any():
            raise NothingToPlot("the series keeps no utilities where bidders come and go, or number over 100")
        series["utility"] = series.utilities.map(sum)
    if objective != "revenue" and run.manifest["welfare"] is None:
        raise NothingToPlot(f"{objective} is unknown: the log holds bids, not values")
    named = None if name is None else str(name)
    return series[["rounds", objective]].assign(mechanism=named, seed=run.manifest["seed"])
