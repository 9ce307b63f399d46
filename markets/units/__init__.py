"""Markets for more than one item a round: slots and identical units."""

from .identical import UnitValues
from .slots import PositionValues, SlotFacts

__all__ = ["PositionValues", "SlotFacts", "UnitValues"]
