"""Read a reserve for each bidder, given in their order or by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gavelsim.markets.contextual.features import as_numbers
from gavelsim.simulator import Facts, Floats, InputError, check_number


def is_personal(reserve: Any) -> bool:
    """Return whether a reserve holds several numbers."""
    return isinstance(reserve, Mapping | list | tuple) or np.ndim(reserve) > 0


def read_floors(reserve: Any) -> dict[str, float] | Floats:
    """Check the numbers, and return them by name if they have names, as a Series indexed by text does."""
    names = list(reserve.keys()) if hasattr(reserve, "keys") and np.ndim(reserve) < 2 else []
    if isinstance(reserve, Mapping) or any(isinstance(name, str) for name in names):
        floors = {str(name): check_number(f"reserve[{name!r}]", each) for name, each in reserve.items()}
        if len(floors) < len(names):
            raise InputError("reserve names a bidder twice: give one number for each")
        return floors
    listed = np.atleast_1d(as_numbers("reserve", reserve))
    if listed.ndim != 1:
        raise InputError(f"reserve has shape {listed.shape}: give one number for each bidder")
    return listed


def floors_by_bidder(reserve: Any, facts: Facts) -> Floats:
    """Return each bidder's reserve. That of a bidder who is not named is 0."""
    floors, names = read_floors(reserve), getattr(facts, "names", None)
    if isinstance(floors, dict):
        if not names:
            raise InputError("reserve names bidders, but the market does not: give a list, in their order")
        for name in sorted(floors.keys() - set(names))[:1]:
            raise InputError(f"reserve names {name!r}, who is not among {', '.join(names[:20])}")
        return np.array([floors.get(name, 0.0) for name in names])
    if len(floors) not in (1, facts.bidders):
        raise InputError(
            f"reserve has {len(floors):,} numbers for {facts.bidders:,} bidders: "
            "give one for each, or one for all"
        )
    return np.resize(floors, facts.bidders)
