"""Real bids, from files and DataFrames."""

from .bid_log import BidLog, read_bids
from .layout import Layout

__all__ = ["BidLog", "Layout", "read_bids"]
