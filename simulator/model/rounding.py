"""The one rule by which a bid is compared with a reserve, a ceiling or a posted price."""

from typing import Any

ROUNDING = 1e-14
"""Amounts closer than this share of their size are the same amount, as 0.7 × 3 and 2.1 are."""


def meets(bid: Any, price: Any) -> Any:
    """Return whether a bid is at least a price, up to rounding. Either may be an array.

    An offer keeps to a ceiling if `meets(ceiling, offer)`.
    """
    # One product is the lower for a positive price and the other for a negative. Both keep infinities.
    return (bid >= price * (1.0 - ROUNDING)) | (bid >= price * (1.0 + ROUNDING))
