"""The textbook bidders and single-item auctions."""

from .bidders import Shading, Truthful
from .single_item import FirstPrice, PostedPrice, SecondPrice

__all__ = ["FirstPrice", "PostedPrice", "SecondPrice", "Shading", "Truthful"]
