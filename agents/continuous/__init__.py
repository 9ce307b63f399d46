"""The continuous double auction, and its traders."""

from .exchange import DoubleAuction
from .messages import Cancel, Fill, Quote, Removed, Subscribe, TopOfBook
from .order_book import OrderBook
from .position import Turn
from .traders import Trader, ZeroIntelligence

__all__ = [
    "Cancel", "DoubleAuction", "Fill", "OrderBook", "Quote", "Removed", "Subscribe", "TopOfBook", "Trader",
    "Turn", "ZeroIntelligence",
]  # fmt: skip
