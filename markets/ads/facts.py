"""What everyone knows of an ad market."""

import math
from dataclasses import dataclass
from typing import Any

from ..units.slots import SlotFacts


@dataclass(frozen=True, kw_only=True)
class AdFacts(SlotFacts):
    """What is public in an `AdMarket`. Its `clicks` are the slots' exposures.

    Attributes:
        names: Each advertiser's.
        forecast: The expected requests in each equal part of a day.
        feature_names: What each of `item.features` is.
        conversion_delay: The seconds from an impression to its conversion: a distribution, or None.
        conversion_value: A bidder's own value for a conversion. A mechanism is told NaN.
    """

    names: tuple[str, ...]
    forecast: tuple[float, ...]
    feature_names: tuple[str, ...] = ()
    conversion_delay: Any = None
    conversion_value: float = math.nan
