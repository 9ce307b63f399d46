"""Each advertiser's best value in hindsight: a fractional knapsack over the slots on offer."""

from os import PathLike

import numpy as np
import pandas as pd

from gavelsim.simulator import InputError, Run

from .prices import Offers, Prices
from .results import AdResults, ad_results

_BINS_A_FACTOR_OF_E = 500
_BINS = 1 << 20


def best_in_hindsight(run: Run | str | PathLike[str], skip: int = 0) -> pd.DataFrame:
    """Return the most value that each advertiser could have won, had it known its rivals' bids.

    It pays the least that wins each slot, may buy part of a round, and keeps to its budget and its target in
    each budget period. One with no budget keeps to its target each day, and one with neither to a ROAS of 1.
    Its rivals' bids and the floors stay as they were. Values are those that it was told, predicted or not.

    Args:
        run: A run with a full log or a range of rounds, or its folder. Under a range, an advertiser has what
            it did not spend outside the range.
        skip: How many days to leave out at the start. A partial last day is left out as in `ad_results`.

    Returns:
        A row for each advertiser: its `value` and `spend` in those rounds, the `best_value` and `best_spend`,
        and `share`, which is value ÷ best value. A missed target can take that above 1.
    """
    results = ad_results(run, skip)
    rounds, prices = _rounds_kept(results), Prices(results.run)
    periods = _periods(results, rounds)
    starts = (periods.bidder * rounds.stop + periods.first_round.clip(lower=rounds.start)).to_numpy()
    sums, bins = np.zeros((4, len(periods))), _Bins()
    for offers in prices.offers(rounds):
        period = np.searchsorted(starts, offers.bidder.astype(int) * rounds.stop + offers.round, "right") - 1
        sums[:2] += [np.bincount(period, each, len(periods)) for each in (offers.gained, offers.payment)]
        bins.add(period, offers, prices.exposures)
        if periods.stop.between(offers.round.min() + 1, stop := offers.round.max() + 1).any():
            sums[2:] += bins.buy(periods, sums[1], stop)
    sums[2:] += bins.buy(periods, sums[1], np.inf)
    names = results.run.summary.names
    value, spend, best, cost = (np.bincount(periods.bidder, each, len(names)) for each in sums)
    table = pd.DataFrame(
        {"advertiser": names, "value": value, "spend": spend, "best_value": best, "best_spend": cost}
    )
    return table.assign(share=table.value / table.best_value)


def _rounds_kept(results: AdResults) -> range:
    """Return the rounds of the chosen days that the log keeps in full."""
    stamps, log = results.statements.stamps, results.run.manifest["log"]
    stamps = stamps[stamps.day.isin(results.days)]
    first, stop = int(stamps.first_round.min()), int(stamps.rounds.max())
    kept = (first, stop) if log == "full" else (0, 0) if log == "series" else log
    if not (rounds := range(max(first, kept[0]), min(stop, kept[1]))):
        last_day = int(stamps.first_round[stamps.day == stamps.day.max()].min())
        raise InputError(
            f"hindsight needs bids, and the log has none from round {first:,} to {stop:,}: run again with "
            f"the same seed and log=range({last_day}, {stop}) (--log {last_day}:{stop}), or with a full log"
        )
    return rounds


def _periods(results: AdResults, rounds: range) -> pd.DataFrame:
    """Return each bidder's periods that reach into the rounds, in order, with its limits in each."""
    rows = results.statements.daily
    totals = rows.groupby("bidder")[["value", "expected_conversions"]].transform("sum")
    by_cpa = totals.value / totals.expected_conversions / rows.target_cpa
    # One who won nothing gives no sign of what a conversion is worth to it.
    unknown = rows.target_cpa.notna() & by_cpa.isna()
    target = np.fmax(rows.target_roas, by_cpa).fillna(rows.budget.isna().astype(float)).mask(unknown)
    rows = rows.assign(target=target, period=rows.period.where(rows.budget.notna(), rows.day))
    periods = rows.groupby(["bidder", "period"], as_index=False).agg(
        first_round=("first_round", "min"), stop=("stop", "max"), target=("target", "last"),
        budget=("budget", "last"), spend=("spend", "sum"),
    )  # fmt: skip
    periods = periods[(periods.stop > rounds.start) & (periods.first_round < rounds.stop)]
    periods = periods.sort_values(["bidder", "first_round"], ignore_index=True)
    return periods.assign(unspent=(periods.budget - periods.spend).fillna(np.inf))


class _Bins:
    """The cost and value on offer in each period, pooled by their ratio so that memory stays bounded."""

    def __init__(self) -> None:
        self._keys, self._amounts = np.zeros(0, int), np.zeros((2, 0))
        self._new: list[tuple[np.ndarray, np.ndarray]] = []

    def add(self, period: np.ndarray, offers: Offers, exposures: np.ndarray) -> None:
        """Add each step up the slots that is worth taking at some price."""
        costs, live = offers.costs, np.flatnonzero(offers.worth > 0)
        reached, paid = np.zeros((2, len(live)))
        for _ in exposures:
            more = exposures[:, None] - reached
            with np.errstate(divide="ignore", invalid="ignore"):
                rates = np.where(more > 0, (costs[:, live] - paid) / more, np.inf)
            slot, rate = rates.argmin(axis=0), rates.min(axis=0)
            live, slot, rate, reached, paid = (
                each[rate < np.inf] for each in (live, slot, rate, reached, paid)
            )
            ratio = np.log(np.clip(rate / offers.worth[live], 1e-300, 1e300))
            keys = period[live] * _BINS + (ratio * _BINS_A_FACTOR_OF_E + _BINS // 2).astype(int)
            gain = (exposures[slot] - reached) * offers.worth[live]
            self._new.append((keys, np.array([gain, costs[slot, live] - paid])))
            reached, paid = exposures[slot], costs[slot, live]
        if sum(len(keys) for keys, _ in self._new) > len(self._keys):
            self._pool()

    def _pool(self) -> None:
        keys, amounts = (
            np.hstack(each) for each in zip((self._keys, self._amounts), *self._new, strict=True)
        )
        places, self._keys = pd.factorize(keys)
        self._amounts, self._new = np.array([np.bincount(places, each) for each in amounts], float), []

    def buy(self, periods: pd.DataFrame, spent: np.ndarray, before: float) -> np.ndarray:
        """Return the best value and its cost for the periods that end by a round, and forget them."""
        self._pool()
        bought = np.zeros((2, len(periods)))
        done = periods.stop.to_numpy()[self._keys // _BINS] <= before
        order = np.flatnonzero(done)[np.argsort(self._keys[done])]
        numbers, firsts = np.unique(self._keys[order] // _BINS, return_index=True)
        for number, own in zip(numbers, np.split(order, firsts[1:]), strict=False):
            budget = periods.unspent[number] + spent[number]
            bought[:, number] = _fill(self._amounts[:, own], budget, periods.target[number])
        self._keys, self._amounts = self._keys[~done], self._amounts[:, ~done]
        return bought


def _fill(amounts: np.ndarray, budget: float, target: float) -> tuple[float, float]:
    """Buy in order until the budget or the target binds. Return the value and the cost."""
    if np.isnan(target):
        return np.nan, np.nan
    value, cost = np.c_[np.zeros(2), amounts.cumsum(axis=1)]
    reach = len(value) - 1.0
    for slack in (max(budget, 0.0) - cost, value - target * cost):
        for over in np.flatnonzero(slack < 0)[:1]:
            reach = min(reach, over - 1 + slack[over - 1] / (slack[over - 1] - slack[over]))
    steps = np.arange(len(value))
    return float(np.interp(reach, steps, value)), float(np.interp(reach, steps, cost))
