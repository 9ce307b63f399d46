"""The agents of one run: copies of the scenario's, started and checked against each other."""

import functools
import math
from collections.abc import Sequence
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np

from .copying import copy_agents, share_anything
from .errors import AgentError, InputError, check_number
from .log.sheet import TAKEN_NAMES
from .origins import is_users
from .protocol import Agent, Bidder, ClockMechanism, Facts, Market, Mechanism, StepMechanism
from .round import Item

_GOODS = {
    "item": "one item a round",
    "procurement": "a contract to the lowest bidder",
    "slots": "ranked slots",
    "units": "many units",
    "permits": "emission permits",
    "markov": "allocations in a Markov market",
}


def overrides(agent: Agent, base: type, method: str) -> bool:
    """Return whether an agent has its own version of a method of the protocol."""
    return getattr(type(agent), method) is not getattr(base, method)


def default_names(bidders: int) -> list[str]:
    """Return the names of bidders who were given none."""
    return [f"bidder {index}" for index in range(bidders)]


class Cast:
    """The market, the mechanism and the bidders, ready for the first round."""

    def __init__(
        self, market: Market, mechanism: Mechanism, bidders: Sequence[Bidder], names: list[str], seed: int
    ) -> None:
        twins = copy_agents(market, mechanism, bidders, seed)
        self.market: Market = twins[0]
        self.mechanism: Mechanism = twins[1]
        self.bidders: tuple[Bidder, ...] = tuple(twins[2:])
        self.facts: Facts = self.market.start(len(bidders))
        self._check_fit()
        self.seat_names = names * self.facts.crowd or self._agreed_names(names)
        self.mechanism.start(self.facts)
        check_number(f"{type(mechanism).__name__}'s delay", self.mechanism.delay, low=0)
        for index, bidder in enumerate(self.bidders):
            bidder.start(self.facts, index)
        self.takes_steps = isinstance(mechanism, StepMechanism)
        self.runs_a_clock = isinstance(mechanism, ClockMechanism)
        self.plan = self._plan() if self.mechanism.knows_model else None

    @property
    def seated(self) -> tuple[Bidder, ...]:
        """The bidder that acts for each seat."""
        return self.bidders * self.facts.crowd or self.bidders

    def shares_state(self) -> bool:
        """Return whether a user's bidder holds something that another agent does."""
        users = [bidder for bidder in self.bidders if is_users(type(bidder).__module__)]
        return bool(users) and share_anything([(self.market, self.mechanism), *users])

    def bidder_names(self) -> list[str]:
        """Return a name for everyone who ever bids."""
        if not self.facts.crowd:
            return self.seat_names
        return self.market.names() or default_names(self.facts.bidders)

    def _agreed_names(self, names: list[str]) -> list[str]:
        markets = self.market.names()
        if markets and names not in (markets, default_names(len(names))):
            raise InputError(
                f"the market's bidders are {', '.join(markets)}: give the scenario's in that order, "
                "as a list or under those names"
            )
        return markets or names

    def new_item(self) -> Item:
        """Return the item as it is before round 0 is announced."""
        seats = self.facts.seats
        return Item(0, 0.0, 0, seats, np.arange(seats), np.zeros(self.facts.features))

    def _check_fit(self) -> None:
        market, mechanism = type(self.market).__name__, type(self.mechanism).__name__
        if not isinstance(self.facts, Facts):
            raise InputError(f"{market}.start must return Facts, as in `return Facts(bidders=bidders)`")
        if self.facts.kind not in self.mechanism.sells:
            sells = " or ".join(_GOODS.get(kind, kind) for kind in self.mechanism.sells)
            offers = _GOODS.get(self.facts.kind, self.facts.kind)
            raise InputError(
                f"{mechanism} does not fit {market}: it sells {sells}, and the market has {offers}"
            )
        needed = 1 if self.facts.crowd else self.facts.bidders
        if len(self.bidders) != needed:
            raise InputError(f"{market} needs a scenario with {needed} bidders, not {len(self.bidders)}")

    def _plan(self) -> dict[str, Any]:
        if not overrides(self.market, Market, "model"):
            raise InputError(f"{type(self.mechanism).__name__} needs a market whose model it can be shown")
        tables = []
        for index, bidder in enumerate(self.bidders):
            table = bidder.bid_table(self.new_item(), self.market.true_table(index))
            if np.isnan(table).any() or (table == math.inf).any():
                who = f"{self.seat_names[index]} ({type(bidder).__name__})"
                raise AgentError(f"{who} put NaN or infinity in its table of bids, before round 0")
            tables.append(table)
        return self.mechanism.plan(self.market.model(), tables)


class Probe:
    """Reads the attributes that agents ask to have logged. Each tuple starts with a filler."""

    def __init__(self, cast: Cast) -> None:
        self.market, self.mechanism = cast.market, cast.mechanism

    def state(self) -> tuple[float, ...]:
        raise NotImplementedError

    def bidder_state(self, bidder: int) -> tuple[float, ...]:
        raise NotImplementedError


def make_probe(cast: Cast) -> tuple[Probe, list[str], list[str]]:
    """Return a probe, and the names of its columns in `rounds` and in `bids`."""
    state = [
        f"{owner}.{name}" for owner in ("market", "mechanism") for name in _declared(cast, owner, "logged")
    ]
    by_bidder = [f"mechanism.{name}" for name in _declared(cast, "mechanism", "logged_by_bidder")]
    for path in state:
        if not isinstance(_read(cast, path), Real | np.bool_):
            raise InputError(f"{path} is logged, so it must be a number")
    for path in by_bidder:
        if np.shape(_read(cast, path)) != (cast.facts.bidders,):
            raise InputError(f"{path} is logged by bidder, so it must be an array with an entry for each")
    return _probe_class(tuple(state), tuple(by_bidder))(cast), _columns(state), _columns(by_bidder)


def _declared(cast: Cast, owner: str, attribute: str) -> Sequence[str]:
    names = getattr(getattr(cast, owner), attribute)
    return (names,) if isinstance(names, str) else names


def _read(cast: Cast, path: str) -> Any:
    try:
        if all(name.isidentifier() for name in path.split(".")):
            return attrgetter(path)(cast)
    except AttributeError:
        pass
    raise InputError(f"{path} is logged, but there is no such attribute when the run starts")


def _columns(paths: list[str]) -> list[str]:
    """Name each column after its attribute, with the owner in front if that name is taken."""
    columns: list[str] = []
    for path in paths:
        name = path.rpartition(".")[2]
        columns.append(path.replace(".", "_") if name in TAKEN_NAMES or name in columns else name)
    return columns


@functools.cache
def _probe_class(state: tuple[str, ...], by_bidder: tuple[str, ...]) -> type[Probe]:
    # Compiled code cannot look attributes up by name, so these two methods are written out.
    methods: dict[str, Any] = {}
    reads = "".join(f"1.0 * self.{path}, " for path in state)
    reads_by_bidder = "".join(f"1.0 * self.{path}[bidder], " for path in by_bidder)
    source = (
        f"def state(self): return (0.0, {reads})\n"
        f"def bidder_state(self, bidder): return (0.0, {reads_by_bidder})"
    )
    exec(source, {"__name__": __name__}, methods)
    return type("Probe", (Probe,), {**methods, "__module__": __name__})
