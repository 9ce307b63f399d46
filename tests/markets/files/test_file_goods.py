import gzip
import json

import numpy as np
import pandas as pd
import pytest

from gavelsim.markets import read_bids
from gavelsim.simulator import InputError


def bundles_in(log):
    starts, members = log.store.read("bundle starts"), log.store.read("bundle goods")
    return [
        [log.goods[good] for good in members[starts[at] : starts[at + 1]]] for at in log.store.read("goods")
    ]


def read(cells, **layout):
    return bundles_in(read_bids(pd.DataFrame({"goods": cells, "bid": 1}), goods="goods", bid="bid", **layout))


@pytest.mark.parametrize("on_sale", [None, "A,B,C"])
@pytest.mark.parametrize(
    "cell",
    [
        "A B", "B  A", "A,B", "A, B,", "A+B", "A + B", "A;B", "A|B", "A\nB", "{A, B}", "(A B)", "[A,B]",
        '["A", "B"]', "'A','B'", ["A", "B"], ("A", "B"), {"A", "B"}, frozenset("AB"), np.array(["A", "B"]),
        tuple(np.array(["A", "B"])), "['A' 'B']",
    ],
    ids=lambda cell: type(cell).__name__,
)  # fmt: skip
def test_a_bundle_may_be_typed_in_many_ways(cell, on_sale):
    assert read([cell, "C", "B+C"], on_sale=on_sale) == [["A", "B"], ["C"], ["B", "C"]]


@pytest.mark.parametrize(
    ("cells", "layout", "bundles"),
    [
        (["New York; Boston", "New York"], {}, [["Boston", "New York"], ["New York"]]),
        (["north south", "north", "south"], {}, [["north", "south"], ["north"], ["south"]]),
        (["L10 L2", "L2 L3"], {}, [["L2", "L10"], ["L2", "L3"]]),
        (["Lot 1", "Lot 2"], {"goods_separator": ","}, [["Lot 1"], ["Lot 2"]]),
        (["north south"], {"goods_separator": "space"}, [["north", "south"]]),
        (["Lot 1", "Lot 1+Lot 2"], {"on_sale": ["Lot 1", "Lot 2"]}, [["Lot 1"], ["Lot 1", "Lot 2"]]),
        (["Salem, OR; C++"], {"on_sale": '"Salem, OR", C++'}, [["Salem, OR", "C++"]]),
        (["AB", "A"], {"on_sale": "A,B"}, [["A", "B"], ["A"]]),
        (["AB", "A B"], {"on_sale": "A,B,AB"}, [["AB"], ["A", "B"]]),
        ([["a, b", "it's"], ["Zürich"]], {}, [["a, b", "it's"], ["Zürich"]]),
        ([["New\xa0York\0", "x[1"], ["New York"]], {}, [["New York", "x[1"], ["New York"]]),
        ([["A"], ["B"], ["AB"]], {}, [["A"], ["B"], ["AB"]]),
        ([[1, 2], [12]], {}, [["1", "2"], ["12"]]),
        ([1, 2], {"on_sale": range(3)}, [["1"], ["2"]]),
        (["A\tB", "A"], {}, [["A", "B"], ["A"]]),
        (["NY A, LA B"], {}, [["LA B", "NY A"]]),
        (["York, New York", "1-11, 11-1"], {}, [["New York", "York"], ["1-11", "11-1"]]),
        (["1", "2 12"], {}, [["1"], ["2", "12"]]),
        ([[1], [2], [12]], {}, [["1"], ["2"], ["12"]]),
        (["Rio", "north", "L12", "A"], {}, [["Rio"], ["north"], ["L12"], ["A"]]),
        (["NY", "NJ"], {"goods_separator": ","}, [["NY"], ["NJ"]]),
        (["(a) one, (b) two (x)"], {}, [["(a) one", "(b) two (x)"]]),
    ],
)
def test_names_may_have_spaces_and_marks(cells, layout, bundles):
    assert read(cells, **layout) == bundles


@pytest.mark.parametrize(
    ("cells", "layout", "message"),
    [
        (["A", "A D"], {"on_sale": "A,B"}, 'row 2: the bundle "A D" has an unknown good, "D"'),
        (["Bostn, New York"], {"on_sale": "Boston,New York"}, 'row 1: .* unknown good, "Bostn"'),
        (["New Yrok"], {"on_sale": "Boston,New York"}, 'unknown good, "New Yrok"'),
        (["Boston", "New York"], {}, "row 2: .* may be one good or 2"),
        (["TV 1", "TV 2"], {}, "row 1: .* may be one good or 2"),
        (["A", "B", "AB"], {}, 'row 3: .* may be one good or the goods "A", "B"'),
        (["A", "B", "A/B"], {}, "row 3: .* may be one good or the goods"),
        (["east, west", "east and west"], {}, "row 2: .* may be one good or the goods"),
        (["east, west", "east west"], {}, "row 2: .* may be one good or the goods"),
        (["A, D", "AB"], {}, 'row 2: .* may be one good or the goods "A", "B"'),
        (["1, 2", "1-3"], {}, 'row 2: .* may be one good or the goods "1", "3"'),
        (["east, west", "east & north"], {}, "row 2: .* may be one good or the goods"),
        (["L1, L2", "L1L2"], {}, "row 2: .* may be one good or the goods"),
        *(
            (cells.split(), {}, "row 1: .* no cell shows what parts them")
            for cells in ("AB BC", "ab bc", "A/B B/C", "110 011", "12 1 2", "1-3 2-4", "north/east")
        ),
        (["A or B"], {}, "row 1: .* may be one good or 3"),
        (["A y B"], {}, "row 1: .* may be one good or 3"),
        (["A+B | C"], {}, "row 1: .* in two ways"),
        (["{A,B},{C}"], {}, "row 1: .* brackets round only some"),
        (["01 02", "1"], {}, 'row 2: .* another has "01"'),
        ([[1, 2], [1.0]], {}, 'row 2: .* another has "1"'),
        (["Lot 1, Lot 2", "Lot1"], {}, 'another has "Lot1"'),
        (["A"], {"goods_separator": 1}, "must be a character"),
        (["Salem, OR; Boston"], {}, "row 1: .* --goods-separator"),
        (["A B", "a"], {}, 'row 2: .* has "a", and another has "A"'),
        ([["New York"], ["new-york"]], {}, 'row 2: .* another has "New York"'),
        (['"Salem, OR", Boston'], {}, "row 1: .* quote them all"),
        ([["A", None]], {}, "row 1: .* quote them all"),
        (["A", "B,B"], {}, "row 2: .* has a good twice"),
        (["A", "A+"], {}, "row 2: .* has a good with no name"),
        (["A", "-"], {}, "row 2: .* has a good with no name"),
        (["A", "{}"], {}, "row 2: .* has a good with no name"),
        (["A", None], {}, "row 2: the bid names no goods"),
        (["A"], {"on_sale": "A,A"}, "each once"),
        (["A"], {"quantity": "goods"}, "packages takes no --quantity"),
    ],
)
def test_a_bundle_that_is_unknown_or_unclear_names_its_row(cells, layout, message):
    with pytest.raises(InputError, match=message):
        read(cells, **layout)


def test_a_bidders_total_is_not_sold_as_a_good():
    offers = pd.DataFrame({"who": "ann", "goods": ["A", "B", "Total"], "bid": [1, 2, 3]})
    with pytest.raises(InputError, match="row 3: the row is labelled like a total"):
        read_bids(offers, bidder="who", goods="goods", bid="bid")


def test_lists_in_json_and_parquet_are_bundles(tmp_path):
    rows = [
        {"goods": ["São Paulo", "Rio"], "bid": 2},
        {"goods": ["Rio"], "bid": 1},
        {"goods": [], "bid": None},
    ]
    (tmp_path / "bids.json").write_text(json.dumps(rows))
    pd.DataFrame(rows).to_parquet(tmp_path / "bids.parquet")
    for name in ("bids.json", "bids.parquet"):
        log = read_bids(tmp_path / name, goods="goods", bid="bid")
        assert bundles_in(log) == [["Rio", "São Paulo"], ["Rio"]] and log.account.counts["abstained"] == 1


CATS = """%% File generated by CATS

% Goods: 3; Bids: 4
goods 3
bids 4
dummy 9

0\t1e+01\t0\t1\t7\t#
1\t4.5\t2\t#
% a comment
2\t3\t1\t7\t#
3\t2\t0\t#
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.cats", CATS.encode()),
        ("0000.txt", CATS.encode()),
        ("a.cats.gz", gzip.compress(CATS.encode())),
        (
            "a.txt",
            CATS.upper()
            .replace("\t#", "# % why")
            .replace("\t", "  ")
            .replace("\n", "\r\n")
            .encode("utf-8-sig"),
        ),
    ],
)
def test_a_cats_file_is_one_auction_whose_dummies_make_bidders(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    log = read_bids(tmp_path / name)
    assert log.to_frame()[["bidder", "bid"]].values.tolist() == [
        ["dummy 7", 10],
        ["bid 1", 4.5],
        ["bid 3", 2],
    ]
    assert bundles_in(log) == [["0", "1"], ["1"], ["2"], ["0"]]
    assert (log.auctions, sum(log.account.counts.values())) == (1, 12)


def test_a_table_is_not_taken_for_a_cats_file_by_its_titles(tmp_path):
    (tmp_path / "bids.csv").write_text("Goods 1\nBids 2\nlot,bid\n1,2\n1,3\n")
    assert read_bids(tmp_path / "bids.csv", auction="lot", bid="bid").to_frame().bid.tolist() == [2, 3]


def cats(tmp_path, text, **layout):
    (tmp_path / "a.cats").write_text(text.replace("/", "\n"))
    return read_bids(tmp_path / "a.cats", **layout)


def test_several_dummies_make_one_bidder_if_its_bids_all_exclude_each_other(tmp_path):
    log = cats(tmp_path, "goods 3/bids 4/dummy 4/0 5 0 4 5 #/1 6 1 5 6 #/2 7 2 6 4 #/3 1 0 3 #")
    assert log.to_frame().bidder.tolist() == ["dummy 4", "dummy 3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("goods 2/bids 2/dummy 0/0 5 0 #", "line 2: the header says bids 2, but the file has 1"),
        ("goods 2/bids 1/dummy 0/0 5 0 #/1 5 1 #", "line 5: this is bid number 2, but line 2 says bids 1"),
        ("goods 2/bids 1/dummy 1/0 5 0 3 #", 'line 4: "3" is an unknown good.* line 3 says dummy 1'),
        ("goods 2/bids 1/0 5 0 2 #", 'line 3: "2" is an unknown good.* no line says dummy'),
        ("goods 2/bids 1/0 5 -1 #", 'line 3: "-1" is an unknown good'),
        ("goods 2/bids 1/0 5 0 1", "line 3: .* is not one bid"),
        ("goods 2/bids 1/0 5,5 0 #", 'line 3: the price "5,5"'),
        ("goods 2/bids 1/0 1e999 0 #", "line 3: .* is not a finite number"),
        ("goods 2/bids 1/0 5 0 0 #", "line 3: .* has a good twice"),
        ("goods 2/bids 1/dummy 1/0 5 2 #", "line 4: the bid is for no good but dummies"),
        ("goods 2/bids 2/0 5 0 #/0 5 1 #", "line 4: the id 0 is also that of the bid on line 3"),
        ("bids 1/0 5 0 #", "line 2: a bid comes before any line that says goods N"),
        ("goods 2/goods 3", "line 2: line 1 says goods 2 already"),
        ("goods 2/bids 1/maximums/3 3", "line 3: the file has several units"),
        ("goods 999999999999", "line 1: .* over the limit"),
        (
            "goods 3/bids 3/dummy 2/0 5 0 3 #/1 6 1 3 4 #/2 7 2 4 #",
            "line 6: .* on line 4, yet both could win",
        ),
        ("", "has no bids"),
    ],
)
def test_a_fault_in_a_cats_file_names_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        cats(tmp_path, text)


@pytest.mark.parametrize("role", ["bid", "auction"])
def test_a_cats_file_takes_no_columns(tmp_path, role):
    with pytest.raises(InputError, match=f"no columns, and takes no --{role} "):
        cats(tmp_path, "goods 1/bids 1/0 5 0 #", **{role: 2})
