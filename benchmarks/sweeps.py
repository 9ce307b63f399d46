"""Sweeps: how they scale over cores, how often they compile, and what each cell costs."""

from collections.abc import Iterator
from functools import partial

import loky
import numpy as np
from scipy import stats
from timing import Row, best_of, seconds

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.comparing import compare, local_cluster
from gavelsim.simulator import Scenario

SCENARIO = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Truthful()] * 5)
LONG_ROUNDS, LONG_CELLS, TINY_CELLS = 20_000_000, 16, 300


def compilations() -> Row:
    """Count the cells that compiled anything, on workers that are new."""
    sweep = compare(
        SCENARIO, parameters={"reserve": np.linspace(0, 0.99, 100)}, rounds=100_000, seeds=2, workers=2
    )
    timings = sweep.timings
    compiled = (timings["compilations"] > 0).groupby(timings["worker"]).sum().tolist()
    return Row(
        "100 reserve prices × 2 seeds, on two workers",
        f"cells that compiled, by worker: {compiled}",
        "once per worker",
        set(compiled) == {1} and set(timings["engine"]) == {"compiled"},
    )


def speed_up() -> Row:
    """Time one sweep in this process and on two workers, all of which have compiled."""
    compare(SCENARIO, rounds=100_000, seeds=2, workers=1)
    sweep = partial(compare, SCENARIO, rounds=LONG_ROUNDS, seeds=LONG_CELLS)
    two, one = (best_of(partial(sweep, workers=workers), repeats=2) for workers in (2, 1))
    return Row(
        f"{LONG_CELLS} cells of {LONG_ROUNDS:,} rounds, two cores against one",
        f"{one / two:.2f}× ({two:.1f} s against {one:.1f} s)",
        "1.7×",
        one / two >= 1.7,
        f"{LONG_CELLS * LONG_ROUNDS / one:,.0f} rounds a second on one core; {loky.cpu_count()} cores here",
    )


def overhead(where: str, cores: int, **place: object) -> Row:
    """Time cells of one round, which are all overhead."""
    sweep = partial(compare, SCENARIO, rounds=1, engine="compiled", **place)
    sweep(seeds=8)
    each = seconds(partial(sweep, seeds=TINY_CELLS)) * cores / TINY_CELLS
    return Row(f"Overhead of a cell, {where}", f"{1000 * each:.1f} ms of a worker's time", "", True)


def measure() -> Iterator[Row]:
    yield compilations()
    yield speed_up()
    yield overhead("in this process", 1, workers=1)
    yield overhead("on two local workers", 2, workers=2)
    with local_cluster(2) as cluster:
        yield overhead("on a Dask cluster of two", 2, cluster=cluster)
