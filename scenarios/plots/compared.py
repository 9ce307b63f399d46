"""A comparison's estimates and paired differences, with their intervals."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import InputError

from ..comparing import Comparison
from ..comparing.question import OBJECTIVES
from .bands import Band, draw_bands, explain_bands
from .canvas import (
    COLOURS,
    MUTED,
    NothingToPlot,
    canvas,
    corner_note,
    figure_of,
    label_amounts,
    label_decades,
    literal,
    rounds_axis,
)
from .sources import opened
from .variants import axes_of, looks, rivals_together, select, split

MOST_ROWS = 40
"""The most variants that are listed one below another."""

_STATISTICS = ["estimate", "ci_low", "ci_high", "seeds"]


def estimates(
    comparison: Comparison | str | PathLike[str],
    metric: str | None = None,
    *,
    x: str | None = None,
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot a metric's mean and confidence interval for each variant of a comparison.

    Args:
        comparison: A comparison or its folder.
        metric: One of its metrics. By default, the first.
        x: A numeric parameter, or "horizon", to draw lines along. By default it is the one with the most
            values, if that is three or more. Without one, each variant is a point with its interval.
        where: The part to show, such as `{"horizon": 1000, "reserve": [0, 0.5]}`.
        ax: Where to draw. By default, on a new figure.
    """
    return _plot(comparison, metric, x, where, ax, paired=False)


def differences(
    comparison: Comparison | str | PathLike[str],
    metric: str | None = None,
    *,
    x: str | None = None,
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot each variant less the baseline, paired by seed. The arguments are those of `estimates`."""
    return _plot(comparison, metric, x, where, ax, paired=True)


def default_axis(table: pd.DataFrame, names: list[str]) -> str | None:
    """Return the numeric label with the most values, if it has enough for a line."""
    counts = {name: table[name].nunique() for name in names if _numeric(table[name])}
    return max((name for name in counts if counts[name] >= 3), key=counts.__getitem__, default=None)


def metric_title(comparison: Comparison, metric: str) -> str:
    """Return a built-in metric with its unit, and a user's own as it is written."""
    if metric == "revenue" and comparison.spends:
        return "Spending a round"
    if metric in (*OBJECTIVES, "liquid_welfare"):
        return f"{metric.capitalize().replace('_', ' ')} a round"
    return "Total regret" if metric == "regret" else metric


def _plot(
    source: Any,
    metric: str | None,
    x: str | None,
    where: Mapping[str, Any] | None,
    ax: Axes | None,
    paired: bool,
) -> Figure:
    comparison = opened(source)
    if not isinstance(comparison, Comparison):
        raise InputError(
            f"this plot needs a comparison or its folder, and was given a {type(comparison).__name__}: "
            "to show part of a comparison, pass it whole with where={parameter: value}"
        )
    metric = comparison["metric"].iloc[0] if metric is None else metric
    table, names = select(comparison, _rows(comparison, metric, paired), where), list(axes_of(comparison))
    if table.estimate.isna().all():
        raise NothingToPlot(
            f"those cells have no {'difference in ' * paired}{metric}: see the comparison's notes"
        )
    if x is not None and not (x in names and _numeric(table[x])):
        raise InputError(f'x is "{x}": it must be one of {", ".join(n for n in names if _numeric(table[n]))}')
    x = x or default_axis(table, names)
    variants = split(table if x else rivals_together(table, names), [name for name in names if name != x])
    confidence, look = comparison.settings["confidence"], looks(comparison, variants)
    bands = {
        name: Band(
            (rows.set_index(x).sort_index() if x else rows)[_STATISTICS], confidence, look[name], _heavy(rows)
        )
        for name, rows in variants.items()
    }
    title = literal(metric_title(comparison, metric), 40)
    if paired:
        title += f"\nless that of {literal(comparison.differences.baseline[0], 36)}"
    if x:
        ax = _draw_lines(ax, bands, x, title, paired)
        positive = all(band.clearly_positive() for band in bands.values())
        if metric == "regret" and x == "horizon" and not paired and positive:
            ax.set(xscale="log", yscale="log")
            label_decades(ax.xaxis)
            label_decades(ax.yaxis)
    else:
        ax = _draw_points(ax, variants, axes_of(comparison)["mechanism"], title, paired)
    explain_bands(ax, bands, "bands" if x else "intervals")
    if comparison.in_equilibrium:
        corner_note(
            ax, f"{ax.get_title('right')}\nin equilibrium, with ε up to {table.epsilon.max():.2g}".strip()
        )
    return figure_of(ax)


def _heavy(rows: pd.DataFrame) -> bool:
    """Only a heavy tail leaves an estimate from several seeds without an interval."""
    return bool((rows.estimate.notna() & rows.ci_low.isna() & (rows.seeds > 1)).any())


def _numeric(values: pd.Series) -> bool:
    return values.dtype.kind in "iuf" and bool(values.notna().all())


def _rows(comparison: Comparison, metric: str, paired: bool) -> pd.DataFrame:
    """Return a row for each variant and horizon. Among differences, the baseline's are empty."""
    rows = comparison[comparison["metric"] == metric]
    if rows.empty:
        raise InputError(
            f'the comparison has no metric "{metric}"; it has {", ".join(comparison["metric"].unique())}'
        )
    if not paired:
        return rows
    if comparison.differences.empty:
        raise NothingToPlot("the comparison has one variant, and so no differences")
    keys = [*axes_of(comparison), "metric"]
    return rows[keys].merge(comparison.differences, "left", keys).fillna({"seeds": 0})


def _draw_lines(ax: Axes | None, bands: dict[Any, Band], x: str, title: str, paired: bool) -> Axes:
    ax = canvas(ax)
    bands = {
        name: band if band.points.estimate.notna().any() else Band(band.points.iloc[:0])
        for name, band in bands.items()
    }
    positions = pd.concat([band.points for band in bands.values()]).index.unique()
    draw_bands(ax, bands, marker="o" if len(positions) <= 25 else "", markersize=3.5)
    if paired:
        ax.axhline(0, color=MUTED, linewidth=1, zorder=1.9)
    # A grid that grows by factors has most of its points near the low end.
    if (
        positions.min() > 0
        and positions.max() >= 100 * positions.min()
        and positions.to_series().median() < positions.max() / 4
    ):
        rounds_axis(ax, True)
    else:
        label_amounts(ax.xaxis)
    label_amounts(ax.yaxis)
    ax.set(xlabel="Rounds" if x == "horizon" else literal(x), ylabel=title)
    return ax


def _draw_points(
    ax: Axes | None, variants: dict[Any, pd.DataFrame], mechanisms: list[str], title: str, paired: bool
) -> Axes:
    if len(variants) > MOST_ROWS:
        raise NothingToPlot(
            f"{len(variants):,} variants are too many to list: "
            f"choose at most {MOST_ROWS} with where={{parameter: value}}"
        )
    rows = {name: each.iloc[0] for name, each in variants.items() if each.estimate.notna().any()}
    ax = canvas(ax, height=max(2.3, 1.2 + 0.3 * len(rows)), grid="x")
    for place, row in enumerate(rows.values()):
        colour = COLOURS[mechanisms.index(row["mechanism"]) % len(COLOURS)]
        ax.plot([row["ci_low"], row["ci_high"]], [place, place], "-|", color=colour, markersize=9)
        ax.plot(row["estimate"], place, "o", color=colour, markersize=5)
    if paired:
        ax.axvline(0, color=MUTED, linewidth=1, zorder=1.9)
    ax.set_yticks(range(len(rows)), [literal(name or row["mechanism"], 40) for name, row in rows.items()])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    # Long names push the axes to the right, where a centred title would run off the figure.
    ax.set_xlabel(title, loc="right")
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=5)
    label_amounts(ax.xaxis)
    return ax
