"""The folder of entries, and what a later process makes of an earlier one's code."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gavelsim.simulator.compiler import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GAVELSIM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "compiled"


def test_entries_are_private_whatever_the_umask(folder):
    before = os.umask(0)
    try:
        cache.write("a", {"n": 1})
    finally:
        os.umask(before)
    assert cache.read("a") == {"n": 1}
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600]


@pytest.mark.parametrize(("name", "mode"), [("", 0o770), ("", 0o707), ("a.entry", 0o666)])
def test_what_others_can_write_is_not_read(folder, name, mode):
    cache.write("a", {"n": 1})
    (folder / name).chmod(mode)
    assert cache.read("a") is None


def test_another_users_folder_is_not_read(folder, monkeypatch):
    cache.write("a", {"n": 1})
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert cache.read("a") is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_entry_is_missing(folder, share, cut):
    cache.write("a", {"code": bytes(100)})
    data = bytearray((folder / "a.entry").read_bytes())
    place = int(share * len(data))
    data[place] ^= 1
    (folder / "a.entry").write_bytes(data[:place] if cut else data)
    assert cache.read("a") is None


def test_an_entry_under_another_name_is_missing(folder):
    cache.write("a", {"n": 1})
    (folder / "a.entry").rename(folder / "b.entry")
    assert cache.read("b") is None


@pytest.mark.parametrize("place", ["off", "file/cache", "~no-such-user/cache"])
def test_without_a_usable_folder_nothing_is_kept(tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GAVELSIM_CACHE", place)
    (tmp_path / "file").touch()
    cache.write("a", {"n": 1})
    assert cache.read("a") is None
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.skipif(sys.platform != "linux", reason="the folder is Linux's")
def test_the_default_is_the_users_cache_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("GAVELSIM_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.write("a", {"n": 1})
    assert (tmp_path / "gavelsim" / "compiled" / "a.entry").exists()


def test_the_entries_unused_longest_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3_500)
    for age, key in enumerate("abc"):
        cache.write(key, {"code": bytes(1_000)})
        os.utime(folder / f"{key}.entry", (age, age))
    (folder / "notes.txt").write_bytes(bytes(9_000))
    cache.read("a")
    cache.write("d", {"code": bytes(1_000)})
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c", "d", "notes"]


def test_a_reader_among_writers_always_finds_a_whole_entry(folder):
    def use(number):
        cache.write("a", {"code": bytes([number]) * 200_000})
        return len(set(cache.read("a")["code"]))

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, range(60))) == {1}


SCRIPT = """
import json, sys
import numpy as np
from scipy import stats
from gavelsim.agents import SecondPrice, Shading, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Bidder, Scenario
from gavelsim.simulator.compiler import entries
from gavelsim.simulator.compiler.parts import PartType

class Broke(Exception):
    pass

TABLE, RATE = np.full({size}, 0.75), 1.0

class Mine(Bidder):
    spent = 0

    def bid(self, item, value):
        {bid}

    def observe(self, item, result):
        {observe}

def outcome(engine):
    scenario = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Mine(), Truthful(), Shading(0.5)])
    try:
        summary = scenario.run(200, 1, engine=engine).summary
    except (Broke, ValueError) as error:
        return repr(error), None
    return summary.utilities, summary.reason

compiles, compile_call = [], entries.compile_call
entries.compile_call = lambda *args, **named: compiles.append(1) or compile_call(*args, **named)
# Another history numbers the types otherwise.
for _ in range(int(sys.argv[1])):
    PartType(Bidder, {{}}, {{}})
for RATE in {rates}:
    result, reason = outcome("eager")
    assert result == outcome("messages")[0]
print(json.dumps([len(compiles), result, reason]))
"""


def run_script(folder, history, bid, observe="pass", size=3, rates=(1.0,)):
    """Return how often a new process compiled, its result, which is also Python's, and its reason."""
    script = folder.parent.with_name("script.py")
    script.write_text(SCRIPT.format(bid=bid, observe=observe, size=size, rates=rates))
    environment = os.environ | {"PYTHONHASHSEED": str(history)}
    return json.loads(subprocess.check_output([sys.executable, script, str(history)], env=environment))


def test_a_second_process_compiles_nothing_until_an_edit(folder):
    bid, observe = "return TABLE[1] * value / (1 + self.spent)", "self.spent += result.payment / 9"
    first, second = (run_script(folder, history, bid, observe) for history in (0, 1))
    assert first[1:] == second[1:]
    assert (first[0] > 0, second[0], second[2]) == (True, 0, "every agent compiles")
    edited = run_script(folder, 0, bid.replace("1 +", "2 +"), observe)
    assert edited[0] > 0
    assert edited[1] != first[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "bid",
    [
        "return float(json.dumps(value))",
        "return np.sort(np.array([value, 0.5]))[0] + np.dot(TABLE, TABLE) * np.exp(-9 * value)",
        "if value > 0.9: raise ValueError('too high', value)\n        return value",
    ],
    ids=["a refusal", "libraries", "an error"],
)
def test_a_second_process_finds_what_the_first_did(folder, bid):
    first, second = (run_script(folder, history, bid) for history in (0, 5))
    assert second == [0, *first[1:]]


@pytest.mark.slow
def test_a_global_that_changes_is_followed_past_a_value_that_was_kept(folder):
    kept = run_script(folder, 0, "return RATE * value", rates=[0.7])
    followed = run_script(folder, 0, "return RATE * value", rates=[0.6, 0.7, 0.9])
    assert followed[1] != kept[1]


@pytest.mark.slow
def test_a_large_global_array_is_read_where_it_now_is(folder):
    first, second = (
        run_script(folder, each, "return value * TABLE[item.round]", size=200_000) for each in (0, 5)
    )
    assert first[1:] == second[1:]


@pytest.mark.slow
def test_a_scripts_own_exception_is_caught_by_every_process(folder):
    bid = "if value > 0.9: raise Broke('too high')\n        return value"
    assert [run_script(folder, history, bid)[1] for history in (0, 5)] == ["Broke('too high')"] * 2
