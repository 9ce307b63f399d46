"""Markets for more than one item a round: slots and identical units."""

from .slots import SlotFacts

__all__ = ["SlotFacts"]
