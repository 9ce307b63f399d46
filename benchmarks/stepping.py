"""Stepping an environment by blocks, beside a plain run."""

import time
from collections.abc import Callable, Iterator

from timing import Row

from gavelsim.scenarios.environment import SeatEnv
from gavelsim.scenarios.gallery import marketplace

PAUSES, REPEATS = 1_000, 7


def least_seconds(*functions: Callable[[], object]) -> list[float]:
    """Return each function's least processor time. They take turns, to share any noise."""

    def seconds(function: Callable[[], object]) -> float:
        started = time.process_time()
        function()
        return time.process_time() - started

    times = [[seconds(function) for function in functions] for _ in range(REPEATS)]
    return [min(column) for column in zip(*times, strict=True)]


def play(env: SeatEnv, action: float) -> None:
    env.reset(seed=1)
    while not any(env.step(action)[2:4]):
        pass


def measure() -> Iterator[Row]:
    scenario, day = marketplace.scenario(), {"duration": "day", "block": "30 minutes"}
    bidder, seller = SeatEnv(scenario, **day), SeatEnv(scenario, seller={"reserve": (0, 0.1)}, **day)
    play(bidder, 1.0)
    rounds = bidder.run.summary.rounds
    plain, by_bidder, by_seller, reset = least_seconds(
        lambda: scenario.run(rounds, seed=1, log="series"),
        lambda: play(bidder, 1.0),
        lambda: play(seller, 0.0),
        lambda: bidder.reset(seed=1),
    )
    for seat, seconds in (("an advertiser's", by_bidder), ("the seller's", by_seller)):
        yield Row(
            f"A day of `marketplace` in 48 blocks, from {seat} seat",
            f"{seconds / plain:.2f}× a plain run",
            "under 1.2×",
            seconds < 1.2 * plain,
            f"{seconds:.2f} s of processor time for {rounds:,} requests, with the reset",
        )
    yield Row("A reset of it", f"{reset * 1e3:.0f} ms", "", True, "As long as a plain run takes to start")

    simulation = scenario.start(10**7, seed=1)

    def pause() -> None:
        for _ in range(PAUSES):
            simulation.advance(simulation.round + 1)
            simulation.bidders[0].budget += 1

    (seconds,) = least_seconds(pause)
    yield Row(
        "Pausing it with `advance`, to change one of its 48 bidders",
        f"{seconds / PAUSES * 1e3:.2f} ms",
        "",
        True,
    )

    env = SeatEnv(scenario, rounds=200, bid_range=(0, 1))
    (seconds,) = least_seconds(lambda: play(env, 0.05))
    yield Row("Stepping it round by round", f"{200 / seconds:,.0f} steps a second", "", True, "On messages")
