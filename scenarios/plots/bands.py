"""Means over replicates, with their confidence bands."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from ..comparing.intervals import mean_interval
from .canvas import NothingToPlot, add_legend, corner_note, draw_line

MOST_LINES = 28
"""The most lines that can be told apart, by colour and dash."""


@dataclass(frozen=True)
class Band:
    """A line to draw.

    Attributes:
        points: The columns `estimate`, `ci_low`, `ci_high` and `seeds`, indexed by the horizontal position.
            One seed gives no interval.
        confidence: The chance that the band covers the true mean, at any one point.
        look: The line's colour and dashes, if it does not take the next in turn.
        heavy: Whether a heavy tail rules out the band.
    """

    points: pd.DataFrame
    confidence: float = 0.95
    look: dict[str, str] = field(default_factory=dict)
    heavy: bool = False

    @classmethod
    def over(cls, paths: pd.DataFrame, confidence: float = 0.95, heavy: bool = False) -> "Band":
        """Return Student's interval at each point that all replicates reached. Each is a column."""
        paths = paths.dropna().sort_index()
        interval = mean_interval(paths.to_numpy(float), confidence).without_limits(heavy)
        return cls(pd.DataFrame(interval._asdict(), paths.index), confidence, heavy=heavy)

    def clearly_positive(self) -> bool:
        """Return whether the line suits log axes, on which noise around zero would pass for growth."""
        return bool((self.points.estimate > 0).all() and not (self.points.ci_low.iloc[-1:] <= 0).any())


def draw_bands(ax: Axes, bands: dict[Any, Band], **style: Any) -> None:
    """Draw each line, and its band if it has one."""
    if len(bands) > MOST_LINES:
        raise NothingToPlot(
            f"{len(bands):,} lines are too many to tell apart: choose at most {MOST_LINES}, "
            "from a comparison with where={parameter: value}"
        )
    for name, band in bands.items():
        points = band.points
        # An empty line still takes its turn, so that each rival has one colour in every plot.
        colour = draw_line(
            ax, points.index, points.estimate, name if len(points) else None, **style, **band.look
        )
        if points.ci_low.notna().any():
            ax.fill_between(points.index, points.ci_low, points.ci_high, color=colour, alpha=0.2, linewidth=0)


def explain_bands(ax: Axes, bands: dict[Any, Band], what: str = "bands") -> None:
    """Add the legend, and say in a corner what the bands are."""
    drawn = [band.points for band in bands.values()]
    counts = sorted({int(seeds) for points in drawn for seeds in points.seeds[points.ci_low.notna()]})
    notes = []
    if counts:
        seeds = f"{counts[0]:,}" if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,}"
        notes.append(f"{100 * next(iter(bands.values())).confidence:g}% {what} from {seeds} seeds")
    if any(band.heavy for band in bands.values()):
        notes.append(f"{'none' if counts else f'No {what}'} where the tail is heavy")
    if notes:
        corner_note(ax, "; ".join(notes))
    add_legend(ax)
