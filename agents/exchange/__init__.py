"""Sealed markets with two sides."""

from .call_market import CallMarket
from .trade_reduction import TradeReduction

__all__ = ["CallMarket", "TradeReduction"]
