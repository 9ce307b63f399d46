"""Pick rows from a comparison's tables, and name the variants in them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from gavelsim.simulator import InputError

from ..comparing import Comparison
from .canvas import COLOURS, DASHES


def axes_of(comparison: Comparison) -> dict[str, list[Any]]:
    """Return the values of everything that a comparison crosses, but for the seeds."""
    settings = comparison.settings
    names = ["mechanism", *settings["parameters"], "horizon"]
    return {name: comparison[name].drop_duplicates().tolist() for name in names}


def select(comparison: Comparison, table: pd.DataFrame, where: Mapping[str, Any] | None) -> pd.DataFrame:
    """Keep the rows whose labels have a given value, or one of a list of values."""
    axes = axes_of(comparison)
    for name, wanted in (where or {}).items():
        if name not in axes:
            raise InputError(f'where names "{name}", which is not among {", ".join(axes)}')
        wanted = wanted if isinstance(wanted, list | tuple) else [wanted]
        if unknown := [each for each in wanted if each not in axes[name]]:
            known = ", ".join(map(str, axes[name][:20]))
            raise InputError(f"where asks for {name} {unknown[0]!r}: choose from {known}")
        table = table[table[name].isin(wanted)]
    return table


def label(name: str, value: Any) -> str:
    """Write one label of a variant."""
    if name == "horizon":
        return f"{value:,} rounds"
    shown = f"{value:.12g}" if isinstance(value, float) else str(value)
    return shown if name == "mechanism" else f"{name}={shown}"


def split(table: pd.DataFrame, names: list[str]) -> dict[str | None, pd.DataFrame]:
    """Return the rows of each variant, named by the labels that differ. A lone one's name is None."""
    varying = [name for name in names if table[name].nunique(dropna=False) > 1]
    if not varying:
        return {None: table}
    variants: dict[str | None, pd.DataFrame] = {}
    for values, rows in table.groupby(varying, sort=False, dropna=False):
        name = ", ".join(map(label, varying, values))
        variants[f"{name} ({len(variants) + 1})" if name in variants else name] = rows
    return variants


def rivals_together(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Reorder rows so that the mechanisms at each point of the grid are neighbours."""
    point = table.groupby([name for name in names if name != "mechanism"], sort=False, dropna=False).ngroup()
    return table.loc[point.sort_values(kind="stable").index]


def looks(comparison: Comparison, variants: dict[Any, pd.DataFrame]) -> dict[Any, dict[str, str]]:
    """Give each of several mechanisms one colour in every plot, and its variants different dashes.

    Where that cannot tell them all apart, the lines take the colours in turn.
    """
    mechanisms = comparison.settings["mechanisms"]
    own = pd.Series([rows["mechanism"].iloc[0] for rows in variants.values() if len(rows)])
    turns = own.groupby(own).cumcount()
    if not 1 < len(mechanisms) <= len(COLOURS) or own.empty or turns.max() >= len(DASHES):
        return {name: {} for name in variants}
    return {
        name: {"color": COLOURS[mechanisms.index(mechanism)], "linestyle": DASHES[turn]}
        for name, mechanism, turn in zip(variants, own, turns, strict=True)
    }
