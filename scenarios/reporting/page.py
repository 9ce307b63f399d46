"""The parts of a report. All their text is plain: the template escapes it."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from gavelsim.simulator import InputError

from ..plots.canvas import WIDTH

# Text stays text, so that the browser's fonts cover every script. The salt makes a page repeatable.
_SVG_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "gavelsim",
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 11.5,
}


@dataclass
class Card:
    """A headline figure, with lines of small print."""

    label: str
    figure: str
    details: list[str] = field(default_factory=list)


@dataclass
class Picture:
    """A plot, as a data address."""

    title: str
    caption: str
    address: str
    is_wide: bool


@dataclass
class Table:
    """Rows of text. `numeric` names the columns to align on the right; an empty row marks a gap.

    `flagged` numbers the rows that should catch the eye.
    """

    columns: list[str]
    rows: list[list[str]]
    numeric: set[str] = field(default_factory=set)
    note: str = ""
    title: str = ""
    flagged: list[int] = field(default_factory=list)


@dataclass
class Section:
    """A part of the page, which is left out if it has nothing to show."""

    title: str
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    settings: list[tuple[str, list[tuple[str, str]]]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.pictures or self.tables or self.lines or self.settings or self.notes)

    def plot(
        self, title: str, caption: str, draw: Callable[..., Figure], *arguments: Any, **keywords: Any
    ) -> None:
        """Add a plot, or a note of why the log cannot give it."""
        image = io.BytesIO()
        with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            try:
                figure = draw(*arguments, **keywords)
            except InputError as error:
                self.notes.append(f"{title} is not plotted: {error}.")
                return
            figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
        address = "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
        self.pictures.append(Picture(title, caption, address, figure.get_figwidth() > 1.5 * WIDTH))


@dataclass
class Page:
    """A whole report."""

    kind: str
    title: str
    facts: list[str]
    alerts: list[str]
    cards: list[Card]
    sections: list[Section]


def number(value: float | None) -> str:
    """Write a figure for a table or a card, with a true minus sign. What is unknown is a dash."""
    if value is None or pd.isna(value):
        return "–"
    return (f"{value:,.2f}" if abs(value) >= 100 else f"{value:#.5g}" if value else "0").replace("-", "−")


def counted(count: int, noun: str) -> str:
    """Write "1 round" or "2,000 rounds"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
