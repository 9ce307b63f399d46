"""A billion rounds of each learning scenario, with the series log."""

import json
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from timing import Row, in_new_process

from gavelsim.scenarios.catalog import load_scenario
from gavelsim.simulator import Item, Outcome, Values

ROUNDS = 10**9
_DIGITS, _DIGIT = 4, 2**28


def add_exactly(digits: Any, term: float) -> None:
    """Add a float to a fixed-point number, in base 2²⁸. Integer sums lose nothing above 2⁻¹¹²."""
    size, sign = abs(term), 1 if term > 0 else -1
    for place in range(_DIGITS):
        size *= _DIGIT
        digit = int(size)
        digits[place] += sign * digit
        size -= digit


def run(name: str, rounds: int) -> None:
    """Run a scenario whose market also sums every payment and worth exactly, and print how it went."""
    scenario = load_scenario(name)

    class Audited(type(scenario.market)):  # type: ignore[misc]
        def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
            super().settle(item, values, outcome)
            add_exactly(self.exact[1], values.seller_reward)
            for seat in range(item.seats):
                add_exactly(self.exact[0], outcome.payment[seat])
                add_exactly(self.exact[1], values.worth[seat])

    scenario.market.__class__ = Audited
    scenario.market.exact = np.zeros((2, _DIGITS), np.int64)
    simulation = scenario.start(rounds, 1, engine="compiled")
    summary = simulation.finish().summary
    exact = [
        sum(Fraction(int(d), _DIGIT**p) for p, d in enumerate(row, 1)) for row in simulation.market.exact
    ]
    error = max(
        abs(Fraction(ours) / truth - 1)
        for ours, truth in zip((summary.revenue, summary.welfare), exact, strict=True)
    )
    print(json.dumps([float(error), summary.seconds]))


def measure() -> Iterator[Row]:
    for name in ("commons-learning", "contextual"):
        _, megabytes, printed = in_new_process(f"import billion; billion.run('{name}', {ROUNDS})")
        error, seconds = json.loads(printed)
        note = f"{math.ceil(seconds)} s, with the exact sums alongside"
        yield Row(f"`{name}`: peak memory", f"{megabytes:.0f} MB", "under 1 GB", megabytes < 1_000, note)
        yield Row(f"`{name}`: totals against exact sums", f"{error:.1e} relative", "1e-12", error <= 1e-12)
