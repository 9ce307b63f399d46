"""Bidders who are given a budget and a target, and find their own bids."""

from .autobidder import Autobidder
from .pid import PIDBidder
from .table import autobidders

__all__ = ["Autobidder", "PIDBidder", "autobidders"]
