"""The market as a black box: each bidder's signal, and what a unit is then worth to it."""

from typing import NamedTuple

import numpy as np

from gavelsim.simulator import NO_BID, AgentError, Block, Facts, Floats, Seller

from .compiled import DRAWS_A_ROUND, Runner, new_item, new_values
from .lots import Lots


class Deal(NamedTuple):
    """Rounds of a market, by row and seat. Signals are oriented."""

    signals: Floats
    worths: Floats


class _Loop:
    def __init__(self, seller: Seller, facts: Facts, lots: Lots) -> None:
        seats, self.market, self.lots = facts.seats, seller.market, lots
        self.item, self.values = new_item(seller, facts), new_values(facts)
        self.outcome = lots.new_outcome()
        self.shares, self.dealt, self.terms = np.ones(seats), np.zeros((2, 1, seats)), np.zeros(7)
        self.first_round = self.first_row = 0
        self.price, self.varies = 0.0, False

    def run(self) -> None:
        item, values, outcome = self.item, self.values, self.outcome
        for at in range(self.dealt.shape[1]):
            item.round, item.row = self.first_round + at, self.first_row + at
            item.time = float(item.round)
            self.market.random.position = item.round * DRAWS_A_ROUND
            item.state, item.bound, item.supply, item.reserve, item.price = 0, np.inf, 1.0, NO_BID, 0.0
            self.lots.empty(values)
            for seat in range(len(self.shares)):
                self.lots.award(seat, self.shares[seat], outcome)
                outcome.payment[seat] = self.price * outcome.allocation[seat]
            self.market.announce(item)
            self.market.reveal(item, values)
            self._note_terms()
            for seat in range(len(self.shares)):
                self.dealt[0, at, seat] = values.value[seat]
            self.market.settle(item, values, outcome)
            for seat in range(len(self.shares)):
                self.dealt[1, at, seat] = values.worth[seat]

    def _note_terms(self) -> None:
        item, described = self.item, 0.0
        for at in range(len(item.features)):
            described += (at + 1.5) * item.features[at]
        for at in range(len(item.qualities)):
            described += (at + 1.25) * item.qualities[at]
        terms = float(item.state), item.bound, item.supply, item.reserve, item.price, described
        for at in range(6):
            if item.round == 0:
                self.terms[at] = terms[at]
            elif self.terms[at] != terms[at]:
                self.varies = True
        if self.values.rival != NO_BID or not self.lots.are_in(self.values):
            self.varies = True


class Dealer:
    """Deals a started market's rounds, one after another, so that none is seen twice."""

    def __init__(self, seller: Seller, facts: Facts, lots: Lots, seed: int, engine: str) -> None:
        self._block, self._loop = Block.holding(0, seed), _Loop(seller, facts, lots)
        seller.market.draw(self._block)
        self._run, self._round = Runner(self._loop, engine), 0

    @property
    def reason(self) -> str:
        """Why the market runs as Python, or "" if it is compiled."""
        return self._run.reason

    @property
    def terms_vary(self) -> bool:
        """Whether anything but the bidders' own signals has differed between rounds so far."""
        return self._loop.varies

    def skip(self, rounds: int) -> None:
        """Pass over some rounds without dealing them."""
        self._round += rounds

    def deal(self, rounds: int, shares: Floats | None = None, price: float = 0.0) -> Deal:
        """Return the next rounds. They settle as if the seats got `shares` of their lots, by default all."""
        loop = self._loop
        loop.shares, loop.price = np.ones(len(loop.shares)) if shares is None else shares, price
        parts, stop = [], self._round + rounds
        while self._round < stop:
            if self._round >= self._block.stop:
                self._block = Block.holding(self._round, self._block.seed)
                loop.market.draw(self._block)
            count = min(stop, self._block.stop) - self._round
            loop.first_round, loop.first_row = self._round, self._round - self._block.start
            loop.dealt = np.empty((2, count, len(loop.shares)))
            self._run()
            parts.append(loop.dealt)
            self._round += count
        dealt = np.concatenate(parts, axis=1)
        if not np.isfinite(dealt.sum()):
            raise AgentError(f"{type(loop.market).__name__} gave a value or a worth that is not finite")
        signals, units = loop.lots.signs * dealt[0], np.abs(loop.lots.sizes)
        # Rounding in the division would make private values seem not to be.
        return Deal(signals, np.where(dealt[1] == signals * units, signals, dealt[1] / units))
