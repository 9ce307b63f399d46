"""The steps of a round, written once. Engines only decide when each is taken."""

from dataclasses import replace
from math import inf, nan
from typing import TYPE_CHECKING, Any

import numpy as np

from ..log.buffer import LogBuffer
from ..log.ledger import Ledger
from ..model.agents import NEVER, Agent, Market, overrides
from ..model.markers import Constant, compiled_as, prefetch
from ..model.messages import Result
from ..model.round import NO_BID, NO_QUALITIES, NO_TAGS, UNSET, UNUSED, Item, Tags
from ..model.rules import BAD_WORTH, FEW_SEATS, MARKET_RETURNED, total
from ..model.sale import Answers, Sale, reset, show_own
from .agents import Agents
from .probe import Probes

if TYPE_CHECKING:
    from .venue import Venue

_CACHED_BIDDERS = 256


class Alarm:
    """When each bidder next learns, and a round before which none does."""

    def __init__(self, bidders: int) -> None:
        self.soonest, self.rounds = NEVER, np.full(bidders, NEVER)

    def set(self, bidder: int, round: int) -> None:
        self.rounds[bidder] = round if round < NEVER else NEVER
        if round < self.soonest:
            self.soonest = int(round)


def locked(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


class Auction:
    """One seller's auction: open, ask a seat, receive a bid, close, tell a seat, record.

    This is plain Python, and is compiled in the same way as the agents. Branches on a `Constant` vanish,
    so compiled code holds only what its scenario needs.
    """

    def __init__(
        self,
        agents: Agents,
        venue: "Venue",
        probes: Probes,
        ledger: Ledger,
        buffer: LogBuffer,
        alarm: Alarm,
    ) -> None:
        seller, facts, format = venue.number, venue.facts, venue.format
        self.market, self.mechanism, self.timetable = venue.market, venue.seller.mechanism, venue.timetable
        self.seller, self.format, self.rules = seller, format, format.rules
        self.ledger, self.alarm, self.many = ledger, alarm, self.rules.many
        self.has_rivals = Constant(len(agents.sellers) > 1)
        self.market_learns = Constant(overrides(self.market, Agent, "learn"))
        self.bidders, self.shared = agents.bidders, Constant(agents.share_a_strategy)
        self.buffer, self.tables = buffer, buffer.tables_of(format)
        self.logs = Constant(buffer.rounds.room > 0)
        self.probe, self.readers = probes.of_seller(seller, self.market, self.mechanism), probes.readers
        self.first_logged, self.stop_logged = map(Constant, probes.logged_by(seller))
        self.reads_bidders, self.bidders_learn = (
            Constant(probes.reads_bidders),
            Constant(bool(agents.learners)),
        )
        self.tagged, self.bidders_tag = (
            Constant(bool(probes.tags or probes.seat_tags)),
            Constant(bool(probes.seat_tags)),
        )
        self.crowd, self.featured = Constant(facts.crowd > 0), Constant(facts.features > 0)
        self.by_shares, self.qualified = Constant(facts.by_shares), Constant(facts.qualities)
        self.personal = Constant(facts.by_shares or facts.qualities)
        self.far_apart = Constant(self.crowd and not self.shared and len(self.bidders) > _CACHED_BIDDERS)
        self.settles = Constant(overrides(self.market, Market, "settle"))
        self.scheduled = Constant(format.scheduled or facts.steps > 0)
        unrolled = facts.seats <= FEW_SEATS and not facts.crowd
        self.seats, self.unrolled = (
            Constant(facts.seats) if unrolled else facts.seats,
            Constant(facts.seats * unrolled),
        )
        self._facts, self._probes, self._name = facts, probes, agents.seller_names[seller]
        self._numbers, self._notes = len(probes.by_round), len(probes.by_seat)
        self._everyone, self._no_features = locked(np.arange(facts.seats)), np.zeros(0)
        self._listed, self._terms = (
            self._everyone.tolist(),
            self._new_terms(Item(0, 0.0, 0, 0, self._everyone, self._no_features)),
        )
        self.spare: Any = None

    def new_spare(self) -> Sale:
        """Return a sale for compiled code to reuse."""
        item = self._new_item(self.spare, 0, 0.0, 0)
        item.bidders = item.bidders.copy()
        sale = self._new_sale(self.spare, item)
        sale.result = Result(sender=self._name)
        self._fix_terms(sale)
        sale.terms, sale.book = replace(sale.terms, tags=sale.tags[0]), self.format.spare_book(item.seats)
        self.format.furnish_spare(sale.as_spare())
        return sale

    def is_due(self, round: int, own_round: int) -> bool:
        """Return whether an agent must learn before a round opens."""
        if self.bidders_learn and round >= self.alarm.soonest:
            return True
        if self.market_learns and own_round >= self.market.next_update:
            return True
        return own_round >= self.mechanism.next_update

    def open(self, spare: Sale, round: int, time: float, row: int) -> Sale:
        """Have the market announce an item, the mechanism fix the terms, and the market reveal the values.

        Args:
            spare: In compiled code, the sale to reuse.
        """
        item = self._new_item(spare, round, time, row)
        if self.has_rivals:
            item.elsewhere = round - self.timetable.first - row
        if self.crowd:
            self.market.invite(item)
        self.market.announce(item)
        self.rules.check_seats(item, 0 if self.crowd else self.seats, self.seats)
        sale = self._new_sale(spare, item)
        if self.crowd:
            self.rules.check_bidders(sale)
        if self.qualified:
            self.rules.check_qualities(sale)
        if self.far_apart:
            self._fetch_early(item)
        self.mechanism.open(item)
        if item.allocation:
            self.rules.check_choice(item)
        if self.crowd or self.featured or self.personal:
            self._fix_terms(sale)
        if self.market.reveal(item, sale.values) is not None:  # type: ignore[func-returns-value]
            self.rules.violate(MARKET_RETURNED, 0, 0.0, 0.0)
        sale.read_values()
        sale.outcome.seller_reward = sale.values.seller_reward
        return sale

    def ask(self, sale: Sale, seat: int, item: Item) -> Any:
        """Return a seat's bid. Each bidder is shown its own copy of the item."""
        bidder = self.bidders[0 if self.shared else sale.bidders[seat]]
        values = self.format.values(sale, seat) if self.scheduled else None
        shown = sale.shown(item, sale.tags[seat])
        if self.personal:
            self.personalise(shown, seat)
        return self.format.ask(bidder, shown, sale.value[seat], values)

    def personalise(self, item: Item, seat: int) -> None:
        """Put a seat's own state, share and quality in its copy of the item."""
        if self.by_shares:
            show_own(item, seat)
        if self.qualified:
            item.quality = float(item.qualities[seat])

    def receive(self, sale: Sale, answers: Answers, seat: int, bid: Any, counts: bool) -> None:
        """Take a seat's bid. One that is late or lost is logged, and counts for nothing."""
        answers.sent[seat] = price = self.format.check(sale, seat, bid)
        answers.heard[seat] = price if counts else NO_BID
        if self.scheduled:
            self.format.keep(sale, seat, bid)

    def close(self, sale: Sale) -> bool:
        """Have the mechanism clear and the market settle. Return False if the bidders must be asked again."""
        item, shown = sale.item, sale.item.reserve
        hidden = sale.values.rival > shown
        if hidden:
            item.reserve = sale.values.rival
        is_over = self.format.clear(self.mechanism, sale)
        if hidden:
            item.reserve = shown
        if not is_over:
            return False
        sale.read_outcome()
        self.format.check_outcome(sale)
        if hidden:
            self.format.check_rival(sale)
        if self.settles:
            self.market.settle(item, sale.values, sale.outcome)
            sale.read_values()
            sale.read_outcome()
        payment, worth = sale.payment, sale.worth
        revenue = welfare = -0.0  # adding to this, unlike to 0.0, can be optimised away
        for seat in range(len(payment)):
            if not self.settles:
                # All that the default `settle` does.
                worth[seat] = sale.value[seat] * sale.allocation[seat]
            if not self.many:
                revenue += payment[seat]
                welfare += worth[seat]
        if self.many:
            revenue, welfare = total(payment), total(worth)
        sale.revenue, sale.welfare = self.format.net(sale, revenue), welfare + sale.values.seller_reward
        if not abs(sale.welfare) < inf:
            self.rules.violate(BAD_WORTH, 0, sale.welfare, 0.0)
        self.probe.read(sale)
        return True

    def result(self, sale: Sale, seat: int) -> Result:
        """Return what a seat is told."""
        result = self._new_result(sale)
        result.round, result.item = sale.round, sale.shown(sale.item, sale.tags[seat])
        if self.personal:
            self.personalise(result.item, seat)
        result.value, result.worth, result.feedback = sale.value[seat], sale.worth[seat], sale.feedback[seat]
        result.allocation, result.payment = sale.allocation[seat], sale.payment[seat]
        result.bid = self.format.heard(sale, seat)
        if self.scheduled:
            self.format.tell(sale, seat, result)
        return result

    def tell(self, sale: Sale, seat: int) -> None:
        """Have a seat observe its result."""
        result = self.result(sale, seat)
        self.bidders[0 if self.shared else sale.bidders[seat]].observe(result.item, result)

    def note(self, sale: Sale, seat: int) -> None:
        """Read what a bidder logs, and when it next learns."""
        bidder = 0 if self.shared else sale.bidders[seat]
        if self.reads_bidders:
            self.readers[bidder].read(sale, seat)
        if self.bidders_learn:
            self.alarm.set(bidder, self.bidders[bidder]._next_update())

    def has_room(self, round: int) -> bool:
        """Return whether the log can take a round."""
        if self.logs:
            return not (self.buffer.first <= round < self.buffer.stop and self.buffer.is_full(self.tables))
        return True

    def record(self, sale: Sale) -> None:
        """Add a round to the totals and the log. Rounds must come in order, and then be marked."""
        if self.logs and self.buffer.first <= sale.round < self.buffer.stop:
            if self.tagged:
                self.probe.read_tags(sale)
            self.buffer.add(sale, self.seller, self.format)
            self.format.record(sale, self.tables)
        self.ledger.add(sale, self.seller)

    def mark(self, sale: Sale) -> None:
        """Keep the last round recorded for the series. Until the ledger's next pause, that can wait."""
        ledger = self.ledger
        ledger.latest[0] = sale.item.time
        for column in range(self.first_logged, self.stop_logged):
            ledger.latest[1 + column] = sale.state[column]
        if ledger.rounds == ledger.next_pause:
            ledger.pause()

    def _prefetch(self, item: Item) -> None:
        for bidder in self.market._foresee(item):
            if 0 <= bidder < len(self.bidders):
                prefetch(self.bidders, bidder)
                prefetch(self.rules.last_seated, bidder)
                prefetch(self.ledger.recent, self.ledger.first_bidder + 2 * bidder)

    @compiled_as(_prefetch)
    def _fetch_early(self, item: Item) -> None:
        """In compiled code, have memory start to send what belongs to a large population's next bidders."""

    # Python makes a round's objects anew, since an agent may keep them. Compiled code empties the spare's.

    def _reset_item(self, spare: Sale, round: int, time: float, row: int) -> Item:
        item = spare.item
        if self.qualified:
            for seat in range(len(item.bidders)):
                item.qualities[seat] = 1.0
        reset(item, round, time, row, self.seats, self.crowd)
        if self.featured:
            for feature in range(len(item.features)):
                item.features[feature] = 0.0
        if self.by_shares:
            for seat in range(len(item.shares)):
                item.states[seat] = item.shares[seat] = 0
        if self.tagged:
            self.probe.clear_tags(item.tags)
        return item

    @compiled_as(_reset_item)
    def _new_item(self, spare: Sale, round: int, time: float, row: int) -> Item:
        bidders = self._everyone.copy() if self.crowd else self._everyone
        features = np.zeros(self._facts.features) if self.featured else self._no_features
        qualities = np.ones(len(bidders)) if self.qualified else NO_QUALITIES
        item = Item(
            round,
            time,
            row,
            len(bidders),
            bidders,
            features,
            states=UNUSED,
            shares=UNUSED,
            qualities=qualities,
        )
        if self.by_shares:
            item.states, item.shares = np.zeros(len(bidders), np.int64), np.zeros(len(bidders), np.int64)
        item.seller, item.tags = self.seller, Tags(self._probes.tags) if self.tagged else NO_TAGS
        return item

    def _reset_sale(self, spare: Sale, item: Item) -> Sale:
        spare.seat(item.seats, self.crowd)
        if self.scheduled:
            self.format.empty(spare)
        if self.bidders_tag:
            for seat in range(len(spare.bidders)):
                self.probe.clear_seat_tags(spare.tags[seat])
        return spare

    @compiled_as(_reset_sale)
    def _new_sale(self, spare: Sale, item: Item) -> Sale:
        if self.crowd:
            item.bidders = np.asarray(item.bidders, np.int64)[: item.seats]
        bidders = item.bidders.tolist() if self.crowd else self._listed
        sale = Sale(item, bidders)
        if self.scheduled:
            self.format.furnish(sale)
        sale.terms, sale.book, sale.state = (
            self._terms,
            self.format.new_book(item.seats),
            [nan] * self._numbers,
        )
        sale.notes = [nan] * (self._notes * item.seats)
        sale.tags = (
            [Tags(self._probes.seat_tags) for _ in bidders] if self.bidders_tag else (NO_TAGS,) * item.seats
        )
        return sale

    def _keep_terms(self, sale: Sale) -> None:
        """The spare's terms share the item's arrays."""

    @compiled_as(_keep_terms)
    def _fix_terms(self, sale: Sale) -> None:
        sale.terms = self._new_terms(sale.item)

    def _new_terms(self, item: Item) -> Item:
        bidders, features = locked(item.bidders), locked(np.asarray(item.features, float))
        states = shares = UNUSED
        if self.by_shares:
            states, shares = locked(item.states), locked(np.asarray(item.shares))
        qualities = locked(np.asarray(item.qualities, float))
        return Item(0, 0.0, 0, 0, bidders, features, states=states, shares=shares, qualities=qualities)

    def _spare_result(self, sale: Sale) -> Result:
        return sale.result

    @compiled_as(_spare_result)
    def _new_result(self, sale: Sale) -> Result:
        result = object.__new__(Result)
        result.sender, result.bundle = self._name, UNSET
        return result
