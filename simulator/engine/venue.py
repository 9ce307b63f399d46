"""All that belongs to one seller in a run."""

import math

from ..code.reflection import attributes_reached
from ..model.agents import Market, overrides
from ..model.arrivals import Timetable
from ..model.errors import InputError
from ..model.network import Legs, Network
from ..model.randomness import Block
from ..model.rules import Rules
from .agents import Agents
from .auction import Auction


class Venue:
    """A seller's times, latencies and steps.

    Attributes:
        asked_at: When its market's process asked for the next round to open; never, if it has not.
        keeps_time: Whether that round also waits for its time of arrival.
    """

    auction: Auction

    def __init__(self, agents: Agents, number: int, network: Network) -> None:
        self.number, self.name, self.seller = number, agents.seller_names[number], agents.sellers[number]
        self.market, self.facts, self._seed = self.seller.market, agents.facts[number], agents.seeds[number]
        self.format = self.seller.mechanism.bid_format(self.facts, Rules(self.facts), self.seller.mechanism)
        self.seller_talks = self.seller.talks
        self.market_talks = overrides(self.market, Market, "process")
        self.asked_at, self.keeps_time = math.inf, True
        self.market.draw(block := Block.holding(0, self._seed))
        self.timetable = Timetable(self.seller.arrivals, self.market, self.facts.rounds, block)
        bidders = range(len(agents.sellers), len(agents.sellers) + agents.population)
        self.legs = Legs(network, number, bidders, self.facts.crowd, self.seller.deadline)
        # By the time that an overlapped round settles, the next block may have been drawn.
        self._settles_by_row = overrides(self.market, Market, "settle") and "row" in attributes_reached(
            type(self.market), "settle"
        )
        self.is_sequential = self.facts.sequential or self.seller.mechanism.sequential or self._settles_by_row
        if self.is_sequential and not self.market_talks and (why := self.overlap()):
            raise InputError(f"{self.needs_sequence()}, but {why}")
        self.legs.draw(block)

    def needs_sequence(self) -> str:
        """Say who cannot have auctions overlap."""
        who = self.seller.mechanism if self.seller.mechanism.sequential else self.market
        need = f"{type(who).__name__} needs each round to close before the next opens"
        if self.facts.sequential or self.seller.mechanism.sequential:
            return need
        return f"{need}, as its settle reads item.row (have reveal keep that in values.worth instead)"

    def overlap(self) -> str | None:
        """Return why an auction may still be open when the next one opens, if it may."""
        period, longest = self.timetable.period, self.legs.longest_auction
        if longest > 0 and not period:
            return "auctions may overlap, since they take time and rounds arrive at irregular times"
        if longest > period * (1 + 1e-15):
            cause = "a round trip, with no deadline," if self.seller.deadline is None else "the deadline"
            return f"auctions may overlap, since {cause} can be longer than the period between rounds"
        return None

    def next_opening(self) -> float:
        """Return when its next round opens."""
        time = self.timetable.next_time()
        return self.asked_at if time < self.asked_at or (time < math.inf and not self.keeps_time) else time

    def draw(self, round: int) -> None:
        """Draw everything for the block that holds one of its rounds."""
        self.market.draw(block := Block.holding(round, self._seed))
        self.timetable.draw(block, self.market)
        self.legs.draw(block)

    def redraw(self) -> None:
        """Make a change to the market hold at once."""
        self.market.draw(Block.holding(self.timetable.first, self._seed))
