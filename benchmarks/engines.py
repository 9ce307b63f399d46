"""Five truthful bidders in a second-price auction, on both engines."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from baselines import fused_loop, mesa_model, plain_simpy
from scipy import stats
from timing import Row, rates

from gavelsim.agents import AscendingClock, Pacing, Truthful
from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import (
    Bid,
    Bidder,
    BidderHandle,
    Bids,
    Call,
    Facts,
    Item,
    Link,
    Mechanism,
    Outcome,
    Poisson,
    Result,
    Scenario,
    highest,
)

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
    mine = replace(scenario, mechanism=MySecondPrice())
    rounds = 30_000_000
    ours, users, fused, simpy = rates(
        (runner(scenario, "series", "compiled"), rounds),
        (runner(mine, "series", "compiled"), rounds),
        (fused_loop(), rounds),
        SIMPY,
    )
    yield _times("Compiled, series log", ours, simpy, 1_000, "plain SimPy")
    yield _times("Compiled, series log", ours, fused, 0.5, "a hand-fused loop")
    yield _times("A user's own mechanism class", users, ours, 0.9, "the built-in")


def _full_log(scenario: Scenario) -> Iterator[Row]:
    run, rounds = runner(scenario, "full", "compiled"), 4_000_000
    ours, mesa = rates((run, rounds), (mesa_model, 30_000))
    yield _times("Compiled, full log", ours, mesa, 40, "Mesa")
    kept = run(rounds)
    size = sum(file.stat().st_size for file in kept.path.rglob("*")) / rounds
    yield Row("The full log on disk", f"{size:.0f} bytes a round", "130", size <= 130)


class Answerer(Bidder):
    """A user's process, which reads every call and every result."""

    def process(self, me: BidderHandle) -> Any:
        while True:
            message = yield me.receive(Call, Result)
            if isinstance(message, Call):
                me.send(message.sender, Bid(message.round, message.value))


class ListKeeper(Bidder):
    """A bidder that cannot be compiled."""

    def start(self, facts: Facts, index: int) -> None:
        self.recent: list[float] = []

    def bid(self, item: Item, value: float) -> float:
        self.recent.append(value)
        if len(self.recent) > 100:
            self.recent.pop(0)
        return value


def _networks(scenario: Scenario) -> Iterator[Row]:
    random = replace(scenario, network=Link(stats.expon(scale=0.1)), deadline=0.5)
    link, pacers = Link(stats.lognorm(0.5, scale=0.04), loss=0.01), [Pacing(1_000, 10_000)] * 5
    exchange = replace(scenario, bidders=pacers, arrivals=Poisson(50), network=link, deadline=0.12)
    compiled, overlapping, clock, simpy = rates(
        (runner(random, "series", "compiled"), 3_000_000),
        (runner(exchange, "series", "compiled"), 1_000_000),
        (runner(replace(scenario, mechanism=AscendingClock(0.02)), "series", "compiled"), 500_000),
        SIMPY,
    )
    yield _times("Compiled, random latency and a deadline", compiled, simpy, 200, "plain SimPy")
    yield _times(
        "Compiled, overlapping auctions among pacing bidders", overlapping, simpy, 100, "plain SimPy"
    )
    yield _times("Compiled, an ascending clock with ticks of 0.02", clock, simpy, 30, "plain SimPy")


def _python(scenario: Scenario) -> Iterator[Row]:
    random = replace(scenario, network=Link(stats.expon(scale=0.1)), deadline=0.5)
    one, among_many = (replace(scenario, bidders=[ListKeeper(), *[Truthful()] * n]) for n in (4, 49))
    *measured, crowded, simpy = rates(
        (runner(random, "full", "messages"), 20_000),
        (runner(replace(random, bidders=[Answerer()] * 5), "full", "messages"), 20_000),
        (runner(scenario, "full", "auto"), 20_000),
        (runner(random, "full", "auto"), 20_000),
        (runner(one, "series", "eager"), 300_000),
        (runner(among_many, "series", "eager"), 300_000),
        SIMPY,
    )
    works = {
        "Processes, random latency, full log": 1,
        "The same, with a user's process for every bidder": 1,
        "Too short to compile, full log": 2.5,
        "The same, with random latency": 1.5,
        "One bidder keeps a Python list, series log": 10,
    }
    for (work, target), ours in zip(works.items(), measured, strict=True):
        yield _times(work, ours, simpy, target, "plain SimPy")
    slower = measured[-1] / crowded
    yield Row("The same, with 45 more compiled rivals", f"{slower:.2f}× the time", "1.5×", slower <= 1.5)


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
    for part in (_series, _full_log, _networks, _python, _checkpoints):
        yield from part(scenario)
