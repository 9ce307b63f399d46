"""Matplotlib figures of runs and comparisons.

Each function returns a `Figure`, which a notebook shows and `savefig` saves, or draws on the `ax` that it is
given. None of them touches pyplot or Matplotlib's settings.
"""

from .advertisers import budgets, multipliers, spending, targets
from .canvas import COLOURS, NothingToPlot
from .compared import differences, estimates
from .graphs import interference
from .learning import estimation_error, learned
from .markov import occupancy, policy
from .messages import timeline
from .states import balances, logged, prices
from .totals import regret, revenue, welfare
from .two_sides import curves, trading

__all__ = [
    "COLOURS", "NothingToPlot", "balances", "budgets", "curves", "differences", "estimates",
    "estimation_error", "interference", "learned", "logged", "multipliers", "occupancy", "policy", "prices",
    "regret", "revenue", "spending", "targets", "timeline", "trading", "welfare",
]  # fmt: skip
