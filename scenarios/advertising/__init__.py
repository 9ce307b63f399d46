"""What a run meant for each advertiser: spend, value, targets and budgets, and the best in hindsight."""

from .hindsight import best_in_hindsight
from .results import AdResults, ad_results, liquid_welfare

__all__ = ["AdResults", "ad_results", "best_in_hindsight", "liquid_welfare"]
