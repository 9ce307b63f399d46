"""The report of a comparison."""

import math
from typing import Any

import pandas as pd

from .. import plots
from ..comparing import Comparison
from ..plots.canvas import shorten
from ..plots.compared import default_axis, metric_title
from ..plots.variants import axes_of, label, rivals_together, split
from .comparison_settings import parameters
from .page import Card, Page, Section, Table, counted, number
from .settings import brief

_MOST_CARDS, _MOST_METRICS, _MOST_LINES, _MOST_POINTS = 8, 6, 8, 24
_MOST_ROWS, _MOST_FAILURES = 120, 10


def comparison_page(comparison: Comparison) -> Page:
    """Return the page for a comparison. Its size does not grow with the sweep."""
    settings = comparison.settings
    mechanisms, horizons = settings["mechanisms"], settings["horizons"]
    names = [shorten(name, 50) for name in mechanisms]
    title = " vs ".join(names) if len(names) <= 4 else f"{names[0]} and {len(names) - 1:,} rivals"
    if settings["parameters"]:
        title += f", by {shorten(' and '.join(settings['parameters']), 80)}"
    facts = [
        counted(horizons[-1], "round")
        if len(horizons) == 1
        else f"{horizons[0]:,} to {horizons[-1]:,} rounds",
        counted(len(settings["seeds"]), "seed"),
        counted(len(comparison.cells), "run"),
    ]
    metrics = comparison["metric"][comparison["estimate"].notna()].unique().tolist()
    if settings["objective"] in metrics:
        metrics.insert(0, metrics.pop(metrics.index(settings["objective"])))
    shown = metrics[:_MOST_METRICS]
    sections = [
        _estimates(comparison, shown),
        _over_time(comparison),
        _figures(comparison, shown),
        _failures(comparison),
        parameters(comparison),
    ]
    alerts = [shorten(note, 600) for note in comparison.notes]
    if len(metrics) > len(shown):
        alerts.append(f"This page shows the first {len(shown)} of {len(metrics):,} metrics.")
    return Page("Comparison", title, facts, alerts, _cards(comparison, shown[0]) if shown else [], sections)


def _interval(row: Any, of: str = "ci") -> str:
    return "" if pd.isna(row[f"{of}_low"]) else f"{number(row[f'{of}_low'])} to {number(row[f'{of}_high'])}"


def _signed(value: float) -> str:
    return "+" * bool(value > 0) + number(value)


def _cards(comparison: Comparison, metric: str) -> list[Card]:
    """Return each variant at the longest horizon; or, of many, each mechanism's best."""
    settings, names = comparison.settings, list(axes_of(comparison))
    rows = comparison[(comparison["metric"] == metric) & (comparison["horizon"] == settings["horizons"][-1])]
    variants = {
        name: each.iloc[0]
        for name, each in split(rivals_together(rows, names), names).items()
        if each.estimate.notna().any()
    }
    picked = len(variants) > _MOST_CARDS and bool(settings["parameters"])
    lowest = metric == "regret" or (metric == "revenue" and comparison.spends)
    if picked:
        ranked = sorted(variants.items(), key=lambda variant: variant[1]["estimate"], reverse=lowest)
        best = {row["mechanism"]: name for name, row in ranked}
        variants = {name: row for name, row in variants.items() if name in best.values()}
    pick = f", the {'lowest' if lowest else 'highest'} on its grid" * picked
    horizon = f", over {settings['horizons'][-1]:,} rounds" * (len(settings["horizons"]) > 1)
    cards, level = [], f"{100 * settings['confidence']:g}%"
    for name, row in list(variants.items())[:_MOST_CARDS]:
        details = [shorten(metric_title(comparison, metric), 60) + horizon + pick]
        if interval := _interval(row):
            details.append(f"{level}: {interval}")
        if pd.notna(row.get("difference")):
            baseline = shorten(comparison.differences.baseline[0], 50)
            details.append(f"{_signed(row['difference'])} against {baseline}")
            if interval := _interval(row, "difference"):
                details.append(f"{level}: {interval}")
        cards.append(Card(shorten(name or row["mechanism"], 80), number(row["estimate"]), details))
    return cards


def _narrowed(axes: dict[str, list[Any]], most: int) -> tuple[dict[str, list[Any]], str]:
    """Choose few enough variants to tell apart, spread over the grid, and say which they are."""
    kept = {name: len(values) for name, values in axes.items()}
    while math.prod(kept.values()) > most:
        widest = max(kept, key=lambda name: (name != "mechanism" and kept[name] > 1, kept[name]))
        kept[widest] = min(kept[widest] - 1, most)
    where = {
        name: [
            values[-1 - round(at * (len(values) - 1) / max(kept[name] - 1, 1))] for at in range(kept[name])
        ]
        for name, values in axes.items()
        if kept[name] < len(values)
    }
    told = [
        shorten(label(name, values[0]), 60)
        if len(values) == 1
        else f"{len(values)} of {len(axes[name]):,} values of {name}"
        for name, values in where.items()
    ]
    return where, f" Shown for {' and '.join(told)}." if told else ""


def _heading(comparison: Comparison, metric: str) -> str:
    if metric_title(comparison, metric) == metric:
        return shorten(metric, 60)
    return "Spending" if metric == "revenue" and comparison.spends else metric.capitalize()


def _estimates(comparison: Comparison, metrics: list[str]) -> Section:
    section, axes = Section("Estimates"), axes_of(comparison)
    x = default_axis(comparison, list(axes))
    where, part = _narrowed(
        {name: axes[name] for name in axes if name != x}, _MOST_LINES if x else _MOST_POINTS
    )
    for metric in metrics:
        name = _heading(comparison, metric)
        section.plot(
            name, f"The mean over seeds.{part}", plots.estimates, comparison, metric, x=x, where=where
        )
        if len(comparison.differences) and metric != "regret":
            caption = f"Paired by seed, which takes out the noise that rivals share.{part}"
            section.plot(
                f"{name}: differences", caption, plots.differences, comparison, metric, x=x, where=where
            )
    return section


def _over_time(comparison: Comparison) -> Section:
    section, settings, series = Section("Over time"), comparison.settings, comparison.series
    axes = {name: values for name, values in axes_of(comparison).items() if name != "horizon"}
    where, part = _narrowed(axes, _MOST_LINES)
    for name, draw in (("revenue", plots.revenue), ("welfare", plots.welfare)):
        if name in series and series[name].notna().any():
            section.plot(
                _heading(comparison, name),
                f"The mean of all rounds so far.{part}",
                draw,
                comparison,
                where=where,
            )
    if settings["benchmark"] is not None:
        section.plot(
            "Regret",
            f"Against {brief(settings['benchmark'], 60)}.{part}",
            plots.regret,
            comparison,
            where=where,
        )
    return section


def _labelled(
    comparison: Comparison, rows: pd.DataFrame, most: int
) -> tuple[list[str], list[tuple[list[str], Any]]]:
    """Return the headings of the labels that vary, and for the first rows, those labels and the row."""
    axes = axes_of(comparison)
    names = [name for name in axes if name in rows and (len(axes[name]) > 1 or name == "mechanism")]
    labelled = [
        ([f"{row[name]:,}" if name == "horizon" else brief(row[name], 60) for name in names], row)
        for row in rows.head(most).to_dict("records")
    ]
    return [
        {"mechanism": "Mechanism", "horizon": "Rounds"}.get(name, shorten(name, 40)) for name in names
    ], labelled


def _cut(rows: pd.DataFrame, most: int) -> str:
    return f"The first {most} of {len(rows):,} rows. " if len(rows) > most else ""


def _figures(comparison: Comparison, metrics: list[str]) -> Section:
    legend = comparison.legend()
    section = Section(
        "Figures", notes=[shorten(line, 600) for line in legend[: len(legend) - len(comparison.notes)]]
    )
    for metric in metrics:
        rows = comparison[comparison["metric"] == metric]
        headings, labelled = _labelled(comparison, rows, _MOST_ROWS)
        paired = "difference" in rows
        columns = ["Estimate", "Interval", *["Difference", "Its interval"] * paired, "Seeds"]
        columns += ["ε"] * comparison.in_equilibrium
        table = Table(
            [*headings, *columns],
            [],
            {*columns},
            _cut(rows, _MOST_ROWS),
            shorten(metric_title(comparison, metric), 60),
        )
        for labels, row in labelled:
            difference = [_signed(row["difference"]), _interval(row, "difference")] if paired else []
            table.rows.append(
                [*labels, number(row["estimate"]), _interval(row), *difference, f"{row['seeds']:,}"]
                + ([number(row["epsilon"])] if comparison.in_equilibrium else [])
            )
        section.tables.append(table)
    if len(slopes := comparison.slopes):
        headings, labelled = _labelled(comparison, slopes, _MOST_ROWS)
        columns = ["Slope", "Interval", "Fitted over rounds"]
        cells = [
            [*labels, number(row["estimate"]), _interval(row), f"{row['first']:,} to {row['last']:,}"]
            for labels, row in labelled
        ]
        note = (
            _cut(slopes, _MOST_ROWS)
            + "On log axes. A slope of 1 is a steady loss; less means that it shrinks."
        )
        section.tables.append(Table([*headings, *columns], cells, {*columns}, note, "Growth of regret"))
    return section


def _failures(comparison: Comparison) -> Section:
    failures = comparison.failures
    headings, labelled = _labelled(comparison, failures, _MOST_FAILURES)
    rows = [[*labels, str(row["seed"]), shorten(row["error"], 300)] for labels, row in labelled]
    table = Table([*headings, "Seed", "Error"], rows, {"Seed"}, _cut(failures, _MOST_FAILURES))
    return Section("Failures", tables=[table] if rows else [])
