"""Tables of advertisers and of traffic."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_engines_agree

from gavelsim.agents import SecondPrice, Truthful
from gavelsim.markets import AdMarket, read_advertisers, read_traffic
from gavelsim.simulator import NO_BID, Bidder, InputError, Scenario, resume
from gavelsim.simulator.code.describe import describe
from gavelsim.simulator.code.digest import digest

DAY = 86_400
TWO = {"advertiser": ["acme", "bolt"], "value": [10, 100]}
WIDE = {"tick": [0, 0, 1], "bolt": [0.01, None, 0.03], "acme": [0.5, 0.2, 0.1]}
LONG = {
    "request": ["z", "x", "x", "y", "z"],
    "tick": [1, 0, 0, 0, 1],
    "advertiser": ["bolt", "bolt", "acme", "acme", "acme"],
    "click": [0.3, 0.1, 0.5, 0.4, 0.2],
    "conversion": [0.1, 0.1, 1, 0.5, 0.5],
}
VALUES = np.array([[5, 2, 1], [1, 0, 3]])


def sold(traffic, rounds=3):
    return Scenario(AdMarket(TWO, traffic), SecondPrice(), [Truthful()] * 2).run(rounds, seed=1)


@pytest.mark.parametrize("table", [WIDE, LONG])
def test_a_wide_table_and_a_long_one_give_the_same_requests(table):
    assert AdMarket(TWO, read_traffic(table)).values(3, seed=1) == pytest.approx(VALUES)
    rounds = sold(read_traffic(table)).table("rounds")
    assert rounds.revenue.tolist() == pytest.approx([1, 0, 1])
    assert rounds.time.tolist() == [DAY / 8, 3 * DAY / 8, 3 * DAY / 4]


@pytest.mark.parametrize("table", [WIDE, LONG])
@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("plain.csv", lambda table, path: table.to_csv(path, index=False)),
        ("german.csv", lambda table, path: table.to_csv(path, index=False, sep=";", decimal=",")),
        ("indexed.csv", lambda table, path: table.to_csv(path, encoding="utf-8-sig", lineterminator="\r\n")),
        ("titled.csv", lambda table, path: path.write_text(f"Traffic\n\n{table.to_csv(index=False)},,\n\n")),
        ("book.xlsx", lambda table, path: table.to_excel(path, index=False)),
        ("table.parquet", lambda table, path: table.to_parquet(path)),
    ],
)
def test_a_file_gives_what_its_table_does(table, name, write, tmp_path):
    write(pd.DataFrame(table), tmp_path / name)
    assert AdMarket(TWO, read_traffic(tmp_path / name)).values(3, seed=1) == pytest.approx(VALUES)


def test_the_auctionnet_sample_is_read_as_pandas_reads_it(shared):
    files = [shared(f"data/auctionnet_{name}.csv") for name in ("advertisers", "sample_pvalues")]
    advertisers, chances = map(pd.read_csv, files)
    expected = (chances.drop(columns="tick") * advertisers.cpa.to_numpy()).to_numpy()
    market = AdMarket(files[0], read_traffic(files[1]))
    assert market.values(498, seed=1) == pytest.approx(expected.T, rel=1e-12)
    run = Scenario(market, SecondPrice(), [Truthful()] * 48).run(498, seed=1)
    assert run.summary.revenue == pytest.approx(np.sort(expected)[:, -2].sum())


def test_traffic_ends_with_its_table_unless_it_repeats():
    with pytest.raises(InputError, match="only 3 rounds"):
        sold(read_traffic(WIDE), 4)
    traffic = read_traffic(WIDE, ticks=1, repeat=True)
    assert (sold(traffic, 6).table("rounds").time / DAY).tolist() == [0.25, 0.75, 1.5, 2.25, 2.75, 3.5]
    assert (AdMarket(TWO, traffic).requests(3), traffic.forecast().sum()) == (5, 1.5)


def test_dates_count_from_the_first_midnight():
    times = ["2026-03-02 00:00:10", "2026-03-01 23:00:00", "2026-03-01 01:00:00"]
    for column in (times, pd.to_datetime(times)):
        rounds = sold(read_traffic({"time": column, "acme": 0.1, "bolt": [0.003, 0.002, 0.001]})).table(
            "rounds"
        )
        assert rounds.time.tolist() == [3_600, 23 * 3_600, DAY + 10]
        assert rounds.revenue.tolist() == pytest.approx([0.1, 0.2, 0.3])


@pytest.mark.parametrize(("time_format", "time"), [("excel", DAY / 4), ("seconds", 46_096.25)])
def test_a_time_that_could_be_either_is_read_as_the_user_says(time_format, time):
    assert read_traffic({"time": [46_096.25], "acme": 0.1}, time_format=time_format).times.tolist() == [time]


def test_features_reach_the_item_and_a_rivals_price_does_not():
    class Peeking(Bidder):
        def bid(self, item, value):
            return value if item.reserve <= 0 else NO_BID

    table = WIDE | {"price": [4, 3, None], "site": ["news", "games", "news"], "size": [-1.5, 2, 3]}
    market = AdMarket(TWO, read_traffic(table, features=["site", "size"]))
    rounds = assert_engines_agree(Scenario(market, SecondPrice(), [Peeking()] * 2), 3).table("rounds")
    assert rounds.revenue.tolist() == pytest.approx([4, 0, 1])
    assert rounds.rival[:2].tolist() == [4, 3]
    assert np.stack(rounds.features).tolist() == [[0, 1, -1.5], [1, 0, 2], [0, 1, 3]]


def test_advertisers_are_read_as_people_type_them(tmp_path):
    (tmp_path / "ads.csv").write_text(
        'Advertiser;Daily budget;Target CPA;CTR;Value;Notes\n007;"1.200,50 €";60;0,02;;new\n=1+1;;;0,5;80;\n',
        encoding="utf-8",
    )
    table = read_advertisers(tmp_path / "ads.csv")
    expected = {
        "advertiser": ["007", "=1+1"],
        "value": [60.0, 80.0],
        "click": [0.02, 0.5],
        "budget": [1200.5, np.nan],
        "cpa": [60, np.nan],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))
    pd.testing.assert_frame_equal(read_advertisers(table), table)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"budget": [5, -1]}, 'advertisers, row 2: "budget" is -1, and must be a finite number, at least 0'),
        ({"click": [1.5, 0.1]}, 'row 1: "click" is 1.5, and must be a finite number from 0 to 1'),
        ({"conversion": [0.1, None]}, 'row 2: "conversion" is empty'),
        ({"budget": ["5", "lots"]}, 'row 2: "budget" is "lots"'),
        ({"advertiser": ["a", "a"]}, 'row 2: the advertiser "a" is listed twice'),
        ({"advertiser": ["a", None]}, 'row 2: "advertiser" is empty'),
        ({"advertiser": ["a", "Total"]}, 'row 2: "Total" looks like a summary'),
        ({"cpa": [0, 1]}, "row 1: cpa is 0"),
        ({"value": [1, None]}, "row 2: give a conversion's value"),
        ({"budgte": [1, 2]}, 'a column "budgte", and none named "budget"'),
        ({"budget_usd": [1, 2]}, 'a column "budget_usd", and none named "budget"'),
        ({"click": 0.1, "CTR": 0.1}, 'both "click" and "CTR"'),
        ({"budget": [1, 2, 3]}, "cannot be made a table"),
    ],
)
def test_a_bad_row_of_advertisers_is_named(columns, cause):
    with pytest.raises(InputError, match=cause):
        read_advertisers(TWO | columns)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (WIDE | {"acme": [0.1, 1.2, 0.1]}, 'traffic, row 2: "acme" is 1.2, and must be .* from 0 to 1'),
        (WIDE | {"cove": 0.1}, 'the advertiser "cove", which is not in the table of advertisers'),
        ({"acme": [0.1]}, '"bolt" is in the table of advertisers, and not in the table of traffic'),
        (WIDE | {"site": "news"}, "list it in features"),
        (WIDE | {"tick": [0, 0.5, 1]}, "row 2: .* a whole number"),
        (WIDE | {"time": 0}, 'both "tick" and "time"'),
        (LONG | {"click": [0.1, 0.1, -0.1, 0.1, 0.1]}, 'row 3: "click" is -0.1'),
        (LONG | {"tick": [1, 0, 0, 0, 2]}, 'row 5: "tick" differs from an earlier row of that request'),
        (
            LONG | {"request": list("zxxzz"), "tick": 0},
            'row 5: the advertiser "acme" is in that request twice',
        ),
        ({"advertiser": ["acme"], "click": [0.1]}, 'no column "request"'),
        ({"request": [1], "advertiser": "acme", "click": 0.1, "convresion": 0.1}, 'none named "conversion"'),
        ({"time": [46_096.4], "acme": 0.1}, "or days from a spreadsheet"),
        ({"time": [1.77e12], "acme": 0.1}, "or a finer unit"),
        ({"acme": [], "bolt": []}, "has no rows"),
    ],
)
def test_a_bad_row_of_traffic_is_named(table, cause):
    with pytest.raises(InputError, match=cause):
        AdMarket(TWO, read_traffic(table))


def test_a_short_line_is_named(tmp_path):
    (tmp_path / "ads.csv").write_text("advertiser,budget,cpa\na,1,2\nb,3\n")
    with pytest.raises(InputError, match="ads.csv, line 3 has more or fewer cells"):
        read_advertisers(tmp_path / "ads.csv")


def test_a_request_that_nobody_targets_is_a_round(tmp_path):
    table = pd.DataFrame({"acme": [None, 0.5, None, 0.1], "bolt": [None, 0.01, None, None]})
    (tmp_path / "wide.csv").write_text(table.to_csv(index=False) + ",\n\n")
    for source in (table, tmp_path / "wide.csv"):
        assert sold(read_traffic(source), 4).table("rounds").revenue.tolist() == [0, 1, 0, 0]
    assert read_traffic(table[:3]).rounds == 3


def test_an_index_of_dates_gives_the_times():
    table = pd.DataFrame({"acme": [0.1, 0.2]}, pd.to_datetime(["2020-01-01 03:00", "2020-01-03 00:00"]))
    assert read_traffic(table).times.tolist() == [3 * 3_600, 2 * DAY]


def test_a_digest_goes_by_what_the_tables_hold():
    market = AdMarket(TWO, read_traffic(WIDE))
    twins = AdMarket(TWO, read_traffic(WIDE)), copy.deepcopy(market), pickle.loads(pickle.dumps(market))
    assert {digest(each) for each in twins} == {digest(market)}
    others = [
        AdMarket(TWO | {"value": [10, 101]}, read_traffic(WIDE)),
        AdMarket(TWO | {"category": ["x", None]}, read_traffic(WIDE)),
        AdMarket(TWO | {"category": ["y", None]}, read_traffic(WIDE)),
        AdMarket(TWO, read_traffic(WIDE | {"acme": [0.5, 0.2, 0.2]})),
    ]
    for tell in (digest, describe):
        assert len({str(tell(each)) for each in (market, *others)}) == 5


def test_a_stored_run_holds_its_table_once_and_as_data(tmp_path):
    chances = np.random.default_rng(1).random((2, 50_000))
    market = AdMarket(TWO, read_traffic({"bolt": chances[0], "acme": chances[1]}))
    scenario = Scenario(market, SecondPrice(), [Truthful()] * 2)
    scenario.run(10, seed=1, engine="messages", out=tmp_path / "run")
    large = [each.name for each in (tmp_path / "run").iterdir() if each.stat().st_size > 300_000]
    assert large == ["scenario.state"]
    revenue = resume(tmp_path / "run", 20).table("rounds").revenue
    assert revenue.tolist() == pytest.approx(np.minimum(100 * chances[0], 10 * chances[1])[:20])
