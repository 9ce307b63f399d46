"""Give a copy of a bidder a share of its budget."""

import dataclasses
import math
from numbers import Real
from typing import Any

from gavelsim.simulator import Bidder, InputError
from gavelsim.simulator.code.origins import is_users


def has_budget(bidder: Bidder) -> bool:
    """Return whether a bidder, or one that it wraps, is known to have a budget."""
    return any(
        _budget(each) is not None or hasattr(each, "with_share")
        for each in (bidder, *bidder.nested_bidders())
    )


def with_share(bidder: Any, share: float) -> Bidder:
    """Return a bidder with a share of the budget. Refuse one that might keep it all unnoticed."""
    if hasattr(bidder, "with_share"):
        return bidder.with_share(share)
    fields = dataclasses.fields(bidder) if dataclasses.is_dataclass(bidder) else ()
    settings = {field.name: getattr(bidder, field.name) for field in fields if field.init}
    changes: dict[str, Any] = {
        name: with_share(each, share) for name, each in settings.items() if isinstance(each, Bidder)
    }
    if isinstance(_budget(bidder), Real) and "budget" in settings and not _has_own_init(type(bidder)):
        changes["budget"] = share * bidder.budget
    elif _budget(bidder) is not None or _may_hide_a_budget(bidder):
        raise InputError(
            f"a budget split cannot tell how to divide the budget of {type(bidder).__name__}: make it a "
            "dataclass with a field named budget, give it a method with_share(self, share) that returns "
            "a copy with that share, or set budget = None if it has none"
        )
    return dataclasses.replace(bidder, **changes) if changes else bidder


def _budget(bidder: Bidder) -> Any:
    budget = getattr(bidder, "budget", None)
    return None if isinstance(budget, float) and budget == math.inf else budget


def _has_own_init(cls: type) -> bool:
    """Return whether a dataclass's heir makes itself from other arguments than the fields."""
    return "__dataclass_fields__" not in vars(next(base for base in cls.__mro__ if "__init__" in vars(base)))


def _may_hide_a_budget(bidder: Bidder) -> bool:
    """Only a bidder that hears its results knows what it has spent."""
    return is_users(type(bidder).observe.__module__) and not hasattr(bidder, "budget")
