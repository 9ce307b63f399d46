"""Values beyond independent draws: fixed, correlated, persistent, common, affiliated, and costs."""

from .correlated import CorrelatedValues, Fixed
from .costs import PrivateCosts
from .signals import AffiliatedValues, CommonValues

__all__ = ["AffiliatedValues", "CommonValues", "CorrelatedValues", "Fixed", "PrivateCosts"]
