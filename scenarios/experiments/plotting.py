"""Each design's estimate against the truth."""

from typing import TYPE_CHECKING

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gavelsim.simulator import InputError

from ..plots.canvas import COLOURS, INK, NothingToPlot, canvas, corner_note, figure_of, label_amounts, literal

if TYPE_CHECKING:
    from .results import Experiment


def plot_designs(result: "Experiment", metric: str | None, relative: bool, ax: Axes | None) -> Figure:
    """Draw a row for the truth and for each design. The truth's interval runs on behind the designs."""
    table = result.relative if relative else result.absolute
    metrics = list(table["metric"].unique())
    if (metric := metrics[0] if metric is None else metric) not in metrics:
        raise InputError(f'the experiment has no metric "{metric}"; it has {", ".join(metrics)}')
    table = table[table["metric"] == metric]
    if table["truth"].isna().all():
        hint = "try relative=False, or " * relative
        raise NothingToPlot(f"there is no effect on {metric} to plot: {hint}see the experiment's notes")
    arms, labels = table["arm"].nunique(), list[str]()
    ax = canvas(ax, height=max(2.3, 1.2 + 0.3 * (len(table) + arms)), grid="x")
    for at, (arm, rows) in enumerate(table.groupby("arm", sort=False)):
        truth, span = rows.iloc[0], [len(labels) - 0.4, len(labels) + len(rows) + 0.4]
        ax.fill_betweenx(span, truth["truth_low"], truth["truth_high"], color=INK, alpha=0.12, linewidth=0)
        ax.plot([truth["truth"]] * 2, span, "--", color=INK, linewidth=1)
        points = [("truth", truth, "truth", INK)]
        points += [(row["design"], row, "estimate", COLOURS[at % len(COLOURS)]) for _, row in rows.iterrows()]
        for name, row, column, colour in points:
            limits = [row[f"{column}_low"], row[f"{column}_high"]]
            ax.plot(limits, [len(labels)] * 2, "-|", color=colour, markersize=9)
            ax.plot(row[column], len(labels), "o", color=colour, markersize=5)
            labels.append(literal(f"{arm}: {name}" if arms > 1 else name, 40))
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.locator_params(axis="x", nbins=6)
    if relative:
        ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    else:
        label_amounts(ax.xaxis)
    ax.set_xlabel(f"Effect on {literal(metric, 40)}", loc="right")
    if table["truth_low"].notna().any():
        corner_note(
            ax, f"{100 * result.confidence:g}% intervals from {result.cells['seed'].nunique():,} seeds"
        )
    return figure_of(ax)
