"""Each run here is resumed with its module loaded afresh, as it would be in a new process."""

import importlib
import sys

import pytest
from helpers import assert_same_log, uniform_auction

from gavelsim.simulator import InputError, open_run, resume

HIDING = """
import functools
import numpy as np
from scipy import stats
from gavelsim.simulator import Bidder

@functools.cache
def cached():
    return [0]

def counter():
    counter.count += 1
    return counter.count

counter.count = COUNT = 0

class InADefault(Bidder):
    def bid(self, item, value, seen=[]):
        seen.append(value)
        return len(seen)

class OnAFunction(Bidder):
    def bid(self, item, value):
        return counter()

class InADistribution(Bidder):
    def start(self, facts, index):
        self.noise = stats.uniform()
        self.noise.random_state = np.random.default_rng(index)

    def bid(self, item, value):
        return self.noise.rvs()

class InACache(Bidder):
    def bid(self, item, value):
        cached()[0] += 1
        return cached()[0]

class ThroughAnImport(Bidder):
    def bid(self, item, value):
        import hiding
        hiding.COUNT += 1
        return hiding.COUNT

class InItself(Bidder):
    count = 0

    def bid(self, item, value):
        self.count += 1
        return self.count
"""


@pytest.fixture
def afresh(tmp_path, monkeypatch):
    (tmp_path / "hiding.py").write_text(HIDING)
    monkeypatch.syspath_prepend(tmp_path)

    def scenario(name):
        sys.modules.pop("hiding", None)
        return uniform_auction(bidders=[getattr(importlib.import_module("hiding"), name)()] * 2)

    yield scenario
    del sys.modules["hiding"]


@pytest.mark.parametrize(
    "name", ["InADefault", "OnAFunction", "InADistribution", "InACache", "ThroughAnImport"]
)
def test_state_kept_outside_an_agent_resumes_to_the_unbroken_run(afresh, tmp_path, name):
    afresh(name).run(100, 1, tmp_path / "run")
    afresh(name)
    extended = resume(tmp_path / "run", 200)
    assert_same_log(extended, afresh(name).run(200, seed=1))


@pytest.mark.parametrize("name", ["InACache", "ThroughAnImport"])
def test_a_saved_state_that_does_not_lead_to_the_next_is_never_trusted_again(afresh, tmp_path, name):
    out = tmp_path / "run"
    for rounds in (100, 200):
        afresh(name).run(rounds, 1, out) if rounds == 100 else afresh(name).resume(out, rounds)
    assert open_run(out).manifest["earlier"]["state"]
    with pytest.raises(InputError, match="once more in a new process"):
        afresh(name).resume(out, 300)
    assert_same_log(afresh(name).resume(out, 300), afresh(name).run(300, seed=1))


def test_an_agent_that_hides_nothing_goes_back_only_one_checkpoint(afresh, tmp_path):
    out, reached = tmp_path / "run", []
    afresh("InItself").run(100, 1, out)
    resume(out, 200)
    extended = resume(out, 300, progress=lambda done, total: reached.append(done))
    assert reached[0] == 101
    assert_same_log(extended, afresh("InItself").run(300, seed=1))
