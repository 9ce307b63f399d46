"""Lay out the findings of a sweep's cells, as arrays and as tables."""

from typing import Any

import numpy as np
import pandas as pd

from gavelsim.simulator import Floats

from .cells import Cell, Finding
from .intervals import less
from .metrics import spread_out
from .plan import Plan
from .question import Question

_TIMINGS = ["engine", "worker", "seconds", "compile_seconds", "compilations"]


class Tables:
    """Holds each figure as an array by variant, horizon and seed, with NaN where a cell failed."""

    def __init__(self, plan: Plan, question: Question, findings: dict[Cell, Finding]) -> None:
        self.plan, self.question = plan, question
        self.findings = [findings[cell] for cell in plan.cells]
        self.shape = len(plan.variants), len(plan.horizons), len(plan.seeds)
        self.failed = np.array([bool(finding.error) for finding in self.findings])
        self.variants = pd.DataFrame([variant.labels for variant in plan.variants])
        self.labels = crossed(self.variants, horizon=plan.horizons, seed=plan.seeds)
        figures = pd.DataFrame([finding.figures for finding in self.findings], dtype=float)
        self.figures = {str(name): each.to_numpy().reshape(self.shape) for name, each in figures.items()}
        self.curves = self._curves()
        self.metrics = [name for name in spread_out(plan.metrics, self.findings) if name != "regret"]
        signs = np.reshape([finding.payment_sign for finding in self.findings], self.shape)
        self.payment_signs = signs.min(axis=(1, 2))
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
        benchmark = totals[rivals] if rates is None else rates[:, horizons, None] * rounds
        # A buyer regrets spending more than the benchmark, not less.
        spends = (self.payment_signs[:, None, None] < 0) & (self.question.objective == "revenue")
        return np.where(spends, less(totals, benchmark), less(benchmark, totals))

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
        labels = crossed(self.variants, horizon=self.plan.horizons[-1:], seed=self.plan.seeds)
        columns = {name: each.transpose(0, 2, 1).ravel() for name, each in self.curves.items()}
        series = labels.loc[labels.index.repeat(points)].reset_index(drop=True).join(pd.DataFrame(columns))
        return series.dropna(subset="rounds").astype({"rounds": int}).reset_index(drop=True)


def crossed(frame: pd.DataFrame, **axes: list[Any]) -> pd.DataFrame:
    """Repeat each row for every combination of the values of some new columns."""
    for name, values in axes.items():
        frame = frame.merge(pd.DataFrame({name: values}), how="cross")
    return frame
