"""Heat maps of a plan for a Markov market."""

import ast
import contextlib
import math
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import Floats, InputError, check_count

from .canvas import INK, NothingToPlot, canvas, figure_of, literal
from .sources import last_plan, one_run

# One hue, from light to dark, reads the same in grey and to every kind of eye.
SHADES = colors.LinearSegmentedColormap.from_list("shades", ["#F7FAFC", "#7FB8DC", "#0072B2", "#06304D"])

_MOST_STATES, _MOST_STATE_LABELS, _MOST_COLUMNS_IN_WORDS = 200, 12, 7


def policy(plan: Any, *, most: int = 14, ax: Axes | None = None) -> Figure:
    """Map π(a | s), the chance of each allocation in each state.

    Args:
        plan: A run or its folder, at any log level, for its last plan; or what `solve_vcg` returned.
        most: How many allocations to show, if there are more. They are those chosen most.
        ax: Where to draw. By default, on a new figure.
    """
    return _heat_map(_read(plan), "policy", "Probability", most, ax)


def occupancy(plan: Any, *, most: int = 14, ax: Axes | None = None) -> Figure:
    """Map the share of rounds spent in each state and allocation. The arguments are those of `policy`.

    For a seller who knows the market, that is the exact long-run share. For a learner, it is the share of
    the rounds up to its last snapshot.
    """
    return _heat_map(_read(plan), "occupancy", "Share of rounds", most, ax)


def _read(plan: Any) -> dict[str, Any]:
    needed = ("states", "allocations", "policy", "occupancy")
    if all(hasattr(plan, name) for name in needed):
        return {name: getattr(plan, name) for name in needed}
    run = one_run(plan)
    detail = last_plan(run)
    if all(name in detail for name in needed):
        return detail
    if not run.trade.shared:
        raise NothingToPlot("the run has no policy over states: its market is not a Markov market")
    raise NothingToPlot(f"the run's seller has not logged a plan, with the entries {', '.join(needed)}")


def _heat_map(plan: dict[str, Any], name: str, label: str, most: int, ax: Axes | None) -> Figure:
    shape = len(plan["states"]), len(plan["allocations"])
    if not np.shape(plan[name]) == np.shape(plan["occupancy"]) == shape:
        raise InputError("the plan's tables need a row for each state and a column for each allocation")
    shares = np.array(plan[name], dtype=float)
    states = _busiest(np.sum(plan["occupancy"], axis=1), _MOST_STATES)
    allocations = _busiest(shares[states].sum(axis=0), check_count("most", most, low=1))
    # Allocations have the longer names, so they get the rows.
    cells = shares[np.ix_(states, allocations)].T
    ax = canvas(ax, height=max(3.2, 1.0 + 0.24 * len(allocations)), grid=None)
    top = 1.0 if name == "policy" else cells.max()
    image = ax.imshow(cells, SHADES, vmin=0, vmax=top, aspect="auto", interpolation="none")
    ax.set_yticks(
        range(len(allocations)), [literal(_members(plan["allocations"][at]), 30) for at in allocations]
    )
    ticks = range(0, len(states), math.ceil(len(states) / _MOST_STATE_LABELS))
    names = [literal(plan["states"][states[at]], 20) for at in ticks]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, names, **(slant if len(names) * max(map(len, names)) > 32 else {}))
    whole = plan.get("whole", True)
    ax.set_xlabel(_heading("State", len(states), len(shares), whole))
    ax.set_ylabel(_heading("Allocation", len(allocations), shares.shape[1], whole))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if len(states) <= _MOST_COLUMNS_IN_WORDS:
        _write_cells(ax, cells, top)
    add_colour_bar(ax, image, label)
    return figure_of(ax)


def add_colour_bar(ax: Axes, image: Any, label: str) -> None:
    """Add the key to a colour scale of shares."""
    bar = ax.figure.colorbar(
        image, ax=ax, label=label, aspect=28, format=lambda share, _: f"{100 * share:g}%"
    )
    bar.outline.set_visible(False)
    bar.ax.tick_params(length=0, labelsize="small")


def _busiest(shares: Floats, most: int) -> list[int]:
    return sorted(np.argsort(-shares, kind="stable")[:most].tolist())


def _heading(name: str, shown: int, known: int, whole: bool) -> str:
    if not whole:
        return f"{name} (top {shown:,})"
    return name if shown == known else f"{name} (top {shown:,} of {known:,})"


def _members(label: object) -> str:
    """Write an allocation that is a tuple of winners without its quotes and brackets."""
    text = str(label)
    if text.startswith("(") and len(text) < 1_000:
        with contextlib.suppress(ValueError, SyntaxError, TypeError):
            if isinstance(members := ast.literal_eval(text), tuple):
                return ", ".join(map(str, members)) or "(none)"
    return text


def _write_cells(ax: Axes, cells: Floats, top: float) -> None:
    ax.hlines(np.arange(len(cells) - 1) + 0.5, *ax.get_xlim(), color="white", linewidth=2)
    ax.vlines(np.arange(cells.shape[1] - 1) + 0.5, *ax.get_ylim(), color="white", linewidth=2)
    for (row, column), share in np.ndenumerate(cells):
        text = "0" if share < 1e-12 else "<0.1%" if share < 0.001 else f"{share:.1%}".replace(".0%", "%")
        colour = "white" if share > 0.5 * top else INK
        ax.text(column, row, text, ha="center", va="center", fontsize="small", color=colour)
