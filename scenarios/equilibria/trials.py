"""The mechanism as a black box: what one seat gets and pays for a bid, given its rivals' bids.

Here and in the rest of the package, amounts are *oriented*: in procurement, costs, bids and payments are
negated, so that a higher bid is always the keener one. With two sides, so are a seller's cost, bid and
allocation.
"""

import copy
from typing import NamedTuple

import numpy as np

from gavelsim.simulator import NO_BID, AgentError, Floats, Ints, Item, Mechanism, Outcome
from gavelsim.simulator.model.markers import compiled_as

from .compiled import DRAWS_A_ROUND, Runner
from .generators import OtherGenerators
from .lots import Lots

_PIECES_AT_ONCE = 2**16
_STRAIGHT = 1e-10


class Pieces(NamedTuple):
    """Stretches of a grid of bids, on each of which a seat gets a fixed amount, and pays `fee + rate × bid`.

    Where it gets and pays nothing, there is no piece.
    """

    row: Ints
    first: Ints
    stop: Ints
    allocation: Floats
    fee: Floats
    rate: Floats


class _Loop:
    """Opens and clears rounds. All trials of one row share the mechanism's random numbers."""

    def __init__(
        self, mechanism: Mechanism, terms: Item, lots: Lots, seed: int, draws_globally: bool
    ) -> None:
        self.mechanism, self.terms, self.lots = mechanism, terms, lots
        self.item, self.offers = copy.deepcopy(terms), np.zeros(terms.seats)
        self.outcome = lots.new_outcome()
        self.profiles, self.seats, self.tried = np.zeros((1, 1)), np.zeros(1, np.int64), np.zeros((1, 1))
        self.results, self.grid = np.zeros((3, 1, 1)), np.zeros(1)
        self.spans, self.lines = np.zeros((3, 1), np.int64), np.zeros((3, 1))
        self.traces = self.skips = False
        self.revenue = 0.0
        self.others = OtherGenerators(mechanism, seed, draws_globally)
        self.first_round = self.first_draw = self.done = self.found = 0

    def run(self) -> None:
        self.found = 0
        while self.done < len(self.seats) and not (
            self.traces and self.found + len(self.grid) > self.spans.shape[1]
        ):
            row = self.done
            if self.traces:
                self._trace(row)
            else:
                for at in range(self.tried.shape[1]):
                    self.results[0, row, at], self.results[1, row, at] = self._try(row, self.tried[row, at])
                    self.results[2, row, at] = self.revenue
            self.done += 1

    def _empty_outcome(self) -> Outcome:
        outcome = self.outcome
        for seat in range(len(self.offers)):
            outcome.allocation[seat] = outcome.payment[seat] = outcome.feedback[seat] = 0.0
        return outcome

    @compiled_as(_empty_outcome)
    def _new_outcome(self) -> Outcome:
        return self.lots.new_outcome()

    def _leave_alone(self, draws: int) -> None:
        """Compiled code has no other generators."""

    @compiled_as(_leave_alone)
    def _rewind(self, draws: int) -> None:
        self.others.rewind(draws)

    def _try(self, row: int, bid: float) -> tuple[float, float]:
        item, terms, offers, seat = self.item, self.terms, self.offers, self.seats[row]
        for other in range(len(offers)):
            offer = bid if other == seat else self.profiles[row, other]
            offers[other] = self.lots.signs[other] * offer if offer > NO_BID else NO_BID
        item.round = self.first_round + row
        item.time = float(item.round)
        item.reserve, item.price, item.supply = terms.reserve, terms.price, terms.supply
        self.mechanism.random.position = (self.first_draw + row) * DRAWS_A_ROUND
        self._rewind(self.first_draw + row)
        outcome = self._new_outcome()
        self.mechanism.open(item)
        self.lots.clear(self.mechanism, item, offers, outcome)
        if not self.traces:
            self.revenue = 0.0
            for other in range(len(offers)):
                self.revenue += outcome.payment[other]
        return float(outcome.allocation[seat]), self.lots.sign * float(outcome.payment[seat])

    def _trace(self, row: int) -> None:
        """Find the pieces from left to right. With `skips`, the end of each is sought by bisection."""
        grid, first = self.grid, 0
        allocation, payment = self._try(row, grid[0])
        while first < len(grid):
            last, beyond, rate, next_allocation, next_payment = first, len(grid), 0.0, 0.0, 0.0
            while last + 1 < beyond:
                if last == first or not self.skips:
                    at = last + 1
                else:
                    at = beyond - 1 if beyond == len(grid) else (last + beyond) // 2
                got, paid = self._try(row, grid[at])
                if grid[first] == NO_BID:
                    fits = False
                elif last == first:
                    fits = got == allocation
                    rate = (paid - payment) / (grid[at] - grid[first]) if fits else 0.0
                else:
                    error = paid - payment - rate * (grid[at] - grid[first])
                    fits = got == allocation and abs(error) <= _STRAIGHT * (abs(paid) + abs(payment))
                if fits:
                    last = at
                else:
                    beyond, next_allocation, next_payment = at, got, paid
            if allocation != 0.0 or payment != 0.0 or rate != 0.0:
                found, spans, lines = self.found, self.spans, self.lines
                spans[0, found], spans[1, found], spans[2, found] = row, first, beyond
                fee = payment - rate * grid[first] if rate != 0.0 else payment
                lines[0, found], lines[1, found], lines[2, found] = allocation, fee, rate
                self.found += 1
            first, allocation, payment = beyond, next_allocation, next_payment


class Trials:
    """Tries bids on a started mechanism. A row of `profiles` has a bid for each seat, and one seat varies.

    Attributes:
        rounds: How many rows have been tried. Each has the next round's number, and fresh random numbers.
        skips: Whether `trace` may assume that an outcome, once left behind as the bid rises, never returns.
    """

    def __init__(
        self, mechanism: Mechanism, terms: Item, lots: Lots, seed: int, draws_globally: bool, engine: str
    ) -> None:
        self._loop = loop = _Loop(mechanism, terms, lots, seed, draws_globally)
        loop.spans, loop.lines = np.zeros((3, _PIECES_AT_ONCE), np.int64), np.zeros((3, _PIECES_AT_ONCE))
        self._run, self.name = Runner(loop, engine), type(mechanism).__name__
        self.rounds, self.skips = 0, False

    @property
    def reason(self) -> str:
        """Why the mechanism runs as Python, or "" if it is compiled."""
        return self._run.reason

    def outcomes(self, profiles: Floats, seats: Ints, bids: Floats, draws: int | None = None) -> Floats:
        """Return the allocations and the payments, for a row of bids in each round.

        Args:
            draws: Calls with the same number have the same random numbers.
        """
        loop = self._load(profiles, seats, draws, traces=False)
        loop.tried, loop.results = np.ascontiguousarray(bids), np.empty((3, *bids.shape))
        self._run()
        return self._finite(loop.results)[:2]

    def revenues(self, profiles: Floats) -> Floats:
        """Return the sum of payments in each round, as the market has it."""
        self.outcomes(profiles, np.zeros(len(profiles), np.int64), profiles[:, :1])
        return self._loop.results[2, :, 0]

    def trace(self, profiles: Floats, seats: Ints, grid: Floats, draws: int | None = None) -> Pieces:
        """Return the outcome in each round for every bid of a rising grid, which may start with `NO_BID`."""
        loop = self._load(profiles, seats, draws, traces=True)
        loop.grid, loop.skips, spans, lines = grid, self.skips, list[Ints](), list[Floats]()
        while not spans or loop.done < len(seats):
            self._run()
            spans.append(loop.spans[:, : loop.found].copy())
            lines.append(loop.lines[:, : loop.found].copy())
        return Pieces(*np.concatenate(spans, axis=1), *self._finite(np.concatenate(lines, axis=1)))

    def _load(self, profiles: Floats, seats: Ints, draws: int | None, traces: bool) -> _Loop:
        loop = self._loop
        loop.profiles, loop.seats = np.ascontiguousarray(profiles), np.ascontiguousarray(seats, np.int64)
        loop.traces, loop.done, loop.first_round = traces, 0, self.rounds
        loop.first_draw = self.rounds if draws is None else draws
        self.rounds += len(seats)
        return loop

    def _finite(self, results: Floats) -> Floats:
        if not np.isfinite(results.sum()):
            raise AgentError(f"{self.name} gave an allocation or a payment that is not finite")
        return results
