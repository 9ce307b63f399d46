import errno
import pickle
import random
import shutil
import signal
import subprocess
import sys
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_log, uniform_auction
from scipy import stats

from gavelsim.agents import LearnedReserve, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import (
    Bidder,
    GavelsimError,
    InputError,
    Link,
    Market,
    Poisson,
    Scenario,
    open_run,
    resume,
)
from gavelsim.simulator.log import store


def break_off(scenario, out, rounds, at, **settings):
    """Leave a folder whose last checkpoint is at round `at`, with uncommitted parts after it."""
    simulation = scenario.start(rounds, 1, out, **{"log": "full", **settings})
    simulation.advance(at)
    simulation._recording.commit(checkpoint=True)
    simulation.advance(at + 50)
    log = simulation._scheduler.log
    log.flush()
    log.store.wait()
    log.store.close()


def saved_state(out):
    return open_run(out).manifest["checkpoint"]["state"]


@dataclass
class Averaging(Bidder):
    def start(self, facts, index):
        self.recent = deque(maxlen=5)
        self.table = np.zeros((2, 2))
        self.row = self.table[1]

    def bid(self, item, value):
        self.recent.append(value * self.random.uniform())
        self.row += value / 1e3
        return sum(self.recent) / 5 + self.table[1, 0]


def busy_auction():
    bidders = [Truthful(), Averaging()]
    network = Link(stats.expon(), loss=0.1)
    return uniform_auction(
        LearnedReserve(every=90, delay=40), bidders, network=network, deadline=3, arrivals=Poisson(2)
    )


def test_a_resumed_run_equals_an_unbroken_one_with_messages_and_updates_in_flight(tmp_path):
    break_off(busy_auction(), tmp_path, 700, at=300, engine="messages")
    broken = open_run(tmp_path).summary
    assert not broken.finished and 250 < broken.rounds < 300 and saved_state(tmp_path)
    unbroken = busy_auction().run(700, seed=1)
    assert_same_log(busy_auction().resume(tmp_path), unbroken)
    assert len(pd.read_parquet(tmp_path / "bids")) == 1_400


@pytest.mark.parametrize("log", ["full", "series", range(200, 1_500)])
def test_a_finished_run_can_be_extended(tmp_path, log):
    busy_auction().run(1_111, 1, tmp_path, log)
    assert_same_log(busy_auction().resume(tmp_path, 1_700), busy_auction().run(1_700, 1, log=log))


def test_a_compiled_run_resumes_from_the_scenario_stored_with_it(tmp_path):
    scenario = uniform_auction(LearnedReserve(every=300, delay=100), discount=0.999)
    break_off(scenario, tmp_path, 2_000, at=512, engine="compiled")
    assert_same_log(resume(tmp_path), scenario.run(2_000, seed=1, engine="compiled"))


def shock(simulation):
    while True:
        yield simulation.env.timeout(70)
        simulation.mechanism.reserve += 0.05
        simulation.note("up")


def test_a_users_process_is_recovered_by_replaying_from_the_seed(tmp_path):
    scenario = uniform_auction(processes=[shock], network=Link(0.8))
    break_off(scenario, tmp_path, 500, at=200)
    assert saved_state(tmp_path) is None
    assert_same_log(scenario.resume(tmp_path), scenario.run(500, seed=1))


def test_state_outside_an_agent_is_never_silently_lost(tmp_path):
    generator = random.Random(1)

    class Noisy(Bidder):
        def bid(self, item, value):
            return generator.random()

    scenario = uniform_auction(bidders=[Noisy(), Noisy()])
    unbroken = scenario.run(300, seed=1)
    generator.seed(1)
    break_off(scenario, tmp_path, 300, at=100)
    with pytest.raises(InputError, match="a global that it reads"):
        scenario.resume(tmp_path)
    live = Noisy.bid
    assert_same_log(resume(tmp_path), unbroken)
    assert Noisy.bid is live
    generator.seed(1)
    assert scenario.resume(tmp_path, 400).table("bids")[:600].equals(unbroken.table("bids"))


def test_resuming_refuses_another_scenario_or_fewer_rounds(tmp_path):
    before = uniform_auction().run(100, 1, tmp_path)
    with pytest.raises(InputError, match="differs in its mechanism"):
        uniform_auction(SecondPrice(0.1)).resume(tmp_path, 200)
    with pytest.raises(InputError, match="already has 100 rounds"):
        resume(tmp_path, 50)
    assert resume(tmp_path).summary == before.summary


def test_two_writers_cannot_share_a_folder(tmp_path):
    simulation = uniform_auction().start(100, 1, tmp_path)
    with pytest.raises(InputError, match="another process is writing"):
        resume(tmp_path)
    assert simulation.finish().summary.rounds == 100


class Planted:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["scenario.state", "checkpoint-100.state"])
def test_saved_state_cannot_name_code_to_run(tmp_path, name):
    uniform_auction().run(100, 1, tmp_path / "run")
    folder = store.FolderStore(tmp_path / "run")
    folder.adopt(manifest := open_run(folder.path).manifest)
    folder.write(name, pickle.dumps(Planted(tmp_path / "touched")))
    folder.commit(manifest | {"files": folder.files})
    folder.close()
    assert open_run(tmp_path / "run").summary.rounds == 100
    with pytest.raises(InputError, match="not data"):
        resume(tmp_path / "run", 200)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("writes", [0, 1, 3, 6, 7, 8, 9, 12, 15, 16])
def test_after_a_full_disk_either_run_or_resume_goes_on(tmp_path, monkeypatch, writes):
    real, left = store.replacing, iter(range(writes))

    def until_full(*arguments):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(GavelsimError, match="No space left") as full:
        patch.setattr(store, "replacing", until_full)
        busy_auction().run(200, 1, tmp_path)
    if "gavelsim resume" in str(full.value):
        broken = open_run(tmp_path)
        assert not broken.summary.finished and len(broken.table("rounds")) == broken.summary.rounds
    if (tmp_path / "manifest.spare.json").exists():
        whole = resume(tmp_path)
    else:
        whole = busy_auction().run(200, 1, tmp_path)
    assert_same_log(whole, busy_auction().run(200, seed=1), views=False)


def test_ctrl_c_stops_between_rounds_and_keeps_them_all(tmp_path, request):
    # A shell starts a background job with Ctrl-C ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    reached = []

    def press(done, total):
        reached.append(done)
        if done > 50:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        uniform_auction().run(2_000, 1, tmp_path, progress=press)
    assert open_run(tmp_path).summary.rounds == reached[-1] < 2_000
    assert_same_log(resume(tmp_path), uniform_auction().run(2_000, seed=1))


SCRIPT = """
import shutil
from scipy import stats
from gavelsim.agents import SecondPrice
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Bidder, Market, Scenario

RATE = {}

def configure():
    RATE.update(daily=0.999)

configure()

class Tiring(Bidder):
    energy = 1.0

    def bid(self, item, value):
        self.energy *= RATE["daily"]
        return self.energy * value

scenario = Scenario(PrivateValues(stats.beta(2, 3)), SecondPrice(), [Tiring(), Tiring()])
for value in ("short", "long"):
    shutil.rmtree(value, ignore_errors=True)
notes = open("notes.txt", "w")
scenario.run(300, seed=1, out="short")
scenario.run(500, seed=1, out="long")
"""


def test_a_scripts_run_resumes_as_it_began_without_running_the_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "study.py"
    script.write_text(SCRIPT)
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    assert saved_state(tmp_path / "short")
    (tmp_path / "notes.txt").write_text("kept")
    script.write_text(SCRIPT.replace("0.999", "0.5"))
    assert_same_log(resume(tmp_path / "short", 500), open_run(tmp_path / "long"))
    assert (tmp_path / "notes.txt").read_text() == "kept"
    script.unlink()
    assert resume(shutil.move(tmp_path / "short", tmp_path / "moved"), 600).summary.rounds == 600


class Drifting(Market):
    level = 0.0

    def draw(self, block):
        self.path = self.level + self.random.uniform() * np.arange(block.rounds)
        self.level = self.path[-1]

    def reveal(self, item, values):
        values.value[:] = self.path[item.row]


@pytest.mark.parametrize(
    "market",
    [
        Drifting(),
        PrivateValues(stats.Normal(mu=3, sigma=1)),
        PrivateValues(stats.rv_histogram(([1, 3], [0, 1, 2]))),
    ],
)
def test_any_market_extends_to_the_unbroken_run(tmp_path, market):
    scenario = Scenario(market, SecondPrice(), [Truthful()] * 2)
    scenario.run(300, 1, tmp_path)
    extended = scenario.resume(tmp_path, 700) if isinstance(market, Drifting) else resume(tmp_path, 700)
    assert_same_log(extended, scenario.run(700, seed=1))


def test_state_on_a_class_is_recovered_by_replaying(tmp_path):
    class Ring(Bidder):
        spent = 0.0

        def bid(self, item, value):
            Ring.spent += 1
            return Ring.spent

    def afresh(run, *arguments):
        Ring.spent = 0.0
        return run(*arguments)

    scenario = uniform_auction(bidders=[Ring()] * 2)
    afresh(scenario.run, 100, 1, tmp_path)
    assert_same_log(afresh(scenario.resume, tmp_path, 200), afresh(scenario.run, 200, 1))


def test_resuming_refuses_changed_code_and_a_process_that_it_cannot_know(tmp_path):
    def auction(factor):
        class Scaled(Bidder):
            def bid(self, item, value):
                return factor * value

        return uniform_auction(bidders=[Scaled()])

    auction(1).run(100, 1, tmp_path / "code")
    with pytest.raises(InputError, match="code, a global that it reads"):
        auction(2).resume(tmp_path / "code", 200)
    simulation = uniform_auction().start(50, 1, tmp_path / "process")
    simulation.env.process(shock(simulation))
    simulation.finish()
    with pytest.raises(InputError, match="a process that its scenario does not list"):
        resume(tmp_path / "process", 200)


def test_the_space_that_uncommitted_parts_hold_counts_as_free_for_resuming(tmp_path, monkeypatch):
    break_off(uniform_auction(), tmp_path, 160, at=100)
    usage = shutil.disk_usage(tmp_path)._replace(free=1_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(InputError, match="GB free"):
        resume(tmp_path, 100_000)
    assert resume(tmp_path).summary.rounds == 160


def test_a_family_with_limits_of_its_own_is_stored_with_them(tmp_path):
    market = PrivateValues(type(stats.expon)(a=1.0, name="expon")())
    scenario = Scenario(market, SecondPrice(), [Truthful()] * 2)
    scenario.run(300, 1, tmp_path)
    assert_same_log(resume(tmp_path, 600), scenario.run(600, 1))
