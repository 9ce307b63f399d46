"""Read each arm's totals from a run."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gavelsim.simulator import Floats, InputError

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
    accounts, arms = run.table("accounts"), market["design"]["arms"]
    if accounts.empty:
        raise InputError("the run has no totals by arm, as it stopped before its first statement: resume it")
    bidders = accounts["bidder"].to_numpy().max() + 1

    def last(name: str) -> Floats:
        return np.array([accounts[f"{arm}_{name}"].to_numpy(float)[-bidders:] for arm in arms])

    rounds, payment, worth = last("rounds").astype(int), last("payment"), last("worth")
    others = {"utility": worth - run.trade.sign * payment}
    others |= {name: last(name) for name in ("allocation", *_STATED[market["type"]])}
    if by_bidder:
        columns = {"rounds": rounds, "payment": payment, "worth": worth} | others
        index = pd.MultiIndex.from_product([arms, range(bidders)], names=["arm", "bidder"])
        return pd.DataFrame({name: each.ravel() for name, each in columns.items()}, index)
    sums = {
        name: each.sum(axis=1) for name, each in ({"revenue": payment, "welfare": worth} | others).items()
    }
    sums["welfare"] += last("seller_reward")[:, 0]
    return pd.DataFrame({"rounds": rounds[:, 0]} | sums, pd.Index(arms, name="arm"))
