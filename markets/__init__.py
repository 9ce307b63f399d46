"""What is sold, what it is worth, and how the state moves."""

from .ads import AdFacts, AdMarket, DrawnTraffic, RecordedTraffic, read_advertisers, read_traffic
from .clicks import ClickValues
from .contextual import ContextualFacts, ContextualValues
from .files import BidLog, Layout, RecordedBids, RecordedPackages, read_bids
from .markov import (
    LoadMarket,
    MarkovFacts,
    MarkovMarket,
    MarkovModel,
    OwnStateMarket,
    SpectrumMarket,
    Structure,
    ad_market,
    carbon_market,
    commons_market,
    load_market,
    market_from_functions,
    market_from_log,
    own_state_market,
    spectrum_market,
)
from .packages import GSVM, LLG, BundleValues, SingleMinded
from .permits import PermitMarket
from .private import PrivateValues
from .stages import Stages
from .units import PositionValues, SlotFacts, TwoSidedFacts, TwoSidedValues, UnitValues
from .values import AffiliatedValues, CommonValues, CorrelatedValues, Fixed, PrivateCosts

__all__ = [
    "AdFacts",
    "AdMarket",
    "AffiliatedValues",
    "BidLog",
    "BundleValues",
    "ClickValues",
    "CommonValues",
    "ContextualFacts",
    "ContextualValues",
    "CorrelatedValues",
    "DrawnTraffic",
    "Fixed",
    "GSVM",
    "LLG",
    "Layout",
    "LoadMarket",
    "MarkovFacts",
    "MarkovMarket",
    "MarkovModel",
    "OwnStateMarket",
    "PermitMarket",
    "PositionValues",
    "PrivateCosts",
    "PrivateValues",
    "RecordedBids",
    "RecordedPackages",
    "RecordedTraffic",
    "SingleMinded",
    "SlotFacts",
    "SpectrumMarket",
    "Stages",
    "Structure",
    "TwoSidedFacts",
    "TwoSidedValues",
    "UnitValues",
    "ad_market",
    "carbon_market",
    "commons_market",
    "load_market",
    "market_from_functions",
    "market_from_log",
    "own_state_market",
    "read_advertisers",
    "read_bids",
    "read_traffic",
    "spectrum_market",
]
