"""An ad marketplace: requests with features, and advertisers with their own chances on each."""

from .advertisers import read_advertisers
from .drawn import DrawnTraffic
from .facts import AdFacts
from .market import AdMarket
from .recorded import RecordedTraffic, read_traffic

__all__ = ["AdFacts", "AdMarket", "DrawnTraffic", "RecordedTraffic", "read_advertisers", "read_traffic"]
