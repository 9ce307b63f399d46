"""The gallery's `marketplace`: 48 adapting advertisers, three slots and 500,000 requests a day."""

from collections.abc import Iterator

import numpy as np
from baselines import plain_simpy
from timing import Row, in_new_process, rates

from gavelsim.markets import AdMarket
from gavelsim.markets.ads.quantiles import QUANTILES, factors
from gavelsim.scenarios import load_scenario

DAYS, PER_DAY, TICKS = 4, 500_000, 48
_ROWS = 1_024
"""Requests that NumPy takes at once, so that its arrays stay in the processor's cache."""


def vectorised(market: AdMarket, requests: int) -> float:
    """Run the same market in NumPy, with multipliers that move once a tick. Return the revenue.

    It draws from the same tables. It keeps no clock and draws no clicks, and an advertiser may overspend by
    what it buys of one batch.
    """
    table, generator = market.advertisers, np.random.default_rng(1)
    budgets, bidders, exposures = table.budget.to_numpy(), len(table), np.array(market.slots)
    means = market.traffic.requests(table).chances.reshape(24, -1, bidders) * table["value"].to_numpy()
    spread, slots, rows = factors("spread", 0.5), len(exposures), np.arange(_ROWS)
    shares = market.traffic.forecast().repeat(TICKS // 24)
    shares, multipliers, revenue = shares / shares.sum(), np.ones(bidders), 0.0
    holders, top = np.zeros((slots + 1, _ROWS), np.int64), np.zeros((slots + 1, _ROWS))
    for _ in range(requests // PER_DAY):
        spent, gained, carried = np.zeros(bidders), np.zeros(bidders), 0.0
        for tick, share in enumerate(shares):
            hourly, before = means[tick * 24 // TICKS], spent.copy()
            batches, carried = divmod(share * PER_DAY + carried, _ROWS)
            for _ in range(int(batches)):
                bits = generator.bit_generator.random_raw(_ROWS * bidders // 4).view(np.uint16)
                values = spread.take(bits & (QUANTILES - 1)).reshape(_ROWS, bidders)
                values *= hourly.take(generator.integers(len(hourly), size=_ROWS), axis=0)
                bids = values * (multipliers * (spent < budgets))
                # Quicker than a partition or a sort.
                for slot in range(slots + 1):
                    holders[slot] = bids.argmax(axis=1)
                    top[slot], bids[rows, holders[slot]] = bids[rows, holders[slot]], 0.0
                winners, seen = holders[:slots].ravel(), exposures[:, None]
                spent += np.bincount(winners, (seen * top[1:]).ravel(), bidders)
                gained += np.bincount(winners, (seen * values[rows, holders[:slots]]).ravel(), bidders)
            allowed = (budgets - before) * share / shares[tick:].sum()
            room = np.minimum(allowed / (spent - before + 1e-9), (gained + 1e-9) / (spent + 1e-9))
            multipliers *= room.clip(0.5, 2) ** 0.2
        revenue += spent.sum()
    return revenue


def measure() -> Iterator[Row]:
    scenario, revenues = load_scenario("marketplace"), {}

    def ours(requests: int) -> None:
        revenues["ours"] = scenario.run(requests, 1, log="series", engine="compiled").summary.revenue

    def numpys(requests: int) -> None:
        revenues["numpy"] = vectorised(scenario.market, requests)

    ours(1_000)
    rate, simpy, numpy = rates(
        (ours, 3 * DAYS * PER_DAY), (plain_simpy, 10_000), (numpys, DAYS * PER_DAY), repeats=3
    )
    note = f"{rate:,.0f} against {simpy:,.0f} auctions a second, with hourly accounts"
    yield Row("Compiled, series log", f"{rate / simpy:.0f}× plain SimPy", "75×", rate >= 75 * simpy, note)
    a_day = f"{revenues['ours'] / (3 * DAYS):,.0f} and {revenues['numpy'] / DAYS:,.0f}"
    note = f"NumPy clears {numpy:,.0f} a second. A day's revenues are {a_day}"
    yield Row("The same", f"{rate / numpy:.2f}× vectorised NumPy", "", True, note)
    seconds, megabytes, _ = in_new_process(
        "from gavelsim.scenarios import load_scenario\n"
        f"load_scenario('marketplace').run({30 * PER_DAY}, 1, log='series').table('accounts')"
    )
    note = f"{seconds:.0f} s in a new process, compiling included"
    yield Row("A month: peak memory", f"{megabytes:.0f} MB", "under 1 GB", megabytes < 1_000, note)
