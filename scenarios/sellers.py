"""The sellers that the gallery's bank-account scenarios choose among."""

from dataclasses import fields
from typing import Any

from gavelsim.agents import (
    BankAccount,
    DrawnBankAccount,
    HybridBankAccount,
    MonopolyPrice,
    Myerson,
    RentAccount,
)
from gavelsim.simulator import Mechanism

from .choices import choose

SELLERS: dict[str, Any] = {
    "bank-account": BankAccount,
    "drawn-bank-account": DrawnBankAccount,
    "hybrid-bank-account": HybridBankAccount,
    "rent-account": RentAccount,
    "monopoly-price": MonopolyPrice,
    "myerson": Myerson,
}


def seller(name: str, prior: Any, **settings: Any) -> Mechanism:
    """Build the named mechanism with those settings that are not None and that it has.

    The rest are passed over, so that one sweep can set a rent and still include the monopoly price.
    """
    kind = choose("mechanism", name, SELLERS)
    known = {field.name for field in fields(kind)}
    return kind(
        prior, **{key: value for key, value in settings.items() if key in known and value is not None}
    )
