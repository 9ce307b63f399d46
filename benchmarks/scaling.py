"""How cost grows with bidders and rounds."""

import functools
import time
from collections.abc import Iterator

import numpy as np
from scipy import stats
from timing import Row, in_new_process, rates, seconds

from gavelsim.agents import Pacing, SecondPrice, Shading, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Bidder, Item, Result, Scenario

_AUCTION = "from gavelsim.scenarios.catalog import load_scenario; load_scenario('second-price')"


class Spender(Bidder):
    """A user's bidder with a memory, which bids less the more it has lately paid."""

    spent = 0.0

    def bid(self, item: Item, value: float) -> float:
        return value * (1.0 - self.spent)

    def observe(self, item: Item, result: Result) -> None:
        self.spent += 0.01 * (result.payment + 1e-9 - self.spent)


def mixed(bidders: int) -> Scenario:
    """Return an auction among three kinds of bidder, who take turns in the seats."""
    strategies = [
        (Truthful(), Shading(0.5 + index / 2_000), Spender())[index % 3] for index in range(bidders)
    ]
    return Scenario(PrivateValues(stats.uniform()), SecondPrice(), strategies)


def _bidders() -> Iterator[Row]:
    def run(scenario: Scenario, bids: int) -> None:
        scenario.run(bids // len(scenario.bidders), 1, log="series", engine="compiled")

    run(mixed(10), 100)
    few, many = rates(*((functools.partial(run, mixed(n)), 300_000_000) for n in (10, 1_000)), repeats=2)
    note = f"{1e9 / many:.1f} against {1e9 / few:.1f} ns a bid"
    yield Row(
        "1,000 bidders of mixed kinds", f"{few / many:.2f}× the cost of 10", "1.5×", few / many <= 1.5, note
    )
    code = "from scaling import mixed; run = mixed({}).run(1, 1, None, 'series', 'compiled')"
    code += "; print(run.summary.compile_seconds)"
    few, many = (min(float(in_new_process(code.format(n))[2]) for _ in range(2)) for n in (10, 1_000))
    note = f"{many:.1f} against {few:.1f} s"
    yield Row(
        "Compiling for 1,000 bidders", f"{many / few:.2f}× the time for 10", "1.1×", many / few <= 1.1, note
    )


def pacers(population: int, rounds: int) -> Scenario:
    """Return auctions among 20 of some pacing bidders, whose budgets bind over a run."""
    market = PrivateValues(stats.uniform(), participants=20 if population > 20 else None)
    budgets = np.random.default_rng(1).uniform(0.2, 0.8, population) * rounds / population
    return Scenario(market, SecondPrice(), [Pacing(budget, rounds) for budget in budgets.tolist()])


def _population() -> Iterator[Row]:
    rounds, costs = 5_000_000, {}
    for population in (20, 300):
        pacers(population, 100).run(100, 1, log="series", engine="compiled")
    for population in (20, 100_000) * 2:
        scenario, started = pacers(population, rounds), time.perf_counter()
        simulation = scenario.start(rounds, 1, log="series", engine="compiled")
        setting_up = time.perf_counter() - started
        cost = seconds(simulation.finish) / (20 * rounds)
        costs[population] = min(cost, costs.get(population, cost))
    few, many = costs.values()
    note = (
        f"{1e9 * many:.1f} against {1e9 * few:.1f} ns a bid, after {setting_up:.0f} s to set the bidders up"
    )
    work = "100,000 pacing bidders, 20 in each round"
    yield Row(work, f"{many / few:.2f}× the cost of 20", "3×", many / few <= 3, note)
    code = "from scaling import pacers; pacers(100_000, 10**6).run(10**6, 1, None, 'series')"
    peak = in_new_process(code)[1]
    yield Row("The same: peak memory", f"{peak:,.0f} MB", "under 1 GB", peak < 1_000)


def _memory() -> Iterator[Row]:
    for log, engine, rounds in (
        ("'full'", "compiled", 2_000_000),
        ("'series'", "compiled", 10_000_000),
        ("range(0, 2_000_000)", "compiled", 4_000_000),
        ("'series'", "messages", 50_000),
    ):
        short, long = (
            in_new_process(f"{_AUCTION}.run({n}, 1, None, {log}, '{engine}')")[1]
            for n in (rounds, 10 * rounds)
        )
        note = f"{short:.0f} MB at {rounds:,} rounds, then {long:.0f} MB"
        work = f"Ten times the rounds, `log={log}`, {engine}"
        yield Row(work, f"{long / short - 1:+.1%} memory", "under 10%", long / short < 1.1, note)


def measure() -> Iterator[Row]:
    for part in (_bidders, _population, _memory):
        yield from part()
