"""Each design's estimate, the truth and the bias, with intervals across seeds."""

import html
import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gavelsim.simulator import Floats
from gavelsim.simulator.model.text import printable

from ..comparing import Comparison
from ..comparing.intervals import less, mean_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_KEYS = ["metric", "arm", "design"]
_QUANTITIES = ("estimate", "truth", "bias")
_COUNTS = ("allocation", "impressions", "clicks", "conversions")
_HANGS_ON = {"revenue": {"revenue"}, "welfare": {"welfare"}, "value": {"welfare"}}


def whole_name(arm: str) -> str:
    """Return the name of the runs that give one arm every round."""
    return f"all {arm}"


def figure_name(arm: Any, metric: str) -> str:
    """Return the name of one arm's metric among a run's figures."""
    return repr((arm, metric))


@dataclass(repr=False)
class Experiment:
    """What each design reports, and what is true.

    Attributes:
        absolute: A row for each `metric`, treated `arm` and `design`. `estimate` is the design's mean
            report of that arm less the control, `truth` the same from whole runs, and `bias` the gap. Each
            has its `_low` and `_high`. `spread` is the standard deviation of one experiment's report.
        relative: The same, as shares of the control's level, each in its own runs.
        cells: Each run's figure: `design`, `seed`, `arm`, `metric` and `value`.
        notes: What a reader must know before trusting the figures.
    """

    absolute: pd.DataFrame
    relative: pd.DataFrame
    cells: pd.DataFrame
    notes: list[str]
    confidence: float

    def plot(self, metric: str | None = None, *, relative: bool = True, ax: "Axes | None" = None) -> "Figure":
        """Plot each design's estimate of a metric against the truth. By default, the first metric."""
        from .plotting import plot_designs

        return plot_designs(self, metric, relative, ax)

    def _shown(self) -> pd.DataFrame:
        """Return both tables as one of text, with the truth as a row of its own."""
        rows = []
        for (metric, arm), absolute in self.absolute.groupby(_KEYS[:2], sort=False):
            for place, at in enumerate([absolute.index[0], *absolute.index]):
                own, shares = absolute.loc[at], self.relative.loc[at]
                effect = "estimate" if place else "truth"
                rows.append({
                    "metric": metric, "arm": arm, "design": own["design"] if place else "(truth)",
                    "effect": _written(own, effect, "+.3g", ".2g"),
                    "relative": _written(shares, effect, "+.2%", ".2%"),
                    "bias": _written(own, "bias", "+.3g", ".2g") * bool(place),
                    "relative bias": _written(shares, "bias", "+.2%", ".2%") * bool(place),
                })  # fmt: skip
        shown = pd.DataFrame(rows).map(printable)
        return shown if shown["arm"].nunique() > 1 else shown.drop(columns="arm")

    def __repr__(self) -> str:
        lines = self._shown().to_string(index=False).split("\n")
        return "\n".join([*map(str.rstrip, lines), *map(printable, self.notes)])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(line)}</p>" for line in self.notes)
        return f'<div class="tex2jax_ignore mathjax_ignore">{self._shown().to_html(index=False)}{notes}</div>'


def _written(row: Any, quantity: str, style: str, reach_style: str) -> str:
    middle, high = row[quantity], row[f"{quantity}_high"]
    if np.isnan(middle):
        return ""
    return f"{middle:{style}}" + f" ± {high - middle:{reach_style}}" * (not np.isnan(high))


def summarise(
    comparison: Comparison,
    arms: list[str],
    designs: list[str],
    metrics: list[str],
    warmup: int,
    notes: list[str],
    by_luck: set[str],
) -> Experiment:
    """Estimate from a comparison of the designs and the whole arms. Metrics `by_luck` count rare events."""
    seeds, confidence = comparison.settings["seeds"], comparison.settings["confidence"]
    runs = comparison.cells.set_index(["mechanism", "seed"])
    figures = {
        (design, arm, metric): runs[figure_name(arm, metric)].loc[design].loc[seeds].to_numpy(float)
        for arm in arms
        for design, metric in itertools.product([whole_name(arm), *designs], metrics)
    }
    heavy = _heavy(comparison, designs, metrics)
    absolute, relative, rare = [], [], []
    for metric, arm, design in itertools.product(metrics, arms[1:], designs):
        reported = figures[design, arm, metric], figures[design, arms[0], metric]
        true = figures[whole_name(arm), arm, metric], figures[whole_name(arms[0]), arms[0], metric]
        keys = dict(zip(_KEYS, (metric, arm, design), strict=True))
        # Paired runs share their luck, so a real effect can leave most seeds without any difference.
        ties = [metric in by_luck and np.mean(less(*pair) == 0) >= 0.5 for pair in (reported, true)]
        rare += [metric] * any(ties)
        withheld = [metric in heavy or each for each in (*ties, ties[0])]
        absolute.append(keys | _row(less(*reported), less(*true), confidence, withheld))
        relative.append(keys | _row(_relative(*reported), _relative(*true), confidence, withheld))
    cells = pd.DataFrame(
        [
            (design, seed, arm, metric, value)
            for (design, arm, metric), values in figures.items()
            for seed, value in zip(seeds, values, strict=True)
        ],
        columns=["design", "seed", "arm", "metric", "value"],
    )
    legend = f"Effects are against the control, per round, after a warm-up of {warmup:,} rounds."
    if len(seeds) > 1:
        legend += f" Intervals are {100 * confidence:g}%, for the mean of {len(seeds):,} seeds."
    notes = [legend, *notes, *_gaps(cells)]
    if heavy:
        notes.append(f"There is no interval for {', '.join(heavy)}: a few rounds outweigh the rest.")
    if rare:
        notes.append(
            f"Some intervals for {', '.join(dict.fromkeys(rare))} are withheld, as half of the seeds or more "
            'show no difference. Clicks and conversions may be too few to show one: read "value" instead.'
        )
    return Experiment(pd.DataFrame(absolute), pd.DataFrame(relative), cells, notes, confidence)


def _relative(treated: Floats, control: Floats) -> Floats:
    """Return replicates whose mean is the ratio of means less 1, and whose variance is the delta method's."""
    level, gaps = control.mean(), less(treated, control)
    if not level:
        return np.full(len(control), np.nan)
    return (gaps - gaps.mean() * (control / level - 1)) / abs(level)


def _row(reported: Floats, true: Floats, confidence: float, withheld: list[bool]) -> dict[str, float]:
    row: dict[str, Any] = {}
    for name, replicates, is_unsure in zip(
        _QUANTITIES, (reported, true, less(reported, true)), withheld, strict=True
    ):
        # The seeds that lack a figure are no random sample, so the others are none either.
        is_whole = np.isfinite(replicates).all()
        interval = (
            mean_interval(replicates, confidence).without_limits(is_unsure).without_estimates(not is_whole)
        )
        row |= {name: interval.estimate, f"{name}_low": interval.ci_low, f"{name}_high": interval.ci_high}
        row.setdefault("spread", interval.std_error * np.sqrt(interval.seeds))
    row["spread"] = row.pop("spread")
    return {name: float(each) for name, each in row.items()}


def _heavy(comparison: Comparison, designs: list[str], metrics: list[str]) -> list[str]:
    """Return the metrics that may hang on a total with a heavy tail.

    An arm's tail shows in its whole runs and in the designs. One alone may be a budget running out.
    """
    totals = set()
    for total in ("revenue", "welfare"):
        rows = comparison[comparison["metric"] == total]
        withheld = rows["estimate"].notna() & rows["ci_low"].isna() & (rows["seeds"] > 1)
        is_design = rows["mechanism"].isin(designs)
        if withheld[~is_design].any() and withheld[is_design].mean() >= 0.5:
            totals.add(total)
    return [each for each in metrics if each not in _COUNTS and totals & _HANGS_ON.get(each, totals)]


def _gaps(cells: pd.DataFrame) -> list[str]:
    """Say which figures some runs lack."""
    lacking = cells[~np.isfinite(cells["value"])]
    if lacking.empty:
        return []
    metrics, designs = (", ".join(lacking[key].unique()) for key in ("metric", "design"))
    return [
        f"Some runs gave no figure for {metrics} (in {designs}), so its estimate is withheld. Either the "
        "market cannot tell it, or an arm had no round that counts: lengthen the run, or shorten the slots."
    ]
