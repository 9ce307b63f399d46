"""What every benchmark shares."""

import functools
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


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


def rates(*runs: tuple[Callable[[int], object], int], repeats: int = 5) -> list[float]:
    """Return the best rate of each (function of a count, count). They take turns, to share any noise."""
    times = [[seconds(functools.partial(*run)) for run in runs] for _ in range(repeats)]
    return [count / min(column) for (_, count), column in zip(runs, zip(*times, strict=True), strict=True)]


def in_new_process(code: str) -> tuple[float, float, str]:
    """Run Python code by itself. Return its wall seconds, its peak memory in MB, and what it printed."""
    report = "\nprint(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    started = time.perf_counter()
    output = subprocess.check_output(
        [sys.executable, "-c", code + report], text=True, cwd=Path(__file__).parent
    )
    printed, _, kilobytes = output.strip().rpartition("\n")
    return time.perf_counter() - started, int(kilobytes) * 1024 / 1e6, printed
