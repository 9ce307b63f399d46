"""A small file that unpacks to gigabytes is read in bounded memory, or refused."""

import gzip
import json
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from gavelsim.markets import read_bids
from gavelsim.markets.files import records
from gavelsim.simulator import InputError

COLUMNS = {"auction": "lot", "bid": "bid"}


@pytest.fixture
def peak_megabytes():
    """Give a function that returns the most that Python and Arrow have held."""
    usual = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(usual)
    _POOLS.append(pool)
    pa.set_memory_pool(pool)
    tracemalloc.start()
    yield lambda: (tracemalloc.get_traced_memory()[1] + pool.max_memory()) / 1e6
    tracemalloc.stop()
    pa.set_memory_pool(usual)


_POOLS = []  # a pool must outlive all that was allocated from it


def with_long_text(path, column):
    shared = pa.DictionaryArray.from_arrays(np.zeros(65_536, np.int32), ["x" * 100_000])
    table = pa.table({"lot": np.arange(65_536), "bid": np.ones(65_536)} | {column: shared})
    pyarrow.parquet.write_table(table, path, store_schema=False)
    return path


def test_a_long_id_that_every_row_shares_is_refused(tmp_path, peak_megabytes):
    with pytest.raises(InputError, match="ids that average more than 256 bytes"):
        read_bids(with_long_text(tmp_path / "a.parquet", "lot"), **COLUMNS)
    assert peak_megabytes() < 300


def test_a_long_text_in_an_unused_column_costs_nothing(tmp_path, peak_megabytes):
    assert read_bids(with_long_text(tmp_path / "a.parquet", "remark"), **COLUMNS).auctions == 65_536
    assert peak_megabytes() < 300


@pytest.mark.parametrize("title", ["", "Report\n"])
def test_a_table_of_too_many_columns_is_refused(tmp_path, title):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(f"{title}lot,bid{',' * 10**6}\n".encode() * 3))
    with pytest.raises(InputError, match="more than 50,000 columns"):
        read_bids(tmp_path / "a.csv.gz", **COLUMNS)


@pytest.mark.parametrize(("start", "gap", "end"), [("", "\n", ""), ("[", ",", "]")])
def test_unused_fields_of_json_are_not_kept(tmp_path, peak_megabytes, start, gap, end):
    record = json.dumps({"page": "x" * 10**6, "lot": 1, "bid": 1})
    with (tmp_path / "a.json").open("w") as file:
        file.writelines([start, record, *[gap, record] * 99, end])
    assert read_bids(tmp_path / "a.json", **COLUMNS).account.used == 100
    assert peak_megabytes() < 70


def test_an_endless_object_in_an_array_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "LINE_LIMIT", 100_000)
    (tmp_path / "a.json").write_text(json.dumps([{"lot": 1, "bid": 1, "page": [0] * 100_000}]))
    with pytest.raises(InputError, match="an object of more than 100,000 characters"):
        read_bids(tmp_path / "a.json", **COLUMNS)
