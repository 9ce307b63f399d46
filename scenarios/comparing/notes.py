"""What a reader of a comparison must be told."""

import pandas as pd

from .plan import COLUMNS, Plan

_ROUNDING = 1e-14


def alarms(plan: Plan, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return the notes that also deserve a warning."""
    notes, failures, cells = [], tables["failures"], tables["cells"]
    if len(plan.seeds) == 1:
        notes.append("One seed gives no interval: intervals come from independent replicates.")
    if len(failures):
        first = failures.iloc[0]
        where = ", ".join(f"{key}={label}" for key, label in first.drop(["error", "traceback"]).items())
        notes.append(
            f"{len(failures):,} of {len(plan.cells):,} cells failed. The figures leave them out, which "
            f"may bias them; see the failures table. The first ({where}): {first['error']}"
        )
    if missing := [name for name in plan.metrics if name not in cells]:
        known = ", ".join(cells.columns[cells.columns.get_loc("seed") + 1 :])
        notes.append(f"No run has a figure named {', '.join(missing)}; they have {known}.")
    return notes


def remarks(plan: Plan, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return the notes that explain an odd-looking figure."""
    notes, estimates, slopes = [], tables["estimates"], tables["slopes"]
    last_values = [name for name in plan.metrics if name in tables["series"] and name not in COLUMNS]
    if last_values:
        notes.append(f"Logged attributes are as they stand after the last round: {', '.join(last_values)}.")
    constant = estimates["std_error"] <= _ROUNDING * estimates["estimate"].abs()
    if names := ", ".join(estimates["metric"][constant & (estimates["metric"] != "regret")].unique()):
        notes.append(
            f"In some rows every seed gave the same {names}, so the interval has no width: either nothing "
            "random bears on it, or an event that does is too rare for these runs."
        )
    if (slopes["estimate"].isna() | (slopes["ci_low"].isna() & (slopes["seeds"] > 1))).any():
        notes.append("A slope or its interval is missing where mean regret is not clearly above zero.")
    return notes
