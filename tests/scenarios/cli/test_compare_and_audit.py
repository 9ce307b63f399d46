import json
import sys

import pytest

from gavelsim.scenarios.cli import main
from gavelsim.scenarios.comparing import open_comparison

SCENARIO = """
from dataclasses import dataclass
from scipy import stats
from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Scenario

print("loading")

@dataclass
class Marked(SecondPrice):
    markup: float = 1.0

    def charge(self, bid, to_beat):
        return to_beat + float(bid - to_beat) / self.markup

def scenario(top=1.0):
    return Scenario(PrivateValues(stats.uniform(0, top)), SecondPrice(), [Truthful()] * 2)
"""
BRIEF_AUDIT = "--rounds 50 --lies 2 --replicates 10 --engine messages --bidder 0"


@pytest.fixture
def gavelsim(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(SCENARIO)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["gavelsim", *line.split()])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return call


def test_compare_sends_a_files_own_class_to_workers_and_prints_json(gavelsim):
    status, out, _ = gavelsim(
        "compare mine.py --set top=10 --mechanism first-price --mechanism Marked:markup=1 "
        "--vary reserve=0:5:2 --rounds 1e1,100 --seeds 3 --benchmark 10 --workers 2 --out sweep --json"
    )
    result = json.loads(out)
    assert status == 0 and result["settings"]["parameters"] == {"reserve": [0, 5]}
    assert max(abs(row["estimate"]) for row in result["differences"]) < 1e-9
    assert [row["estimate"] for row in result["estimates"]] == open_comparison("sweep").estimate.tolist()
    assert len(result["slopes"]) == 4


def test_compare_says_when_one_seed_gives_no_interval_and_when_cells_fail(gavelsim):
    status, out, _ = gavelsim(
        "compare mine.py --mechanism Marked --vary markup=0,2 --rounds 9 --seeds 1 --workers 1"
    )
    assert status == 1 and "One seed gives no interval" in out and "1 of 2 cells failed" in out


def test_audit_exits_with_1_on_a_fault(gavelsim):
    assert gavelsim(f"audit mine.py {BRIEF_AUDIT}")[0] == 0
    status, out, _ = gavelsim(f"audit mine.py --mechanism Marked {BRIEF_AUDIT} --json")
    assert status == 1 and json.loads(out)["best_lie"]["confirmed"]
    status, out, _ = gavelsim(f"audit mine.py --mechanism first-price --truthful {BRIEF_AUDIT}")
    assert status == 1 and "FAULT" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare mine.py --vary reserve", "must have the form"),
        ("compare mine.py --vary reserve=0:x:3", "the last reserve"),
        ("compare mine.py --set bottom=1", "its settings are top"),
        ("compare mine.py --mechanism Marked:fee=1", "its settings are markup, reserve"),
        ("compare mine.py --mechanism Marked:markup=1,markup=2", '"markup" is given twice'),
        ("compare mine.py --vary top=1,2 --baseline top=1,top=2", '"top" is given twice'),
        ("compare mine.py --vary top=1,2 --set top=3", 'both give "top"'),
        ("compare mine.py --benchmark best", "choose from SecondPrice"),
        ("compare mine.py --metric revenu", 'no run has a figure named "revenu"'),
        ("compare mine.py --vary bidders.big-co.factor=1,2", 'the parameter "bidders.big-co.factor"'),
        ("audit mine.py --mechanism frist-price", 'try "first-price"'),
        ("audit mine.py --rational often", "where rational is"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(gavelsim, line, message):
    status, out, error = gavelsim(line)
    assert (status, out) == (2, "") and message in error
