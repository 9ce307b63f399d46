"""Each way of saving one clean sample gives the same bids."""

import bz2
import csv
import datetime
import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlwt

from gavelsim.markets import read_bids
from gavelsim.markets.files import delimited, structured
from gavelsim.simulator import InputError

HEADER = ["auction", "bidder", "bid"]
ROWS = [
    ["10000000000000001", "NA", 1250.5],
    ["10000000000000001", "007", 980.0],
    ["10000000000000002", "Zoë", 12.75],
    ["10000000000000002", "7", 3.0],
]
COLUMNS = {"auction": "auction", "bidder": "bidder", "bid": "bid"}


def text(separator=",", number=str, header=HEADER, newline="\n", **dialect):
    file = io.StringIO()
    rows = [[auction, bidder, number(bid)] for auction, bidder, bid in ROWS]
    csv.writer(file, delimiter=separator, lineterminator=newline, **dialect).writerows(
        [header, *rows] if header else rows
    )
    return file.getvalue()


def german(bid):
    return f"{bid:,.2f}".translate(str.maketrans(",.", ".,"))


def rows_of(source, **layout):
    return read_bids(source, **(COLUMNS | layout)).to_frame()[HEADER].to_numpy().tolist()


def saved(folder, content, name="bids.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "bids.xlsx")
    return folder / "bids.xlsx"


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def old_workbook(folder, rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("bids")
    for line, row in enumerate(rows):
        for column, cell in enumerate(row):
            if cell == "#DIV/0!":
                sheet.row(line).set_cell_error(column, cell)
            else:
                dated = isinstance(cell, datetime.date)
                sheet.write(
                    line, column, cell, xlwt.easyxf(num_format_str="D-MMM-YY" if dated else "General")
                )
    book.save(folder / "old.xls")
    return folder / "old.xls"


FORMS = {
    "commas": text(),
    "tabs": text("\t"),
    "semicolons": text(";"),
    "bars": text("|"),
    "spaces": text(" "),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "a space before each quote": text(quoting=csv.QUOTE_ALL).replace('",', '", '),
    "a space after each comma": text().replace(",", ", "),
    "a separator at each end": text().replace("\n", ",\n"),
    "a separator after each row but the header": text().replace("\n", ",\n").replace("bid,\n", "bid\n"),
    "Windows line ends": text(newline="\r\n"),
    "old Mac line ends": text(newline="\r"),
    "no last line end": text().rstrip(),
    "decimal commas": text(";", german),
    "quoted decimal commas": text(",", german),
    "dollars": text(number="${:,.2f}".format),
    "euros": text(";", lambda bid: german(bid) + "\u00a0€"),
    "francs": text(";", lambda bid: f"CHF {bid:,.2f}".replace(",", "’")),
    "pesos": text(number="PHP {:,.2f}".format),
    "marks": text(";", lambda bid: german(bid) + " DEM"),
    "full-width digits": text(number=lambda bid: "".join(chr(ord(c) + 0xFEE0) for c in str(bid))),
    "a rule under the header": text().replace("bid\n", "bid\n-,,-\n---,---,---\n"),
    "exponents": text(number="{:e}".format),
    "titles": "Auction bid report, by bidder\n\nsep=,\n" + text(),
    "comments": "# made today, by hand\n" + text() + "# the end\n",
    "blank rows": text().replace("\n", "\n\n,,\n  \n"),
    "a total": text() + "Total,,2246.25\n",
    "a total of every column": text() + "Total,14,2246.25\n",
    "subtotals": text() + "10000000000000002 Total,,15.75\nGrand Total,,2246.25\n",
    "a repeated header": text().replace("10000000000000002,Z", "auction,bidder,bid\n10000000000000002,Z"),
    "other letter case": text(header=["AUCTION", " Bidder", "Bid ($)"]),
    "a byte-order mark": text().encode("utf-8-sig"),
    "no-break spaces and NULs around ids": text().replace("NA", "\u00a0NA\0"),
    "split accents": text().replace("ë", "e\u0308"),
}


@pytest.mark.parametrize("stretch", [1, delimited.STRETCH])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_text_gives_the_clean_bids(tmp_path, monkeypatch, form, stretch):
    monkeypatch.setattr(delimited, "STRETCH", stretch)
    assert rows_of(saved(tmp_path, FORMS[form])) == ROWS


@pytest.mark.parametrize(
    "content", [text(header=None), text(";", german, None), text(" ", header=None), text()]
)
def test_columns_by_position_need_no_header(tmp_path, content):
    assert rows_of(saved(tmp_path, content), auction=1, bidder=2, bid=3) == ROWS


def test_a_header_of_numbers_is_not_taken_for_a_bid(tmp_path):
    path = saved(tmp_path, text(header=[0, 1, 2]))
    with pytest.raises(InputError, match="could be a header or a bid"):
        rows_of(path, auction=1, bidder=2, bid=3)
    assert rows_of(path, auction="0", bidder="1", bid="2", header=1) == ROWS


@pytest.mark.parametrize(("name", "pack"), [("bids.csv.gz", gzip.compress), ("BIDS.TSV.BZ2", bz2.compress)])
def test_compressed_text_is_read(tmp_path, name, pack):
    assert rows_of(saved(tmp_path, pack(text().encode()), name)) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for_and_then_read(tmp_path, encoding):
    path = saved(tmp_path, text().encode(encoding))
    with pytest.raises(InputError, match=f"--encoding.*{encoding}"):
        rows_of(path)
    assert rows_of(path, encoding=encoding) == ROWS


def test_a_byte_order_mark_is_no_part_of_an_id(tmp_path):
    path = saved(tmp_path, "7,5\n7,4\n".encode("utf-8-sig") * 2)
    assert read_bids(path, auction=1, bid=2, encoding="utf-8").auctions == 1


def test_json_lines_keep_ids_that_a_float_cannot_hold(tmp_path):
    lines = [json.dumps({"auction": int(auction), "bidder": who, "bid": bid}) for auction, who, bid in ROWS]
    lines[-1] = lines[-1].replace('"bid"', '"Bid"')
    assert rows_of(saved(tmp_path, "\n\n".join(lines), "bids.jsonl")) == ROWS


def test_a_json_array_keeps_long_ids(tmp_path):
    records = [{"auction": int(auction), "bidder": who, "bid": bid} for auction, who, bid in ROWS]
    content = json.dumps(records, indent=2, ensure_ascii=False).encode("utf-8-sig")
    assert rows_of(saved(tmp_path, content, "bids.json")) == ROWS


def test_the_one_table_in_a_zip_is_read(tmp_path):
    extras = {"data/": "", "README.txt": "Our bids", "__MACOSX/data/._bids.csv": "x"}
    for table in ({"data/bids.csv": text()}, {"b.xlsx": workbook(tmp_path, b=[HEADER, *ROWS]).read_bytes()}):
        assert rows_of(saved(tmp_path, zipped(extras | table), "bids.zip")) == ROWS


def test_stata_is_read_in_batches_with_its_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(structured, "BATCH_ROWS", 3)
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"bidder": "category", "bid": "float32"})
    unused = {"kind": {1: "other", 2: "other"}}
    frame.assign(kind=[1, 2, 1, 2]).to_stata(tmp_path / "bids.dta", version=118, value_labels=unused)
    assert rows_of(tmp_path / "bids.dta") == ROWS


def test_a_file_called_xls_is_read_as_what_it_is(tmp_path):
    newer = workbook(tmp_path, bids=[HEADER, *ROWS]).read_bytes()
    assert rows_of(old_workbook(tmp_path, [["Report"], HEADER, *ROWS])) == ROWS
    assert rows_of(saved(tmp_path, text("\t"), "bids.xls")) == ROWS
    assert rows_of(saved(tmp_path, newer, "bids.xls")) == ROWS


def test_an_old_workbook_s_dates_and_errors_are_not_taken_for_numbers(tmp_path):
    rows = [
        [*HEADER, "at"],
        [2, "a", 1.234, datetime.date(2024, 1, 2)],
        [1, "a", 5, datetime.date(2024, 1, 1)],
    ]
    bids = read_bids(old_workbook(tmp_path, rows), **COLUMNS, time="at")
    assert bids.dated and bids.to_frame()[HEADER].to_numpy().tolist() == [["1", "a", 5], ["2", "a", 1.234]]
    with pytest.raises(InputError, match='row 2: "#DIV/0!"'):
        rows_of(old_workbook(tmp_path, [HEADER, [1, "a", "#DIV/0!"]]))


def test_parquet_and_dataframes_of_any_type_are_read(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER)
    typed = frame.astype({"auction": "int64", "bidder": "category", "bid": "float32"})
    typed.to_parquet(tmp_path / "bids.parquet")
    odd = frame.assign(month=pd.Period("2024-01"))[["month", *HEADER]]
    for source in (
        odd,
        frame,
        frame.astype(object),
        typed,
        typed.set_index("auction"),
        tmp_path / "bids.parquet",
    ):
        assert rows_of(source) == ROWS


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    rows = [[None, "Report"], [], [None, *HEADER], *([None, *row] for row in ROWS)]
    rows[-2][-1] = "12,75"
    assert rows_of(workbook(tmp_path, notes=[["nothing here"]], bids=rows)) == ROWS


def test_two_sheets_with_the_columns_are_ambiguous(tmp_path):
    path = workbook(tmp_path, May=[HEADER, ROWS[0]], June=[HEADER, *ROWS])
    with pytest.raises(InputError, match='"May", "June"'):
        rows_of(path)
    assert rows_of(path, sheet="June") == ROWS


def test_a_workbook_s_numbers_and_dates_need_no_format(tmp_path):
    rows = [
        [*HEADER, "at"],
        [2, "a", 1.234, datetime.datetime(2024, 2, 1)],
        [1, "a", 5, datetime.date(2024, 1, 2)],
    ]
    assert rows_of(workbook(tmp_path, bids=rows), time="at") == [["1", "a", 5.0], ["2", "a", 1.234]]


@pytest.mark.parametrize(
    ("row", "message"),
    [([1, "a", "#DIV/0!"], 'row 2: "#DIV/0!"'), ([10000000000000001, "a", 1], "has lost digits")],
)
def test_a_workbook_s_faults_are_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        rows_of(workbook(tmp_path, bids=[HEADER, row]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bids.csv", b"", "is empty"),
        ("bids.csv", "auction,bidder,bid\n", "has no bids"),
        (
            "bids.csv",
            "auction,bidder,price\n1,a,2\n",
            'no column "bid"; its columns are auction, bidder, price',
        ),
        ("bids.csv", "A report\na;b;c\n1;a;2\n", "its columns are a, b, c"),
        ("bids.csv", "auction,bidder,bid,bid\n1,a,2,3\n", "columns 3 and 4"),
        ("bids.csv.gz", gzip.compress(text().encode())[:-9], "damaged"),
        ("bids.xlsx", text(), "damaged or misnamed"),
        ("bids.parquet", text(), "damaged or misnamed"),
        ("bids.xls", b"", "is empty"),
        ("bids.xls", "<html><table><tr><td>1", "is HTML or XML"),
        ("bids.xls", bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), "damaged or misnamed"),
        ("bids.dta", text(), "damaged or misnamed"),
        ("bids.sav", b"$FL2\0\0\2\xff\xfe" * 9, "is a binary file"),
        ("bids.csv", gzip.compress(text().encode()), "is a binary file"),
        ("bids.zip", zipped({"may.csv": text(), "june.csv": text()}), 'holds "may.csv", "june.csv"'),
        ("bids.tar.gz", gzip.compress(text().encode()), "is a tar archive"),
        ("bids.json", "[[1, 2, 3]]", "row 1, is not a JSON object"),
        ("bids.json", '[{"auction": 1, "bidder": 1, "bid": 1}, {"auc', "not valid JSON"),
        ("bids.jsonl", '{"auction": 1, "bidder": 1, "bid": 1}\n{"auc', "line 2, is not a JSON object"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(saved(tmp_path, content, name))


def test_a_missing_file_says_so(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        rows_of(tmp_path / "gone.csv")
