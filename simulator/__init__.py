"""The clock, messages, random streams, both engines and the log. It knows no particular auction."""

import importlib
from typing import TYPE_CHECKING, Any

from .arrivals import Poisson
from .compiler.markers import Constant
from .errors import AgentError, GavelsimError, InputError, check_count, check_number
from .log.summary import Summary, Totals
from .network import Link
from .protocol import (
    NEVER,
    Bidder,
    ClockMechanism,
    Facts,
    Guarantees,
    Market,
    Mechanism,
    StepMechanism,
    Update,
)
from .randomness import Block, Random, check_distribution
from .round import NO_BID, Bids, Floats, Ints, Item, Outcome, Result, Schedule, Values, highest
from .scenario import Scenario

if TYPE_CHECKING:
    from .log.run import Run, open_run
    from .resuming import resume
    from .simulation import Simulation

__all__ = [
    "NEVER", "NO_BID", "AgentError", "Bidder", "Bids", "Block", "ClockMechanism", "Constant",
    "Facts", "Floats",
    "GavelsimError", "Guarantees", "InputError", "Ints", "Item", "Link", "Market", "Mechanism", "Outcome",
    "Poisson", "Random", "Result", "Run", "Scenario", "Schedule", "Simulation", "StepMechanism", "Summary",
    "Totals", "Update", "Values", "check_count", "check_distribution", "check_number", "highest",
    "open_run", "resume",
]  # fmt: skip

# These need PyArrow, which a module that only defines agents should not have to load.
_LAZY = {"Run": ".log.run", "open_run": ".log.run", "resume": ".resuming", "Simulation": ".simulation"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)
