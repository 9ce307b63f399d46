"""The columns of the advertisers' tables, and how the results are put in words."""

import math
from typing import TYPE_CHECKING, Any

import pandas as pd

from gavelsim.simulator.log.summary import amount
from gavelsim.simulator.model.text import printable

if TYPE_CHECKING:
    from .results import AdResults

_TARGETS = ("target_roas", "target_cpa")
COLUMNS: dict[str, tuple[str, ...]] = {
    "spend": (), "value": (), "roas": (), "target_roas": ("target_roas",),
    "cpa": ("expected_conversions",), "target_cpa": ("target_cpa",), "target": _TARGETS, "missed": _TARGETS,
    "budget": ("budget",), "budget_used": ("budget",), "multiplier": ("weighted_multiplier",),
    "liquid_welfare": (), "impressions": ("impressions",), "clicks": ("clicks",),
    "expected_conversions": ("expected_conversions",), "conversions": ("conversions",),
    "realised_roas": ("conversions",), "realised_cpa": ("conversions",),
    "first_round": (), "rounds": (), "partial": (),
}  # fmt: skip
"""Each column in order, with the figures of which a run must state one to have it."""

BRIEF = (
    "spend",
    "value",
    "roas",
    "target_roas",
    "cpa",
    "target_cpa",
    "target",
    "missed",
    "budget_used",
    "multiplier",
)
"""The columns that fit on a screen."""

_ROWS_SHOWN, _NAMES_SHOWN, _NAME_WIDTH = 10, 5, 30
_LATE_START = 0.25


def span(results: "AdResults") -> str:
    """Say which days the totals cover."""
    days = results.days
    if not results.statements.day:
        return "the whole run"
    if len(days) > 1:
        return f"days {days[0]:,} to {days[-1]:,}"
    return f"{'part of ' * (results.statements.partial_day in days)}day {days[0]:,}"


def verdict(results: "AdResults") -> str:
    """Say who missed a target, or nothing if nobody has one."""
    table = results.by("advertiser")
    if "target" not in table or not table.target.count():
        return ""
    judged, missed = table.target.count(), worst_first(results.missed)
    if missed.empty:
        return (
            f"Targets met within {results.tolerance * 100:g}% over {span(results)}: {judged:,} of {judged:,}."
        )
    told = [f"{_name(row.advertiser)} ({_shortfall(row)})" for _, row in missed[:_NAMES_SHOWN].iterrows()]
    more = f", and {len(missed) - len(told):,} more" * (len(missed) > len(told))
    return (
        f"{len(missed):,} of {judged:,} missed their target by over {results.tolerance * 100:g}% "
        f"in {span(results)}: {', '.join(told)}{more}."
    )


def notes(results: "AdResults") -> list[str]:
    """Return what a reader of the figures must be told."""
    statements, told = results.statements, []
    if not results.run.summary.finished:
        told.append(f"The run is unfinished: its statements cover {statements.stamps.rounds.max():,} rounds.")
    if statements.day and 0 in results.days and len(results.days) > 1:
        start = results.run.sql("select min(time) as time from series").time[0] / statements.day
        if start % 1 >= _LATE_START:
            told.append(f"The first request comes at {_clock(start)}, yet day 0 counts as a whole day.")
    if (partial := statements.partial_day) is not None:
        stops = f"The run stops at {_clock(statements.stamps.time.max() / statements.day)} on day {partial:,}"
        if partial in results.days:
            told.append(f"{stops}, so part of a day's spend stands against the whole day's budget.")
        else:
            told.append(f"{stops}, which the totals leave out.")
    budgeted = statements.daily.query("requests > 0 and budget > 0")
    if budgeted.duplicated(["bidder", "period"]).any():
        told.append(
            "Some budget periods run past midnight. Each budget counts whole, in liquid welfare too, even if "
            "the run stops within its period."
        )
    if (budgeted.period_spend > budgeted.budget * 1.0005).any():
        told.append(
            "Some spend falls between statements into the next budget period, so budget used can pass 100%."
        )
    if "expected_conversions" in statements.stated:
        told.append("Value, ROAS, CPA and targets count expected conversions, at the true chances.")
    return told


def described(results: "AdResults") -> str:
    """Return the totals, the advertisers most worth a look, and the notes."""
    totals, table = results.totals, worst_first(results.by("advertiser"))
    figures = [
        f"{name.replace('_', ' ')} {amount(totals[name])}" for name in ("spend", "value", "liquid_welfare")
    ]
    if pd.notna(totals.get("budget_used")):
        figures.append(f"budgets {totals.budget_used:.1%} used")
    lines = [f"Advertisers over {span(results)}: {', '.join(figures)}", as_text(table[:_ROWS_SHOWN])]
    if len(table) > _ROWS_SHOWN:
        lines.append(f"… and {len(table) - _ROWS_SHOWN:,} more")
    return "\n".join(filter(None, [*lines, verdict(results), *notes(results)]))


def worst_first(table: pd.DataFrame) -> pd.DataFrame:
    """Order advertisers: those who missed a target, the furthest off first, and then by spend."""
    missed = table.get("target", "") == "missed"
    order = pd.DataFrame(
        {"reached": reached(table).fillna(0.0).where(missed & table.spend.notna()), "spend": -table.spend}
    )
    return table.loc[order.sort_values(["reached", "spend"], kind="stable").index]


def reached(table: pd.DataFrame) -> pd.Series:
    """Return each ROAS as a share of the stricter target."""
    each = table.reindex(columns=["roas", "cpa", *_TARGETS])
    return pd.concat([each.roas / each.target_roas, each.target_cpa / each.cpa], axis=1).min(axis=1)


def as_text(table: pd.DataFrame) -> str:
    """Lay out a table's keys and its brief columns."""
    columns = []
    for name in (each for each in table if each in BRIEF or each not in COLUMNS or each == "partial"):
        cells = [name, *(_name(each) if name == "advertiser" else cell(name, each) for each in table[name])]
        width = max(map(len, cells))
        columns.append([each.ljust(width) if name == "advertiser" else each.rjust(width) for each in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def cell(column: str, figure: Any) -> str:
    """Write one figure of a table."""
    if column == "partial":
        return "yes" if figure else ""
    if pd.isna(figure):
        return "–"
    if isinstance(figure, str):
        return figure
    if column in ("day", "hour", "missed", "conversions", "rounds"):
        return f"{figure:,.0f}"
    if column == "budget_used":
        return f"{figure:.1%}"
    if column.endswith("roas") or column == "multiplier":
        return f"{figure:#.3g}".removesuffix(".") if figure < 1000 else f"{figure:,.0f}"
    return f"{figure:,.2f}" if abs(figure) >= 1 or not figure else f"{figure:#.3g}"


def _clock(days: float) -> str:
    minutes = int(days % 1 * 24 * 60 + 1e-6)
    return f"{minutes // 60:02}:{minutes % 60:02}"


def _name(name: str) -> str:
    shown = printable(name)
    return (
        shown if len(shown) <= _NAME_WIDTH else f"{shown[: _NAME_WIDTH // 2]}…{shown[1 - _NAME_WIDTH // 2 :]}"
    )


def _shortfall(row: pd.Series) -> str:
    if not row.spend:
        return "won nothing"
    by_roas = row.roas / row.get("target_roas", math.nan)
    by_cpa = row.get("target_cpa", math.nan) / row.get("cpa", math.nan)
    name = "cpa" if math.isnan(by_roas) or by_cpa < by_roas else "roas"
    return f"{name.upper()} {cell(name, row[name])} against {cell(name, row[f'target_{name}'])}"
