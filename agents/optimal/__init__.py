"""What theory says is best: static mechanisms, equilibrium bids, and the most that a seller can earn."""

from .equilibrium import FirstPriceEquilibrium
from .expected import expected_revenue
from .liquid import LiquidWelfare, best_liquid_welfare
from .monopoly import MonopolyPrice
from .myerson import Myerson
from .pacing import PacingEquilibrium, pacing_equilibrium
from .regret import contextual_regret
from .revenue import Revenue, optimal_revenue

__all__ = [
    "FirstPriceEquilibrium",
    "LiquidWelfare",
    "MonopolyPrice",
    "Myerson",
    "PacingEquilibrium",
    "Revenue",
    "best_liquid_welfare",
    "contextual_regret",
    "expected_revenue",
    "optimal_revenue",
    "pacing_equilibrium",
]
