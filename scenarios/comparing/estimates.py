"""Estimate from a sweep's cells, and withhold what they cannot support."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gavelsim.simulator import Floats

from .intervals import less, mean_interval, slope_interval
from .tables import Tables, crossed
from .tails import heavy_tailed

SLOPE_SPAN = 32
"""With one horizon, a slope is fitted from the horizon over this to the horizon."""

_SLOPE_POINTS = 6
_TOTAL = re.compile(r"revenue|welfare|utility(_\d+)?")


class Estimates:
    """Means, paired differences and slopes.

    Attributes:
        replicates: The figures by variant, horizon, metric and seed. NaN stands for any that is not finite.
        heavy: By variant and metric, whether a heavy tail rules out an interval.
        heavy_differences: The same, for each variant less its baseline.
    """

    def __init__(self, tables: Tables) -> None:
        self.tables, self.question, self.horizons = tables, tables.question, tables.plan.horizons
        missing = np.full(tables.shape, np.nan)
        figures = np.stack([tables.figures.get(name, missing) for name in tables.metrics], axis=2)
        self.replicates = np.where(np.isfinite(figures), figures, np.nan)
        baselines = self.question.baselines
        self._own = np.equal(baselines, np.arange(len(baselines)))
        self._gaps = less(self.replicates, self.replicates[baselines])
        self._gaps[self._own] = np.nan
        self.heavy, self.heavy_differences = self._heavy_tails()

    def _heavy_tails(self) -> tuple[Floats, Floats]:
        """Judge by the longest horizon, whose runs have seen most of the tail."""
        tables, baselines = self.tables, self.question.baselines
        totals = {name: each for name, each in tables.curves.items() if _TOTAL.fullmatch(name)}
        alone = {name: _each_heavy(curve) for name, curve in totals.items()}
        if "regret" in tables.curves and (curve := totals.get(self.question.objective)) is not None:
            rivals = self.question.rivals
            totals["regret"] = tables.curves["regret"]
            alone["regret"] = _each_heavy(curve, rivals) if rivals else alone[self.question.objective]
        # Conversions that are rare pass for a heavy tail, but each is of a known size.
        converts = any(each.has_conversions for each in tables.findings)
        suspects = [each for name, each in alone.items() if name == "revenue" or not converts]
        anywhere = np.any([np.zeros(len(baselines), bool), *suspects], axis=0)
        means, differences = [], []
        for at, name in enumerate(tables.metrics):
            if name in totals and name not in tables.plan.job.metrics:
                means.append(alone[name])
                differences.append(
                    _each_heavy(totals[name], baselines) & (alone[name] | alone[name][baselines])
                )
            else:
                # With no running total to inspect, a figure may hang on any of those that there are.
                means.append(anywhere | _each_heavy(self.replicates[:, -1:, at]))
                differences.append(means[-1] | means[-1][baselines])
        return np.stack(means, axis=1), np.stack(differences, axis=1) & ~self._own[:, None]

    def means(self) -> pd.DataFrame:
        """Return each metric's mean, by variant and horizon."""
        return self._summarised(self.tables.variants, self.replicates, self.heavy)

    def differences(self) -> pd.DataFrame:
        """Return each variant less its baseline, paired by seed. A baseline's own rows are NaN."""
        name = ", ".join(
            str(label) if key == "mechanism" else f"{key}={label}"
            for key, label in self.question.baseline.items()
        )
        variants = self.tables.variants.assign(baseline=pd.Series(name, np.flatnonzero(~self._own), str))
        return self._summarised(variants, self._gaps, self.heavy_differences)

    def slopes(self) -> pd.DataFrame:
        """Return the growth of each variant's regret, on log axes."""
        rows: dict[int, dict[str, Any]] = {}
        rounds, regret = self._regret_points() if "regret" in self.tables.metrics else np.empty((2, 0))
        for variant in range(len(self._own) if len(rounds) > 1 else 0):
            if self.question.rivals is None or self.question.rivals[variant] != variant:
                fit = slope_interval(rounds, regret[variant], self.question.confidence)
                heavy = self.heavy[variant, self.tables.metrics.index("regret")]
                fit = fit.without_estimates(heavy | self._too_few(fit.seeds))
                statistics = {name: each.item() for name, each in fit._asdict().items()}
                rows[variant] = {"first": rounds[0], "last": rounds[-1], **statistics}
        columns = ["first", "last", "estimate", "ci_low", "ci_high", "std_error", "seeds"]
        fits = pd.DataFrame(list(rows.values()), list(rows), columns, dtype=float)
        return self.tables.variants.join(fits.astype({"first": int, "last": int, "seeds": int}), how="inner")

    def _regret_points(self) -> tuple[Floats, Floats]:
        if len(self.horizons) > 1:
            return np.array(self.horizons, float), self.tables.figures["regret"]
        rounds = np.fmax.reduce(self.tables.curves["rounds"], axis=(0, 2))
        wanted = np.geomspace(rounds[-1] / SLOPE_SPAN, rounds[-1], _SLOPE_POINTS)
        points = np.unique(np.abs(np.log(rounds[:, None] / wanted)).argmin(axis=0))
        return rounds[points], self.tables.curves["regret"][:, points]

    def _too_few(self, seeds: Floats) -> Any:
        """The seeds on which a run fails are no random sample, so those that are left are none either."""
        return (seeds < len(self.tables.plan.seeds)) & (not self.question.survivors)

    def _summarised(self, variants: pd.DataFrame, replicates: Floats, heavy: Floats) -> pd.DataFrame:
        interval = mean_interval(replicates, self.question.confidence).without_limits(heavy[:, None])
        interval = interval.without_estimates(self._too_few(interval.seeds))
        labels = crossed(variants, horizon=self.horizons, metric=self.tables.metrics)
        return labels.assign(**{name: each.ravel() for name, each in interval._asdict().items()})


def _each_heavy(curves: Floats, others: list[int] | None = None) -> Any:
    """Judge each variant's running totals, or their differences from those of other variants."""
    return np.array(
        [heavy_tailed(paths, curves[others[at]] if others else 0.0) for at, paths in enumerate(curves)]
    )


def make_tables(estimates: Estimates) -> dict[str, pd.DataFrame]:
    """Return every table of a comparison. The first holds the estimates, with the rest beside them."""
    main, differences, slopes = estimates.means(), estimates.differences(), estimates.slopes()
    if differences["baseline"].notna().any():
        main = main.join(_renamed(differences, "difference"))
    if len(slopes):
        last_regret = main.index[(main["metric"] == "regret") & (main["horizon"] == estimates.horizons[-1])]
        main = main.join(_renamed(slopes, "slope").set_axis(last_regret[slopes.index]))
    return {
        "estimates": main,
        "differences": differences.dropna(subset="baseline").reset_index(drop=True),
        "slopes": slopes.reset_index(drop=True),
        "cells": estimates.tables.cells(),
        "series": estimates.tables.series(),
        "failures": estimates.tables.failures(),
        "timings": estimates.tables.timings(),
    }


def _renamed(intervals: pd.DataFrame, name: str) -> pd.DataFrame:
    return intervals[["estimate", "ci_low", "ci_high"]].set_axis(
        [name, f"{name}_low", f"{name}_high"], axis=1
    )
