"""The plot of an equilibrium's bid functions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..plots.canvas import MUTED, add_legend, canvas, corner_note, draw_line, figure_of, label_amounts
from .result import Equilibrium

_TAIL = 0.01


def plot_bids(found: Equilibrium, ax: Axes | None) -> Figure:
    """Draw each kind's bids, without any long tail of values. Other equilibria are thin lines."""
    ax, colours = canvas(ax, grid="both"), dict[str, str]()
    for each in (found, *found.others):
        for kind, table in each.bids.groupby("kind", sort=False):
            low, high = np.interp([_TAIL, 1 - _TAIL], table["rank"], table["value"])
            shown = table[table["value"].between(low - 0.1 * (high - low), high + 0.1 * (high - low))]
            values, bids = shown["value"].to_numpy(), shown["bid"].to_numpy()
            # No value lies within a jump, and an atom with one bid would be a line of no length.
            jumps = np.flatnonzero((np.diff(shown["rank"]) == 0) & (np.diff(values) > 0)) + 1
            is_atom = np.r_[np.diff(values) == 0, False] & (np.diff(shown["rank"], append=1) > 0)
            marks = {"marker": ".", "markersize": 3, "markevery": np.insert(is_atom, jumps, False).tolist()}
            values, bids = np.insert(values, jumps, np.nan), np.insert(bids, jumps, np.nan)
            if each is found:
                colours[str(kind)] = draw_line(ax, values, bids, kind, **marks)
            else:
                ax.plot(values, bids, color=colours[str(kind)], linewidth=0.7, alpha=0.7)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim(), xlabel=found.trade.value.capitalize(), ylabel="Bid")
    ax.axline((0, 0), slope=1, color=MUTED, linewidth=0.8, linestyle=":", label="truthful", zorder=1)
    label_amounts(ax.xaxis)
    label_amounts(ax.yaxis)
    corner_note(ax, f"ε = {found.epsilon:.2g}" + "; thin lines are other equilibria" * bool(found.others))
    add_legend(ax)
    return figure_of(ax)
