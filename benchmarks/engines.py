"""Five truthful bidders in a second-price auction, on both engines."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from baselines import fused_loop, mesa_model, plain_simpy
from scipy import stats
from timing import Row, rates

from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import Bids, Item, Link, Mechanism, Outcome, Scenario, highest

SIMPY = plain_simpy, 5_000


@dataclass
class MySecondPrice(Mechanism):
    """As a user would write it. Users' code is compiled with bounds checks."""

    reserve: float = 0.0

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        winner, best, second = highest(bids, self.random)
        if best >= self.reserve:
            outcome.allocation[winner] = 1.0
            outcome.payment[winner] = max(second, self.reserve)


def runner(scenario: Scenario, log: str, engine: str) -> Callable[[int], Any]:
    """Return a function of the rounds that runs from start to result, already compiled."""
    scenario.run(100, 1, log=log, engine=engine)
    return lambda rounds: scenario.run(rounds, 1, log=log, engine=engine)


def _times(work: str, ours: float, theirs: float, target: float, baseline: str) -> Row:
    ratio = ours / theirs
    measured = f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.3g}×"
    note = f"{ours:,.0f} against {theirs:,.0f} rounds a second"
    return Row(work, f"{measured} {baseline}", f"{target:,}×", ratio >= target, note)


def _series(scenario: Scenario) -> Iterator[Row]:
    compiling = scenario.run(100, 1, log="series", engine="compiled").summary.compile_seconds
    yield Row(
        "Compiling, kept out of every other figure", f"{compiling:.1f} s", "", True, "Once in a process"
    )
    mine = dataclasses.replace(scenario, mechanism=MySecondPrice())
    rounds = 30_000_000
    ours, users, fused, simpy = rates(
        (runner(scenario, "series", "compiled"), rounds),
        (runner(mine, "series", "compiled"), rounds),
        (fused_loop(), rounds),
        SIMPY,
    )
    yield _times("Compiled, series log", ours, simpy, 1_000, "plain SimPy")
    yield _times("Compiled, series log", ours, fused, 0.7, "a hand-fused loop")
    yield _times("A user's own mechanism class", users, ours, 0.9, "the built-in")


def _full_log(scenario: Scenario) -> Iterator[Row]:
    run, rounds = runner(scenario, "full", "compiled"), 4_000_000
    ours, mesa = rates((run, rounds), (mesa_model, 30_000))
    yield _times("Compiled, full log", ours, mesa, 40, "Mesa")
    kept = run(rounds)
    size = sum(file.stat().st_size for file in kept.path.rglob("*")) / rounds
    yield Row("The full log on disk", f"{size:.0f} bytes a round", "130", size <= 130)


def _networks(scenario: Scenario) -> Iterator[Row]:
    fixed = dataclasses.replace(scenario, network=Link(0.05), deadline=0.5)
    random = dataclasses.replace(scenario, network=Link(stats.expon(scale=0.1)), deadline=0.5)
    compiled, instant, slow, jittery, simpy = rates(
        (runner(random, "series", "compiled"), 3_000_000),
        *((runner(each, "full", "messages"), 20_000) for each in (scenario, fixed, random)),
        SIMPY,
    )
    yield _times("Compiled, random latency and a deadline", compiled, simpy, 200, "plain SimPy")
    yield _times("Messages, full log", instant, simpy, 2.5, "plain SimPy")
    yield _times("Messages, full log, fixed latency", slow, simpy, 1.5, "plain SimPy")
    yield _times("Messages, full log, random latency", jittery, simpy, 1.5, "plain SimPy")


def _checkpoints(scenario: Scenario) -> Iterator[Row]:
    def stored(checkpoints: bool) -> Callable[[int], Any]:
        def run(rounds: int) -> None:
            with tempfile.TemporaryDirectory() as folder:
                scenario.run(rounds, 1, folder if checkpoints else None, "series")

        return run

    saved, unsaved = rates((stored(True), 100_000_000), (stored(False), 100_000_000), repeats=3)
    cost = unsaved / saved - 1
    yield Row(
        "Checkpoints", f"{cost:+.1%} time", "under 5%", cost < 0.05, "10⁸ rounds with `out`, and without"
    )


def measure() -> Iterator[Row]:
    scenario = load_scenario("second-price")
    for part in (_series, _full_log, _networks, _checkpoints):
        yield from part(scenario)
