"""Turn the running totals of the table `accounts` into what happened in each day, hour and budget period."""

import sys
from functools import cached_property

import numpy as np
import pandas as pd

from gavelsim.simulator import InputError, Run

HOURS = 24
COUNTS = ("impressions", "clicks", "expected_conversions", "conversions")
_LEVELS = ("budget", "granted", "multiplier", "target_roas", "target_cpa")

# A statement covers the rounds before its time. One at the end of a run has its last round's time instead.
_STAMPS = """
select rounds, time, lag(rounds, 1, 0) over (order by rounds) as first_round, is_end,
       if(is_end, floor(time / {hour}), ceil(time / {hour} - 1e-9) - 1)::bigint as slot
from (select rounds, any_value(time) as time from {accounts} group by rounds)
left join (select distinct rounds, time, true as is_end from series) using (rounds, time)
"""

# A budget renews when its bidder is next asked to bid, and is then granted for every period since. Those that
# passed without a request have `lapsed`.
_STRETCHES = """
with stated as (select bidder, rounds, {columns} from {accounts}),
steps as (
    select bidder, rounds, first_round, slot, slot // {gap} as turn, {levels}, {steps},
           granted - lag(granted, 1, 0) over earlier as grant,
           coalesce(budget - lag(budget) over earlier, 0) as raised
    from stated join ({stamps}) using (rounds) window earlier as (partition by bidder order by rounds)),
numbered as (
    select *, least(value / target_roas, expected_conversions * target_cpa) as allowed,
           "grant" - raised > 1e-9 * granted as renewed, count(*) filter (renewed) over so_far as period,
           turn - coalesce(max(turn) filter (requests > 0) over before, -1) as turns,
           ceil(greatest("grant" / greatest(turns, 1), spend) / budget - 1e-9) as periods_met,
           if(renewed, least("grant", budget * periods_met), "grant") as given,
           if(raised = 0, "grant" - given, 0) as lapsed
    from steps window so_far as (partition by bidder order by rounds),
                      before as (so_far rows between unbounded preceding and 1 preceding)),
pooled as (
    select *, coalesce(allowed, value) as willing, sum(willing) over whole as period_willing,
           sum(spend) over whole as period_spend, min(raised) over whole < 0 as was_cut,
           greatest(sum(given) over whole, if(was_cut, period_spend, null)) as period_budget,
           sum(spend) over (partition by bidder, period order by rounds) as used
    from numbered window whole as (partition by bidder, period))
select bidder, slot // {slots} as slot, period, {sums}, sum(allowed) as allowed,
       sum(spend) filter (allowed is not null) as targeted_spend, sum(lapsed) as lapsed,
       sum(willing * if(period_willing > period_budget, period_budget / period_willing, 1)) as liquid_welfare,
       sum(multiplier * requests) as weighted_multiplier,
       arg_max(target_roas, rounds) as target_roas, arg_max(target_cpa, rounds) as target_cpa,
       any_value(period_budget) as budget, any_value(period_spend) as period_spend, max(used) as used,
       min(first_round) as first_round, max(rounds) as stop
from pooled group by all order by slot, bidder, period
"""


class Statements:
    """A run's statements. A run without any has its totals stand for one, at the end.

    Attributes:
        stated: The figures that they hold.
        stamps: For each, the rounds that it covers, and its `day` and `hour`.
        day: How long a day lasts, or None if they cannot be told apart by day.
    """

    def __init__(self, run: Run) -> None:
        if run.trade.pays_bidders:
            raise InputError("this run's bidders are paid, so it has no advertisers' spend to tell of")
        if run.summary.welfare is None:
            raise InputError("this run's log holds bids, not values, so it has no ROAS or liquid welfare")
        self.run, self.day = run, run.manifest.get("day")
        self._accounts = "accounts"
        if "accounts" not in run.tables:
            self._accounts = (
                "(select bidder, payment, utility + payment as worth, rounds, time from bidders, "
                "(select rounds, time from series order by rounds desc limit 1))"
            )
        self.stated = set(run.sql(f"from {self._accounts} limit 0"))
        self._stamps = _STAMPS.format(accounts=self._accounts, hour=float(self.day or 1e300) / HOURS)
        stamps = run.sql(f"{self._stamps} order by rounds")
        self._regular = stamps.time[stamps.is_end.isna()].to_numpy()
        if self.day and not len(self._regular) and len(stamps) and stamps.slot.max() >= HOURS:
            self.day = None
        self._first_day = int(stamps.slot.min()) // HOURS if len(stamps) else 0
        self.stamps = self._dated(stamps, 1)

    @property
    def hourly(self) -> bool:
        """Whether there is a statement for each hour."""
        gaps = np.diff(self._regular, prepend=0.0)
        return bool(self.day and gaps.min(initial=np.inf) <= self.day / HOURS * (1 + 1e-9))

    @cached_property
    def partial_day(self) -> int | None:
        """The last day, if the run stops before that day's last hour."""
        if not self.day or self.stamps.empty:
            return None
        last = self.stamps.iloc[-1]
        return int(last.day) if last.hour < HOURS - 1 else None

    @cached_property
    def daily(self) -> pd.DataFrame:
        """A row for each bidder, day and budget period."""
        return self.stretches(HOURS)

    def stretches(self, hours: int) -> pd.DataFrame:
        """Return a row for each bidder, stretch of some hours, and budget period.

        `allowed` is the most that the targets let a bidder pay for what it won. `budget` is its period's, and
        `used` is what it has spent of that by the end of the row. `lapsed` is the budget of the periods just
        before, which brought it no request.
        """
        sources = {
            "spend": "payment",
            "value": "value" if "expected_conversions" in self.stated else "worth",
            "requests": "requests" if "requests" in self.stated else "rounds",
        }
        totals = [*sources, *COUNTS]
        known = {
            name: source if source in self.stated else "null"
            for name, source in (sources | {name: name for name in (*COUNTS, *_LEVELS)}).items()
        }
        query = _STRETCHES.format(
            columns=", ".join(f"{source}::double as {name}" for name, source in known.items()),
            levels=", ".join(_LEVELS),
            steps=", ".join(f"{name} - lag({name}, 1, 0) over earlier as {name}" for name in totals),
            sums=", ".join(f"sum({name}) as {name}" for name in totals),
            accounts=self._accounts,
            stamps=self._stamps,
            slots=hours,
            gap=1 if self.hourly else HOURS if self.day else sys.maxsize,
        )
        return self._dated(self.run.sql(query), hours)

    def _dated(self, rows: pd.DataFrame, hours: int) -> pd.DataFrame:
        day, hour = np.divmod(rows.pop("slot") * hours, HOURS)
        return rows.assign(day=(day - self._first_day) * bool(self.day), hour=hour)
