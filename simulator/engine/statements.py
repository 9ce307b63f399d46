"""Statements: each bidder's running totals and levels, taken by the clock and kept at every log level."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ..log.tables import column
from ..log.writer import Log
from ..model.agents import Market, overrides
from ..model.errors import AgentError, check_number
from ..model.round import Floats
from ..model.sale import Sale
from .processes import Processes
from .shortcut import Shortcut

_KEYS = ("time", "rounds", "bidder")


class Statements:
    """Writes the table `accounts`, if a market or a bidder has a `statement`.

    Attributes:
        due: When the next is taken. It covers the rounds that have closed when the next one opens.
        covered: How many rounds the last one covered.
    """

    def __init__(self, processes: Processes, shortcut: Shortcut) -> None:
        agents, log, start = processes.agents, processes.log, processes.env.now
        self._agents, self._log, self._shortcut, self._processes = agents, log, shortcut, processes
        self._markets = [
            each.market for each in agents.sellers if overrides(each.market, Market, "statement")
        ]
        self._bidders = agents.overriding("statement")
        self._every = check_number("Facts.statements", agents.facts[0].statements, low=0)
        self._names = list(self._read())
        self.due, self.covered = self._after(start), 0
        if self._names:
            log.add_accounts(self._table(start, 0).slice(0, 0))

    def before_round(self, round: int, time: float) -> None:
        """Take a statement if a round opens after one is due."""
        if time >= self.due:
            self.take(round, self.due)
            self.due = self._after(time)

    def take(self, rounds: int, time: float) -> None:
        """Take a statement of the first `rounds` rounds, unless the last one was."""
        if self._names and rounds > self.covered:
            if self._bidders or self._shortcut.overlap:
                self._shortcut.fetch()
            self._log.add_accounts(self._table(time, rounds))
            self.covered = rounds

    def _after(self, time: float) -> float:
        if not (self._names and self._every):
            return math.inf
        count = math.floor(time / self._every) + 1
        return (count + (count * self._every <= time)) * self._every

    def _table(self, time: float, rounds: int) -> pa.Table:
        ledger, facts, bidders = self._log.ledger, self._log.layout.facts, self._agents.population
        sums, unknown = ledger.sums()[0, ledger.first_bidder :], np.full(bidders, np.nan)
        for sale in self._unrecorded():
            for seat in range(sale.item.seats):
                sums[2 * sale.bidders[seat]] += sale.values.worth[seat]
                sums[2 * sale.bidders[seat] + 1] += sale.outcome.payment[seat]
        figures = {"payment": sums[1::2], "worth": sums[::2] if facts.knows_values else unknown}
        stated = self._read()
        for name in stated.keys() - self._names:
            raise AgentError(f"a statement has {name!r}, which it had not when the run began: give 0 or NaN")
        figures |= {name: stated.get(name, unknown) for name in self._names}
        keys = np.full(bidders, float(time)), np.full(bidders, rounds), np.arange(bidders, dtype=np.int32)
        return pa.table(
            dict(zip(_KEYS, map(column, keys), strict=True))
            | {name: column(each, ~np.isnan(each)) for name, each in figures.items()}
        )

    def _unrecorded(self) -> list[Sale]:
        """Return the rounds that have closed, and wait for a straggling message or an earlier round."""
        sales = [each.sale for each in self._processes.pending.values() if not each.exchange.is_open]
        for lane in self._shortcut.overlap.lanes if self._shortcut.overlap else ():
            flights = (
                lane.flights[at % len(lane.flights)] for at in range(lane.recorded, lane.timetable.opened)
            )
            sales += [flight.sale for flight in flights if not flight.is_open]
        return sales

    def _read(self) -> dict[str, Floats]:
        """Return the agents' figures by bidder. Those of several markets add up."""
        agents, figures = self._agents, dict[str, Floats]()
        for agent in self._markets:
            for name, each in _stated(agent, (agents.population,)).items():
                figures[name] = figures.get(name, 0.0) + each
        own: dict[str, Floats] = {}
        for number in self._bidders:
            for name, each in _stated(agents.bidders[number], ()).items():
                if name not in own:
                    own[name] = np.full(agents.population, np.nan)
                own[name][slice(None) if agents.share_a_strategy else number] = each
        for name in own.keys() & figures.keys():
            raise AgentError(f"the statements of the market and of a bidder both have {name!r}: rename one")
        return figures | own


def _stated(agent: object, shape: tuple[int, ...]) -> Mapping[str, Floats]:
    stated, owner = agent.statement(), type(agent).__name__  # type: ignore[attr-defined]
    if not isinstance(stated, Mapping):
        raise AgentError(f"{owner}.statement must return a dict of figures by name")
    for name, each in stated.items():
        if name in _KEYS or not isinstance(name, str):
            raise AgentError(f"{owner}.statement has {name!r}: a name is text, and not {', '.join(_KEYS)}")
        is_plain = not shape and isinstance(each, float)
        if not is_plain and (np.shape(each) != shape or np.asarray(each).dtype.kind not in "biuf"):
            needed = "an array with a number for each bidder" if shape else "a number"
            raise AgentError(f"{owner}.statement has {name} = {each!r}: it must be {needed}")
    return stated
