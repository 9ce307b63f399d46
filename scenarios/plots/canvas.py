"""What all plots share: the figure, the colours, the axes and the handling of users' text."""

import io
import math
from typing import Any

from matplotlib import rcParams, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import InputError
from gavelsim.simulator.model.text import printable

# Okabe and Ito's palette for colour-blind readers, without its yellow, which fades on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
INK, MUTED, FAINT = "#22262B", "#667079", "#E4E7EA"
WIDTH, HEIGHT = 5.4, 3.5

DASHES = ("-", "--", ":", "-.")
_LEGEND_CHARACTERS = 66
_LOGARITHMIC_FROM = 10_000


class NothingToPlot(InputError):
    """The run does not hold what a plot needs. The message says what is missing."""


class Plot(Figure):
    """A figure that a notebook shows, though pyplot knows nothing of it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=220)
        return image.getvalue(), {"width": round(110 * self.get_figwidth())}


def canvas(ax: Axes | None, height: float = HEIGHT, grid: str | None = "y") -> Axes:
    """Return the axes to draw on: those given, as they are styled, or those of a new figure."""
    if ax is not None:
        if not isinstance(ax, Axes):
            raise InputError(f"ax is a {type(ax).__name__}: it must be one Matplotlib Axes")
        return ax
    return styled(Plot(figsize=(WIDTH, height), layout="constrained").add_subplot(), grid)


def styled(ax: Axes, grid: str | None = "y") -> Axes:
    """Return new axes in the plots' own style."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(MUTED)
    ax.tick_params(which="both", color=MUTED, labelcolor=INK, labelsize="small")
    ax.set_axisbelow(True)
    if grid:
        ax.grid(axis=grid, color=FAINT)  # type: ignore[arg-type]
    return ax


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure that holds some axes."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def shorten(text: object, most: int) -> str:
    """Cut a long text in the middle, since names often differ only at their ends."""
    shown = printable(text)
    return shown if len(shown) <= most else f"{shown[: most // 2]}…{shown[-((most - 1) // 2) :]}"


def literal(text: object, most: int = 60) -> str:
    """Return a label that Matplotlib shows as written, and does not read as mathematics."""
    shown = shorten(text, most)
    return shown.replace("$", r"\$") if rcParams["text.parse_math"] else shown


def draw_line(ax: Axes, x: Any, y: Any, name: object, **style: Any) -> Any:
    """Draw a line in the next colour, and return that colour. Without a name it has no legend entry."""
    turn, place = divmod(sum(line.get_gid() == "curve" for line in ax.lines), len(COLOURS))
    usual = {"color": COLOURS[place], "linestyle": DASHES[turn % len(DASHES)], "linewidth": 1.6}
    label = None if name is None else literal(name)
    (line,) = ax.plot(
        x, y, label=label, gid="curve", **{**usual, "marker": "o" if len(x) == 1 else "", **style}
    )
    return line.get_color()


def add_legend(*axes: Axes) -> None:
    """List the named lines. Matplotlib's own search would drop names that begin with an underscore."""
    ax, drawn = axes[-1], (line for each in axes for line in each.lines)
    lines = [line for line in drawn if not str(line.get_label()).startswith(("_child", "_nolegend_"))]
    names = [str(line.get_label()) for line in lines]
    if not lines:
        return
    style: dict[str, Any] = {"frameon": False, "fontsize": "small"}
    figure = figure_of(ax)
    if not isinstance(figure, Plot):
        ax.legend(lines, names, **style)
        return
    rows = math.ceil(len(names) / max(1, _LEGEND_CHARACTERS * len(axes) // (max(map(len, names)) + 6)))
    if not figure.legends:
        figure.set_figheight(figure.get_figheight() + 0.18 * (rows - 1))
    figure.legends.clear()
    columns = math.ceil(len(names) / rows)
    figure.legend(lines, names, loc="outside lower center", ncols=columns, columnspacing=1.4, **style)


def corner_note(ax: Axes, text: str) -> None:
    """Say above the axes, on the right, how the plot is to be read."""
    ax.set_title(text, loc="right", fontsize="small", color=MUTED)


def compact(number: float, _position: object = None) -> str:
    """Write a tick's number briefly, as 2.5k, 10M or 1B."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= size:
            return compact(number / size) + suffix
    return f"{number:.10g}".replace("-", "−")


def brief(number: float) -> str:
    """Write a number for a label, to four digits or to the unit."""
    return (f"{number:,.0f}" if abs(number) >= 1_000 else f"{number:.4g}").replace("-", "−")


def label_amounts(axis: Any) -> None:
    """Label a linear axis with whole figures, where Matplotlib would put an offset or a power in a corner."""
    if max(map(abs, axis.get_data_interval())) >= 10_000:
        axis.set_major_formatter(compact)
    else:
        axis.set_major_formatter(ticker.ScalarFormatter(useOffset=False))


def spans_decades(first: float, last: float) -> bool:
    """Return whether these counts of rounds are best seen on a logarithmic axis."""
    return last >= _LOGARITHMIC_FROM and last >= 100 * first


def rounds_axis(ax: Axes, logarithmic: bool, label: str = "Rounds") -> None:
    """Set the horizontal axis up to count rounds."""
    ax.set_xlabel(label)
    ax.margins(x=0.01)
    if logarithmic:
        ax.set_xscale("log")
        label_decades(ax.xaxis)
    else:
        gaps = 6 if ax.dataLim.x1 < 10**6 else 4
        ax.xaxis.set_major_locator(ticker.MaxNLocator(gaps, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        ax.xaxis.set_major_formatter("{x:,.0f}")


def label_decades(axis: Any) -> None:
    """Label a logarithmic axis in plain numbers, and between its decades too if it has few."""
    low, high = axis.get_data_interval()
    if 0 < low and high < 30 * low:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(compact)
    axis.set_minor_formatter(ticker.NullFormatter())
