"""The agents of one run: copies of the scenario's, started and checked against each other."""

import copy
import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..code.describe import describe
from ..code.origins import is_users
from ..model.agents import NEVER, Agent, Bidder, Market, overrides
from ..model.errors import AgentError, InputError, check_number
from ..model.facts import Facts, Trade
from ..model.network import Link
from ..model.randomness import Random, stream_key
from ..model.round import Item
from ..model.seller import Seller
from ..model.setup import MAX_BIDDERS, MAX_SEATS, Setup, default_names
from .copying import Copier, holdings, may_change_globals, share_anything

if TYPE_CHECKING:
    import pyarrow


def _seed(agent: object, seed: int, *stream: str | int) -> None:
    object.__setattr__(agent, "random", Random.named(seed, *stream))


class Agents:
    """The sellers, their markets and mechanisms, and the bidders, ready for the first round.

    Attributes:
        seeds: Each seller's seed. It depends on the seller's name, and not on who else sells.
        facts: Each market's. Bidders are told the first.
        population: How many bidders there are.
        share_a_strategy: Whether one bidder with no memory acts for them all.
        learners: The numbers of the bidders who have a `learn`.
        talkers: Those of the bidders who have a process of their own.
        plans: The first plan of each mechanism that knows its market's model.
    """

    def __init__(self, setup: Setup, seed: int, horizon: int) -> None:
        copier, (strategies, self._given_names), sellers = Copier(), setup.roster(), setup.sellers_by_name()
        self.seller_names = list(sellers)
        self.sellers: list[Seller] = [copier.seller(each) for each in sellers.values()]
        self.seeds = [
            seed if name == "seller" else int.from_bytes(stream_key(seed, name)) for name in sellers
        ]
        bidders = [copier.bidder(each) for each in strategies]
        self.facts = [
            self._start_market(*pair, len(bidders)) for pair in zip(self.sellers, self.seeds, strict=True)
        ]
        self._check_alike()
        self.population = self.facts[0].bidders
        self.share_a_strategy = len(bidders) < self.population and is_memoryless(bidders[0])
        if not self.share_a_strategy:
            bidders += [copier.bidder(strategies[0]) for _ in range(len(bidders), self.population)]
        self.bidders: tuple[Bidder, ...] = tuple(bidders)
        for seller, facts in zip(self.sellers, self.facts, strict=True):
            seller.mechanism.start(facts)
            for agent in (seller.market, seller.mechanism):
                _check_delay(agent)
        self.learners, self.talkers = self.overriding("learn"), self.overriding("process")
        facts = self._facts_for_bidders(setup, horizon)
        for index, bidder in enumerate(bidders):
            _seed(bidder, seed, "bidder", index)
            bidder.start(self.sellers[0].market.facts_for(facts, index), index)
        all_levels = self._all_levels()
        for seller in self.sellers:
            seller.mechanism.check_bidders(all_levels)
        for cls in {type(each): None for each in all_levels}:
            if cls.check_together.__func__ is not Bidder.check_together.__func__:  # type: ignore[attr-defined]
                cls.check_together([each for each in all_levels if isinstance(each, cls)])
        self.plans = {at: self.plan(at) for at, each in enumerate(self.sellers) if each.mechanism.knows_model}
        self._check_fresh_tables(all_levels)

    @functools.cached_property
    def names(self) -> list[str]:
        """Each bidder's name."""
        given = self._given_names
        if len(given) < self.population or given[0] == default_names(1)[0]:
            if known := self.sellers[0].market.names():
                return known
        return given if len(given) == self.population else default_names(self.population)

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        """Each bidder's number, by name."""
        return dict(zip(self.names, range(self.population), strict=True))

    def market_name(self, seller: int) -> str:
        """Return the name by which a seller's market sends and receives."""
        return "market" if len(self.sellers) == 1 else f"{self.seller_names[seller]}'s market"

    def strategy(self, bidder: int) -> Bidder:
        """Return what acts for a bidder."""
        return self.bidders[0 if self.share_a_strategy else bidder]

    def overriding(self, method: str) -> list[int]:
        """Return the numbers of the bidders who have their own version of a method."""
        classes = {
            cls for cls in set(map(type, self.bidders)) if getattr(cls, method) is not getattr(Bidder, method)
        }
        return [at for at, bidder in enumerate(self.bidders) if type(bidder) in classes] if classes else []

    @functools.cached_property
    def share_state(self) -> bool:
        """Whether agents shared objects when the run began, or a user's bidder may change a global."""
        classes = {cls for cls in set(map(type, self._all_levels())) if is_users(cls.__module__)}
        return any(map(may_change_globals, classes)) or self.share_objects()

    def share_objects(self) -> bool:
        """Return whether an agent holds a bidder, or a user's bidder something that another agent does."""
        levels = self._all_levels()
        if not holdings(self.sellers).keys().isdisjoint(map(id, levels)):
            return True
        users = [bidder for bidder in levels if is_users(type(bidder).__module__)]
        built_in = {id(bidder) for bidder in self.bidders}.difference(map(id, users)) if users else ()
        return bool(users) and share_anything([self.sellers, *users], taken=built_in)

    def _all_levels(self) -> list[Bidder]:
        return [*self.bidders, *(inner for each in self.bidders for inner in each.nested_bidders())]

    def who(self) -> tuple[list[str], list[str]]:
        """Return each bidder's name, and that of its strategy."""
        return self.names, [type(each).__name__ for each in self.bidders] * (
            self.population // len(self.bidders)
        )

    def annotate(self, name: str, table: "pyarrow.Table") -> "pyarrow.Table":
        """Add the market's own labels to rows of the log. Several markets' would disagree."""
        return self.sellers[0].market.annotate(name, table) if len(self.sellers) == 1 else table

    def _start_market(self, seller: Seller, seed: int, bidders: int) -> Facts:
        _seed(seller.market, seed, "market")
        _seed(seller.mechanism, seed, "seller")
        _seed(seller, seed, "protocol")
        facts = seller.market.start(bidders)
        market, mechanism = type(seller.market).__name__, type(seller.mechanism).__name__
        if not isinstance(facts, Facts):
            raise InputError(f"{market}.start must return Facts, as in `return Facts(bidders=bidders)`")
        if facts.kind not in seller.mechanism.sells:
            sells = " or ".join(Trade.of(kind).goods for kind in seller.mechanism.sells)
            raise InputError(
                f"{mechanism} does not fit {market}: it sells {sells}, and the market has {facts.trade.goods}"
            )
        self._check_names(seller.market)
        if bidders != facts.bidders and not (facts.crowd and bidders == 1):
            alike = ", or one that they all copy" if facts.crowd else ""
            raise InputError(f"{market} needs a scenario with {facts.bidders} bidders{alike}, not {bidders}")
        if facts.bidders > MAX_BIDDERS or (not facts.crowd and facts.bidders > MAX_SEATS):
            raise InputError(
                f"{market} has {facts.bidders:,} bidders. The limit is {MAX_SEATS:,} if all take part "
                f"in every round, and {MAX_BIDDERS:,} if only some do, as with participants=20"
            )
        return facts

    def _facts_for_bidders(self, setup: Setup, horizon: int) -> Facts:
        facts, link = copy.copy(self.facts[0]), setup.network
        waits = any(each.deadline or each.talks for each in self.sellers)
        instant = isinstance(link, Link) and not link.longest and not link.loss
        prompt = instant and not waits and not self.talkers
        vars(facts).update(sellers=len(self.sellers), horizon=horizon, prompt=prompt)
        return facts

    def _check_alike(self) -> None:
        def told(facts: Facts) -> dict[str, Any]:
            return describe(dataclasses.replace(facts, crowd=0, sequential=False, rounds=None))

        for name, facts in zip(self.seller_names[1:], self.facts[1:], strict=True):
            first, other = told(self.facts[0]), told(facts)
            for fact in [fact for fact in first if fact != "type" and first[fact] != other.get(fact)][:1]:
                raise InputError(
                    f"the markets of {self.seller_names[0]} and {name} differ in their {fact}: bidders are "
                    "told one set of Facts, so sellers who share them must trade in the same way"
                )

    def _check_names(self, market: Market) -> None:
        given = self._given_names
        if len(given) == 1 or given == default_names(len(given)):
            return
        if not (known := market.names()) or known == given:
            return
        strangers, missing = set(given).difference(known), set(known).difference(given)
        cause = f"the market's {min(missing)!r} is not among the scenario's, and " if missing else ""
        cause = f"{min(strangers)!r} is not among the market's, and " if strangers else cause
        raise InputError(
            f"{cause}the market's bidders are {', '.join(known[:20])}: give the scenario's in that order, "
            "as a list or under those names"
        )

    def _check_fresh_tables(self, bidders: list[Bidder]) -> None:
        for mechanism in (self.sellers[at].mechanism for at in self.plans):
            for bidder in bidders if mechanism.next_update >= NEVER else ():
                if bidder.needs_fresh_tables:
                    seller = type(mechanism).__name__
                    raise InputError(
                        f"{type(bidder).__name__} could learn nothing, since {seller} takes one table of "
                        f"bids and ignores later reports: ask for fresh ones, as in {seller}(rebid=1_000)"
                    )

    def plan(self, seller: int, round: int = 0, time: float = 0.0) -> dict[str, Any]:
        """Take a table from each bidder before a round, and return what a mechanism makes of them."""
        market, mechanism, facts = (
            self.sellers[seller].market,
            self.sellers[seller].mechanism,
            self.facts[seller],
        )
        if not overrides(market, Market, "model"):
            raise InputError(f"{type(mechanism).__name__} needs a market whose model it can be shown")
        tables = []
        for index, bidder in enumerate(self.bidders):
            item = Item(
                round, time, 0, facts.seats, np.arange(facts.seats), np.zeros(facts.features), seller=seller
            )
            table = bidder.bid_table(item, market.true_table(index))
            if np.isnan(table).any() or (table == math.inf).any():
                who = f"{self.names[index]} ({type(bidder).__name__})"
                raise AgentError(f"{who} put NaN or infinity in its table of bids, before round {round:,}")
            tables.append(table)
        return mechanism.plan(market.model(), tables)


def is_memoryless(bidder: Bidder) -> bool:
    """Return whether a bidder's own class promises that it has no memory."""
    return bool(vars(type(bidder)).get("memoryless")) and not overrides(bidder, Bidder, "process")


def _check_delay(agent: Agent) -> None:
    if overrides(agent, Agent, "learn") and agent.next_update != NEVER:
        check_number(f"{type(agent).__name__}'s delay", agent.delay, low=0)
