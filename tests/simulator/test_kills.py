import random
import shutil
import subprocess
import sys
import time

import pytest
from helpers import assert_same_log

from gavelsim.scenarios import load_scenario
from gavelsim.simulator import open_run

SCENARIO = """
from dataclasses import replace
from scipy import stats
from gavelsim.scenarios import load_scenario
from gavelsim.simulator import Link

def scenario(name):
    if name == "two-exchanges":
        return load_scenario(name, {"latency": 0.2})
    if name == "sniping":
        return load_scenario(name, {"extension": 0.05})
    slow = Link(stats.lognorm(1.5, scale=0.1), loss=0.01)
    return replace(load_scenario(name, {"delay": 700.5}), network=slow, deadline=0.9)
"""
COMMAND = [sys.executable, "-m", "gavelsim.scenarios.cli"]


def kill_after_a_commit(arguments, manifest, pause):
    """Start a command, wait until it has written the manifest anew, and kill it a little later."""
    before = manifest.stat().st_mtime_ns if manifest.exists() else None
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
        while not manifest.exists() or manifest.stat().st_mtime_ns == before:
            assert process.poll() is None
            time.sleep(0.005)
        time.sleep(pause)
        process.kill()


def check_kills(tmp_path, name, engine, kills):
    file, live, moments = tmp_path / "slow_links.py", tmp_path / "live", random.Random(1)
    file.write_text(SCENARIO)
    settings = ["--set", f"name={name}", "--rounds", "1e12", "--log", "0:300000", "--engine", engine]
    scenario = load_scenario(file, {"name": name})
    for kill in range(kills):
        arguments = ["resume", live] if kill else ["run", file, *settings, "--out", live]
        kill_after_a_commit(arguments, live / "manifest.json", moments.uniform(0.3, 1.0))
        killed = open_run(shutil.copytree(live, tmp_path / str(kill)))
        assert not killed.summary.finished
        assert len(killed.table("rounds")) == min(killed.summary.rounds, 300_000)
        rounds = killed.manifest["checkpoint"]["round"] + 1_000
        unbroken = scenario.run(rounds, 0, log=range(300_000), engine=engine)
        assert_same_log(scenario.resume(killed.path, rounds), unbroken, views=False)


@pytest.mark.parametrize("name", ["commons-learning", "two-exchanges", "sniping"])
def test_a_killed_run_opens_and_resumes_to_the_same_log(tmp_path, name):
    check_kills(tmp_path, name, "messages", kills=2)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["messages", "compiled"])
@pytest.mark.parametrize("name", ["commons-learning", "contextual"])
def test_twenty_kills_across_both_engines_and_both_learners(tmp_path, name, engine):
    check_kills(tmp_path, name, engine, kills=5)
