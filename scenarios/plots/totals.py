"""Revenue, welfare, utility and regret as the rounds go by."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import InputError, check_number

from ..comparing import Comparison
from .bands import Band, draw_bands, explain_bands
from .canvas import (
    MUTED,
    NothingToPlot,
    canvas,
    figure_of,
    label_amounts,
    label_decades,
    literal,
    rounds_axis,
    spans_decades,
)
from .running import RunningTotals
from .sources import Runs, opened

_LEVEL_DASHES = ((0, (4, 3)), (0, (1, 2)), (0, (6, 2, 1, 2)))


def revenue(
    runs: Runs | Comparison,
    *,
    levels: Mapping[str, float] | None = None,
    rounds: range | None = None,
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot revenue a round, averaged from the first round on.

    A line with several replicates has a pointwise confidence band. One run has none, because its rounds
    may depend on each other, and nor has a total with a heavy tail.

    Args:
        runs: A run, a list of replicates on different seeds, a dict of either by name, or a comparison.
            A folder may stand for a run or a comparison. Any log level will do.
        levels: Figures a round to mark with dashed lines, by name, such as a known optimum.
        rounds: The rounds to show. By default, all but the first few, whose averages swing widely.
        where: The part of a comparison to show, such as `{"reserve": [0, 0.5]}`.
        ax: Where to draw. By default, on a new figure.
    """
    return _average("revenue", runs, levels, rounds, where, ax)


def welfare(
    runs: Runs | Comparison,
    *,
    levels: Mapping[str, float] | None = None,
    rounds: range | None = None,
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot welfare a round, averaged from the first round on. The arguments are those of `revenue`."""
    return _average("welfare", runs, levels, rounds, where, ax)


def regret(
    runs: Runs | Comparison,
    benchmark: Any = None,
    *,
    objective: str | None = None,
    rounds: range | None = None,
    where: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the total lost against a benchmark. A long run gets log axes, if its regret is clearly positive.

    Args:
        runs: As for `revenue`, like `rounds`, `where` and `ax`.
        benchmark: A figure a round; what `solve_vcg` returned; or the name of one of the rivals, whose
            runs are then paired with the others' by seed. By default, a comparison's own benchmark.
        objective: "revenue", "welfare" or "utility". By default, a comparison's own, or else revenue.
    """
    totals = RunningTotals.read(opened(runs), objective, rounds)
    bands = totals.bands(totals.regret(benchmark), where)
    ax = canvas(ax)
    positive = all(band.clearly_positive() for band in bands.values())
    if _draw(ax, bands, may_be_logarithmic=positive):
        ax.set_yscale("log")
        label_decades(ax.yaxis)
    else:
        ax.axhline(0, color=MUTED, linewidth=1, zorder=1.9)
        label_amounts(ax.yaxis)
    ax.set_ylabel(f"Regret: total {totals.name} {'added' if totals.name == 'spending' else 'lost'}")
    explain_bands(ax, bands)
    return figure_of(ax)


def _average(
    objective: str,
    runs: Runs | Comparison,
    levels: Mapping[str, float] | None,
    rounds: range | None,
    where: Mapping[str, Any] | None,
    ax: Axes | None,
) -> Figure:
    if not isinstance(levels, Mapping | None):
        raise InputError('levels must be a dict of figures by name, such as {"optimum": 0.5}')
    levels = {name: check_number(f"the level {name}", level) for name, level in (levels or {}).items()}
    totals = RunningTotals.read(opened(runs), objective, rounds)
    bands = totals.bands(totals.table[objective], where, per_round=True)
    ax = canvas(ax)
    _draw(ax, bands)
    for number, (name, level) in enumerate(levels.items()):
        dashes = _LEVEL_DASHES[number % len(_LEVEL_DASHES)]
        ax.axhline(level, color=MUTED, linewidth=1, linestyle=dashes, label=literal(name), zorder=1.9)
    label_amounts(ax.yaxis)
    ax.set_ylabel(f"Mean {totals.name} a round")
    explain_bands(ax, bands)
    return figure_of(ax)


def _draw(ax: Axes, bands: dict[Any, Band], may_be_logarithmic: bool = True) -> bool:
    """Draw the lines, and return whether the axis of rounds is logarithmic."""
    counts = pd.concat([band.points.index.to_series() for band in bands.values()])
    if counts.empty:
        raise NothingToPlot(
            "no line is left to draw: choose other rivals or rounds, or mend those that failed"
        )
    draw_bands(ax, bands)
    logarithmic = may_be_logarithmic and spans_decades(counts.min(), counts.max())
    rounds_axis(ax, logarithmic)
    return logarithmic
