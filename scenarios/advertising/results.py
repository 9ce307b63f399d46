"""`ad_results`: tables by advertiser, day and hour, from a run's statements."""

from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd

from gavelsim.simulator import InputError, Run, check_count, check_number, open_run

from . import wording
from .statements import COUNTS, Statements

KEYS = ("advertiser", "day", "hour")
_SUMS = ["spend", "value", "liquid_welfare", "requests", *COUNTS]
_NOT_HOURLY = {"target", "missed", "liquid_welfare", "first_round"}


class AdResults:
    """What a run meant for its advertisers. `ad_results` makes one.

    Attributes:
        days: The days that the totals cover, counted from 0.
        tolerance: How far short of its target a ROAS may fall, as a share, and still count as met.
    """

    def __init__(self, run: Run, skip: int, tolerance: float) -> None:
        self.run, self.statements = run, Statements(run)
        self.tolerance, skip = check_number("tolerance", tolerance, 0, 1), check_count("skip", skip)
        stamps, partial = self.statements.stamps, self.statements.partial_day
        if stamps.empty:
            raise InputError("the run has no statement yet, so there is nothing to tell of its advertisers")
        if skip:
            self._check_days(f"skip={skip}")
        if skip > (last := int(stamps.day.max())):
            raise InputError(f"skip={skip} leaves nothing: the run ends on day {last}, counted from 0")
        self.days = range(skip, last + (partial is None or partial == skip))

    def by(self, *keys: str) -> pd.DataFrame:
        """Return a table with a row for each "advertiser", "day" or "hour", or for each combination.

        Only a table by day has a partial last day, which its column `partial` marks. Targets are not judged
        on it, nor by the hour.
        """
        for key in keys:
            if key not in KEYS or keys.count(key) > 1:
                raise InputError(
                    f"results cannot be told by {key!r}: choose from {', '.join(KEYS)}, each once"
                )
        groups = ["bidder" if key == "advertiser" else key for key in keys]
        times = [key for key in groups if key != "bidder"]
        table = self._for_each_bidder(self._within(self._stretches(times), times), times)
        if "bidder" not in groups:
            table = self._pooled(table, times)
        table = _with_ratios(table).sort_values(groups, ignore_index=True)
        if "bidder" in groups:
            table["advertiser"] = np.array(self.run.summary.names, object)[table.bidder]
        if "day" in groups:
            table["partial"] = table.day == self.statements.partial_day
        absent = self._unknown | (_NOT_HOURLY if "hour" in keys else set())
        return table[[name for name in (*keys, *wording.COLUMNS) if name in table and name not in absent]]

    @cached_property
    def totals(self) -> pd.Series:
        """The figures of all advertisers together."""
        return self.by().drop(columns="first_round").iloc[0].astype(float).rename(None)

    @property
    def daily(self) -> pd.Series:
        """The `spend`, `value` and `liquid_welfare` of a mean whole day, as for a metric of `compare`."""
        self._check_days("a mean day")
        if self.statements.partial_day in self.days:
            raise InputError(f"the run has no whole day from day {self.days.start} on: give it more rounds")
        return self.totals[["spend", "value", "liquid_welfare"]] / len(self.days)

    @cached_property
    def missed(self) -> pd.DataFrame:
        """The rows of the advertisers who missed a target."""
        table = self.by("advertiser")
        return table[table.target == "missed"] if "target" in table else table[:0]

    @property
    def notes(self) -> list[str]:
        """What a reader of the figures must be told."""
        return wording.notes(self)

    def __repr__(self) -> str:
        return wording.described(self)

    def _check_days(self, asked: str) -> None:
        if not self.statements.day:
            raise InputError(f"{asked} needs a market with days, such as AdMarket, and this run's has none")

    def _stretches(self, times: list[str]) -> pd.DataFrame:
        for key in times:
            self._check_days(f"a table by {key}")
        if "hour" not in times:
            return self.statements.daily
        if not self.statements.hourly:
            raise InputError("the run has no hourly statements, as its traffic is thin or brief: ask by day")
        return self.statements.stretches(1)

    def _within(self, rows: pd.DataFrame, times: list[str]) -> pd.DataFrame:
        return rows[(rows.day >= self.days.start) & ((rows.day < self.days.stop) | ("day" in times))]

    @cached_property
    def _unknown(self) -> set[str]:
        """The columns that nothing in this run can fill."""
        known = self.statements.daily.notna().any()
        return {name for name, needs in wording.COLUMNS.items() if needs and not known[list(needs)].any()}

    def _for_each_bidder(self, rows: pd.DataFrame, times: list[str]) -> pd.DataFrame:
        groups = ["bidder", *times]
        grouped = rows.groupby(groups)
        table = grouped[[*_SUMS, "allowed", "targeted_spend", "weighted_multiplier"]].sum(min_count=1)
        table[["target_roas", "target_cpa"]] = grouped[["target_roas", "target_cpa"]].last()
        table["multiplier"] = table.weighted_multiplier / table.requests
        # A bidder renews its budget only when it is asked to bid, so until then an old period lingers.
        periods = rows[rows.requests > 0].groupby([*groups, "period"])[["budget", "used", "lapsed"]].max()
        # Periods without a request count if they fall within the row.
        periods["budget"] += periods.pop("lapsed").where(periods.groupby(groups).cumcount() > 0).fillna(0.0)
        table[["budget", "used"]] = periods.dropna().groupby(groups).sum().reindex(table.index)
        judged = table.allowed.notna() & (table.requests > 0) & (table.budget != 0)
        if "day" in times:
            judged &= table.index.get_level_values("day") < self.days.stop
        met = (table.allowed > 0) & (
            table.allowed >= table.targeted_spend * (1 - self.tolerance) * (1 - 1e-12)
        )
        table["target"] = pd.Series(np.where(met, "met", "missed"), table.index).where(judged)
        return table.reset_index()

    def _pooled(self, table: pd.DataFrame, times: list[str]) -> pd.DataFrame:
        stamps = self._within(self.statements.stamps, times)
        stamps = stamps.assign(rounds=stamps.rounds - stamps.first_round, everyone=0).groupby(
            times or "everyone"
        )
        grouped = table.assign(
            missed=table.target.map({"met": 0, "missed": 1}).astype(float), everyone=0
        ).groupby(times or "everyone")
        pooled = grouped[[*_SUMS, "budget", "used", "missed"]].sum(min_count=1)
        return pooled.assign(
            multiplier=grouped.multiplier.median(),
            first_round=stamps.first_round.min(),
            rounds=stamps.rounds.sum(),
        ).reset_index()


def _with_ratios(table: pd.DataFrame) -> pd.DataFrame:
    if "bidder" in table:
        realised = (table.value / table.expected_conversions).fillna(0.0) * table.conversions
        table = table.assign(realised_roas=realised / table.spend)
    return table.assign(
        roas=table.value / table.spend,
        cpa=table.spend / table.expected_conversions,
        realised_cpa=table.spend / table.conversions,
        budget_used=table.used / table.budget,
    )


def ad_results(run: Run | str | PathLike[str], skip: int = 0, *, tolerance: float = 0.03) -> AdResults:
    """Return a run's spend, value, ROAS, CPA, budget use and multipliers. Any log level will do.

    In an `AdMarket`, `value`, `roas`, `cpa` and the verdict on a target count *expected* conversions, at the
    true chances. A last day that stops before its last hour is left out of the totals, if others remain.

    Args:
        run: A run, or its folder.
        skip: How many days to leave out at the start, while bidders adapt.
        tolerance: How far short of its target a ROAS may fall, as a share, and still count as met.
    """
    if not isinstance(run, Run | str | PathLike):
        raise InputError(f"ad_results needs a run or its folder, and was given a {type(run).__name__}")
    return AdResults(run if isinstance(run, Run) else open_run(run), skip, tolerance)


def results_to_show(run: Run, skip: int) -> AdResults | None:
    """Return a run's results if it has conversions, budgets or targets, or days are to be skipped."""
    if skip:
        return ad_results(run, skip)
    if "accounts" not in run.tables or run.trade.pays_bidders or run.summary.welfare is None:
        return None
    first = run.sql("from accounts limit 1")
    return ad_results(run) if len(first) and {"conversions", "granted", "target_roas"} & set(first) else None


def liquid_welfare(run: Run) -> float:
    """Return the liquid welfare a round, over a run's whole days. `compare` takes this metric by name."""
    totals = ad_results(run).totals
    return float(totals.liquid_welfare / totals.rounds)
