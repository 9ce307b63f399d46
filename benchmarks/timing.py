"""What every benchmark shares."""

import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One measurement, beside its target."""

    work: str
    measured: str
    target: str
    met: bool
    note: str = ""


def seconds(function: Callable[[], object]) -> float:
    """Return the wall time of one call."""
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def best_of(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the least wall time of several calls: noise only ever adds."""
    return min(seconds(function) for _ in range(repeats))
