import csv
from functools import partial

import openpyxl
import pandas as pd
import pytest

from gavelsim.scenarios import exporting
from gavelsim.scenarios.exporting import export
from gavelsim.scenarios.replaying import replay
from gavelsim.simulator import InputError

NAMES = ["=1+1", "@SUM(A1)", "-2+3", "007", "10000000000000001", "Bob'); drop table bids; --", 'a,"b"\nc']


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    frame = pd.DataFrame({"who": NAMES, "bid": [-1.5, 0.1, 1 / 3, 3, 4, 5, 6]})
    out = tmp_path_factory.mktemp("export") / "run"
    return replay(frame, auction=None, bidder="who", bid="bid", truthful=True, engine="messages", out=out)


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_every_table_can_be_exported(run, tmp_path, suffix):
    read = {
        ".csv": pd.read_csv,
        ".parquet": pd.read_parquet,
        ".xlsx": partial(pd.read_excel, engine="openpyxl"),
    }[suffix]
    for name in run.tables:
        path, table = tmp_path / f"{name}{suffix}", run.table(name)
        assert export(run.path, name, path) == len(table) == len(read(path))
        assert read(path).columns.tolist() == table.columns.tolist()


def test_parquet_keeps_text_and_numbers_exactly(run, tmp_path):
    export(run, "bids", tmp_path / "bids.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "bids.parquet"), run.table("bids"))


def test_csv_guards_formulas_in_text_and_leaves_numbers_alone(run, tmp_path):
    query = 'select bidder, bid as "=bid" from bids'
    export(run, query, tmp_path / "safe.csv")
    header, *rows = csv_rows(tmp_path / "safe.csv")
    assert header == ["bidder", "'=bid"]
    assert [row[0] for row in rows] == ["'" + name for name in NAMES[:3]] + NAMES[3:]
    assert [float(row[1]) for row in rows] == run.table("bids").bid.tolist()
    export(run, query, tmp_path / "exact.csv", verbatim=True)
    assert [row[0] for row in csv_rows(tmp_path / "exact.csv")[1:]] == NAMES


def test_a_workbook_holds_text_as_text(run, tmp_path):
    export(run, "select bidder from bids", tmp_path / "bids.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "bids.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(name, "s") for name in NAMES]


def test_a_workbook_keeps_every_digit_of_a_long_number(run, tmp_path):
    numbers = "9007199254740993, -9007199254740993::hugeint, 0.12345678901234567, 999999999999999, 1.5, true"
    export(run, f"select {numbers}", tmp_path / "long.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "long.xlsx").active.values)[1] == (
        "9007199254740993", "-9007199254740993", "0.12345678901234567", 999999999999999, 1.5, True,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        ("bid", "x.csv", 'no table "bid"'),
        ("select nothing from bids", "x.csv", "the query failed"),
        ("select error('no') from bids", "x.parquet", "the query failed"),
        ("drop view bids", "x.csv", "one query that returns rows"),
        ("bids", "x.txt", "names no format"),
        ("bids", "gone/x.csv", "cannot write"),
        ("bids", "x.xlsx", "a sheet holds 3 rows"),
    ],
)
def test_a_failed_export_says_why_and_leaves_no_file(run, tmp_path, monkeypatch, table, name, message):
    monkeypatch.setattr(exporting, "SHEET_ROW_LIMIT", 3)
    with pytest.raises(InputError, match=message):
        export(run, table, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten_unless_asked(run, tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        export(run, "bids", path)
    assert path.read_text() == "mine"
    assert export(run, "bids", path, overwrite=True) == len(NAMES)
    with pytest.raises(InputError, match="the run's own tables"):
        export(run, "bids", run.path / "bids" / "more.parquet")
