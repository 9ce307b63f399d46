"""Totals of real auction files, each computed apart from gavelsim."""

import numpy as np
import pandas as pd
import pytest

from gavelsim.scenarios.replaying import replay
from gavelsim.scenarios.whatif import what_if

EBAY = {"auction": "auctionid", "bid": "bid", "bidder": "bidder"}
PALM = EBAY | {"where": {"item": "Palm Pilot M515 PDA"}}
TIMBER = {"auction": "auctionid", "bid": "actual_bid"}
SWISS = {"auction": "auction", "bidder": "bidder", "bid": "pb", "quantity": "qb", "supply": "quotatot"}


@pytest.mark.parametrize(
    ("name", "terms", "total"),
    [
        ("ebay.csv", EBAY, 205_502.20),
        ("ebay.csv", EBAY | {"mechanism": "first-price"}, 218_223.16),
        ("ebay.csv", EBAY | {"reserve": 81}, 206_575.79),
        ("ebay.csv", EBAY | {"reserve": "openbid"}, 210_531.62),
        ("ebay.csv", PALM, 72_261.23),
        ("ebay.csv", PALM | {"reserve": 175}, 76_121.23),
        ("timber.csv", TIMBER, 204_395_965_652),
        ("timber.csv", TIMBER | {"mechanism": "first-price"}, 536_176_146_470),
        (
            "ipinyou_2997.txt",
            {"auction": None, "bid": 2, "mechanism": "posted-price", "reserve": 63},
            3_009_762,
        ),
        ("swiss_quota.csv", SWISS | {"mechanism": "pay-as-bid"}, 10_776_477_487),
        ("swiss_quota.csv", SWISS, 9_908_355_000),
        ("swiss_quota.csv", SWISS | {"settings": {"rule": "highest-rejected"}}, 9_908_055_000),
        (
            "fcc_901.csv",
            {"auction": "itemname", "bid": "total_bid_amount", "mechanism": "first-price"},
            299_998_632.25,
        ),
        (
            "tsuchiura.csv",
            {"auction": "pid", "bid": "bid", "lowest_wins": True, "mechanism": "first-price"},
            44_974_404_996,
        ),
        (
            "eu_ets_2021.xlsx",
            {"auction": None, "bid": "Total Revenue €", "time": "Time", "mechanism": "first-price"},
            31_058_734_780,
        ),
    ],
)
def test_a_real_file_gives_its_total(shared, name, terms, total):
    engine = "messages" if name.startswith("swiss") else "compiled"
    revenue = replay(shared(f"data/{name}"), engine=engine, **terms).summary.revenue
    assert revenue == pytest.approx(total, rel=0, abs=0.005)


def test_each_swiss_bidder_gets_the_recorded_award(shared):
    path = shared("data/swiss_quota.csv")
    ours = replay(path, **SWISS, mechanism="pay-as-bid", engine="messages").table("bids")
    books = pd.read_csv(path, dtype={"auction": str, "bidder": str})
    both = ours.join(books.groupby(["auction", "bidder"]).qr.sum(), on=["auction", "bidder"])
    assert len(both) == len(books.groupby(["auction", "bidder"]))
    # The books round each award to a kilogram, and one bidder takes up what that leaves over or short.
    both["rounded"] = np.floor(both.allocation + 0.5)
    auctions = both.groupby("auction")[["allocation", "rounded", "qr"]].sum()
    np.testing.assert_allclose(auctions.allocation, auctions.qr, rtol=0, atol=1e-6)
    adjusted = both[both.rounded != both.qr]
    assert sorted(adjusted.auction) == list(auctions.query("rounded != qr").index)
    assert len(adjusted) == 6
    assert (adjusted.allocation % 1 > 0).all()


@pytest.mark.parametrize("terms", [{}, {"time": "year"}, {"earlier": 0.3}, {"earlier": 0.9, "floor": 0}])
def test_the_timber_entry_error_is_no_gain(shared, terms):
    answer = what_if(shared("data/timber.csv"), **TIMBER, **terms)
    assert abs(answer.frozen.gain) < 0.001
    assert any('auction "7203"' in note and "entry error" in note for note in answer.notes)
