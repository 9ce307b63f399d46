"""The section of a run's report on its advertisers."""

import pandas as pd

from .. import plots
from ..advertising import AdResults
from ..advertising.wording import BRIEF, cell, span, worst_first
from ..plots.canvas import shorten
from .page import Section, Table

_MOST_ADVERTISERS, _FIRST_DAYS, _LAST_DAYS = 100, 10, 50
_HEADINGS = {
    "roas": "ROAS",
    "cpa": "CPA",
    "target_roas": "Target ROAS",
    "target_cpa": "Target CPA",
    "missed": "Targets missed",
    "conversions": "Realised conversions",
}
_WORDS = ("advertiser", "target", "partial")


def advertisers_section(results: AdResults) -> Section:
    """Return the plots that apply, and the tables by advertiser and by day."""
    section, table = Section("Advertisers", notes=results.notes), results.by("advertiser")
    if has_days := results.statements.day:
        section.plot(
            "Spend and value",
            "Liquid welfare is what they were willing and able to pay.",
            plots.spending,
            results,
        )
    if "target" in table:
        section.plot("Targets", "A point for each advertiser. Its limits are dashed.", plots.targets, results)
    if has_days and "budget" in table:
        section.plot("Budgets", "The share of the period’s budget spent so far.", plots.budgets, results)
    if has_days and "multiplier" in table:
        section.plot("Multipliers", "Bid ÷ value, before any shading.", plots.multipliers, results)
    note = f"Totals over {span(results)}, in order of spend" + ", after any who missed" * len(
        results.missed[:1]
    )
    if len(table) > _MOST_ADVERTISERS:
        note += f". These are the first {_MOST_ADVERTISERS} of {len(table):,}"
    shown = worst_first(table)[:_MOST_ADVERTISERS]
    section.tables.append(_table("By advertiser", shown, ("advertiser", *BRIEF, "conversions"), f"{note}."))
    if has_days:
        section.tables.append(_by_day(results.by("day")))
    return section


def _by_day(days: pd.DataFrame) -> Table:
    columns = ("day", *BRIEF, "liquid_welfare", "conversions", *["partial"] * bool(days.partial.any()))
    note = "All advertisers together." + " The multiplier is their median." * ("multiplier" in days)
    gap = days.index[_FIRST_DAYS:-_LAST_DAYS]
    table = _table("By day", days.drop(gap), columns, note)
    if len(gap):
        table.rows.insert(_FIRST_DAYS, [])
    return table


def _table(title: str, figures: pd.DataFrame, columns: tuple[str, ...], note: str) -> Table:
    headings = {
        name: _HEADINGS.get(name, name.replace("_", " ").capitalize()) for name in columns if name in figures
    }
    rows = [[shorten(cell(name, row[name]), 30) for name in headings] for row in figures.to_dict("records")]
    numeric = {heading for name, heading in headings.items() if name not in (*_WORDS, "day")}
    flagged = [at for at, verdict in enumerate(figures.get("target", ())) if verdict == "missed"]
    return Table(list(headings.values()), rows, numeric, note, title, flagged)
