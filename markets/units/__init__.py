"""Markets for more than one item a round: slots and identical units."""

from gavelsim.markets.clicks import ClickValues
from gavelsim.markets.permits import PermitMarket
from gavelsim.markets.values import CorrelatedValues, Fixed, PrivateCosts

from .identical import UnitValues
from .slots import PositionValues, SlotFacts

__all__ = [
    "ClickValues",
    "CorrelatedValues",
    "Fixed",
    "PermitMarket",
    "PositionValues",
    "PrivateCosts",
    "SlotFacts",
    "UnitValues",
]
