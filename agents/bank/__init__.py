"""Bank-account mechanisms, with the priors, yardsticks and strategic buyers that go with them."""

from gavelsim.agents.optimal import (
    FirstPriceEquilibrium,
    MonopolyPrice,
    Myerson,
    Revenue,
    contextual_regret,
    expected_revenue,
    optimal_revenue,
)
from gavelsim.agents.priors import ContextualPrior, PreferenceLearner, Prior, ShareOfBound
from gavelsim.agents.strategic import BestResponse, Lies, Poisoner, measure_lies, misreport_bound

from .accounts import AccountMechanism as AccountMechanism
from .bank_account import BankAccount, DrawnBankAccount
from .hybrid import HybridBankAccount
from .rent import RentAccount

__all__ = [
    "BankAccount",
    "BestResponse",
    "ContextualPrior",
    "DrawnBankAccount",
    "FirstPriceEquilibrium",
    "HybridBankAccount",
    "Lies",
    "MonopolyPrice",
    "Myerson",
    "Poisoner",
    "PreferenceLearner",
    "Prior",
    "RentAccount",
    "Revenue",
    "ShareOfBound",
    "contextual_regret",
    "expected_revenue",
    "measure_lies",
    "misreport_bound",
    "optimal_revenue",
]
