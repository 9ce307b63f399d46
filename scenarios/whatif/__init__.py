"""What another reserve would have earned, judged from a log of bids."""

from .answer import Estimate, WhatIf
from .fitted import FittedMarket, fit_market
from .study import what_if

__all__ = ["Estimate", "FittedMarket", "WhatIf", "fit_market", "what_if"]
