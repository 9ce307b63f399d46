"""Private values beyond independent draws: fixed, correlated, persistent, and costs."""

from .correlated import CorrelatedValues, Fixed
from .costs import PrivateCosts

__all__ = ["CorrelatedValues", "Fixed", "PrivateCosts"]
