"""Read a round's supply and demand curves from the log, and find where they cross."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from gavelsim.simulator import Run

from .canvas import NothingToPlot

_DUST = 1e-9


class Crossing(NamedTuple):
    """The most that can be traded without loss, and the range of prices that would clear the market."""

    quantity: float
    low: float
    high: float


@dataclass
class Curves:
    """A round's two curves, and what was traded.

    Attributes:
        demand: The quantity wanted at each price or above it, from the highest price down.
        supply: The quantity on offer at each price or below it, from the lowest up.
        are_values: Whether they are what the traders would truly take, and not their orders.
        paid: The price of a unit, by name: one for both sides, one for each, or none without trade.
    """

    demand: pd.Series
    supply: pd.Series
    are_values: bool
    volume: float
    paid: dict[str, float]

    @property
    def crossing(self) -> Crossing | None:
        """Where they cross, if they do."""
        bids, asks = self.demand.index.to_numpy(), self.supply.index.to_numpy()
        offered = np.r_[0, self.supply][np.searchsorted(asks, bids, "right")]
        if not (quantity := np.minimum(self.demand.to_numpy(), offered).max(initial=0)):
            return None
        # The last step of each curve that trades, and then the first with something left.
        ends = quantity * (1 - _DUST), quantity * (1 + _DUST)
        bid, next_bid = np.r_[bids, -np.inf][np.searchsorted(self.demand, ends)]
        ask, next_ask = np.r_[asks, np.inf][np.searchsorted(self.supply, ends)]
        return Crossing(quantity, max(ask, next_bid), min(bid, next_ask))


def has_two_sides(run: Run) -> bool:
    """Return whether a run's bidders buy from and sell to each other."""
    resells = any(name.endswith("resold") for name in run.manifest["logged"])
    return bool(run.manifest["kind"] == "two-sided" or (run.manifest["kind"] == "permits" and resells))


def trades_continuously(run: Run, round: int) -> bool:
    """Return whether a round that the log keeps in full is a period of a `DoubleAuction`."""
    return "limits" in run.tables and not run.sql("from limits where round = ? limit 1", round).empty


def read_curves(run: Run, round: int) -> Curves:
    """Return the curves of a round that the log keeps in full."""
    are_values = trades_continuously(run, round)
    if not has_two_sides(run) or not (are_values or "steps" in run.tables):
        raise NothingToPlot(f"the market has one side, and so no supply curve: it sells {run.trade.goods}")
    bids = run.sql("from bids where round = ?", round)
    steps = run.sql(f"from {'limits' if are_values else 'steps'} where round = ?", round)
    if not are_values and "status" in bids:
        steps = steps[steps.bidder.isin(bids.bidder[bids.status == "on time"])]
    facts = run.sql("from rounds where round = ?", round).iloc[0]
    if len(run.manifest["sellers"]) > 1:
        prefix = re.sub(r"\W", "_", facts.seller) + "_"
        for name in ("volume", "released"):
            if prefix + name in facts:
                facts[name] = facts[prefix + name]
    if run.manifest["kind"] == "permits" and (issued := facts.supply - facts.get("released", 0)) > 0:
        steps = pd.concat([steps, pd.DataFrame({"price": [facts.reserve], "quantity": -issued})])
    demand = steps[steps.quantity > 0].groupby("price").quantity.sum()[::-1].cumsum()
    supply = -steps[steps.quantity < 0].groupby("price").quantity.sum().cumsum()
    if demand.empty and supply.empty:
        raise NothingToPlot(f"round {round:,} has no orders")
    return Curves(demand, supply, are_values, *_traded(facts, bids, "mean price" if are_values else "price"))


def _traded(facts: pd.Series, bids: pd.DataFrame, name: str) -> tuple[float, dict[str, float]]:
    buyers, sellers = bids[bids.allocation > 0], bids[bids.allocation < 0]
    # A trader on both sides has only its net trade in the table of bids.
    volume = float(facts.get("volume", buyers.allocation.sum()))
    if not volume > 0:
        return 0.0, {}
    if len(buyers) and len(sellers):
        pay, get = (side.payment.sum() / side.allocation.sum() for side in (buyers, sellers))
        if pd.isna(facts.price) or abs(facts.revenue) > _DUST * bids.payment.abs().sum():
            return volume, {name: pay} if math.isclose(pay, get) else {"buyers pay": pay, "sellers get": get}
    return volume, {} if pd.isna(facts.price) else {name: facts.price}
