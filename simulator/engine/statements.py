"""Statements: each bidder's running totals and levels, taken by the clock and kept at every log level."""

import contextlib
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..code.origins import is_users
from ..log.tables import Columns
from ..model.agents import Bidder, Market, overrides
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
        self._may_change = [at for at in self._bidders if _has_users_statement(agents.bidders[at])]
        self._every = check_number("Facts.statements", agents.facts[0].statements, low=0)
        self._held: list[Mapping[str, Any]] = []
        self._names = list(self._read())
        self.due, self.covered = self._after(start), 0
        if self._names:
            log.add_accounts({name: each[:0] for name, each in self._rows(start, 0).items()})

    def before_round(self, round: int, time: float) -> None:
        """Take a statement if a round opens after one is due."""
        if time >= self.due:
            self.take(round, self.due)
            self.due, self._held = self._after(time), []

    def before_change(self, time: float) -> None:
        """Read the bidders for a statement that is due, so that it does not show what a user changes next."""
        if time >= self.due and self._bidders and not self._held:
            self._fetch()
            self._held = self._of_bidders()

    def take(self, rounds: int, time: float) -> None:
        """Take a statement of the first `rounds` rounds, unless the last one was."""
        if self._names and rounds > self.covered:
            if (self._bidders and not self._held) or self._shortcut.overlap:
                self._fetch()
            self._log.add_accounts(self._rows(time, rounds))
            self.covered = rounds

    def _fetch(self) -> None:
        self._shortcut.fetch(self._may_change)
        self._shortcut.fetch(method="" if self._may_change or self._shortcut.overlap else "statement")

    def _after(self, time: float) -> float:
        if not (self._names and self._every):
            return math.inf
        count = math.floor(time / self._every) + 1
        return (count + (count * self._every <= time)) * self._every

    def _rows(self, time: float, rounds: int) -> Columns:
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
        return dict(zip(_KEYS, keys, strict=True)) | figures

    def _unrecorded(self) -> list[Sale]:
        """Return the rounds that have closed, and wait for a straggling message or an earlier round."""
        sales = [each.sale for each in self._processes.pending.values() if not each.exchange.is_open]
        for lane in self._shortcut.overlap.lanes if self._shortcut.overlap else ():
            flights = (
                lane.flights[at % len(lane.flights)] for at in range(lane.recorded, lane.timetable.opened)
            )
            sales += [flight.sale for flight in flights if not flight.is_open]
        return sales

    def _of_bidders(self) -> list[Mapping[str, Any]]:
        return [dict(_stated(self._agents.bidders[number])) for number in self._bidders]

    def _read(self) -> dict[str, Floats]:
        """Return the agents' figures by bidder. Those of several markets add up."""
        agents, figures = self._agents, dict[str, Floats]()
        for agent in self._markets:
            for name, each in _stated(agent).items():
                each = _numbers(name, each, agents.population, "an array with a number for each bidder")
                figures[name] = figures.get(name, 0.0) + each
        stated = self._held or self._of_bidders()
        for name in dict.fromkeys(itertools.chain.from_iterable(stated)):
            if name in figures:
                raise AgentError(
                    f"the statements of the market and of a bidder both have {name!r}: rename one"
                )
            figures[name] = np.full(agents.population, np.nan)
            own = _numbers(name, [each.get(name, math.nan) for each in stated], len(stated), "a number")
            figures[name][slice(None) if agents.share_a_strategy else self._bidders] = own
        return figures


def _has_users_statement(bidder: Bidder) -> bool:
    return any(is_users(each.statement.__module__) for each in (bidder, *bidder.nested_bidders()))


def _stated(agent: Market | Bidder) -> Mapping[str, Any]:
    if not isinstance(stated := agent.statement(), Mapping):
        raise AgentError(f"{type(agent).__name__}.statement must return a dict of figures by name")
    return stated


def _numbers(name: str, given: Any, count: int, needed: str) -> Floats:
    if name in _KEYS or not isinstance(name, str):
        raise AgentError(f"a statement has {name!r}: a name is text, and not {', '.join(_KEYS)}")
    with contextlib.suppress(ValueError):
        if (numbers := np.asarray(given)).shape == (count,) and numbers.dtype.kind in "biuf":
            return numbers
    raise AgentError(f"a statement has {name!r}: it must be {needed}")
