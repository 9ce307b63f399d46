"""The table of advertisers."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import InputError

from ..files.text import quoted

if TYPE_CHECKING:
    import pandas as pd

NAME = ("advertiser", "name", "advertiser_id", "advertiser_name")
CLICK = ("click", "ctr", "click_rate", "click_chance")
CONVERSION = ("conversion", "cvr", "conversion_rate", "conversion_chance", "pvalue")

# Each column's spellings, its greatest number, and what an empty cell stands for.
_COLUMNS: dict[str, tuple[tuple[str, ...], float, float | None]] = {
    "value": (("value", "conversion_value"), math.inf, math.nan),
    "click": (CLICK, 1.0, None),
    "conversion": (CONVERSION, 1.0, None),
    "reach": (("reach",), 1.0, 1.0),
    "bias": (("bias",), math.inf, 1.0),
    "budget": (("budget", "daily_budget"), math.inf, math.nan),
    "cpa": (("cpa", "target_cpa"), math.inf, math.nan),
    "target_roas": (("target_roas", "roas"), math.inf, math.nan),
}


def read_advertisers(table: Any, **settings: Any) -> "pd.DataFrame":
    """Return a checked table with a row for each advertiser. Columns of other names are left out.

    | Column | Meaning |
    |---|---|
    | `advertiser` | Its name. The only column that is always needed |
    | `value` | What a conversion is worth to it. By default its `cpa` or, in a table with neither, 1 |
    | `click`, `conversion` | For drawn traffic: its mean chance of a click, and of a conversion after one |
    | `category`, `reach` | For drawn traffic: who shares its tastes, and the share of requests it targets |
    | `bias` | What its predicted chances are too high by, as a factor |
    | `budget`, `cpa`, `target_roas` | For `autobidders`. An empty cell sets no limit |

    Args:
        table: A DataFrame, a dict of columns, or a file's path.
        settings: How a file is written, as in `read_bids`: `separator`, `decimal`, `encoding` or `sheet`.
    """
    import pandas as pd

    from ..files.table import Table

    rows = Table(table, "the table of advertisers", NAME[:2], settings)
    if not (named := rows.find(NAME[0]) or rows.find(*NAME)):
        raise InputError(
            f'{rows.name} has no column "advertiser"; its columns are {", ".join(rows.names[:60])}'
        )
    frame = pd.DataFrame({"advertiser": rows.texts(named).to_pylist()})
    for row in np.flatnonzero(frame.advertiser.duplicated())[:1]:
        raise InputError(f"{rows.at(row)}: the advertiser {quoted(frame.advertiser[row])} is listed twice")
    rows.refuse_totals(named)
    if category := rows.find("category"):
        frame["category"] = rows.texts(category, required=False).to_pylist()
    for column, (spellings, high, blank) in _COLUMNS.items():
        if found := rows.find(*spellings):
            frame[column] = pd.Series(rows.numbers(found, 0, high, required=blank is None)).fillna(blank or 0)
    rows.refuse_misspellings(name for name in (*_COLUMNS, "category") if name not in frame)
    for column in {"cpa", "target_roas"}.intersection(frame):
        for row in np.flatnonzero(frame[column] == 0)[:1]:
            raise InputError(f"{rows.at(row)}: {column} is 0: leave the cell empty for no target")
    if "value" not in frame:
        frame["value"] = math.nan if "cpa" in frame else 1.0
    frame["value"] = frame["value"].fillna(frame.get("cpa", math.nan))
    for row in np.flatnonzero(frame["value"].isna())[:1]:
        raise InputError(f"{rows.at(row)}: give a conversion's value, or a cpa to stand for it")
    return frame
