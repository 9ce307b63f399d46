"""The settings of a scenario, and the checks on them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from .agents import Bidder, Market, Mechanism
from .arrivals import Arrivals
from .errors import InputError, check_number
from .network import Legs, Link, Network, Topology
from .roles import check_role
from .seller import Seller

if TYPE_CHECKING:
    from ..engine.simulation import Simulation

MAX_BIDDERS, MAX_SEATS, MAX_SELLERS = 1_000_000, 10_000, 1_000
"""The most bidders in a scenario, the most if all take part in every round, and the most sellers."""


def default_names(bidders: int) -> list[str]:
    """Return the names of bidders who were given none."""
    return [f"bidder {index}" for index in range(bidders)]


@dataclass
class Setup:
    """A scenario's settings. `Scenario` describes them, and runs them."""

    market: Market = None  # type: ignore[assignment]
    mechanism: Mechanism = None  # type: ignore[assignment]
    bidders: Sequence[Bidder] | Mapping[str, Bidder] = ()
    arrivals: Arrivals = 1.0
    network: Topology = field(default_factory=Link)
    deadline: float | None = None
    discount: float = 1.0
    processes: Sequence[Callable[["Simulation"], Any]] = ()
    _: KW_ONLY
    sellers: Sequence[Seller] | Mapping[str, Seller] = ()
    until: Callable[["Simulation"], bool] | None = None

    def __post_init__(self) -> None:
        self.check()

    def check(self) -> None:
        """Raise `InputError` for a setting that cannot be used."""
        (bidders, names), sellers = self.roster(), self.sellers_by_name()
        for name, seller in sellers.items():
            check_role(name, seller, Seller)
            seller.check()
        for at in dict(
            zip(map(type, reversed(bidders)), reversed(range(len(bidders))), strict=True)
        ).values():
            check_role(names[at], bidders[at], Bidder)
        for name in sellers.keys() & names:
            raise InputError(f"a bidder and a seller are both named {name!r}")
        check_number("discount", self.discount, 0, 1)
        network = Network(self.network, list(sellers), names, seed=0)
        for at, seller in enumerate(sellers.values()):
            Legs(network, at, range(len(sellers), len(sellers) + len(names)), 1, seller.deadline)
        if not isinstance(self.processes, Sequence) or not all(map(_takes_one, self.processes)):
            raise InputError("processes must be a list of generator functions, each taking the simulation")
        if self.until is not None and not _takes_one(self.until):
            raise InputError(
                "until must be a function of the simulation, which is true once the run should end"
            )

    def roster(self) -> tuple[list[Bidder], list[str]]:
        """Return the bidders, and their names."""
        _check_group("bidders", self.bidders, MAX_BIDDERS, ("seller", "market", "learner"))
        if isinstance(self.bidders, Mapping):
            return list(self.bidders.values()), list(self.bidders)
        return list(self.bidders), default_names(len(self.bidders))

    def sellers_by_name(self) -> dict[str, Seller]:
        """Return the sellers. The one of the short form, or of a list of one, is called "seller"."""
        if not self.sellers:
            if self.market is None or self.mechanism is None:
                raise InputError("a scenario needs a market and a mechanism, or else sellers")
            return {"seller": Seller(self.market, self.mechanism, self.arrivals, self.deadline)}
        for name, unset in (("market", None), ("mechanism", None), ("deadline", None), ("arrivals", 1.0)):
            if type(getattr(self, name)) is not type(unset) or getattr(self, name) != unset:
                raise InputError(f"of several sellers, each has its own {name}: give it to the Seller")
        _check_group("sellers", self.sellers, MAX_SELLERS, ("market", "learner"))
        if isinstance(self.sellers, Mapping):
            return dict(self.sellers)
        return {
            f"seller {at}" if len(self.sellers) > 1 else "seller": each
            for at, each in enumerate(self.sellers)
        }


def _check_group(name: str, group: Any, most: int, taken: tuple[str, ...]) -> None:
    if not isinstance(group, Sequence | Mapping):
        raise InputError(f"{name} is a {type(group).__name__}: it must be a list, or a dict by name")
    if not 1 <= len(group) <= most:
        raise InputError(f"the scenario has {len(group):,} {name}: it needs 1 to {most:,}")
    for key in group if isinstance(group, Mapping) else ():
        if not isinstance(key, str) or key in taken or key.endswith(("'s market", "'s learner")):
            raise InputError(f"a {name[:-1]} is named {key!r}: a name is text, and not {' or '.join(taken)}")


def _takes_one(function: Any) -> bool:
    try:
        inspect.signature(function).bind("simulation")
    except TypeError:
        return False
    return True
