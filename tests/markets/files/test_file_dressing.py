"""Titles, totals, trailers and blank rows never count as bids, and honest bids never count as those."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from gavelsim.markets import read_bids
from gavelsim.markets.files import delimited
from gavelsim.simulator import InputError

COLUMNS = {"auction": "lot", "bidder": "bidder", "bid": "bid"}
LAYOUTS = [
    COLUMNS,
    {"auction": "lot", "bid": "bid"},
    {"auction": None, "bid": "bid"},
    {"auction": None, "bidder": "bidder", "bid": "bid"},
    {"one_auction": True, "bidder": "bidder", "bid": "bid"},
]
NAMES = ["lot", "bidder", "item", "bid"]
TITLES = ["Spring sale", "Bids by lot, 2024", "Total bids received", "# exported 2024-01-31"]
TRAILERS = ["End of report", "Source: county records", "(12 rows)", "Page 1 of 1", "Prices exclude tax"]
LABELS = ["Total", "TOTAL BID", "Total amount bid", "Total (USD)", "Subtotal:", "Sum", "Total tendered", ""]

CENTS = st.lists(st.integers(100, 10**6), min_size=2, max_size=4)
TOTALS = st.none() | st.fixed_dictionaries(
    {
        "label": st.sampled_from(LABELS),
        "column": st.sampled_from(NAMES[:3]),
        "keeps_lot": st.booleans(),
        "on_top": st.booleans(),
    }
)


def read(path, lines, **layout):
    path.write_text("\n".join(lines))
    return read_bids(path, **layout)


def saved(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def summed(rows, bids, lot, style):
    if style is None:
        return rows
    total = dict.fromkeys(NAMES, "") | {"lot": lot * style["keeps_lot"], "bid": sum(bids) / 100}
    total[style["column"]] = style["label"] or total[style["column"]]
    return [[*total.values()], *rows] if style["on_top"] else [*rows, [*total.values()]]


def bids_of(path, layout):
    frame = read_bids(path, **layout).to_frame()
    return frame.drop(columns=[] if layout.get("auction") else ["auction"]).to_numpy().tolist()


@settings(max_examples=120)
@given(
    st.lists(CENTS, min_size=3, max_size=5, unique_by=sum),
    st.sampled_from(LAYOUTS),
    TOTALS,
    TOTALS,
    st.data(),
)
def test_a_dressed_table_gives_the_clean_bids_or_a_refusal(tmp_path_factory, lots, layout, sub, grand, data):
    clean, dressed = [], []
    for number, bids in enumerate(lots):
        rows = [[f"L{number}", f"firm {number}{k}", "oak", bid / 100] for k, bid in enumerate(bids)]
        clean += rows
        dressed += summed(rows, bids, f"L{number}", sub)
    dressed = [NAMES, *summed(dressed, map(sum, lots), dressed[-1][0], grand)]
    padding = [""] * data.draw(st.sampled_from([0, 3]))
    titles, trailers = (data.draw(st.lists(st.sampled_from(each), max_size=2)) for each in (TITLES, TRAILERS))
    dressed = [*([each, *padding] for each in titles), *dressed, *([each, *padding] for each in trailers)]
    for place in data.draw(st.lists(st.integers(0, len(dressed)), max_size=3)):
        dressed.insert(place, ["", *padding])

    path = tmp_path_factory.getbasetemp() / "dressed.csv"
    expected = bids_of(saved(path, [NAMES, *clean]), layout | {"no_totals": True})
    assert [row[-1] for row in expected] == [row[-1] for row in clean]
    with pytest.MonkeyPatch.context() as patch:
        if data.draw(st.booleans()):
            patch.setattr(delimited, "HEAD_ROWS", 7)
            patch.setattr(delimited, "STRETCH", 40)
        try:
            assert bids_of(saved(path, dressed), layout) == expected
        except InputError as refusal:
            event("refused")
            assert ", line " in str(refusal) and (sub or grand), refusal


@pytest.mark.parametrize(
    "label", ["Total amount bid", "TOTAL BID", "Total (USD)", "Subtotal", "Grand total", "Total:"]
)
def test_a_label_in_the_bidder_column_is_no_bidder(tmp_path, label):
    bids = read(tmp_path / "a.csv", ["lot,bidder,bid", "A,ann,100", "A,bob,250", f"A,{label},350"], **COLUMNS)
    assert (bids.highest, bids.account.reasons) == (250, {("left out", "a total"): 1})


@pytest.mark.parametrize(
    ("lines", "layout", "message"),
    [
        ("A,ann,100 A,bob,250 A,,350 B,ann,40 B,cy,60 B,,100", COLUMNS, "line 4: the row has an empty cell"),
        ("A,a,100 A,b,250 A,c,350 B,a,40 B,c,60 B,d,100", LAYOUTS[1], "line 4: in 2 auctions, the last"),
        ("A,a,1 A,b,2 A,Yhteensä,3 B,a,4 B,c,6 B,Yhteensä,10", COLUMNS, "line 4: in 2 auctions, the last"),
        ("A,ann,100 A,bob,250 A,Total,350", LAYOUTS[1], "line 4: the row is labelled like a total"),
        ("A,ann,100 A,bob,250 A,Average,175", COLUMNS, "line 4: .* the mean"),
        ("A,a,33.33 A,b,33.33 A,c,33.33 A,,100", COLUMNS, "line 5: the row has an empty cell"),
        ("1,a,1 1,b,5 2,a,7 2,b,2 3,a,4 9,abab,19", COLUMNS, "line 7: the row has the sum of all"),
        ("1,a,5 1,b,4 Entries,,2", COLUMNS, 'line 4: "Entries" in column lot may be the label'),
        ("maximum,a,5 proxy,b,7 maximum,c,3", LAYOUTS[2], 'line 2: "maximum" in column lot may be the label'),
    ],
)
def test_what_may_be_a_total_is_refused_until_the_user_says_it_is_none(tmp_path, lines, layout, message):
    lines = ["lot,bidder,bid", *lines.split()]
    with pytest.raises(InputError, match=f"{message}.*--no-totals"):
        read(tmp_path / "a.csv", lines, **layout)
    assert read(tmp_path / "a.csv", lines, **layout, no_totals=True).account.used == len(lines) - 1


def test_a_total_of_quantities_is_refused(tmp_path):
    lines = ["lot,bidder,bid,tons", "A,ann,5,10", "A,bob,4,30", "A,Total,4.25,40"]
    with pytest.raises(InputError, match="line 4: .* in column tons"):
        read(tmp_path / "a.csv", lines, **COLUMNS, quantity="tons")


def test_a_total_is_seen_in_a_dataframe_s_index():
    frame = pd.DataFrame({"bid": [100.0, 250.0]})
    frame.loc["Total"] = frame.sum()
    with pytest.raises(InputError, match="row 3: the row is labelled like a total"):
        read_bids(frame, auction=None, bid="bid")


@pytest.mark.parametrize("layout", LAYOUTS[:4])
@pytest.mark.parametrize(
    "lines",
    [
        "A,ann,100;A,bob,250;A,cy,350",
        "A,ann,10;A,bob,20;A,cy,30;A,di,60",
        "A,ann,10;A,bob,20;A,cy,30;B,ann,5;B,cy,7;B,bob,9",
        "A,ann,1;A,bob,2;A,,3;B,ann,5;B,,7;B,bob,9;C,,4;C,cy,8",
        "A,Shell,5;A,Total,5",
        "Up,Sum Top,5;Up,Count All,3;Mean Girls,mean$,9;Lamp,total.,1",
        "A,Shell,5;A,BP,4;A,Total Energies,9;B,Shell,3;B,Total Energies,7;C,Total (UK),2",
        "Vase,ann,5;Vase,bob,7;Total Recall,ann,12;Total Recall,bob,3;Colgate Total,cy,2;Colgate Total,di,4",
    ],
)
def test_honest_bids_that_look_like_totals_are_bids(tmp_path, lines, layout):
    lines = lines.split(";")
    assert read(tmp_path / "a.csv", ["lot,bidder,bid", *lines], **layout).account.used == len(lines)


@pytest.mark.parametrize("layout", LAYOUTS[:4])
def test_sums_that_come_by_chance_are_bids(layout):
    generator = np.random.default_rng(1)
    names = np.array(["", "Total", "ann", "bob", "Sum Ltd"])
    seats = np.argsort(generator.random((2_000, 5)))[:, :3].ravel()
    bids = generator.integers(1, 5, (2_000, 3))
    assert (bids[:, 2] == bids[:, :2].sum(axis=1)).sum() > 100
    frame = pd.DataFrame({"lot": np.arange(6_000) // 3, "bidder": names[seats], "bid": bids.ravel()})
    assert read_bids(frame, **layout).account.used == 6_000


@pytest.mark.parametrize("name", ["Winning bid", "HIGHEST BID:", "Maximum", "Engineer’s estimate"])
def test_a_figure_in_place_of_a_bidder_is_refused_and_a_firm_is_not(tmp_path, name):
    path, lines = tmp_path / "bids.csv", ["lot,bidder,bid", "A,Max,100", "A,Best Price Ltd,250", "A,cy,30"]
    assert read(path, lines, **COLUMNS).seats == 3
    with pytest.raises(InputError, match=f'a bidder called "{name}"'):
        read(path, [*lines, f"A,{name},250"], **COLUMNS)
    assert read(path, [*lines, f"A,{name},250"], **COLUMNS, no_totals=True).seats == 4
