"""Auctions beyond sealed bids for one item: open, procurement, positions, many units, clocks and permits."""

from .clock import AscendingClock
from .learned_floor import LearnedFloor
from .multi_unit import PayAsBid, ReversePayAsBid, ReverseUniformPrice, UniformPrice
from .open_auction import OpenAuction, Outbid, StandingPrice
from .permits import PermitAuction
from .positions import GSP, PositionFirstPrice, PositionVCG
from .procurement import ReverseFirstPrice, ReverseSecondPrice

__all__ = [
    "GSP",
    "AscendingClock",
    "LearnedFloor",
    "OpenAuction",
    "Outbid",
    "PayAsBid",
    "PermitAuction",
    "PositionFirstPrice",
    "PositionVCG",
    "ReverseFirstPrice",
    "ReversePayAsBid",
    "ReverseSecondPrice",
    "ReverseUniformPrice",
    "StandingPrice",
    "UniformPrice",
]
