"""Random code gives the same answers on both engines, or an error: never another answer."""

import collections
import math
import re
from math import inf, nan

import numpy as np
import pytest
from generated_code import HEADER, Writer
from helpers import assert_same_log, uniform_auction

from gavelsim.simulator import InputError

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# x, y, n, m, and the array a.
INPUTS = np.array(
    [
        [0.7, 1.9, 1, 2, 0.3, 1.2, 0.8],
        [2.5, 0.5, 2, 0, 1.0, 1.0, 1.0],
        [-1.5, 3.0, 0, 1, -2.0, 0.0, 2.0],
        [0.0, -0.5, -1, -3, 0.0, 0.0, 0.5],
        [nan, 1.0, 1, 1, 1.0, nan, 0.5],
        [1.0, nan, 2, 70, nan, 2.0, 2.0],
        [inf, -inf, 0, 2, inf, 1.0, -inf],
        [1e300, 800.0, 2**62, 3, 1e300, -1.0, 1e-300],
        [-3.0, 2.0, -(2**63), -1, 3.0, 2.0, 1.0],
    ]
)

CALLER = """class Caller(Bidder):
    def __init__(self, case, inputs):
        self.case, self.inputs, self.answers, self.done = case, inputs, np.zeros((len(inputs), 7)), 0
    def bid(self, item, value):
        row = self.inputs[item.round]
        x, y, n, m = float(row[0]), float(row[1]), int(row[2]), int(row[3])
        a, c, k = row[4:].copy(), np.ones(3), np.arange(3)
        answer = 0.0
{}
        for place in range(3):
            self.answers[item.round, place], self.answers[item.round, 3 + place] = a[place], k[place]
        self.answers[item.round, 6] = answer
        self.done += 1
        return value
"""
CASE = "        if self.case == {0}: answer = float(f{0}(x, y, n, m, n > 0, a, c, k))"

CANNOT_HOLD = "64 bits|too large|by zero|not real|negative power|no place in an order"


def caller_of(scope, cases):
    """Return a bidder that can call any of the functions that compile, and which those are."""
    while True:
        exec(CALLER.format("\n".join(map(CASE.format, cases))), scope)
        try:
            uniform_auction(bidders=[scope["Caller"](0, INPUTS)]).start(1, 1, engine="compiled")
            return scope["Caller"], cases
        except InputError as reason:
            line = int(re.search(r"engine: .*\(line (\d+)\)", str(reason))[1])
            cases.remove(max(case for case in cases if scope[f"f{case}"].__code__.co_firstlineno <= line))


def outcomes(caller, case, engine):
    """Return the answer to each input, or the error."""
    found = []
    while len(found) < len(INPUTS):
        inputs = INPUTS[len(found) :]
        simulation = uniform_auction(bidders=[caller(case, inputs)]).start(len(inputs), 1, engine=engine)
        assert simulation.engine == ("compiled" if engine == "eager" else "messages")
        bidder, stopped = simulation.bidders[0], []
        try:
            simulation.advance(len(inputs))
        except Exception as error:
            stopped = [error]
        found += [*bidder.answers[: bidder.done], *stopped]
    return found


def differences(seed, count):
    writer, scope = Writer(seed), {"__name__": "generated"}
    sources = [writer.function(f"f{case}") for case in range(count)]
    exec(HEADER + "".join(sources), scope)
    caller, cases = caller_of(scope, list(range(count)))
    tally, found = collections.Counter(compiled=len(cases)), []
    for case in cases:
        both = zip(INPUTS, *(outcomes(caller, case, engine) for engine in ("messages", "eager")), strict=True)
        for row, python, compiled in both:
            if isinstance(compiled, Exception):
                verdict = "errors" if isinstance(python, Exception) else "withheld"
                agree = verdict == "errors" or re.search(CANNOT_HOLD, str(compiled))
            else:
                verdict = "answers"
                agree = not isinstance(python, Exception) and np.allclose(compiled, python, 1e-9, 1e-12, True)
            tally[verdict] += 1
            if not agree:
                found.append(f"{sources[case]}{row.tolist()}: {python!r} in Python, {compiled!r} compiled")
    return found, tally


@pytest.mark.parametrize(
    ("seed", "count"), [(0, 15), *(pytest.param(seed, 60, marks=pytest.mark.slow) for seed in (1, 2, 3))]
)
def test_generated_functions_give_pythons_answer_or_an_error(seed, count):
    found, tally = differences(seed, count)
    assert not found, "\n\n".join(found)
    assert tally["compiled"] >= 0.7 * count
    assert tally["answers"] > tally["errors"] > 0 and tally["withheld"] < 0.1 * tally["answers"]


@pytest.mark.parametrize(("seed", "count"), [(0, 2), pytest.param(1, 10, marks=pytest.mark.slow)])
def test_generated_bidders_keep_the_same_state_on_both_engines(seed, count):
    writer, scope = Writer(seed), {"__name__": "generated"}
    exec(HEADER + "".join(writer.bidder(f"B{number}") for number in range(count)), scope)
    scenario = uniform_auction(bidders=[scope[f"B{number}"]() for number in range(count)])
    python, compiled = (scenario.start(100, seed, engine=engine) for engine in ("messages", "eager"))
    for rounds in (1, 2, 30, 99):
        python.advance(rounds)
        compiled.advance(rounds)
        for first, second in zip(python.bidders, compiled.bidders, strict=True):
            for name in ("count", "level", "last", "seen", "mode", "w", "old", "fresh"):
                assert getattr(second, name, math.pi) == pytest.approx(getattr(first, name, math.pi)), name
            assert (first.w is first.old) == (second.w is second.old)
    assert compiled.engine == "compiled", compiled.reason
    assert_same_log(python.finish(), compiled.finish())
