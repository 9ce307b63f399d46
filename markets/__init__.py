"""What is sold, what it is worth, and how the state moves."""

from .clicks import ClickValues
from .contextual import ContextualFacts, ContextualValues
from .files import BidLog, Layout, RecordedBids, read_bids
from .markov import (
    MarkovFacts,
    MarkovMarket,
    MarkovModel,
    SpectrumMarket,
    ad_market,
    carbon_market,
    commons_market,
    market_from_functions,
    market_from_log,
    spectrum_market,
)
from .permits import PermitMarket
from .private import PrivateValues
from .units import PositionValues, SlotFacts, UnitValues
from .values import CorrelatedValues, Fixed, PrivateCosts

__all__ = [
    "BidLog",
    "ClickValues",
    "ContextualFacts",
    "ContextualValues",
    "CorrelatedValues",
    "Fixed",
    "Layout",
    "MarkovFacts",
    "MarkovMarket",
    "MarkovModel",
    "PermitMarket",
    "PositionValues",
    "PrivateCosts",
    "PrivateValues",
    "RecordedBids",
    "SlotFacts",
    "SpectrumMarket",
    "UnitValues",
    "ad_market",
    "carbon_market",
    "commons_market",
    "market_from_functions",
    "market_from_log",
    "read_bids",
    "spectrum_market",
]
