"""Bank-account mechanisms."""

from .accounts import AccountMechanism
from .bank_account import BankAccount, DrawnBankAccount
from .hybrid import HybridBankAccount
from .rent import RentAccount

__all__ = ["AccountMechanism", "BankAccount", "DrawnBankAccount", "HybridBankAccount", "RentAccount"]
