"""Write small random functions and bidders, from a seed."""

import random

# Each letter in braces is another expression: a float, an int, a bool, or in capitals an array of them.
FORMS = {
    "f": """{f} + {f}; {f} - {i}; {f} * {f}; {f} / {f}; {i} / {i}; {f} // {f}; {f} % {f}; {f} ** {f}
        {f} ** 2; {f} ** {i}; -{f}; abs({f}); min({f}, {f}); max({f}, {i}, {f}); {f} if {b} else {i}
        {f} or {f}; {b} * {f}; math.sqrt({f}); math.log({f}); math.exp({f}); math.log1p({f})
        math.acos({f}); math.tanh({f}); float({i}); math.log2({i}); math.erf({f}); np.sqrt({f})
        np.log({f}); np.floor({f}); np.sign({f}); np.maximum({f}, {f}); np.clip({f}, {f}, {f}); {F}[{i}]
        {F}.sum(); np.mean({F}); {F}.max(); np.min({F}); np.median({F}); {F}.std(); max({F}); min({F})
        sum({F}); sorted({F})[{i}]; sorted({F}, reverse=True)[0]; np.prod({F}); {F} @ {F}; LEVELS[{i}]
        RATES[{i}]; [{f}, {f}][{i}]; ({f}, {f})[{i}]; np.interp({f}, KNOTS, KNOTS * KNOTS)
        np.outer({F}, {F})[{i}, {i}]; np.outer({F}, {F})[{i}].sum()
        sum([each * {f} for each in {F} if each > 0])""",
    "i": """{i} + {i}; {i} - {b}; {i} * {i}; {i} // {i}; {i} % {i}; {i} ** 3; -{i}; abs({i}); {i} << {i}
        {i} >> {i}; {i} & {i}; {i} ^ {b}; int({f}); int({b}); round({f}); round({i}); math.floor({f})
        math.ceil({f}); min({i}, {i}); math.trunc({f}); len({F}); np.argmax({F}); {F}.argmin(); {B}.sum()
        np.count_nonzero({F}); {I}[{i}]; {I}.sum(); np.searchsorted(KNOTS, {f})
        np.searchsorted(KNOTS, {f}, side="right"); {i} and {i}; max({I}); ~{b}; {b} + {b}""",
    "b": """{f} < {f}; {f} >= {i}; {f} == {f}; {f} != {f}; {i} <= {i}; {i} == {f}; not {f}; not {b}
        {b} and {b}; {b} | {b}; bool({f}); math.isnan({f}); np.isfinite({f}); {B}.any(); np.all({F})
        {i} in (0, 2); {i} in RATES; {i} in {I}; {f} < {f} < {f}; {B}[{i}]""",
    "F": """{F} + {F}; {F} * {f}; {f} - {F}; {F} / {F}; {I} / {i}; {F} // {f}; {F} % {f}; {F} ** 2
        {F} ** {f}; -{F}; {F} * {B}; np.exp({F}); np.sqrt({F}); np.abs({F}); np.sort({F}); np.cumsum({F})
        {F}[::-1]; {F}[{i} :]; {F}[{B}]; {F}[{I}]; np.where({B}, {F}, {f}); np.minimum({F}, {F})
        np.clip({F}, 0, {f}); np.roll({F}, n % 7); np.append({F}, {f}); np.diff({F})
        np.array([{f}, {f}, {f}]); np.full(3, {f} + 0.5); {I}.astype(np.float64)
        np.array([each + {f} for each in {F}]); {F}.astype(np.float32)""",
    "I": """{I} + {I}; {I} * k[0]; {I} // {I}; {I} % {I}; np.argsort({F}, kind="stable"); np.argsort({F})
        np.flatnonzero({B}); np.cumsum({B}); np.arange(n % 5); np.where({B}, 1, {I})""",
    "B": "{F} > {f}; {F} == {F}; {I} != {I}; ~{B}; {B} & {B}; np.isnan({F}); np.logical_or({B}, {F})",
}
LEAVES = {
    "f": "x; y; x; y; 0.5; -2.0; 0.0",
    "i": "n; m; 1; 2; -1; 0",
    "b": "flag; x > y",
    "F": "a; a; c",
    "I": "k",
    "B": "a > 0; k == 1",
}
STATEMENTS = """x = {f}; y += {f}; n = {i}; m *= {i}; a[{i}] = {f}; k[{i}] = {f}; a *= {f}; a += {F}
    a[1:] += a[:-1]; a[{B}] = {f}; a[:] = {F}; a[{I}] = {F}; a[1:] = a[:-1]; a.sort(); k += 1
    if {b}: x = {f}; if {b}: return {f}; for j in range(n % 4): y = y * 0.5 + {f}
    for j, each in enumerate({F}): x += j * each"""

HABITS = """self.count += 1; self.count = self.count // 2; self.level += value / 4
    self.level = self.count; self.last = value; self.last = None
    self.level = 0 if self.last is None else self.last; self.seen = value > 0.5; self.mode = "up"
    self.mode = "down"; self.w *= 0.5 + value; self.w = self.w * 0.9 + value; self.w[0] = value
    self.w = np.append(self.w[-2:], value); self.old = self.w.copy(); self.old[-1] += 1
    self.fresh = value; self.level = self.fresh if hasattr(self, "fresh") else 0.25; self.level += view[0]
    view[-1] = value"""
TESTS = """value > 0.5; self.mode == "up"; self.last is None; self.last == value; self.seen
    self.count % 3; True; self.last; self.w[0] > self.old[0]"""

HEADER = """import math
import numpy as np
from gavelsim.simulator import Bidder
LEVELS, RATES, KNOTS = [0, 0.5, 2.5], {0: 0.25, 2: 4.0, -1: 1}, np.array([0.0, 0.5, 0.5, 3.0])
"""


def _split(text):
    return [form.strip() for line in text.splitlines() for form in line.split(";")]


class Writer:
    """Deals out the forms like cards, so that all are used before any is used again."""

    def __init__(self, seed):
        self.random, self.decks = random.Random(seed), {}

    def deal(self, text):
        if not self.decks.get(text):
            self.decks[text] = self.random.sample(_split(text), len(_split(text)))
        return self.decks[text].pop()

    def fill(self, form, depth):
        first, *rest = form.split("{")
        return first + "".join(f"({self.expression(part[0], depth)}){part[2:]}" for part in rest)

    def expression(self, kind, depth):
        if depth <= 0:
            return self.deal(LEAVES[kind])
        return self.fill(self.deal(FORMS[kind]), depth - self.random.choice([1, 2, 2]))

    def function(self, name):
        statement = self.fill(self.deal(STATEMENTS), self.random.choice([0, 1]))
        result = self.expression(self.random.choice("fffiib"), 2)
        return f"def {name}(x, y, n, m, flag, a, c, k):\n    {statement}\n    return {result}\n"

    def bidder(self, name):
        habits = "".join(f"        if {self.deal(TESTS)}: {self.deal(HABITS)}\n" for _ in range(10))
        return f"""class {name}(Bidder):
    count, level, last, seen, mode = 0, 0, None, False, "down"
    def start(self, facts, index):
        self.w = self.old = np.ones(2)
    def bid(self, item, value):
        view = self.w
{habits}        return self.level + self.w.sum() + self.old.sum() + view[0] + self.count
"""
