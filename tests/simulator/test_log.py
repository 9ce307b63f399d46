import gc
import json
import math
import tracemalloc

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log, uniform_auction
from scipy import stats

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import PrivateValues
from gavelsim.scenarios.exporting import export
from gavelsim.simulator import InputError, Link, Scenario, Update, open_run
from gavelsim.simulator.log import buffer


def test_a_stored_run_opens_as_it_was_and_other_tools_read_it(tmp_path):
    out = tmp_path / "it's [reserve=0.5]*"
    run = uniform_auction(SecondPrice(0.5)).run(500, seed=1, out=out)
    assert open_run(out).summary == run.summary
    assert_same_log(open_run(out), run)
    assert run.sql("from rounds").columns.tolist() == run.table("rounds").columns.tolist()
    plain = out.rename(tmp_path / "moved")
    assert pd.read_parquet(plain / "bids").payment.sum() == pytest.approx(run.summary.revenue)
    assert duckdb.sql(f"select count(*) from '{plain}/rounds/*.parquet'").fetchall() == [(500,)]
    assert open_run(plain).manifest["scenario"]["mechanism"] == {"type": "SecondPrice", "reserve": 0.5}


def test_nothing_in_a_folder_is_overwritten(tmp_path):
    first = uniform_auction().run(10, seed=1, out=tmp_path / "run")
    with pytest.raises(InputError, match="already holds a run"):
        uniform_auction().run(20, seed=2, out=tmp_path / "run")
    with pytest.raises(InputError, match="not empty"):
        uniform_auction().run(20, seed=2, out=tmp_path)
    assert open_run(tmp_path / "run").summary == first.summary


def test_a_temporary_log_lasts_as_long_as_its_run_or_a_connection_to_it():
    run = uniform_auction().run(10_001, seed=1)
    path, connection = run.path, run.connect()
    del run
    gc.collect()
    assert connection.sql("select count(value) from bids").fetchall() == [(20_002,)]
    del connection
    gc.collect()
    assert not path.exists()


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_the_log_level_changes_nothing_but_what_is_kept(engine, monkeypatch):
    monkeypatch.setattr(buffer, "PART_ROWS", 300)
    full, some, series = (
        uniform_auction().run(1_234, 1, None, log, engine) for log in ("full", range(250, 700), "series")
    )
    for run in (some, series):
        pd.testing.assert_frame_equal(run.table("series"), full.table("series"), check_exact=True)
    pd.testing.assert_frame_equal(some.table("bids"), full.table("bids")[500:1_400].reset_index(drop=True))
    assert full.table("rounds")["round"].tolist() == list(range(1_234))


def test_the_series_holds_running_totals_at_points_that_do_not_depend_on_the_horizon():
    short, long = (uniform_auction().run(rounds, seed=1) for rounds in (1_234, 2_000))
    series, bids = short.table("series"), short.table("bids")
    assert series.rounds.iloc[-1] == 1_234
    pd.testing.assert_frame_equal(series[:-1], long.table("series")[: len(series) - 1])
    utilities = (bids.value * bids.allocation - bids.payment).values.reshape(-1, 2).cumsum(axis=0)
    assert np.stack(series.utilities) == pytest.approx(utilities[series["round"]])
    assert series.revenue.values == pytest.approx(
        short.table("rounds").revenue.cumsum()[series["round"]].values
    )


def test_totals_match_exact_summation_where_a_plain_sum_does_not():
    rounds = uniform_auction(SecondPrice(0.1), bidders=1).run(1_000_000, seed=1)
    revenue = rounds.table("rounds").revenue.values
    assert rounds.summary.revenue == pytest.approx(math.fsum(revenue), rel=1e-14)
    assert revenue.cumsum()[-1] != pytest.approx(math.fsum(revenue), rel=1e-12)


@pytest.mark.parametrize("discount", [0.99, 0.3])
def test_discounted_totals_weight_each_round(discount):
    run = assert_engines_agree(uniform_auction(discount=discount))
    bids, totals = run.table("bids"), run.summary.discounted
    weights = discount ** bids["round"]
    assert totals.revenue == pytest.approx((weights * bids.payment).sum(), rel=1e-12)
    utilities = (weights * (bids.value * bids.allocation - bids.payment)).groupby(bids.bidder).sum()
    assert totals.utilities == pytest.approx(utilities.tolist(), rel=1e-12)


def test_an_array_changed_after_it_was_logged_stays_as_it_was():
    class Tamperer(SecondPrice):
        next_update, delay = 2, 1.5

        def start(self, facts):
            self.counts, self.kept = np.zeros(1), []

        def clear(self, item, bids, outcome):
            self.sell(item, bids, outcome)
            self.counts += 1
            for array in [*self.kept, bids]:
                array.fill(-7)
            self.kept = [outcome.payment]

        def learn(self):
            self.next_update = 99
            return Update(None, {"counts": self.counts})

        def install(self, policy):
            self.counts += 1

    run = uniform_auction(Tamperer()).run(9, seed=1)
    pd.testing.assert_frame_equal(run.table("bids"), uniform_auction().run(9, seed=1).table("bids"))
    assert run.updates().counts.dropna().tolist() == [[2.0]]


def test_memory_does_not_grow_with_the_horizon_or_from_run_to_run(monkeypatch):
    monkeypatch.setattr(buffer, "PART_ROWS", 2**12)
    scenario = uniform_auction()
    scenario.run(10, seed=1, engine="compiled")

    def traced(rounds):
        tracemalloc.start()
        scenario.run(rounds, seed=1, engine="compiled")
        gc.collect()
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return kept, peak

    (_, short), (kept, long) = traced(40_000), traced(400_000)
    # The longer log is 40 MB in all; the buffers in flight vary with the writers' timing.
    assert long < short + 3e6
    assert kept < 2e5


def test_events_hold_every_message_in_clock_order():
    run = uniform_auction(network=Link(0.3), deadline=0.5).run(4, seed=1)
    events = run.table("events")
    assert events.time.is_monotonic_increasing
    first = events[events["round"] == 0]
    assert first.kind.tolist() == "announce value value call call close bid bid outcome outcome".split()
    assert first.time.tolist() == [0, 0, 0, 0.3, 0.3, 0.5, 0.6, 0.6, 0.8, 0.8]
    assert first[first.kind == "bid"].status.tolist() == ["late", "late"]


def test_the_story_of_a_round_says_who_knew_bid_and_paid_what():
    run = uniform_auction(SecondPrice(0.1), {"ann\x1b[2J": Truthful()}, network=Link(0.125)).run(9, seed=1)
    value, story = run.table("bids").value[3], run.story(3)
    assert f"at 3      ann\\x1b[2J alone learns its value, {value:.5g}" in story
    assert f"at 3.25   ann\\x1b[2J bids {value:.5g}" in story
    assert "at 3.375  ann\\x1b[2J is told that it gets 1 and pays 0.1" in story


def test_asking_for_what_a_run_lacks_says_what_it_has(tmp_path):
    run = uniform_auction().run(9, seed=1, log="series")
    for attempt, cause in [
        (lambda: run.story(3), r"log=range\(3, 4\)"),
        (lambda: run.story(9), "it has 9 rounds"),
        (lambda: run.table("sales"), "its tables are bidders, series"),
        (lambda: run.sql("select cost from series"), "cost"),
        (lambda: open_run(tmp_path), "holds no run"),
    ]:
        with pytest.raises(InputError, match=cause):
            attempt()


@pytest.mark.parametrize("rounds", [9, 10_001], ids=["in memory", "on disk"])
def test_a_connection_and_its_relations_outlive_the_run(rounds):
    relation = uniform_auction().run(rounds, seed=1).connect().sql("select count(value) from bids")
    gc.collect()
    assert relation.fetchall() == [(2 * rounds,)]


def test_a_short_log_in_memory_reads_as_it_does_from_a_folder(tmp_path):
    scenario = uniform_auction(network=Link(0.3, loss=0.2), deadline=0.9)
    held, stored = scenario.run(50, seed=1), scenario.run(50, seed=1, out=tmp_path)
    assert held.path is None
    assert_same_log(held, stored)
    for name in stored.tables:
        pd.testing.assert_frame_equal(held.sql(f"from {name}"), stored.sql(f"from {name}"))


@pytest.mark.parametrize("log", ["series", range(4, 4), range(50, 60)])
@pytest.mark.parametrize("name", ["bids", "rounds", "events"])
def test_rounds_that_were_not_kept_are_refused_and_never_shown_as_none(tmp_path, name, log):
    for run in uniform_auction().run(9, 1, log=log), uniform_auction().run(9, 1, tmp_path / "run", log):
        assert run.tables == ["bidders", "series", "updates"]
        for attempt, *arguments in [
            (run.table, name),
            (run.sql, f"select count(*) from {name}"),
            (run.sql, f"from series join {name.upper()} using (round) where round = ?", 3),
            (export, run, name, tmp_path / "rows.csv"),
        ]:
            with pytest.raises(InputError, match="kept only the series"):
                attempt(*arguments)
        with pytest.raises(duckdb.Error, match="kept only the series"):
            run.connect().sql(f"from {name}").fetchall()
        assert run.sql("select max(rounds) as rounds from series").rounds[0] == 9


@pytest.mark.parametrize("query", ["", " ;", "-- nothing"])
def test_an_empty_query_is_named(query):
    with pytest.raises(InputError, match="query is empty"):
        uniform_auction().run(3, seed=1).sql(query)


def test_no_query_can_start_a_download():
    run = uniform_auction().run(3, seed=1)
    assert not run.sql("select current_setting('autoinstall_known_extensions') as allowed").allowed[0]


def test_a_long_answer_comes_in_batches_that_add_up():
    run = uniform_auction().run(3, seed=1)
    batches = list(run.batches("select range as number from range(?)", 100_000))
    assert len(batches) > 2 and pd.concat(batches).number.tolist() == list(range(100_000))
    # An answer that no memory could hold starts at once.
    assert next(run.batches("from range(?)", 10**13)).size < 100_000


@pytest.mark.parametrize("engine", ["messages", "compiled"])
def test_totals_that_overflow_are_refused(engine):
    scenario = Scenario(PrivateValues(stats.uniform(1e306, 1e306)), SecondPrice(), [Truthful()] * 2)
    assert scenario.run(10, seed=1, engine=engine).summary.revenue > 1e307
    with pytest.raises(InputError, match="totals overflow"):
        scenario.run(10**12, seed=1, log="series", engine=engine)


@pytest.mark.parametrize("digits", [400, 5_000])
def test_a_number_too_long_for_a_float_is_named(digits):
    with pytest.raises(InputError, match=f"seed has {digits:,} digits"):
        uniform_auction().run(3, seed=10 ** (digits - 1))
    with pytest.raises(InputError, match="reserve has"):
        SecondPrice(10**digits)


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        open_run(tmp_path)


def test_names_stay_text_in_a_notebook():
    page = uniform_auction(bidders={"<script>": Truthful()}).run(3, seed=1)._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page
