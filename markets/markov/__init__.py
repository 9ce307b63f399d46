"""Markets whose state moves with each allocation."""

from .ads import ad_market
from .builders import market_from_functions, market_from_log
from .carbon import carbon_market
from .commons import commons_market
from .market import MarkovFacts, MarkovMarket, MarkovModel
from .spectrum import SpectrumMarket, spectrum_market

__all__ = [
    "MarkovFacts",
    "MarkovMarket",
    "MarkovModel",
    "SpectrumMarket",
    "ad_market",
    "carbon_market",
    "commons_market",
    "market_from_functions",
    "market_from_log",
    "spectrum_market",
]
