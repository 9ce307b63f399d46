import json
import os
import subprocess
import sys

import pytest
from helpers import assert_same_log, uniform_auction

from gavelsim.agents import Truthful
from gavelsim.scenarios.catalog import gallery, load_scenario, make_mechanism, mechanisms
from gavelsim.scenarios.cli import main

SCENARIO = """
from scipy import stats
from gavelsim.agents import PostedPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Scenario

print("loading")

def scenario(price=0.5):
    return Scenario(PrivateValues(stats.uniform(1, 1)), PostedPrice(1 / price), [Truthful()])
"""


@pytest.fixture
def gavelsim(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SCENARIO)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["gavelsim", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return call


def test_a_slow_scenario_of_the_gallery_runs_and_is_compared_over_fewer_rounds(gavelsim, monkeypatch):
    monkeypatch.setattr("gavelsim.scenarios.gallery.double_auction.ROUNDS", 3)
    assert json.loads(gavelsim("run", "double-auction", "--json")[1])["rounds"] == 3
    compared = gavelsim("compare", "double-auction", "--seeds", "2", "--workers", "1", "--json")[1]
    assert {row["horizon"] for row in json.loads(compared)["estimates"]} == {3}


def test_list_shows_the_gallery_and_one_scenarios_settings(gavelsim):
    assert {"second-price", "bank-account", "commons"} <= set(gavelsim("list")[1].split())
    assert "--set bidders=5" in gavelsim("list", "second-price")[1]


@pytest.mark.parametrize("name", gallery())
def test_every_scenario_in_the_gallery_runs_and_resumes(name, tmp_path):
    scenario = load_scenario(name, {"buyers": 3, "turns": 4} if name == "double-auction" else {})
    first, rounds = (4, 9) if name == "spectrum-packages" else (130, 270)
    scenario.run(first, seed=1, out=tmp_path)
    extended = scenario.resume(tmp_path, rounds)
    assert bool(extended.manifest["checkpoint"]["state"]) == (
        name not in ("cartel", "double-auction", "sniping")
    )
    assert_same_log(extended, scenario.run(rounds, seed=1))
    assert "Round 7" in extended.story(7)


def test_a_scenario_file_runs_shows_and_resumes(gavelsim, tmp_path):
    status, out, err = gavelsim(
        "run", "mine.py", "--rounds", "1e2", "--set", "price=4", "--out", "r", "--json"
    )
    totals = json.loads(out)
    assert (status, totals["rounds"], totals["revenue"], totals["engine"]) == (0, 100, 25, "messages")
    assert totals["welfare"] == pytest.approx(25 + totals["utilities"][0])
    assert json.loads(gavelsim("show", "r", "--json")[1]) == totals
    assert "gets 1 and pays 0.25" in gavelsim("show", "r", "--round", "99")[1]
    assert gavelsim("show", "r", "--sql", "select sum(payment) as paid from bids")[1].split() == [
        "paid",
        "25",
    ]
    assert "\x1b" not in gavelsim("show", "r", "--sql", "select chr(27) || '[2J'")[1]
    assert json.loads(gavelsim("resume", "r", "--rounds", "1,000", "--json")[1])["revenue"] == 250
    (tmp_path / "mine.py").write_text(SCENARIO + "# edited")
    assert json.loads(gavelsim("resume", "r", "--rounds", "2000", "--json")[1])["revenue"] == 500


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run second-prize", 'try "second-price"'),
        ("run absent.py", "no file absent.py"),
        ("run second-price --set buyers=3", "its settings are bidders, reserve"),
        ("run second-price --set reserve", "KEY=VALUE"),
        ("run second-price --set reserve=nan", "reserve is nan"),
        ("run second-price --set reserve=0,5", "reserve has 2 numbers for 5 bidders"),
        ("run second-price --rounds 1.5", "not a whole number"),
        ("run second-price --log some", "log is 'some'"),
        ("run second-price --log 5:2", "start at round 5 and stop at 2"),
        (f"run second-price --seed {10**399}", "seed has 400 digits"),
        ("run second-price --rounds 1e14 --log full", "GB free"),
        ("run second-price --out mine.py", "is a file"),
        ("run mine.py --set price=0", "mine.py, line 10: ZeroDivisionError"),
        ("show .", "holds no run"),
        ("resume nowhere", "holds no run"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(gavelsim, arguments, cause):
    status, out, err = gavelsim(*arguments.split())
    assert (status, out) == (2, "")
    assert cause in err and "Traceback" not in err


def test_show_prints_a_long_answer_whole_and_names_damage(gavelsim, tmp_path):
    gavelsim("run", "mine.py", "--rounds", "10", "--out", "r")
    query = "select range as n, nullif(range % 2, 0) / 4 as quarter from range(70000)"
    lines = gavelsim("show", "r", "--sql", query)[1].splitlines()
    assert [line.split() for line in lines[:3]] == [["n", "quarter"], ["0"], ["1", "0.25"]]
    assert [int(line.split()[0]) for line in lines[1:]] == list(range(70_000))
    rows = json.loads(gavelsim("show", "r", "--sql", query, "--json")[1])["rows"]
    assert rows == [{"n": n, "quarter": 0.25 if n % 2 else None} for n in range(70_000)]
    assert json.loads(gavelsim("show", "r", "--sql", f"{query} limit 0", "--json")[1])["rows"] == []
    (tmp_path / "r/bids/000001.parquet").write_bytes(b"")
    status, out, err = gavelsim("show", "r")
    assert (status, out) == (2, "") and "bids/000001.parquet has 0 bytes" in err and "gavelsim resume" in err
    assert gavelsim("resume", "r")[0] == gavelsim("show", "r")[0] == 0


def test_mechanisms_are_found_by_their_kebab_case_names():
    assert {"second-price", "pay-as-bid", "dynamic-vcg", "ihmdp-vcg", "gsp"} <= mechanisms().keys()
    assert make_mechanism("posted-price", price=3).price == 3


def test_help_loads_no_numerical_library():
    code = (
        "import sys, gavelsim.scenarios.cli; print({'numpy', 'pandas', 'rich', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_name_that_the_terminal_cannot_show_is_spelled_out(tmp_path):
    uniform_auction(bidders={"Zoë": Truthful()}).run(3, seed=1, out=tmp_path)
    command = [sys.executable, "-m", "gavelsim.scenarios.cli", "show", tmp_path]
    assert b"Zo\\xeb" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})


def test_a_file_runs_the_scenario_that_it_ends_up_with_but_not_its_own_last_run(gavelsim, tmp_path):
    pilot = """
scenario = scenario(price=2)
fitted = scenario.run(10, seed=1).summary.revenue / 50
scenario = Scenario(scenario.market, PostedPrice(fitted), scenario.bidders)
scenario.run(10, seed=1, out="own")
"""
    (tmp_path / "mine.py").write_text(SCENARIO + pilot)
    assert json.loads(gavelsim("run", "mine.py", "--rounds", "100", "--json")[1])["revenue"] == pytest.approx(
        10
    )
    assert not (tmp_path / "own").exists()


def test_compare_takes_a_varied_mechanism_as_its_rivals_and_says_what_a_logged_metric_is(gavelsim):
    rivals = "--vary mechanism=bank-account,rent-account --metric balance --rounds 50 --seeds 2 --workers 1"
    status, out, _ = gavelsim("compare", "bank-account", *rivals.split())
    assert status == 0 and "rent-account" in out and "after the last round: balance" in out
