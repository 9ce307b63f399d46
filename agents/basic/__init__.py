"""The textbook bidders and single-item auctions."""

from .bidders import Shading, Truthful
from .learned_reserve import LearnedReserve
from .single_item import FirstPrice, PostedPrice, SecondPrice

__all__ = ["FirstPrice", "LearnedReserve", "PostedPrice", "SecondPrice", "Shading", "Truthful"]
