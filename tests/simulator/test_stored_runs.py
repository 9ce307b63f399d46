"""Runs stored by released versions. Every later version must open them whole, so never regenerate one."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from helpers import uniform_auction
from scipy import stats

from gavelsim.agents import AscendingClock, SecondPrice, Truthful
from gavelsim.markets import PrivateValues, UnitValues
from gavelsim.simulator import Bid, Bidder, Call, InputError, Link, Scenario, Seller, open_run, resume

STORED = Path(__file__).with_name("stored")

REVENUE_AND_ROWS = {
    "format-1/clock": (1.5, {"bids": 10, "events": 74, "exchanges": 22, "rounds": 5, "updates": 0}),
    "format-1/markov": (0.7390783744557543, {"bids": 10, "events": 53, "rounds": 5, "updates": 3}),
    "format-1/network": (8.745325688919465, {"bids": 100, "events": 491, "rounds": 50, "updates": 4}),
    "format-1/steps": (24.91742961820704, {"bids": 25, "events": 110, "rounds": 5, "steps": 75}),
    "format-2/clock": (4.0, {"bids": 10, "events": 74, "exchanges": 22, "rounds": 5, "updates": 0}),
    "format-2/sellers": (2.7545400503086475, {"bids": 24, "events": 120, "rounds": 12, "sellers": 2}),
    "format-2/talk": (2.796760354754426, {"bids": 15, "events": 80, "messages": 25, "rounds": 5}),
}


@pytest.mark.parametrize("name", REVENUE_AND_ROWS)
def test_a_stored_run_opens_whole(name):
    (revenue, rows), run = REVENUE_AND_ROWS[name], open_run(STORED / name)
    assert run.summary.finished and run.summary.revenue == revenue
    assert {table: len(run.table(table)) for table in rows} == rows
    paid = run.sql("select sum(payment) as paid from bids group by bidder order by bidder").paid
    assert paid.tolist() == pytest.approx(run.summary.payments)
    assert run.table("series").revenue.iloc[-1] == revenue
    assert run.table("rounds").welfare.sum() == pytest.approx(revenue + sum(run.summary.utilities))
    assert " clears: revenue" in run.story(4)


def test_a_stored_run_keeps_its_names_updates_and_discounted_totals():
    run = open_run(STORED / "format-1/network")
    assert run.summary.names == ["ann", "bob"]
    assert run.updates().time.tolist() == [20, 22.5, 40, 42.5]
    discounted = run.sql("select sum(revenue * 0.9 ** round) as total from rounds").total[0]
    assert run.summary.discounted.revenue == pytest.approx(discounted)


def test_a_stored_run_keeps_its_sellers_tags_stop_and_messages():
    run = open_run(STORED / "format-2/sellers")
    assert (run.summary.planned, run.summary.stopped) == (50, "its condition was met")
    north, south = (run.sql("from rounds where seller = ?", name) for name in ("north", "south"))
    assert (north.reserve == 0.5 * north.arm).all() and set(north.arm) == {0, 1} and south.arm.isna().all()
    assert run.summary.sellers["south"].revenue == pytest.approx(south.revenue.sum())
    whispers = open_run(STORED / "format-2/talk").sql("from events where kind = 'whisper'")
    assert whispers.sender.value_counts().to_dict() == {"ann": 5, "bob": 5}
    assert (whispers.time - whispers.sent).tolist() == pytest.approx([0.05] * 10)


def test_format_1_is_not_resumed_and_says_what_can_resume_it(tmp_path):
    folder = shutil.copytree(STORED / "format-1/network", tmp_path / "run")
    files = sorted(folder.rglob("*"))
    assert resume(folder).summary == open_run(folder).summary
    with pytest.raises(InputError, match=r"format 1, which opens but cannot be resumed.*gavelsim 0\.1\.0"):
        resume(folder, 100)
    assert sorted(folder.rglob("*")) == files


@dataclass
class Experiment(SecondPrice):
    tagged = ("arm",)


class Talker(Bidder):
    def process(self, me):
        while True:
            call = yield me.receive(Call)
            me.send(call.sender, Bid(call.round, call.value))


def layout(folder):
    manifest = open_run(folder).manifest
    tables = {name: pq.read_schema(folder / name / [*files][-1]) for name, files in manifest["parts"].items()}
    entries = [sorted(each) for each in (manifest, manifest["checkpoint"], manifest["trade"])]
    return tables, entries, {each.name for each in folder.glob("*.json")}


@pytest.mark.parametrize("name", ["clock", "sellers", "talk"])
def test_runs_are_still_written_as_format_2_was(name, tmp_path):
    market, units = (
        PrivateValues(stats.uniform()),
        UnitValues(stats.uniform(), supply=10, quantities=[2, 2, 2]),
    )
    sellers = {"north": Seller(market, Experiment()), "south": Seller(market, SecondPrice())}
    scenarios = {
        "clock": Scenario(units, AscendingClock(0.1), [Truthful()] * 2, network=Link(0.01)),
        "sellers": Scenario(bidders=[Truthful()] * 2, sellers=sellers),
        "talk": uniform_auction(bidders=[Talker(), Truthful()], network=Link(0.05), deadline=0.5),
    }
    scenarios[name].run(5, 1, tmp_path)
    assert layout(tmp_path) == layout(STORED / "format-2" / name)
