"""What a reader of a comparison must be told."""

from typing import Any

import numpy as np
import pandas as pd

from .estimates import Estimates
from .plan import COLUMNS

_ROUNDING = 1e-14
_VARIANTS_NAMED = 3


def alarms(estimates: Estimates, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return the notes that also deserve a warning."""
    notes, plan, failures = [], estimates.tables.plan, tables["failures"]
    outcome = (
        "As asked, the estimates are from the other seeds, which may bias them."
        if estimates.question.survivors
        else "Estimates that need them are withheld, since the other seeds may be a biased sample; "
        "survivors=True (--survivors) gives them anyway."
    )
    if len(plan.seeds) == 1:
        notes.append("One seed gives no interval: intervals come from independent replicates.")
    if len(failures):
        first = failures.iloc[0]
        where = ", ".join(f"{key}={label}" for key, label in first.drop(["error", "traceback"]).items())
        notes.append(
            f"{len(failures):,} of {len(plan.cells):,} cells failed; see the failures table. {outcome} "
            f"The first ({where}): {first['error']}"
        )
    if (partial := _lacking(estimates)[0]).any():
        notes.append(f"Some runs gave no finite figure for {_named(estimates, partial)}. {outcome}")
    return notes


def remarks(estimates: Estimates, tables: dict[str, pd.DataFrame]) -> list[str]:
    """Return the notes that explain an odd-looking figure."""
    notes, means, slopes = [], tables["estimates"], tables["slopes"]
    if (absent := _lacking(estimates)[1]).any():
        notes.append(f"No run gave a finite figure for {_named(estimates, absent)}.")
    heavy = {"": estimates.heavy, "the difference in ": estimates.heavy_differences}
    if named := [what + _named(estimates, where) for what, where in heavy.items() if where.any()]:
        notes.append(
            f"There is no interval for {', nor for '.join(named)}: a few rounds outweigh the rest, as under "
            "a heavy tail. The true mean may be far from the estimate, or infinite."
        )
    last_values = [
        name
        for name in estimates.tables.metrics
        if name in tables["series"] and name not in COLUMNS and not name.startswith("utility_")
    ]
    if last_values:
        notes.append(f"Logged attributes are as they stand after the last round: {', '.join(last_values)}.")
    if {"volume", "seller_price"}.intersection(last_values):
        notes[-1] += " The metrics mean_volume and mean_price cover the whole run."
    constant = means["std_error"] <= _ROUNDING * means["estimate"].abs()
    if names := ", ".join(means["metric"][constant & (means["metric"] != "regret")].unique()):
        notes.append(
            f"In some rows every seed gave the same {names}, so the interval has no width: either nothing "
            "random bears on it, or an event that does is too rare for these runs."
        )
    if slopes["ci_low"].isna().any():
        notes.append("A slope is missing where mean regret is not clearly above zero, or has no interval.")
    return notes


def _lacking(estimates: Estimates) -> tuple[Any, Any]:
    """Return, by variant and metric, whether some finished runs have no figure; and whether all have none."""
    tables = estimates.tables
    failed = tables.failed.reshape(tables.shape)
    finished = np.repeat(~failed[:, :, None], len(tables.metrics), axis=2)
    if estimates.question.rivals:
        finished[:, :, tables.metrics.index("regret")] &= ~failed[estimates.question.rivals]
    known = ~np.isnan(estimates.replicates)
    lacks, has = (finished & ~known).any(axis=(1, 3)), known.any(axis=(1, 3))
    return lacks & has, lacks & ~has


def _named(estimates: Estimates, marked: Any) -> str:
    """Name the metrics, and the variants if they are not all, that are marked in a table of the two."""
    tables = estimates.tables
    metrics = ", ".join(name for name, each in zip(tables.metrics, marked.T, strict=True) if each.any())
    variants = [tables.plan.variants[at].labels for at in np.flatnonzero(marked.any(axis=1))]
    if marked.sum() < len(variants) * marked.any(axis=0).sum():
        metrics += " in some rows"
    return metrics if len(variants) == len(marked) else f"{metrics} ({listed(variants)})"


def listed(variants: list[dict[str, Any]]) -> str:
    """Name the first few variants, given their labels."""
    names = [
        " ".join(str(label) if key == "mechanism" else f"{key}={label}" for key, label in labels.items())
        for labels in variants[:_VARIANTS_NAMED]
    ]
    more = len(variants) - _VARIANTS_NAMED
    return "; ".join(names) + f"; and {more:,} more" * (more > 0)
