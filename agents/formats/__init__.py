"""Auctions beyond one item for sale: procurement, positions, many units, clocks and permits."""

from .multi_unit import PayAsBid, ReversePayAsBid, ReverseUniformPrice, UniformPrice
from .positions import GSP, PositionVCG
from .procurement import ReverseFirstPrice, ReverseSecondPrice

__all__ = [
    "GSP",
    "PayAsBid",
    "PositionVCG",
    "ReverseFirstPrice",
    "ReversePayAsBid",
    "ReverseSecondPrice",
    "ReverseUniformPrice",
    "UniformPrice",
]
