"""Bidders who adapt: to a budget, to what they have earned, or by coming and going."""

from .budgets import Budgeted, Pacing
from .clicks import ClickRateBidder
from .entry import Entrant
from .no_regret import EXP3, Hedge
from .q_learning import QLearner

__all__ = ["EXP3", "Budgeted", "ClickRateBidder", "Entrant", "Hedge", "Pacing", "QLearner"]
