"""Turn the findings of a sweep's cells into its tables."""

from typing import Any

import numpy as np
import pandas as pd

from gavelsim.simulator import Floats

from .cells import Cell, Finding
from .intervals import mean_interval, slope_interval
from .plan import Plan
from .question import Question

SLOPE_SPAN = 32
"""With one horizon, a slope is fitted from the horizon over this to the horizon."""

_SLOPE_POINTS = 6
_TIMINGS = ["engine", "worker", "seconds", "compile_seconds", "compilations"]


class Tables:
    """Holds each figure as an array by variant, horizon and seed, with NaN where a cell failed."""

    def __init__(self, plan: Plan, question: Question, findings: dict[Cell, Finding]) -> None:
        self.plan, self.question = plan, question
        self.findings = [findings[cell] for cell in plan.cells]
        self.shape = len(plan.variants), len(plan.horizons), len(plan.seeds)
        self.failed = np.array([bool(finding.error) for finding in self.findings])
        self.variants = pd.DataFrame([variant.labels for variant in plan.variants])
        self.labels = _crossed(self.variants, horizon=plan.horizons, seed=plan.seeds)
        figures = pd.DataFrame([finding.figures for finding in self.findings], dtype=float)
        self.figures = {str(name): each.to_numpy().reshape(self.shape) for name, each in figures.items()}
        self.curves = self._curves()
        self.metrics = [name for name in plan.metrics if name != "regret"]
        if question.benchmark is not None:
            self.metrics.append("regret")
            horizons = np.array(plan.horizons, float)[:, None]
            self.figures["regret"] = self._regret(
                self.figures[question.objective] * horizons, horizons, slice(None)
            )
            curve = self.curves.get(question.objective, self.curves["rounds"] * np.nan)
            self.curves["regret"] = self._regret(curve, self.curves["rounds"], slice(-1, None))

    def _curves(self) -> dict[str, Floats]:
        """Return each column of the series, by variant, point and seed."""
        curves: dict[str, Floats] = {"rounds": np.empty((self.shape[0], 0, self.shape[2]))}
        for cell, finding in zip(self.plan.cells, self.findings, strict=True):
            variant, _, seed = np.unravel_index(cell.number, self.shape)
            for name, values in zip(
                finding.columns if cell.keeps_series else (), finding.series, strict=False
            ):
                if name not in curves or not curves[name].size:
                    curves[name] = np.full((self.shape[0], len(values), self.shape[2]), np.nan)
                curves[name][variant, :, seed] = values
        return curves

    def _regret(self, totals: Floats, rounds: Floats, horizons: slice) -> Floats:
        rates, rivals = self.question.rates, self.question.rivals
        return (totals[rivals] if rates is None else rates[:, horizons, None] * rounds) - totals

    def cells(self) -> pd.DataFrame:
        """Return a row for each cell that finished."""
        figures = pd.DataFrame({name: each.ravel() for name, each in self.figures.items()})
        return self.labels.join(figures)[~self.failed].reset_index(drop=True)

    def timings(self) -> pd.DataFrame:
        """Return where and how fast each cell ran."""
        timings = pd.DataFrame([each.timing for each in self.findings if not each.error], columns=_TIMINGS)
        return self.labels[~self.failed].reset_index(drop=True).join(timings)

    def failures(self) -> pd.DataFrame:
        """Return a row for each cell that failed."""
        errors = [(each.error, each.traceback) for each in self.findings if each.error]
        told = pd.DataFrame(errors, columns=["error", "traceback"], dtype=str)
        return self.labels[self.failed].reset_index(drop=True).join(told)

    def series(self) -> pd.DataFrame:
        """Return the running totals of each replicate of the longest horizon."""
        points = self.curves["rounds"].shape[1]
        labels = _crossed(self.variants, horizon=self.plan.horizons[-1:], seed=self.plan.seeds)
        columns = {name: each.transpose(0, 2, 1).ravel() for name, each in self.curves.items()}
        series = labels.loc[labels.index.repeat(points)].reset_index(drop=True).join(pd.DataFrame(columns))
        return series.dropna(subset="rounds").astype({"rounds": int}).reset_index(drop=True)

    def estimates(self) -> pd.DataFrame:
        """Return each metric's mean, by variant and horizon."""
        return self._summarised(self.variants, self._replicates())

    def differences(self) -> pd.DataFrame:
        """Return each variant less its baseline, paired by seed. A baseline's own rows are NaN."""
        replicates, baselines = self._replicates(), self.question.baselines
        differences = replicates - replicates[baselines]
        own = np.equal(baselines, np.arange(len(baselines)))
        differences[own] = np.nan
        name = ", ".join(
            str(label) if key == "mechanism" else f"{key}={label}"
            for key, label in self.question.baseline.items()
        )
        return self._summarised(
            self.variants.assign(baseline=pd.Series(name, np.flatnonzero(~own), str)), differences
        )

    def slopes(self) -> pd.DataFrame:
        """Return the growth of each variant's regret, on log axes."""
        rows: dict[int, dict[str, Any]] = {}
        rounds, regret = self._regret_points() if "regret" in self.figures else (np.empty(0), np.empty(0))
        for variant in range(self.shape[0] if len(rounds) > 1 else 0):
            if self.question.rivals is None or self.question.rivals[variant] != variant:
                fit = slope_interval(rounds, regret[variant], self.question.confidence)._asdict()
                rows[variant] = {
                    "first": rounds[0],
                    "last": rounds[-1],
                    **{k: v.item() for k, v in fit.items()},
                }
        columns = ["first", "last", "estimate", "ci_low", "ci_high", "std_error", "seeds"]
        fits = pd.DataFrame(list(rows.values()), list(rows), columns, dtype=float)
        return self.variants.join(fits.astype({"first": int, "last": int, "seeds": int}), how="inner")

    def _regret_points(self) -> tuple[Floats, Floats]:
        if len(self.plan.horizons) > 1:
            return np.array(self.plan.horizons, float), self.figures["regret"]
        rounds = np.fmax.reduce(self.curves["rounds"], axis=(0, 2))
        wanted = np.geomspace(rounds[-1] / SLOPE_SPAN, rounds[-1], _SLOPE_POINTS)
        points = np.unique(np.abs(np.log(rounds[:, None] / wanted)).argmin(axis=0))
        return rounds[points], self.curves["regret"][:, points]

    def _replicates(self) -> Floats:
        missing = np.full(self.shape, np.nan)
        return np.stack([self.figures.get(name, missing) for name in self.metrics], axis=2)

    def _summarised(self, variants: pd.DataFrame, replicates: Floats) -> pd.DataFrame:
        interval = mean_interval(replicates, self.question.confidence)
        labels = _crossed(variants, horizon=self.plan.horizons, metric=self.metrics)
        return labels.assign(**{name: each.ravel() for name, each in interval._asdict().items()})


def _crossed(frame: pd.DataFrame, **axes: list[Any]) -> pd.DataFrame:
    for name, values in axes.items():
        frame = frame.merge(pd.DataFrame({name: values}), how="cross")
    return frame


def make_tables(tables: Tables) -> dict[str, pd.DataFrame]:
    """Return every table of a comparison. The first holds the estimates, with the rest beside them."""
    main, differences, slopes = tables.estimates(), tables.differences(), tables.slopes()
    if differences["baseline"].notna().any():
        main = main.join(_renamed(differences, "difference"))
    if len(slopes):
        last_regret = main.index[(main["metric"] == "regret") & (main["horizon"] == tables.plan.horizons[-1])]
        main = main.join(_renamed(slopes, "slope").set_axis(last_regret[slopes.index]))
    return {
        "estimates": main,
        "differences": differences.dropna(subset="baseline").reset_index(drop=True),
        "slopes": slopes.reset_index(drop=True),
        "cells": tables.cells(),
        "series": tables.series(),
        "failures": tables.failures(),
        "timings": tables.timings(),
    }


def _renamed(intervals: pd.DataFrame, name: str) -> pd.DataFrame:
    return intervals[["estimate", "ci_low", "ci_high"]].set_axis(
        [name, f"{name}_low", f"{name}_high"], axis=1
    )
