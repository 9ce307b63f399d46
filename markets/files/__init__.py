"""Real bids, from files and DataFrames."""

from .bid_log import BidLog, read_bids
from .layout import Layout
from .market import RecordedBids
from .packages import RecordedPackages

__all__ = ["BidLog", "Layout", "RecordedBids", "RecordedPackages", "read_bids"]
