import inspect
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree, assert_same_log
from scipy import stats

from gavelsim.agents import SecondPrice
from gavelsim.markets import read_bids
from gavelsim.scenarios.catalog import mechanisms
from gavelsim.scenarios.replaying import replay, replay_scenario
from gavelsim.simulator import InputError, Link, open_run, resume

COLUMNS = {"auction": "auction", "bidder": "bidder", "bid": "bid"}
SMALL = pd.DataFrame(
    [
        ("007", "ann", 10.0, 4.0, 3.0),
        ("x", "bob", 7.0, 5.0, 1.0),
        ("007", "bob", 4.0, 4.0, 2.0),
        ("007", "NA", 2.0, 4.0, 9.0),
        ("007", "ann", 8.0, 4.0, 2.0),
        ("none", "ann", None, 1.0, None),
    ],
    columns=["auction", "bidder", "bid", "floor", "quantity"],
)


def small(**terms):
    return replay(SMALL, **COLUMNS, engine="messages", **terms)


def many(auctions):
    generator = np.random.default_rng(1)
    auction = np.repeat(np.arange(auctions), generator.integers(1, 6, auctions))
    numbers = {name: generator.integers(1, 20, len(auction)) for name in ("bidder", "bid", "quantity")}
    frame = pd.DataFrame({"auction": auction, "time": auction // 3 - 5, **numbers})
    return frame.assign(bid=frame.bid.mask(frame.bid == 1))


@pytest.mark.parametrize(
    ("terms", "revenues"),
    [
        ({}, [4, 0, 0]),
        ({"mechanism": "first-price"}, [10, 7, 0]),
        ({"reserve": 8}, [8, 0, 0]),
        ({"reserve": "floor"}, [4, 5, 0]),
        ({"mechanism": SecondPrice(4.5), "reserve": "floor"}, [4.5, 5, 0]),
        ({"mechanism": "posted-price", "settings": {"price": 6}}, [6, 6, 0]),
        ({"mechanism": "posted-price", "reserve": "floor"}, [4, 5, 0]),
        ({"lowest_wins": True, "mechanism": "first-price"}, [2, 7, 0]),
        ({"lowest_wins": True, "reserve": 9}, [4, 9, 0]),
        ({"lowest_wins": True, "reserve": "floor"}, [4, 0, 0]),
        ({"clicks": [200, 100]}, [800 + 200, 0, 0]),
        ({"clicks": [200, 100], "mechanism": "position-vcg"}, [600 + 200, 0, 0]),
        ({"quantity": "quantity", "supply": 6}, [6 * 4, 7, 0]),
        ({"quantity": "quantity", "supply": 6, "mechanism": "pay-as-bid"}, [30 + 16 + 4, 7, 0]),
        (
            {"quantity": "quantity", "supply": 10, "mechanism": "pay-as-bid", "lowest_wins": True},
            [18 + 4, 7, 0],
        ),
    ],
)
def test_each_format_earns_what_its_rules_say(terms, revenues):
    assert small(**terms).table("rounds").revenue.tolist() == revenues


def test_the_log_has_the_file_s_ids_and_its_account(tmp_path):
    small(out=tmp_path / "run")
    run = open_run(tmp_path / "run")
    winners = run.sql("select auction, bidder from bids where allocation > 0 order by round")
    assert winners.to_numpy().tolist() == [["007", "ann"], ["x", "bob"]]
    assert run.table("rounds").line.tolist() == [1, 2, 6]
    assert run.sql("select line, status from unused_rows order by 1").to_numpy().tolist() == [
        [5, "merged"],
        [6, "abstained"],
    ]
    assert run.manifest["origin"]["rows"] == {"used": 4, "merged": 1, "abstained": 1, "left out": 0}
    assert "NA bids 2" in run.story(0)


def test_welfare_is_unknown_unless_the_bids_are_declared_truthful():
    run = small()
    assert run.summary.welfare is None and run.summary.utilities is None
    assert run.table("bids").value.isna().all() and run.table("rounds").welfare.isna().all()
    declared = small(truthful=True).summary
    assert (declared.welfare, declared.names, declared.utilities) == (17, ["ann", "bob", "NA"], [6, 7, 0])
    assert small(truthful=True, quantity="quantity", supply=6).summary.welfare == 30 + 16 + 4 + 7
    assert small(truthful=True, lowest_wins=True, reserve=9).summary.utilities == [0, 2, 2]


def test_dates_drive_the_clock_in_seconds():
    dates = pd.to_datetime(["2024-03-01 10:01", "2024-03-01 10:00", "2024-03-01 10:01"])
    frame = pd.DataFrame({"bid": [1, 2, 3], "at": dates})
    rounds = replay(frame, auction=None, bid="bid", time="at", engine="messages").table("rounds")
    assert rounds[["auction", "time"]].to_numpy().tolist() == [["2", 0], ["1", 60], ["3", 60]]
    assert rounds.date.tolist() == sorted(dates)


@pytest.mark.parametrize("terms", [{}, {"quantity": "quantity", "supply": 20}])
def test_both_engines_give_one_log(terms):
    assert_engines_agree(replay_scenario(many(600), **COLUMNS, time="time", truthful=True, **terms), 600)


@pytest.mark.parametrize(("auctions", "engine"), [(256, "messages"), (60_000, "compiled")])
def test_a_long_replay_compiles_and_any_matches_pandas_across_blocks(auctions, engine):
    frame = many(auctions)
    best = frame.groupby(["auction", "bidder"]).bid.max().sort_values(ascending=False)
    summary = replay(frame, **COLUMNS, time="time", truthful=True).summary
    assert (summary.engine, summary.rounds) == (engine, auctions)
    assert summary.revenue == best.groupby("auction").nth(1).sum()


def test_a_mechanism_that_cannot_compile_is_called_as_python():
    @dataclass
    class Tariff(SecondPrice):
        def __post_init__(self):
            self.prices = {"flat": 3.0}

        def charge(self, bid, to_beat):
            return self.prices.pop("never", 3.0)

    summary = replay(SMALL, **COLUMNS, mechanism=Tariff(), engine="eager").summary
    assert summary.revenue == 6 and "Tariff" in summary.reason


@pytest.mark.parametrize("name", [name for name, cls in mechanisms().items() if cls.sells == ("item",)])
def test_every_single_item_mechanism_replays_one_buyer_s_bids(name):
    frame = pd.DataFrame({"bid": np.random.default_rng(1).uniform(1, 2, 300)})
    run = replay(frame, auction=None, bid="bid", mechanism=name, reserve=1.1, engine="messages")
    assert 0 < run.summary.revenue <= frame.bid.sum()


WITH_A_PRIOR = [name for name, cls in mechanisms().items() if "prior" in inspect.signature(cls).parameters]


def revenues(bids, mechanism, **terms):
    run = replay(pd.DataFrame({"bid": bids}), auction=None, bid="bid", mechanism=mechanism, **terms)
    return run.table("rounds").revenue.tolist()


@pytest.mark.parametrize("name", ["myerson", "monopoly-price"])
def test_a_price_comes_from_the_first_one_two_four_or_eight_auctions(name):
    # The prices are 0 with no past; 4; 10, from 4 and 10; 9, from 4, 10, 9 and 12; and 8, from all eight.
    bids = [4, 10, 9, 12, 8, 8, 8, 9, 8.5]
    assert revenues(bids, name, engine="messages") == [0, 4, 0, 10, 0, 0, 0, 9, 8]


@pytest.mark.parametrize("name", WITH_A_PRIOR)
def test_no_auction_s_revenue_depends_on_a_later_bid(name):
    bids = np.random.default_rng(1).lognormal(size=100)
    whole = revenues(bids, name, engine="messages")
    for kept in (1, 16, 41):
        altered = revenues(np.r_[bids[:kept], 50 * bids[kept:]], name, engine="messages")
        assert altered[:kept] == whole[:kept] and altered != whole


def test_a_refitted_myerson_earns_five_twelfths_from_two_uniform_bidders():
    frame = pd.DataFrame({"lot": np.arange(100_000) // 2, "bid": np.random.default_rng(1).random(100_000)})
    run = replay(frame, auction="lot", bid="bid", mechanism="myerson", engine="eager")
    revenue = run.table("rounds").revenue
    assert run.summary.engine == "compiled"
    assert revenue.mean() == pytest.approx(5 / 12, abs=4 * revenue.sem())


@pytest.mark.parametrize("name", ["myerson", "rent-account"])
def test_a_refitted_prior_gives_one_log_on_both_engines_and_across_a_resume(tmp_path, name):
    many(300).to_csv(tmp_path / "bids.csv", index=False)
    scenario = replay_scenario(tmp_path / "bids.csv", **COLUMNS, mechanism=name)
    whole = assert_engines_agree(scenario, 300)
    scenario.run(100, 1, tmp_path / "run", engine="messages")
    assert_same_log(resume(tmp_path / "run", 300), whole)


def test_one_wild_bid_does_not_set_a_fitted_reserve():
    bids = [1.0, 2.0, 3.0] * 100
    assert sum(revenues([1e9, *bids], "myerson", engine="messages")[-150:]) == 2 * 100


def test_an_interrupted_replay_resumes_unless_its_file_has_changed(tmp_path):
    path = tmp_path / "bids.csv"
    many(600).to_csv(path, index=False)

    def interrupt(done, total):
        raise KeyboardInterrupt

    for name in ("kept", "changed"):
        with pytest.raises(KeyboardInterrupt):
            replay(path, **COLUMNS, time="time", engine="messages", out=tmp_path / name, progress=interrupt)
    assert_same_log(resume(tmp_path / "kept"), replay(path, **COLUMNS, time="time", engine="messages"))
    many(601).to_csv(path, index=False)
    with pytest.raises(InputError, match="has changed"):
        resume(tmp_path / "changed")


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"quantity": "quantity"}, "need both a quantity"),
        ({"mechanism": "pay-as-bid"}, "takes step bids"),
        (
            {"quantity": "quantity", "supply": 1, "lowest_wins": True, "mechanism": "first-price"},
            "no quantities",
        ),
        ({"mechanism": "secnd-price"}, 'try "second-price"'),
        ({"mechanism": "posted-price"}, "price"),
        ({"mechanism": SecondPrice(), "lowest_wins": True}, "does not fit"),
        ({"reserve": float("nan")}, "reserve is nan"),
        ({"bider": "x"}, "bider is not a setting"),
    ],
)
def test_terms_that_make_no_auction_are_refused(terms, message):
    with pytest.raises(InputError, match=message):
        small(**terms)


def test_bids_that_are_read_once_replay_many_times():
    bids = read_bids(SMALL, **COLUMNS)
    assert [replay(bids, reserve=r, engine="messages").summary.revenue for r in (0, 7)] == [4, 14]
    with pytest.raises(InputError, match="has been read already"):
        replay(bids, reserve="floor")


def test_accounts_are_refused_for_rivals_with_no_ids_but_not_for_a_lone_buyer():
    with pytest.raises(InputError, match="keeps an account for each bidder"):
        replay(SMALL, auction="auction", bid="bid", mechanism="rent-account")
    lone = replay(SMALL.dropna(), auction=None, bid="bid", mechanism="rent-account", engine="messages")
    assert lone.summary.rounds == 5


def test_a_replay_over_slow_links_gives_one_log_on_both_engines_and_across_a_resume(tmp_path):
    instant = replay_scenario(many(600), **COLUMNS, time="time", truthful=True)
    scenario = replace(instant, network=Link(stats.expon(scale=5), 0.05), deadline=20)
    unbroken = assert_engines_agree(scenario, 600)
    scenario.run(300, 1, tmp_path, engine="compiled")
    assert_same_log(scenario.resume(tmp_path, 600), unbroken)


def test_a_replay_of_few_auctions_compiles_if_it_has_many_rows(monkeypatch):
    assert replay(SMALL, **COLUMNS).summary.engine == "messages"
    monkeypatch.setattr("gavelsim.scenarios.replaying._MANY_ROWS", 4)
    summary = replay(SMALL, **COLUMNS).summary
    assert (summary.engine, summary.revenue) == ("compiled", 4)
