"""Rows come together as auctions, and each is accounted for."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gavelsim.markets import read_bids
from gavelsim.markets.files import delimited, ordering, structured
from gavelsim.simulator import InputError

COLUMNS = {"auction": "auction", "bidder": "bidder", "bid": "bid"}
MESSY = """Spring sale
auction,bidder,bid,kind
A,ann,5,x
A,"bob
the second",6,x

A,ann,7,x
B,ann,,x
C,ann,9,y
A,,1,x
A,,2,x
Total,,30,
"""


@pytest.fixture
def messy(tmp_path):
    (tmp_path / "bids.csv").write_text(MESSY)
    return tmp_path / "bids.csv"


@pytest.mark.parametrize("head_rows", [2, 200])
def test_every_row_has_its_line_and_its_fate(messy, monkeypatch, head_rows):
    monkeypatch.setattr(delimited, "HEAD_ROWS", head_rows)
    monkeypatch.setattr(delimited, "STRETCH", 1)
    bids = read_bids(messy, **COLUMNS, where={"kind": "x"})
    assert bids.account.rows().fillna(0).to_numpy().tolist() == [
        [1, "left out", "above the table", 0],
        [3, "merged", "the bidder's highest bid is kept", 7],
        [6, "left out", "blank", 0],
        [8, "abstained", "the bid is empty", 0],
        [9, "left out", 'kind is not "x"', 0],
        [12, "left out", "a total", 0],
    ]
    assert bids.account.counts == {"used": 4, "merged": 1, "abstained": 1, "left out": 4}
    assert bids.to_frame().bidder.tolist() == ["ann", "bob\nthe second", "", "", "ann"]


def test_a_filter_that_passes_nothing_shows_what_is_there(messy):
    with pytest.raises(InputError, match='kind has values such as "x", "y"'):
        read_bids(messy, **COLUMNS, where={"kind": "X"})


def test_a_firm_called_total_and_an_auction_called_hash_one_are_bids():
    frame = pd.DataFrame({"bidder": ["Total", "Shell", "Total"], "auction": "#1", "bid": [1, 2, 9]})
    for columns in (["bidder", "auction", "bid"], ["auction", "bidder", "bid"]):
        assert read_bids(frame[columns], **COLUMNS).to_frame().bid.tolist() == [9, 2]


def test_two_reserves_are_noted_and_two_supplies_refused():
    frame = pd.DataFrame({"auction": 1, "bidder": [1, 2, 3], "bid": 5, "terms": [1, None, 2], "q": 1})
    bids = read_bids(frame, **COLUMNS, reserve="terms")
    assert bids.store.read("reserve").tolist() == [2]
    assert "more than one reserve: 1" in str(bids.account)
    with pytest.raises(InputError, match='auction "1" has more than one supply'):
        read_bids(frame, **COLUMNS, quantity="q", supply="terms")


ROW = st.tuples(st.integers(0, 5), st.integers(0, 3), st.none() | st.integers(-3, 3), st.integers(0, 4))


@given(st.lists(ROW, max_size=40), st.booleans(), st.booleans(), st.booleans())
def test_batches_of_any_order_group_as_pandas_does(rows, timed, lowest_wins, adjacent):
    rows = [(0, 0, 1, 2), *(sorted(rows, key=lambda row: row[0]) if adjacent else rows)]
    frame = pd.DataFrame(rows, columns=["auction", "bidder", "bid", "time"]).astype({"bid": float})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(structured, "BATCH_ROWS", 7)
        patch.setattr(ordering, "BATCH_ROWS", 5)
        bids = read_bids(frame, **COLUMNS, time="time" if timed else None, lowest_wins=lowest_wins)

    opens = frame.reset_index().groupby("auction")[["time", "index"]].transform("min")
    ordered = frame.loc[opens.sort_values(["time", "index"] if timed else "index", kind="stable").index]
    best = ordered.groupby(["auction", "bidder"], sort=False).bid.agg("min" if lowest_wins else "max")
    np.testing.assert_array_equal(bids.to_frame()[list(COLUMNS)].astype(float), best.reset_index())
    assert bids.account.used == best.count()
    assert (
        bids.account.used + bids.account.rows().line.nunique()
        == sum(bids.account.counts.values())
        == len(rows)
    )


def test_a_log_is_shared_by_copies_and_survives_pickling(messy):
    for source in (messy, pd.DataFrame({"auction": ["a"], "bidder": ["b"], "bid": [1.0]})):
        bids = read_bids(source, **COLUMNS)
        assert copy.deepcopy(bids) is bids
        pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(bids)).to_frame(), bids.to_frame())


def test_step_bids_that_need_too_much_room_are_refused():
    frame = pd.DataFrame({"auction": [1] * 4_000 + [2] * 4_000, "bidder": [*range(4_000), *[0] * 4_000]})
    with pytest.raises(InputError, match="4,000 bidders and a bid of 4,000 steps"):
        read_bids(frame.assign(bid=1, q=1), **COLUMNS, quantity="q")


def read_lines(folder, *lines):
    (folder / "bids.csv").write_text("\n".join(["auction,bidder,bid", *lines]))
    return read_bids(folder / "bids.csv", **COLUMNS)


def test_subtotals_in_the_bidder_column_are_told_from_a_firm_called_total(tmp_path):
    lines = ["1,a,5", "1,b,4", "1,Total,9", "2,a,3"]
    with pytest.raises(InputError, match='line 4: the bidder "Total" always bids the sum'):
        read_lines(tmp_path, *lines, "2,Total,3")
    assert read_lines(tmp_path, *lines, "2,Total,4").account.used == 5


def test_an_average_under_the_table_is_no_auction(tmp_path):
    assert read_lines(tmp_path, "1,a,5", "1,b,4", "Average,,4.5").auctions == 1


def test_a_second_table_with_its_columns_in_another_order_is_refused(tmp_path):
    with pytest.raises(
        InputError, match='line 3: a second header has "bidder" where the first has "auction"'
    ):
        read_lines(tmp_path, "1,11,5", "bidder,auction,bid", "11,2,7")


@pytest.mark.parametrize("timed", [False, True])
def test_scattered_rows_come_together_whatever_their_ids(monkeypatch, timed):
    monkeypatch.setattr(structured, "BATCH_ROWS", 500)
    monkeypatch.setattr(ordering, "BATCH_ROWS", 10)
    monkeypatch.setattr(ordering, "_PART_ROWS", 10)
    numbers, times = np.random.default_rng(1).integers([[700], [5]], size=(2, 3_000))
    ids = [f"{'é' * (number % 13)}{number}" for number in numbers]
    frame = pd.DataFrame({"auction": ids, "bid": np.arange(3_000), "time": times * timed})
    bids = read_bids(frame, auction="auction", bid="bid", time="time" if timed else None).to_frame()
    opens = frame.groupby("auction").transform("min").sort_values(["time", "bid"], kind="stable")
    np.testing.assert_array_equal(bids[["auction", "bid"]], frame.loc[opens.index, ["auction", "bid"]])


def test_an_auction_that_returns_many_batches_later_is_one_auction(monkeypatch):
    monkeypatch.setattr(structured, "BATCH_ROWS", 4)
    monkeypatch.setattr(ordering, "BATCH_ROWS", 4)
    frame = pd.DataFrame({"auction": [*range(100), 7], "bid": 1})
    assert read_bids(frame, auction="auction", bid="bid").auctions == 100


def test_scattered_rows_count_towards_an_auctions_limit(monkeypatch):
    monkeypatch.setattr(ordering, "AUCTION_ROW_LIMIT", 20)
    with pytest.raises(InputError, match='auction "0" has more than 20 rows'):
        read_bids(pd.DataFrame({"auction": np.arange(41) % 2, "bid": 1}), auction="auction", bid="bid")
