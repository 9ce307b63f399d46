"""Markets with two sides, with truthful uniform traders and running totals."""

from collections.abc import Iterator

from baselines import plain_simpy
from engines import runner
from scipy import stats
from timing import Row, rates

from gavelsim.agents import CallMarket, Truthful
from gavelsim.markets import TwoSidedValues
from gavelsim.simulator import Scenario


def measure() -> Iterator[Row]:
    market = TwoSidedValues(stats.uniform(), stats.uniform())
    for traders, target in (3, 100), (5, 100), (50, 0):
        run = runner(Scenario(market, CallMarket(), [Truthful()] * 2 * traders), "series", "compiled")
        ours, simpy = rates((run, 10_000_000 // traders), (plain_simpy, 5_000))
        yield Row(
            f"A call market, {traders} traders a side",
            f"{ours / simpy:.0f}× plain SimPy",
            f"{target}×" if target else "",
            ours >= target * simpy,
            f"{ours:,.0f} against {simpy:,.0f} rounds a second; the SimPy model has five bidders in all",
        )
