"""A round of a market with two sides: supply and demand, and the quotes and trades beside them."""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gavelsim.simulator import InputError, Run

from .canvas import (
    COLOURS,
    HEIGHT,
    INK,
    MUTED,
    NothingToPlot,
    Plot,
    add_legend,
    brief,
    canvas,
    corner_note,
    figure_of,
    label_amounts,
    rounds_axis,
    styled,
)
from .crossing import Curves, read_curves, trades_continuously
from .sources import RunOrFolder, detailed_round, one_run

_BUY, _SELL, _PRICE = COLOURS[:3]
_MOST_MARKS, _WIDE = 2_000, 8.4


def curves(run: RunOrFolder, round: int | None = None, *, ax: Axes | None = None) -> Figure:
    """Plot a round's supply and demand curves, where they cross, and what was traded at what price.

    In a sealed market they are the orders that counted. In a `DoubleAuction` they are the traders' values
    and costs.

    Args:
        run: A run or its folder, of a market with two sides.
        round: A round that the log keeps in full. By default, the first of those.
        ax: Where to draw. By default, on a new figure.
    """
    run = one_run(run)
    found = read_curves(run, round := detailed_round(run, round, "orders"))
    ax = canvas(ax)
    _draw_curves(ax, found, round)
    for (name, price), marker in zip(found.paid.items(), "o" if len(found.paid) == 1 else "v^", strict=False):
        label = f"{name} {brief(price)}" + f", volume {brief(found.volume)}" * (marker != "^")
        ax.plot(found.volume, price, marker, color=_PRICE, markersize=6, label=label, zorder=4)
    add_legend(ax)
    return figure_of(ax)


def trading(run: RunOrFolder, round: int | None = None, *, axes: Sequence[Axes] | None = None) -> Figure:
    """Plot a `DoubleAuction` period's quotes and trades as they came, beside its supply and demand curves.

    Args:
        run: A run or its folder.
        round: A round that the log keeps in full. By default, the first of those.
        axes: Two axes to draw on, left and right. By default, those of a new figure.
    """
    run = one_run(run)
    found = read_curves(run, round := detailed_round(run, round, "quotes"))
    if not trades_continuously(run, round):
        raise NothingToPlot(f"round {round:,} has sealed orders and no quotes: plot it with curves")
    left, right = _pair(axes)
    _draw_curves(left, found, round)
    _draw_crossing(right, found)
    _draw_period(right, run, round)
    add_legend(left, right)
    return figure_of(left)


def _draw_period(ax: Axes, run: Run, round: int) -> None:
    opened, closed = run.sql("select time, closed from rounds where round = ?", round).iloc[0]
    quotes = run.sql(
        "select quote, time - $2 as time, ended - $2 as ended, price, quantity from quotes "
        "where round = $1 and quantity <> 0 order by quote",
        round,
        opened,
    )
    trades = run.sql(
        "select greatest(bid, ask) as quote, time - $2 as time, price from trades where round = $1",
        round,
        opened,
    )
    at_once = len(quotes) > 1 and quotes.time.nunique() == 1
    along, faint = "quote" if at_once else "time", 0.35 if len(quotes) > 100 else 0.8
    for sign, colour, name in ((1, _BUY, "bid"), (-1, _SELL, "ask")):
        own = quotes[sign * quotes.quantity > 0]
        shown = _thinned(own, len(quotes))
        ax.plot(shown[along], shown.price, ".", color=colour, alpha=faint, mew=0, label=f"{name}s")
        if not at_once:
            ax.step(*_best(own, sign), where="post", color=colour, linewidth=1, label=f"best {name}")
    shown = _thinned(trades, len(trades))
    size = 5 if len(shown) <= 40 else 3
    ax.plot(shown[along], shown.price, "o", color=INK, markersize=size, label="trades", zorder=4)
    if at_once:
        rounds_axis(ax, False, "Quotes of one instant, in order")
    else:
        ax.set_xlim(-0.01 * (closed - opened), closed - opened)
        ax.set_xlabel("Time since the period opened")
        label_amounts(ax.xaxis)
    label_amounts(ax.yaxis)
    counts = (
        f"{len(rows):,} {noun}{'s' * (len(rows) != 1)}"
        for noun, rows in (("quote", quotes), ("trade", trades))
    )
    corner_note(ax, ", ".join(counts) + "; a sample is drawn" * (max(len(quotes), len(trades)) > _MOST_MARKS))


def _pair(axes: Sequence[Axes] | None) -> tuple[Axes, Axes]:
    if axes is None:
        figure = Plot(figsize=(_WIDE, HEIGHT + 0.3), layout="constrained")
        left, right = map(styled, figure.subplots(1, 2, sharey=True, width_ratios=(2, 3)))
        return left, right
    if np.shape(np.asarray(axes, object)) != (2,):
        raise InputError("axes must be two Matplotlib Axes, as from figure.subplots(1, 2)")
    left, right = map(canvas, axes)
    if not left.get_shared_y_axes().joined(left, right):
        right.sharey(left)
    return left, right


def _draw_curves(ax: Axes, found: Curves, round: int) -> None:
    names = ("buyers’ values", "sellers’ costs") if found.are_values else ("demand", "supply")
    levels = np.r_[found.demand.index, found.supply.index]
    # Where a side runs out, its curve is upright.
    sides = (found.demand, levels.min(), _BUY), (found.supply, levels.max(), _SELL)
    for (steps, end, colour), name in zip(sides, names, strict=True):
        if len(steps):
            prices, totals = np.r_[steps.index, end], np.r_[0, steps]
            ax.step(totals, prices, where="post", color=colour, linewidth=1.6, label=name)
    _draw_crossing(ax, found, "crossing")
    ax.set_xlim(left=0)
    is_whole = not (np.r_[found.demand, found.supply] % 1).any()
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=is_whole))
    ax.set_xlabel(f"Quantity in round {round:,}")
    ax.set_ylabel("Price")
    label_amounts(ax.xaxis)
    label_amounts(ax.yaxis)
    if crossing := found.crossing:
        prices = " to ".join(dict.fromkeys(map(brief, (crossing.low, crossing.high))))
        corner_note(ax, f"crossing: price {prices}, quantity {brief(crossing.quantity)}")
    else:
        corner_note(ax, "the curves do not cross")


def _draw_crossing(ax: Axes, found: Curves, name: str | None = None) -> None:
    """Mark the prices at which supply meets demand."""
    if crossing := found.crossing:
        style: dict[str, Any] = {"color": MUTED, "linewidth": 0.9, "linestyle": (0, (4, 3)), "zorder": 1.9}
        ax.axhline(crossing.low, label=name, **style)
        if crossing.high > crossing.low:
            ax.axhline(crossing.high, **style)


def _thinned(rows: pd.DataFrame, among: int) -> pd.DataFrame:
    return rows.iloc[:: 1 + max(among - 1, 0) // _MOST_MARKS]


def _best(quotes: pd.DataFrame, sign: int) -> tuple[list[float], list[float]]:
    """Return when one side's best price may have changed, and to what. It is NaN while the side is empty."""
    stood = quotes[quotes.ended > quotes.time]
    waiting = list(zip(stood.time, -sign * stood.price, stood.ended, strict=True))[::-1]
    standing: list[tuple[float, float]] = []
    times: list[float] = []
    prices: list[float] = []
    for time in np.unique(np.r_[stood.time, stood.ended]):
        while waiting and waiting[-1][0] <= time:
            heapq.heappush(standing, waiting.pop()[1:])
        while standing and standing[0][1] <= time:
            heapq.heappop(standing)
        price = -sign * standing[0][0] if standing else np.nan
        if not prices or price != prices[-1]:
            times.append(time)
            prices.append(price)
    return times, prices
