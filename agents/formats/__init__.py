"""Auctions beyond one item for sale: procurement, positions, many units, clocks and permits."""

from .clock import AscendingClock
from .multi_unit import PayAsBid, ReversePayAsBid, ReverseUniformPrice, UniformPrice
from .permits import PermitAuction
from .positions import GSP, PositionVCG
from .procurement import ReverseFirstPrice, ReverseSecondPrice

__all__ = [
    "GSP",
    "AscendingClock",
    "PayAsBid",
    "PermitAuction",
    "PositionVCG",
    "ReverseFirstPrice",
    "ReversePayAsBid",
    "ReverseSecondPrice",
    "ReverseUniformPrice",
    "UniformPrice",
]
