"""Run some agents as Python inside the compiled loop."""

import contextlib
from collections.abc import Iterable, Iterator
from math import nan
from operator import attrgetter
from typing import Any

import numpy as np

from ..model.agents import NEVER, Bidder, Market, Mechanism
from ..model.formats import single
from ..model.round import NO_QUALITIES, NO_TAGS, UNUSED, Item, Tags, new_schedules
from ..model.rules import MARKET_RETURNED, MECHANISM_RETURNED
from ..model.sale import Sale
from .agents import Agents
from .auction import locked
from .bridge import Bridge, RaisedInPython
from .probe import Probes, declared
from .stand_ins import (
    BID,
    BID_STEPS,
    CLEAR,
    CLEAR_STEPS,
    DEMAND,
    METHOD_BITS,
    METHODS,
    OBSERVE,
    REVEAL,
    SETTLE,
    StandIn,
)
from .venue import Venue

_new = object.__new__


class SlowAgents:
    """Puts stand-ins in the auctions for the agents of some classes, and serves their calls.

    Attributes:
        calls_a_round: About how many of those a round makes.
    """

    def __init__(self, classes: set[type], agents: Agents, venues: list[Venue], probes: Probes) -> None:
        self._agents, self._venues, self._probes, self._classes = agents, venues, probes, classes
        self.bridge = Bridge(agents.facts, probes.tag_carrier(), self._serve)
        self._served: list[tuple[Any, StandIn, Any]] = []
        self._everyone, self._no_features = locked(np.arange(agents.facts[0].seats)), np.zeros(0)
        sellers = [
            (self._stand_in(each.market, Market), self._stand_in(each.mechanism, Mechanism))
            for each in agents.sellers
        ]
        self._of_sellers = range(len(self._served))
        self._bidders = tuple(self._stand_in(each, Bidder) for each in agents.bidders)
        self._touched: set[int] = set()
        shared = {"bidders": self._bidders, "readers": probes.readers_of(self._bidders)}
        self._others = [
            shared
            | {"market": market, "mechanism": mechanism, "probe": probes.of_seller(at, market, mechanism)}
            for at, (market, mechanism) in enumerate(sellers)
        ]
        by_bidder = sum(1 + each.observes for each in self._bidders if isinstance(each, StandIn)) / len(
            self._bidders
        )
        by_seller = sum(
            1 + each.announces + each.opens + each.settles
            for _, each, _ in self._served[: len(self._of_sellers)]
        )
        self.calls_a_round = by_bidder * agents.facts[0].seats + 2 * by_seller / len(venues)

    @contextlib.contextmanager
    def standing_in(self) -> Iterator[None]:
        """Have the auctions call the stand-ins for a while, brought up to date with what Python changed."""
        for number in (*self._of_sellers, *self._touched):
            self._copy(*self._served[number], slice(None))
        self._touched.clear()
        self._swap()
        try:
            yield
        except RaisedInPython:
            error = self.bridge.error or KeyboardInterrupt()
            raise error from error.__cause__
        finally:
            self._swap()

    def _swap(self) -> None:
        for venue, others in zip(self._venues, self._others, strict=True):
            for name, other in others.items():
                others[name] = getattr(venue.auction, name)
                setattr(venue.auction, name, other)

    def _stand_in(self, agent: Any, base: type) -> Any:
        if type(agent) not in self._classes:
            return agent
        has = {
            name
            for name in METHODS
            if hasattr(base, name)
            and getattr(getattr(agent, name), "__func__", None) is not getattr(base, name)
        }
        logged, by_bidder = declared(agent, "logged"), declared(agent, "logged_by_bidder")
        stand_in = StandIn(
            self.bridge,
            len(self._served),
            has,
            len(logged),
            (len(by_bidder), self._agents.population if by_bidder else 0),
        )
        self._served.append((agent, stand_in, (logged, by_bidder) if logged or by_bidder else None))
        self._copy(*self._served[-1], slice(None))
        return stand_in

    def touch(self, bidders: Iterable[int]) -> None:
        """Note that Python may change some bidders between calls of compiled code."""
        stand_ins = (self._bidders[0 if self._agents.share_a_strategy else bidder] for bidder in bidders)
        self._touched.update(each.request >> METHOD_BITS for each in stand_ins if isinstance(each, StandIn))

    def _copy(self, agent: Any, stand_in: StandIn, paths: Any, bidders: Any) -> None:
        stand_in.due[0] = min(agent.next_update, NEVER)
        if paths:
            stand_in.copied[:] = [attrgetter(path)(agent) for path in paths[0]]
            for row, path in zip(stand_in.copied_by_bidder, paths[1], strict=True):
                row[bidders] = np.asarray(attrgetter(path)(agent))[bidders]

    def _serve(self, request: int) -> None:
        bridge, method = self.bridge, request & ((1 << METHOD_BITS) - 1)
        agent, stand_in, paths = self._served[request >> METHOD_BITS]
        item = _new(Item)
        bridge.get_numbers(item)
        item.bidders = bridge.seated[: bridge.whole[7]].copy() if bridge.crowd else self._everyone
        item.features = bridge.described.copy() if bridge.featured else self._no_features
        item.states = item.shares = UNUSED
        if bridge.by_shares:
            item.states, item.shares = bridge.states.copy(), bridge.shares.copy()
            item.states.flags.writeable = item.shares.flags.writeable = method > OBSERVE
        item.qualities, item.quality = NO_QUALITIES, 1.0
        if bridge.qualified:
            item.qualities, item.quality = bridge.qualities[: bridge.whole[9]].copy(), bridge.floats[13]
            item.qualities.flags.writeable = method > OBSERVE
        if method <= OBSERVE:
            self._serve_bidder(agent, method, item)
        else:
            self._serve_seller(agent, method, item)
        if paths or agent.next_update != stand_in.due[0]:
            self._copy(agent, stand_in, paths, item.bidders[: item.seats])

    def _serve_bidder(self, bidder: Bidder, method: int, item: Item) -> None:
        bridge, item.tags = self.bridge, NO_TAGS
        if bridge.crowd or bridge.featured:
            item.bidders.flags.writeable = item.features.flags.writeable = False
        if bridge.tagged:
            bridge.get_seat_tags(tags := Tags(self._probes.seat_tags))
            item.tags = tags
        answer: Any = None
        if method == BID:
            answer = bidder.bid(item, bridge.number[0])
            answer = answer if type(answer) is float else single(answer)
        elif method == OBSERVE:
            bidder.observe(item, bridge.result(item, self._agents.seller_names[item.seller]))
        else:
            values, bids = new_schedules(2, self._agents.facts[0].steps)
            bridge.get_schedule(values, 0)
            answer = bidder.demand(item, values) if method == DEMAND else bidder.bid_steps(item, values, bids)  # type: ignore[func-returns-value]
            bridge.put_schedule(bids, 1)
        bridge.number[0] = nan if answer is None or method == BID_STEPS else answer
        if bridge.tagged:
            bridge.put_seat_tags(item.tags)

    def _serve_seller(self, agent: Any, method: int, item: Item) -> None:
        bridge, seats, steps = self.bridge, item.seats, self._agents.facts[0].steps
        item.tags = Tags(self._probes.tags) if bridge.tagged else NO_TAGS
        bridge.get_tags(item.tags)
        arguments: list[Any] = []
        if method >= REVEAL:
            sale = Sale(item, None)
            sale.values.schedules = new_schedules(seats if steps else 0, steps)
            if method in (REVEAL, SETTLE):
                bridge.get_values(sale.values, seats)
                arguments.append(sale.values)
            elif method == CLEAR:
                arguments.append(bridge.bids(seats))
            else:
                arguments.append(new_schedules(seats, steps))
                for seat, schedule in enumerate(arguments[0]):
                    bridge.get_schedule(schedule, seat)
            if method != REVEAL:
                bridge.get_outcome(sale.outcome, seats)
                arguments.append(sale.outcome)
        if getattr(agent, METHODS[method])(item, *arguments) is not None and method in (REVEAL, CLEAR):
            rule = MARKET_RETURNED if method == REVEAL else MECHANISM_RETURNED
            self._venues[item.seller].format.rules.violate(rule, 0, 0.0, 0.0)
        bridge.put_item(item)
        bridge.put_tags(item.tags)
        if method in (REVEAL, SETTLE):
            sale.read_values()
            bridge.put_values(sale.values, seats)
        if method in (CLEAR, CLEAR_STEPS, SETTLE):
            sale.read_outcome()
            bridge.put_outcome(sale.outcome, seats)
