"""Balances, prices and whatever else a run logs round by round."""

import math
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import Run

from .canvas import (
    NothingToPlot,
    add_legend,
    canvas,
    corner_note,
    draw_line,
    figure_of,
    label_amounts,
    literal,
    rounds_axis,
    spans_decades,
)
from .sources import (
    MOST_POINTS,
    RunOrFolder,
    check_window,
    detailed_rounds,
    needs_detail,
    one_run,
    overlap,
)

_MOST_BUYERS = 6
_STRETCHES = 250
_SAMPLED = "at the points of the series"


def balances(run: RunOrFolder, *, rounds: range | None = None, ax: Axes | None = None) -> Figure:
    """Plot a bank account's balance after each round.

    Several buyers get a line each, up to six, where the log is full. Elsewhere the line is their sum.

    Args:
        run: A run or its folder, at any log level.
        rounds: The rounds to show. By default, all.
        ax: Where to draw. By default, on a new figure.
    """
    run = one_run(run)
    if "balance" not in run.manifest["logged"]:
        raise NothingToPlot("the run logs no balance: its mechanism keeps no bank account")
    window, buyers = _window(run, rounds), len(run.summary.names)
    if buyers == 1 or not _in_full(run, window) or "balance" not in run.sql("from bids limit 0"):
        label = "Balance" if buyers == 1 else f"Sum of {buyers:,} buyers' balances"
        return _draw(ax, *_read(run, {"balance": None}, window), window, label)
    lines: dict[str | None, pd.Series] = {
        name: _means(run, "bids", {"balance": name}, window, bidder)[name]
        for name, bidder in _first_buyers(run).items()
    }
    label = "Balance" if buyers == len(lines) else f"Balance: {len(lines)} of {buyers:,} buyers"
    return _draw(ax, lines, _averaging(window), window, label)


def prices(run: RunOrFolder, *, rounds: range | None = None, ax: Axes | None = None) -> Figure:
    """Plot each round's price, reserve and entry fee. Where no price is posted, plot what was paid.

    Args:
        run: A run or its folder. Only the entry fee is known outside the rounds that it keeps in full.
        rounds: The rounds to show. By default, those kept in full.
        ax: Where to draw. By default, on a new figure.
    """
    run = one_run(run)
    window = _window(run, rounds if rounds is not None else detailed_rounds(run) or None)
    fee = {"fee": "entry fee"} if "fee" in run.manifest["logged"] else {}
    if not _in_full(run, window):
        if not fee:
            raise needs_detail(run, "each round's prices", window)
        return _draw(ax, *_read(run, {"fee": None}, window), window, "Entry fee (prices need a full log)")
    paid = run.trade.revenue
    lines, note = _read(run, {"revenue": paid, "price": "price", "reserve": "reserve", **fee}, window)
    # A price or reserve that is never set is logged as 0. Beside a fee, a price of 0 is real.
    terms = {
        name: line
        for name, line in lines.items()
        if name != paid and (line.fillna(0).any() or (fee and name != "reserve"))
    }
    if "price" in terms:
        if lines["price"].equals(lines["reserve"]):
            del terms["reserve"]
        return _draw(ax, terms, note, window, "Amount")
    # A round's payments can be set beside a price only where it sells one unit.
    if terms and run.sql("from rounds where supply is distinct from 1 limit 1").empty:
        return _draw(ax, {paid: lines[paid], **terms}, note, window, "Amount")
    return _draw(ax, {None: lines[paid]}, note, window, f"{paid.capitalize()} in the round")


def logged(run: RunOrFolder, *names: str, rounds: range | None = None, ax: Axes | None = None) -> Figure:
    """Plot attributes that the market or the mechanism names in its `logged`.

    Args:
        run: A run or its folder, at any log level.
        *names: The attributes. By default, all of them.
        rounds: The rounds to show. By default, all.
        ax: Where to draw. By default, on a new figure.
    """
    run = one_run(run)
    known = run.manifest["logged"]
    if not known:
        raise NothingToPlot("the run logs no attributes: name them in the mechanism's or market's `logged`")
    if unknown := [name for name in names if name not in known]:
        raise NothingToPlot(f'the run does not log "{unknown[0]}"; it logs {", ".join(known)}')
    names, window = names or tuple(known), _window(run, rounds)
    if len(names) == 1:
        return _draw(ax, *_read(run, {names[0]: None}, window), window, literal(names[0]))
    return _draw(ax, *_read(run, dict(zip(names, names, strict=True)), window), window, "")


def _window(run: Run, rounds: range | None) -> range:
    check_window(rounds)
    done = range(run.manifest["rounds"])
    if not (window := overlap(done, rounds or done)):
        raise needs_detail(run, "them", rounds or done)
    return window


def _in_full(run: Run, window: range) -> bool:
    return overlap(detailed_rounds(run), window) == window


def _first_buyers(run: Run) -> dict[str, int | str]:
    """Return how the table of bids refers to each of the first few buyers."""
    by_name = not pd.api.types.is_integer_dtype(run.sql("select bidder from bids limit 0").bidder)
    return {name: name if by_name else number for number, name in enumerate(run.summary.names[:_MOST_BUYERS])}


def _read(run: Run, names: dict[str, str | None], window: range) -> tuple[dict[str | None, pd.Series], str]:
    """Return some columns under their lines' names, from the finest table that has them, and a note."""
    if _in_full(run, window):
        return _means(run, "rounds", names, window), _averaging(window)
    series = run.table("series").set_index("round").loc[window.start : window.stop - 1]
    if series.empty:
        raise needs_detail(run, "those rounds", window)
    return {name: series[column] for column, name in names.items()}, _SAMPLED


def _means(
    run: Run, table: str, names: dict[str, str | None], window: range, bidder: int | str | None = None
) -> dict[str | None, pd.Series]:
    """Read each round, or the means over stretches that are equally wide on the plot."""
    if len(window) <= MOST_POINTS:
        stretch = "round"
    elif spans_decades(window.start + 1, window.stop):
        first, stop = window.start + 1, window.stop + 1
        stretch = f"floor(ln((round + 1) / {first}) * {_STRETCHES / math.log(stop / first)})"
    else:
        stretch = f"(round - {window.start}) * {_STRETCHES} // {len(window)}"
    quoted = ('"' + column.replace('"', '""') + '"' for column in names)
    found = run.sql(
        f"select avg(round), {', '.join(f'avg({column})' for column in quoted)} from {table} "
        f"where round >= ? and round < ? {'' if bidder is None else 'and bidder = ?'} "
        f"group by {stretch} order by 1",
        window.start,
        window.stop,
        *([] if bidder is None else [bidder]),
    )
    found = found.set_index(found.columns[0]).astype(float)
    return {name: found.iloc[:, place] for place, name in enumerate(names.values())}


def _averaging(window: range) -> str:
    return "" if len(window) <= MOST_POINTS else "means over stretches of rounds"


def _draw(
    ax: Axes | None, lines: dict[str | None, pd.Series], note: str, window: range, label: str
) -> Figure:
    ax = canvas(ax)
    logarithmic = spans_decades(window.start + 1, window.stop)
    for name, line in lines.items():
        # A logarithmic axis has no place for round 0, so it counts rounds.
        style: dict[str, Any] = {"linewidth": 1.3 if len(line) < 400 else 1.0}
        if (alone := line.notna() & line.shift(1).isna() & line.shift(-1).isna()).any() and len(line) > 1:
            # A price between two rounds without trade has no line to be part of.
            style |= {"marker": ".", "markevery": alone.to_numpy()}
        draw_line(ax, line.index + logarithmic, line, name, **style)
    rounds_axis(ax, logarithmic, "Rounds" if logarithmic else "Round")
    ax.set_ylabel(label)
    label_amounts(ax.yaxis)
    corner_note(ax, note)
    add_legend(ax)
    return figure_of(ax)
