"""A cell is read rightly, or refused with its line."""

import numpy as np
import pandas as pd
import pytest

from gavelsim.markets import read_bids
from gavelsim.markets.files import delimited, ordering, screening
from gavelsim.markets.files.layout import FIELD_LIMIT
from gavelsim.simulator import InputError


@pytest.fixture
def read(tmp_path):
    def read(*lines, header="auction;bid", **layout):
        (tmp_path / "bids.csv").write_text("\n".join([header, *lines]), "utf-8")
        return read_bids(tmp_path / "bids.csv", **({"auction": "auction", "bid": "bid"} | layout))

    return read


@pytest.mark.parametrize(
    ("cells", "bids"),
    [
        (["1.234", "12.5"], [1.234, 12.5]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1 234,50 €", "7 €"], [1234.5, 7]),
        (["1,00,000.5", "+2"], [100000.5, 2]),
        (["-$5", "$-6", "($7)", "−8"], [-5, -6, -7, -8]),
        (["1,5E+03", "2,5"], [1500, 2.5]),
    ],
)
def test_the_other_numbers_settle_the_decimal_mark(read, cells, bids):
    assert read(*(f"1;{cell}" for cell in cells)).to_frame().bid.tolist() == bids


@pytest.mark.parametrize(("cell", "point", "comma"), [("1.234", 1.234, 1234), ("1,234", 1234, 1.234)])
def test_a_number_with_two_readings_is_refused_until_the_mark_is_given(read, cell, point, comma):
    with pytest.raises(InputError, match=f'line 3: "{cell}" is ambiguous'):
        read("1;5", f"1;{cell}")
    assert [read(f"1;{cell}", decimal=mark).highest for mark in ".,"] == [point, comma]


def test_a_comma_separated_file_has_decimal_points(read):
    assert read("1,1.234", header="auction,bid").highest == 1.234


def test_a_decimal_mark_holds_far_down_a_file(read, monkeypatch):
    monkeypatch.setattr(delimited, "STRETCH", 1)
    assert read(*["1;2,5"] * 300, "2;1.234").highest == 1234
    with pytest.raises(InputError, match='line 302: "2.5"'):
        read(*["1;2,5"] * 300, "2;2.5")


@pytest.mark.parametrize(
    "cell", ["about 5", "NaN", "inf", "1e999", "5%", "1.2.3", "12,34.5", "--5", "5k", "1 2"]
)
def test_a_bid_that_is_no_number_stops_the_reading_or_is_left_out(read, cell):
    with pytest.raises(InputError, match=f'line 3: "{cell}" in column bid'):
        read("1;2.5", f"1;{cell}")
    rows = read("1;2.5", f"1;{cell}", skip_bad_rows=True).account.rows()
    assert rows[["line", "reason"]].to_numpy().tolist() == [[3, "the bid is not a finite number"]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1;$5", "1;€6"], "line 3: an amount is in €"),
        (["1;5", "1;6;7"], "line 3: the row does not have the table's 2 cells"),
        (["1;5", "17"], "line 3: the row does not have"),
        (["1;5", ";6"], "line 3: the row names no auction"),
        (["1.23457E+16;5"], "line 2: .* has lost digits"),
        (["1;5", '2;"6', "3;7"], "line 3: .* never closed"),
        (["1;5", '2;"6'], "line 3: .* never closed"),
    ],
)
def test_what_could_be_misread_is_refused(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(*lines)


def test_an_open_quote_in_an_unused_column_does_not_swallow_bids(read):
    with pytest.raises(InputError, match="line 2"):
        read('1;5;"a', "1;6;b", header="auction;bid;remark")


@pytest.mark.parametrize(("kind", "large"), [("float64", 1e16), ("float32", 20_240_101)])
def test_ids_that_a_float_has_rounded_are_refused(kind, large):
    with pytest.raises(InputError, match="row 2: .* has lost digits"):
        read_bids(pd.DataFrame({"a": [1.0, large], "b": [1, 2]}, dtype=kind), auction="a", bid="b")


@pytest.mark.parametrize("cell", [".", ".a", "-", "#N/A", "NA"])
def test_a_sign_for_a_missing_value_is_an_abstention(read, cell):
    assert read("1;5", f"1;{cell}", "1;3").account.counts["abstained"] == 1


def test_an_id_may_span_columns_whatever_they_hold(read):
    lines = ["s1;1;5", "s2;1;9", "s1;1;3", "a|b;c;1", "a;b|c;2", "s1;Total;8"]
    bids = read(*lines, header="session;round;bid", auction=["session", "round"]).to_frame()
    assert bids.auction.tolist() == ["s1|1", "s1|1", "s2|1", r"a\|b|c", r"a|b\|c"]
    with pytest.raises(InputError, match="line 3: the row names no auction in column round"):
        read("s1;1;5", "s1;;3", header="session;round;bid", auction=["session", "round"])


def test_a_filter_leaves_out_a_misshapen_row_unless_its_cells_may_have_moved(read):
    layout = {"header": "auction;who;kind;bid", "where": {"kind": "D"}}
    assert read("1;a;D;5", "C;END OF REPORT;4", **layout).account.counts["left out"] == 1
    for damaged in ("1;Smith;J;D;6", "1;b"):
        with pytest.raises(InputError, match="line 3: the row does not have"):
            read("1;a;D;5", damaged, **layout)


@pytest.mark.parametrize(
    ("later", "earlier", "gap"),
    [
        ("10", "9", 1),
        ("2024-01-02", "2024-01-01 23:00", 3600),
        ("2024-01-01T10:00:00Z", "2024-01-01T11:00:00+02:00", 3600),
        ("01/02/2024", "31/01/2024", 86400),
        ("2/1/24 1:00 PM", "1/31/24 1:00 PM", 86400),
        ("01.02.2024", "02.01.2024", 30 * 86400),
        ("1 Feb 2024", "31 Jan 2024", 86400),
        ("11:00:05", "9:00:05", 7200),
    ],
)
def test_times_order_the_auctions(read, later, earlier, gap):
    bids = read(f"late;1;{later}", f"early;1;{earlier}", header="auction;bid;at", time="at")
    assert bids.to_frame().auction.tolist() == ["early", "late"]
    first, second = bids.store.read("time")
    assert second - first == gap


def test_dates_with_two_readings_are_refused_until_the_format_is_given(read):
    lines, layout = ("a;1;01/02/2024", "b;1;02/01/2024"), {"header": "auction;bid;at", "time": "at"}
    with pytest.raises(InputError, match='line 2: "01/02/2024" is ambiguous'):
        read(*lines, **layout)
    assert read(*lines, **layout, time_format="%d/%m/%Y").to_frame().auction.tolist() == ["b", "a"]


def test_a_spreadsheet_s_serial_numbers_are_dates_if_the_user_says_so(read):
    log = read("a;1;45322,5868055556", "b;1;36526", header="auction;bid;at", time="at", time_format="excel")
    dates = log.labels(np.arange(2), detailed=True)["date"].to_pylist()
    assert dates == [pd.Timestamp("2000-01-01"), pd.Timestamp("2024-01-31 14:05")]


@pytest.mark.parametrize(
    ("second", "message"),
    [("soon", "is not a date"), ("2024-01-01 09:00", "is not a date"), ("", "has no time")],
)
def test_a_time_unlike_the_others_is_refused(read, second, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read("a;1;2024-01-01 10:00Z", f"b;1;{second}", header="auction;bid;at", time="at")


@pytest.mark.parametrize("above", [0, 300])
def test_a_cell_may_reach_the_limit_but_not_pass_it(read, above):
    assert read(*["1;1"] * above, "é" * FIELD_LIMIT + ";1").account.used == above + 1
    with pytest.raises(InputError, match=f"line {above + 2}: .*limit of 131,072 characters"):
        read(*["1;1"] * above, "x" * (FIELD_LIMIT + 1) + ";1")


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (ordering, "AUCTION_ROW_LIMIT", "more than 20 rows"),
        (screening, "NAME_LIMIT", "more than 20 bidders"),
        (delimited, "LINE_LIMIT", "more than 20 characters"),
    ],
)
def test_the_other_limits_are_refused_by_name(read, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 20)
    with pytest.raises(InputError, match=message):
        read(*(f"1;1;{'b' * n}" for n in range(1, 22)), header="auction;bid;who", bidder="who")
