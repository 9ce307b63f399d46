"""The clock, processes, random streams, both engines and the log. It knows no particular auction."""

import importlib
from typing import TYPE_CHECKING, Any

from .log.summary import SellerTotals, Summary, Totals
from .model.agents import NEVER, Bidder, ClockMechanism, Guarantees, Market, Mechanism, StepMechanism, Update
from .model.arrivals import Poisson
from .model.errors import AgentError, GavelsimError, InputError, check_count, check_number
from .model.facts import Facts, Trade
from .model.formats import Format, Subset
from .model.markers import Constant
from .model.messages import Announce, Bid, Call, Deadline, Notice, Request, Result
from .model.network import Link
from .model.orders import TwoSidedMechanism
from .model.package_format import PackageFacts, PackageMarket, PackageMechanism
from .model.packages import PackageBook, Packages, bundle_of, goods_in
from .model.randomness import Block, Random, check_distribution
from .model.round import NO_BID, Bids, Floats, Ints, Item, Outcome, Schedule, Tags, Values, highest
from .model.rounding import meets
from .model.seller import Seller
from .scenario import Scenario
from .version import __version__ as __version__

if TYPE_CHECKING:
    from .engine.handles import BidderHandle, MarketHandle
    from .engine.mailbox import Handle
    from .engine.selling import SellerHandle
    from .engine.simulation import Simulation
    from .log.run import Run, open_run
    from .saving.resuming import resume

__all__ = [
    "NEVER", "NO_BID", "AgentError", "Announce", "Bid", "Bidder", "BidderHandle", "Bids", "Block", "Call",
    "ClockMechanism", "Constant", "Deadline", "Facts", "Floats", "Format", "GavelsimError", "Guarantees",
    "Handle", "InputError", "Ints", "Item", "Link", "Market", "MarketHandle", "Mechanism", "Notice",
    "Outcome", "PackageBook", "PackageFacts", "PackageMarket", "PackageMechanism", "Packages", "Poisson",
    "Random", "Request", "Result", "Run", "Scenario", "Schedule", "Seller", "SellerHandle", "SellerTotals",
    "Simulation", "StepMechanism", "Subset", "Summary", "Tags", "Totals", "Trade", "TwoSidedMechanism",
    "Update", "Values", "bundle_of", "check_count", "check_distribution", "check_number", "goods_in",
    "highest", "meets", "open_run", "resume",
]  # fmt: skip

# These need SimPy or PyArrow, which a module that only defines agents should not have to load.
_LAZY = {
    "Run": ".log.run",
    "open_run": ".log.run",
    "resume": ".saving.resuming",
    "Simulation": ".engine.simulation",
    "Handle": ".engine.mailbox",
    "BidderHandle": ".engine.handles",
    "MarketHandle": ".engine.handles",
    "SellerHandle": ".engine.selling",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name], __name__), name)
