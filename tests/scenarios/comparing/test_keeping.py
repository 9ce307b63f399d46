import json
import math
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import pandas as pd
import pytest
from scipy import stats

from gavelsim.agents import FirstPrice, SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios import plots, report
from gavelsim.scenarios.comparing import compare, journal, open_comparison
from gavelsim.simulator import InputError, Scenario
from gavelsim.simulator.code.digest import digest

TWO = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Truthful()] * 2)
TABLES = ("differences", "slopes", "cells", "series", "failures")


def sweep(out, scenario=TWO, **settings):
    """Return a comparison, and how many of its cells had to be run."""
    calls = []
    defaults = {"mechanisms": [SecondPrice(), FirstPrice()], "rounds": 30, "seeds": 3, "benchmark": 1.0}
    defaults["progress"] = lambda done, total: calls.append(done)
    return compare(scenario, **defaults | settings, workers=1, out=out), len(calls)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    assert first.settings == second.settings


def charging(share):
    @dataclass
    class Mine(SecondPrice):
        def charge(self, bid, to_beat):
            return float(to_beat) / share

    return Mine()


def test_a_saved_comparison_opens_as_it_was(tmp_path):
    result, _ = sweep(tmp_path, parameters={"deadline": [None, 0.5], "reserve": [0, 0.5]})
    assert_same(open_comparison(tmp_path), result)
    assert pd.read_parquet(tmp_path / "cells.parquet").equals(result.cells)


def test_an_interrupted_sweep_goes_on_from_its_finished_cells(tmp_path):
    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="4 cells are kept"):
        sweep(tmp_path, progress=interrupt)
    with pytest.raises(InputError, match="unfinished"):
        open_comparison(tmp_path)
    result, run = sweep(tmp_path)
    assert run == 2
    assert_same(result, sweep(None)[0])


def test_a_sweep_can_grow_and_be_asked_other_questions(tmp_path):
    sweep(tmp_path, parameters={"reserve": [0]})
    assert sweep(tmp_path, parameters={"reserve": [0]}, confidence=0.9, benchmark=2)[1] == 0
    larger = {"parameters": {"reserve": [0.5, 0]}, "seeds": 4, "rounds": [10, 30, 60]}
    result, run = sweep(tmp_path, **larger)
    assert run == 2 * 2 * 4 * 3 - 6
    assert_same(result, sweep(None, **larger)[0])


@pytest.mark.parametrize(
    "change",
    [
        {"scenario": replace(TWO, market=PrivateValues(stats.uniform(0, 2)))},
        {"mechanisms": {"mine": charging(3)}},
        {"mechanisms": {"other": charging(2)}},
        {"seeds": 2},
    ],
)
def test_another_sweep_neither_reuses_nor_replaces_finished_cells(tmp_path, change):
    first, _ = sweep(tmp_path, mechanisms={"mine": charging(2)})
    with pytest.raises(InputError, match="holds another sweep"):
        sweep(tmp_path, **{"mechanisms": {"mine": charging(2)}} | change)
    assert_same(open_comparison(tmp_path), first)
    assert sweep(tmp_path, mechanisms={"mine": charging(2)})[1] == 0


def test_a_mechanism_that_failed_can_be_mended_without_running_the_rest_again(tmp_path):
    with pytest.warns(UserWarning, match="3 of 6 cells failed"):
        sweep(tmp_path, mechanisms=[SecondPrice(), charging(0)])
    result, run = sweep(tmp_path, mechanisms=[SecondPrice(), charging(2)])
    assert run == 3 and result.failures.empty


@dataclass
class Importing(SecondPrice):
    def charge(self, bid, to_beat):
        from house_rules import SHARE

        return float(to_beat) / SHARE


@pytest.fixture
def house_rules(monkeypatch):
    monkeypatch.setitem(sys.modules, "house_rules", module := ModuleType("house_rules"))
    module.SHARE = 1
    return module


def test_a_change_to_a_constant_that_a_method_imports_is_refused(tmp_path, house_rules):
    first, _ = sweep(tmp_path, mechanisms=[SecondPrice(), Importing()])
    house_rules.SHARE = 2
    with pytest.raises(InputError, match="holds another sweep"):
        sweep(tmp_path, mechanisms=[SecondPrice(), Importing()], seeds=5)
    house_rules.SHARE = 1
    again, run = sweep(tmp_path, mechanisms=[SecondPrice(), Importing()])
    assert run == 0
    assert_same(again, first)


def test_a_change_to_a_file_that_a_metric_reads_is_refused(tmp_path):
    (file := tmp_path / "tax").write_text("1")
    metrics = {"tax": lambda run: float(file.read_text())}
    sweep(tmp_path / "sweep", metrics=metrics)
    file.write_text("2")
    with pytest.raises(InputError, match="now gives tax 2 in place of 1"):
        sweep(tmp_path / "sweep", metrics=metrics)


def test_another_distribution_of_the_same_make_is_refused(tmp_path):
    first, second = (
        replace(TWO, market=PrivateValues(stats.make_distribution(law)(c=3)))
        for law in (stats.weibull_min, stats.lomax)
    )
    sweep(tmp_path, first)
    with pytest.raises(InputError, match="holds another sweep"):
        sweep(tmp_path, second)


def test_another_version_of_a_library_is_refused(tmp_path, monkeypatch):
    sweep(tmp_path)
    installed = journal.versions()
    monkeypatch.setattr(journal, "versions", lambda: installed | {"numpy": "99.0"})
    with pytest.raises(InputError, match=f"made with numpy {installed['numpy']}, and this is 99.0"):
        sweep(tmp_path)


def test_a_mend_that_no_digest_sees_replaces_the_mechanisms_cells(tmp_path):
    (file := tmp_path / "limit").write_text("10")

    def headroom(run):
        return math.sqrt(float(file.read_text()) - run.summary.revenue)

    settings = {"mechanisms": [SecondPrice()], "metrics": [headroom], "seeds": 8}
    with pytest.warns(UserWarning, match="cells failed"):
        sweep(tmp_path / "sweep", **settings)
    file.write_text("30")
    assert_same(sweep(tmp_path / "sweep", **settings)[0], sweep(None, **settings)[0])


def test_a_comparison_stored_by_the_first_release_opens_whole_with_its_plots_and_report(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "stored" / "format-1", tmp_path / "old")
    old = open_comparison(folder)
    for name in (*TABLES, "timings"):
        assert getattr(old, name).equals(pd.read_parquet(folder / f"{name}.parquet"))
    assert pd.DataFrame(old).equals(pd.read_parquet(folder / "estimates.parquet"))
    assert (len(old), len(old.cells), len(old.slopes)) == (32, 24, 4)
    assert "Regret is the total revenue lost against 1 a round." in repr(old)
    where = {"mechanism": "first", "reserve": 0.5}
    ends = old.query("mechanism == 'first' and reserve == 0.5 and horizon == 20").set_index("metric").estimate
    for name in ("revenue", "welfare", "regret"):
        ax = getattr(plots, name)(folder, where=where).axes[0]
        assert ax.lines[0].get_ydata()[-1] == pytest.approx(ends[name]) and len(ax.collections) == 1
    assert plots.estimates(folder).axes[0].lines and plots.differences(folder).axes[0].lines
    page = report(folder, tmp_path / "page.html").read_text()
    assert page.count("<img") == 10 and "Growth of regret" in page
    rivals = {"second": SecondPrice(), "first": FirstPrice()}
    with pytest.raises(InputError, match="from an earlier release"):
        sweep(folder, mechanisms=rivals, parameters={"reserve": [0, 0.5]}, rounds=[10, 20])
    assert_same(open_comparison(folder), old)


def test_a_fingerprint_sees_globals_helpers_private_state_and_data_but_not_comments():
    def of(source):
        scope = {"__name__": "__main__", "stats": stats, "pd": pd}
        exec(source, scope)
        return digest(scope["thing"])

    source = """
RATE = 1
def helper(x): return x * RATE + 2
class Thing:
    def __init__(self):
        self._prior, self.table = stats.rv_histogram(([3, 4], [0, 1, 2])), pd.DataFrame({"a": [5]})
    @property
    def price(self): return helper(6)
thing = Thing()
"""
    edits = [("RATE = 1", "RATE = 9"), ("+ 2", "- 2"), ("3, 4", "4, 3"), ("[5]", "[9]"), ("(6)", "(9)")]
    assert len({of(source), *(of(source.replace(*edit)) for edit in edits)}) == 1 + len(edits)
    assert of("# A comment\n\n" + source) == of(source)


def test_a_folder_that_is_taken_busy_damaged_or_newer_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        sweep(tmp_path)
    with pytest.raises(InputError, match="holds no comparison"):
        open_comparison(tmp_path)
    out = tmp_path / "sweep"
    with pytest.raises(InputError, match="another process"):
        sweep(out, progress=lambda *_: sweep(out))
    sweep(out)
    (out / "cells.parquet").write_text("rubbish")
    with pytest.raises(InputError, match="damaged"):
        open_comparison(out)
    (out / "comparison.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="upgrade"):
        open_comparison(out)
