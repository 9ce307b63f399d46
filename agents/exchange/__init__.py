"""Sealed markets with two sides."""

from .call_market import CallMarket
from .permit_trading import PermitTrading
from .trade_reduction import TradeReduction

__all__ = ["CallMarket", "PermitTrading", "TradeReduction"]
