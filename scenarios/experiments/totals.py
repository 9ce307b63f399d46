"""Read each arm's totals from a run."""

from typing import TYPE_CHECKING

import pandas as pd

from gavelsim.simulator import InputError

from .ads import AD_FIGURES, SplitAdMarket
from .market import SplitMarket

if TYPE_CHECKING:
    from gavelsim.simulator import Run

FIGURES = ("revenue", "welfare", "utility", "allocation")

_STATED = {SplitMarket.__name__: (), SplitAdMarket.__name__: AD_FIGURES}


def arm_totals(run: "Run", by_bidder: bool = False) -> pd.DataFrame:
    """Return the totals of the rounds that count, for a run of a `split` at any log level.

    Each arm has a row, with its `rounds`, `revenue`, `welfare`, `utility` and `allocation`. An `AdMarket`
    adds `impressions`, `clicks`, `conversions` and their expected `value`. With `by_bidder`, each arm has a
    row for each bidder, whose revenue is its `payment` and whose welfare is its `worth`.
    """
    market = getattr(run, "manifest", {}).get("scenario", {}).get("market") or {}
    if market.get("type") not in _STATED:
        raise InputError("arm_totals needs the run of a scenario that split made")
    accounts, rows = run.table("accounts"), {}
    if accounts.empty:
        raise InputError("the run has no totals by arm, as it stopped before its first statement: resume it")
    last = accounts[accounts["rounds"] == accounts["rounds"].max()].set_index("bidder")
    for arm in market["design"]["arms"]:
        stated = ("rounds", "payment", "worth", "allocation", *_STATED[market["type"]])
        rows[arm] = own = pd.DataFrame({name: last[f"{arm}_{name}"] for name in stated}, dtype=float)
        own.insert(3, "utility", own["worth"] - run.trade.sign * own["payment"])
        if not by_bidder:
            rows[arm] = sums = own.sum(skipna=False).rename({"payment": "revenue", "worth": "welfare"})
            sums["rounds"] = own["rounds"].iloc[0]
            sums["welfare"] += last[f"{arm}_seller_reward"].iloc[0]
    totals = pd.concat(rows, names=["arm"]) if by_bidder else pd.DataFrame(rows).T.rename_axis("arm")
    return totals.astype({"rounds": int})
