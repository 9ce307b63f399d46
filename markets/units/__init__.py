"""Markets for more than one item a round: slots and identical units."""

from .identical import UnitValues
from .slots import PositionValues, SlotFacts
from .two_sided import TwoSidedFacts, TwoSidedValues

__all__ = ["PositionValues", "SlotFacts", "TwoSidedFacts", "TwoSidedValues", "UnitValues"]
