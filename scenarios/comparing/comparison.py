"""A comparison's results, in memory and on disk. Opening one executes no stored code."""

import html
import json
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from gavelsim.simulator import InputError
from gavelsim.simulator.log.store import replacing
from gavelsim.simulator.log.summary import amount
from gavelsim.simulator.model.text import printable

from .journal import JOURNAL

FORMAT = 1
"""The version of the comparison folder's format."""

SETTINGS = "comparison.json"
_TABLES = ("differences", "slopes", "cells", "series", "failures", "timings")


class Comparison(pd.DataFrame):
    """A tidy table with a row for each mechanism, point of the grid, `horizon` and `metric`.

    `estimate` is the mean over `seeds` replicates, with `ci_low`, `ci_high` and `std_error`. Revenue,
    welfare and utility are per round, and regret is a total. Where they apply, `difference` (from the
    baseline) and `slope` (of regret) follow, each with its `_low` and `_high`. With equilibrium bidders,
    `epsilon` and its upper limit `epsilon_high` come last. A slice is a plain DataFrame.

    Attributes:
        differences: Each row less its `baseline`, paired by seed, with the same columns of statistics.
        slopes: The slope of log regret on log rounds, fitted from round `first` to `last`.
        cells: The figures of each run that finished.
        series: Each replicate's running totals after `rounds` rounds, at the longest horizon.
        failures: Each run that failed, with its `error` and `traceback`.
        timings: Each run's engine, worker and wall time: all that may differ between two identical sweeps.
        settings: What was asked, the scenario, and the libraries' versions, as JSON data.
        path: The folder that holds it, if any.
    """

    _metadata = [*_TABLES, "settings", "path"]

    differences: pd.DataFrame
    slopes: pd.DataFrame
    cells: pd.DataFrame
    series: pd.DataFrame
    failures: pd.DataFrame
    timings: pd.DataFrame
    settings: dict[str, Any]
    path: Path | None

    @classmethod
    def of(cls, tables: dict[str, pd.DataFrame], settings: dict[str, Any], path: Path | None) -> "Comparison":
        """Put the tables together."""
        comparison = cls(tables["estimates"])
        for name in _TABLES:
            setattr(comparison, name, tables[name])
        comparison.settings, comparison.path = settings, path
        return comparison

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        return list(self.settings["notes"])

    @property
    def spends(self) -> bool:
        """Whether the bidders are paid, as in procurement, so that "revenue" is what the buyer spends."""
        return bool(self.settings.get("spends"))

    @property
    def in_equilibrium(self) -> bool:
        """Whether the bidders play equilibria, so that the tables have `epsilon`."""
        return self.settings.get("bidders") == "equilibrium"

    def legend(self) -> list[str]:
        """Say what the figures are, and then give the notes."""
        settings, seeds = self.settings, len(self.settings["seeds"])
        lines = [f"Revenue{' (what the buyer spends)' * self.spends}, welfare and utility are per round."]
        if seeds > 1:
            lines[0] += f" Intervals are {100 * settings['confidence']:g}%, from {seeds:,} seeds."
        if len(self.differences):
            lines[0] += f" Differences are from {self.differences['baseline'].iloc[0]}, paired by seed."
        if (benchmark := settings["benchmark"]) is not None:
            benchmark = benchmark if isinstance(benchmark, str) else f"{amount(benchmark)} a round"
            spent = self.spends and settings["objective"] == "revenue"
            what = "spending added" if spent else f"{settings['objective']} lost"
            lines.append(f"Regret is the total {what} against {benchmark}.")
        return lines + self.notes

    def __repr__(self) -> str:
        # pandas would hide the middle columns, which are the estimates.
        shown = self.map(lambda each: printable(each) if isinstance(each, str) else each)
        table = shown.rename(columns=lambda name: printable(str(name))).to_string(
            index=False, na_rep="", float_format=amount, max_rows=pd.get_option("display.max_rows")
        )
        return "\n".join([*map(str.rstrip, table.split("\n")), *map(printable, self.legend())])

    def _repr_html_(self) -> str:
        rows = pd.get_option("display.max_rows")
        table = self.to_html(index=False, na_rep="", float_format=amount, max_rows=rows)
        legend = "".join(f"<p>{html.escape(line)}</p>" for line in self.legend())
        # These classes keep Jupyter from typesetting a name such as "$5 or $6".
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{legend}</div>'


def save(folder: Path, tables: dict[str, pd.DataFrame], settings: dict[str, Any]) -> None:
    """Write the tables. The settings go last, and mark the folder as whole."""
    (folder / SETTINGS).unlink(missing_ok=True)
    for name, table in tables.items():
        with replacing(folder / f"{name}.parquet") as file:
            table.to_parquet(file, index=False)
    with replacing(folder / SETTINGS) as file:
        file.write(json.dumps({"format": FORMAT, **settings}, indent=1).encode())


def open_comparison(path: str | PathLike[str]) -> Comparison:
    """Open a comparison that was saved with `out`."""
    folder = Path(path).expanduser()
    if not (folder / SETTINGS).is_file():
        if (folder / JOURNAL).is_file():
            raise InputError(
                f"the sweep in {folder} is unfinished: run it again to go on from where it stopped"
            )
        raise InputError(f"{folder} holds no comparison: it has no {SETTINGS}")
    try:
        settings = json.loads((folder / SETTINGS).read_bytes())
        newer = settings.pop("format") > FORMAT
        names = () if newer else ("estimates", *_TABLES)
        tables = {name: pd.read_parquet(folder / f"{name}.parquet") for name in names}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"the comparison in {folder} is damaged: {error}") from None
    if newer:
        raise InputError(f"{folder} holds a comparison in a newer format than {FORMAT}: upgrade gavelsim")
    return Comparison.of(tables, settings, folder.resolve())
