"""Advertisers' spend, budgets, multipliers and targets."""

from collections.abc import Sequence

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import InputError

from ..advertising import AdResults, ad_results
from ..advertising.statements import HOURS
from ..advertising.wording import reached, span
from .bands import MOST_LINES
from .canvas import (
    COLOURS,
    INK,
    MUTED,
    NothingToPlot,
    add_legend,
    canvas,
    corner_note,
    draw_line,
    figure_of,
    label_amounts,
    label_decades,
    literal,
    shorten,
)
from .sources import RunOrFolder, one_run

Source = RunOrFolder | AdResults

_MOST_DAYS_BY_HOUR, _MOST_DOTS = 14, 31
_NAME_WIDTH = 26


def spending(run: Source, *, ax: Axes | None = None) -> Figure:
    """Plot all advertisers' spend, liquid welfare and value in each whole day.

    Args:
        run: A run at any log level, or its folder. To leave out the first days, `ad_results(run, skip)`.
        ax: Where to draw. By default, on a new figure.
    """
    results = _with_days(run)
    days = results.by("day").query("not partial")
    if days.empty:
        raise NothingToPlot("the run has no whole day: give it more rounds")
    ax, marker = canvas(ax), "o" if len(days) <= _MOST_DOTS else ""
    draw_line(ax, days.day, days.spend, "spend", marker=marker, markersize=4)
    draw_line(
        ax, days.day, days.liquid_welfare, "liquid welfare", marker=marker, markersize=2.5, linestyle="--"
    )
    draw_line(ax, days.day, days.value, "value", marker=marker, markersize=4)
    ax.set_ylim(0, 1.08 * days[["spend", "value"]].max(axis=None) or 1)
    label_amounts(ax.yaxis)
    ax.set_ylabel("Total in the day")
    _days_axis(ax, "Day")
    add_legend(ax)
    return figure_of(ax)


def budgets(run: Source, *advertisers: str, ax: Axes | None = None) -> Figure:
    """Plot the share of each budget that has been used, by the hour for two weeks and by day for longer.

    Args:
        run: As for `spending`, like `ax`.
        advertisers: The names of those to draw. By default all, or their median and range if over seven.
    """
    ax = _over_time(run, "budget_used", "budget", advertisers, ax)
    ax.set_ylim(-0.02, max(1.04, ax.get_ylim()[1]))
    ax.yaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    ax.set_ylabel("Budget used")
    return figure_of(ax)


def multipliers(run: Source, *advertisers: str, ax: Axes | None = None) -> Figure:
    """Plot each bid ÷ value, before any shading. The arguments are those of `budgets`."""
    ax = _over_time(run, "multiplier", "multiplier", advertisers, ax)
    _ratio_axis(ax)
    ax.set_ylabel("Multiplier")
    return figure_of(ax)


def targets(run: Source, *, ax: Axes | None = None) -> Figure:
    """Plot each advertiser's ROAS ÷ its target against its budget used, or its spend if any has no budget.

    One who bids as much as it may is on a dashed line. The arguments are those of `spending`.
    """
    results = _results(run)
    table = results.by("advertiser")
    if "target" not in table or not table.target.count():
        raise NothingToPlot("no advertiser has a target")
    table = table[table.target.notna()]
    by_budget = "budget_used" in table and table.budget_used.notna().all()
    across, up = table.budget_used if by_budget else table.spend, reached(table)
    ax, drawn = canvas(ax), up.between(0, float("inf"), "neither")
    ax.axhline(1, color=MUTED, linewidth=1, linestyle="--", zorder=1.9)
    style = {"linestyle": "", "markersize": 7 if len(table) < 100 else 4, "alpha": 0.75}
    for verdict, marker, colour in (("met", "o", COLOURS[0]), ("missed", "X", COLOURS[1])):
        chosen = table.target == verdict
        label = f"{verdict}: {chosen.sum():,}"
        if unseen := (chosen & ~drawn).sum():
            label += f" ({unseen:,} not drawn, with no ROAS)"
        draw_line(ax, across[chosen & drawn], up[chosen & drawn], label, marker=marker, color=colour, **style)
    right = max(1.0, across.max()) if by_budget else across.max() or 1.0
    ax.set_xlim(-0.03 * right, 1.05 * right)
    if by_budget:
        ax.axvline(1, color=MUTED, linewidth=1, linestyle="--", zorder=1.9)
        ax.xaxis.set_major_formatter(ticker.PercentFormatter(1.0))
    else:
        label_amounts(ax.xaxis)
    ax.set(xlabel="Budget used" if by_budget else "Spend", ylabel="ROAS ÷ target")
    ax.margins(y=0.12)
    _ratio_axis(ax)
    ax.set_ylim(min(ax.get_ylim()[0], 0.9), max(ax.get_ylim()[1], 1.1))
    if len(table) <= len(COLOURS):
        _name_points(ax, table.advertiser[drawn], across[drawn], up[drawn])
    corner_note(ax, f"over {span(results)}")
    add_legend(ax)
    return figure_of(ax)


def _results(run: Source) -> AdResults:
    return run if isinstance(run, AdResults) else ad_results(one_run(run))


def _with_days(run: Source) -> AdResults:
    if not (results := _results(run)).statements.day:
        raise NothingToPlot("the run's market has no days")
    return results


def _over_time(run: Source, column: str, noun: str, names: Sequence[str], ax: Axes | None) -> Axes:
    results = _with_days(run)
    hourly = results.statements.hourly and len(results.days) <= _MOST_DAYS_BY_HOUR
    table = results.by("advertiser", "day", *["hour"] * hourly)
    if column not in table:
        raise NothingToPlot(f"no advertiser has a {noun}")
    if hourly:
        # An hour that brings an advertiser no request changes nothing.
        table[column] = table.groupby(["advertiser", "day"])[column].ffill()
    else:
        table = table[table.day < results.days.stop]
    table["time"] = table.day + (table.hour + 1) / HOURS if hourly else table.day
    lines = table.pivot(index="time", columns="advertiser", values=column)
    lines = lines[table.advertiser.unique()].dropna(axis=1, how="all")
    for name in names:
        if not isinstance(name, str) or name not in lines:
            raise InputError(f"no advertiser with a {noun} is named {name!r}")
    if len(names) > MOST_LINES:
        raise InputError(f"{len(names):,} lines cannot be told apart: name at most {MOST_LINES}")
    ax, note = canvas(ax), "by the hour" if hourly else "by day"
    dots = {"marker": "" if hourly or len(lines) > _MOST_DOTS else "o", "markersize": 3}
    if names or lines.shape[1] <= len(COLOURS):
        for name in names or lines:
            label = shorten(name, _NAME_WIDTH)
            draw_line(ax, lines.index, lines[name], label, linewidth=1.2 if hourly else 1.6, **dots)
    else:
        colour = draw_line(ax, lines.index, lines.median(axis=1), None, **dots)
        for share in (0.05, 0.25):
            low, high = (lines.quantile(each, axis=1) for each in (share, 1 - share))
            ax.fill_between(lines.index, low, high, color=colour, alpha=0.18, linewidth=0)
        note = f"median, middle 50% and 90% of {lines.shape[1]:,} advertisers, {note}"
    corner_note(ax, note)
    _days_axis(ax, "Days" if hourly else "Day")
    add_legend(ax)
    return ax


def _days_axis(ax: Axes, label: str) -> None:
    ax.set_xlabel(label)
    ax.margins(x=0.02)
    whole = label == "Day" or ax.dataLim.width > 2
    ax.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=whole, steps=[1, 2, 5, 10], min_n_ticks=1))


def _ratio_axis(ax: Axes) -> None:
    """Make the vertical axis logarithmic if a few large ratios would flatten the rest."""
    low, high = ax.yaxis.get_data_interval()
    if 0 < 8 * low < high:
        ax.set_yscale("log")
        label_decades(ax.yaxis)
    else:
        label_amounts(ax.yaxis)


def _name_points(ax: Axes, names: pd.Series, across: pd.Series, up: pd.Series) -> None:
    """Write each name beside its point, lifted clear of any name below it."""
    to_axes, taken = ax.transData + ax.transAxes.inverted(), {True: -1.0, False: -1.0}
    for at in up.sort_values().index:
        x, y = to_axes.transform((across[at], up[at]))
        on_left = bool(x > 0.5)
        taken[on_left] = max(y + 0.045, taken[on_left] + 0.06)
        ax.annotate(
            literal(names[at], _NAME_WIDTH),
            (across[at], up[at]),
            (x - 0.04 if on_left else x + 0.04, taken[on_left]),
            textcoords="axes fraction",
            ha="right" if on_left else "left",
            va="center",
            fontsize="small",
            color=INK,
            arrowprops={"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "relpos": (on_left, 0.5)},
        )
