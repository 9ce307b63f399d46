import numpy as np
import pandas as pd
import pytest

from gavelsim.agents import GSP
from gavelsim.scenarios import replay
from gavelsim.simulator import InputError

COLUMNS = {"auction": "lot", "bid": "bid", "features": ["size", "age"]}


def test_features_follow_their_auctions_whatever_the_order_of_the_rows(tmp_path):
    (tmp_path / "bids.csv").write_text("lot;bid;age;size\nb;1;-2;0,5\na;2;3;7\nb;3;;0,5\n")
    run = replay(tmp_path / "bids.csv", **COLUMNS)
    assert list(map(list, run.table("rounds").features)) == [[0.5, -2], [7, 3]]


def test_a_learned_floor_earns_more_with_the_feature_that_sets_the_bids():
    random = np.random.default_rng(1)
    size = random.uniform(1, 20, 4_000)
    table = pd.DataFrame({"size": size, "bid": size * random.uniform(0.8, 1, 4_000)})
    blind, informed = (
        replay(table, auction=None, bid="bid", features=features, settings={"reserve": "learned"})
        for features in ([], "size")
    )
    assert np.array_equal(informed.table("rounds").features.str[0], size)
    assert informed.summary.revenue > 1.3 * blind.summary.revenue


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,5,2,3\n1,6,4,3", 'line 2: auction "1" has more than one feature in column size'),
        ("1,5,2,3\n2,6,4,", 'line 3: auction "2" has no feature in column age'),
        ("1,5,2,3\n2,6,big,3", 'line 3: "big" in column size is not a finite number'),
    ],
)
def test_a_feature_is_one_number_for_each_auction(tmp_path, rows, message):
    (tmp_path / "bids.csv").write_text(f"lot,bid,size,age\n{rows}\n")
    with pytest.raises(InputError, match=message):
        replay(tmp_path / "bids.csv", **COLUMNS)


def test_a_bid_is_no_feature():
    with pytest.raises(InputError, match="feature and bid are both the column"):
        replay(pd.DataFrame({"bid": [1]}), auction=None, bid="bid", features=["bid"])


def test_floors_go_by_the_files_names():
    table = pd.DataFrame({"lot": 1, "who": ["b", "a"], "bid": [9, 5]})
    run = replay(table, auction="lot", bid="bid", bidder="who", mechanism=GSP({"b": 7}))
    assert run.summary.revenue == 7
