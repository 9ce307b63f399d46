"""Notice what a user's process changes in the agents, so that it takes effect at once or is refused."""

import dataclasses
import functools
import operator
from types import FunctionType
from typing import Any

import numpy as np

from ..code.origins import is_ours
from ..code.reflection import attributes_used, state_of, users_members, with_helpers
from ..model.agents import Bidder, Market, overrides
from ..model.errors import InputError
from .agents import Agents
from .copying import holdings
from .learning import Learning
from .shortcut import Shortcut
from .venue import Venue

_ABSENT = object()
# A run looks for these once, at its start, and skips the defaults.
_DEFAULTS = (Market.settle, Bidder.observe, Bidder.learn)


class Interventions:
    """Compares the agents before and after a user acts.

    Only the bidders that a user has asked for are watched, so a large population costs nothing.
    """

    def __init__(self, agents: Agents, venues: list[Venue], shortcut: Shortcut, learning: Learning) -> None:
        self._agents, self._shortcut, self._learning = agents, shortcut, learning
        self._drawing = [venue for venue in venues if overrides(venue.market, Market, "draw")]
        self._lent: set[int] = set()
        self._before: list[tuple[Any, dict[str, Any]]] = []
        self._contents: list[tuple[list[Any], list[bytes]]] = []

    def lend(self, number: int) -> Any:
        """Return a bidder, which a user may change now or at any later event."""
        bidder = self._agents.bidders[number]
        self._shortcut.fetch([number])
        if number not in self._lent and self._before:
            self._before.append((bidder, vars(bidder).copy()))
        self._lent.add(number)
        return bidder

    def fetch(self) -> None:
        """Bring the bidders that a user holds up to date."""
        self._shortcut.fetch(self._lent)

    def begin(self) -> None:
        """Remember how the agents stand."""
        self.fetch()
        agents = [
            each for seller in self._agents.sellers for each in (seller, seller.market, seller.mechanism)
        ]
        self._before = [
            (each, vars(each).copy()) for each in agents + [self._agents.bidders[at] for at in self._lent]
        ]
        self._contents = [_contents(venue.market) for venue in self._drawing]

    def end(self) -> None:
        """Refuse a change that is invalid or would have no effect, and make the others hold."""
        watched, self._before = self._before, []
        self._shortcut.notice_python()
        for agent, before in watched:
            now = vars(agent)
            if len(now) != len(before) or any(map(operator.is_not, now.values(), before.values())):
                _take_in(agent, [name for name in now if now[name] is not before.get(name, _ABSENT)], before)
        self._learning.reread(self._lent)
        for venue, (held, numbers) in zip(self._drawing, self._contents if watched else (), strict=False):
            now_held, now_numbers = _contents(venue.market)
            if (
                len(held) != len(now_held)
                or any(map(operator.is_not, held, now_held))
                or numbers != now_numbers
            ):
                venue.redraw()


def _contents(market: Market) -> tuple[list[Any], list[bytes]]:
    """Return everything that a market may draw from, and a process may change.

    Only a built-in market's settings are looked into: its draws and its state are slow to compare.
    """
    cls: type = type(market)
    state, settings = state_of(market), _names(cls)[0] if is_ours(cls.__module__) else None
    held, numbers = list(state.values()), []
    exposed = tuple(each for name, each in state.items() if not settings or name in settings)
    for each in holdings(exposed).values():
        if isinstance(each, np.ndarray):
            numbers.append(each.tobytes() if each.flags.writeable else b"")
        else:
            held += (
                each
                if isinstance(each, list)
                else (each if isinstance(each, dict) else state_of(each)).values()
            )
    return held, numbers


@functools.lru_cache(maxsize=256)
def _names(cls: type) -> tuple[set[str], set[str]]:
    """Return the settings that a class has from gavelsim, and the names that users' methods use."""
    built_in = [base for base in cls.__mro__ if is_ours(base.__module__) and dataclasses.is_dataclass(base)]
    methods = [each for each in users_members(cls).values() if isinstance(each, FunctionType)]
    functions = [function for method in methods for function in with_helpers(method)]
    used = {
        name
        for each in functions
        for name in (*attributes_used(each), *each.__code__.co_consts)
        if isinstance(name, str)
    }
    return {field.name for base in built_in for field in dataclasses.fields(base)}, used


def _take_in(agent: Any, names: list[str], before: dict[str, Any]) -> None:
    cls: type = type(agent)
    (settings, used), adjustable = _names(cls), getattr(agent, "adjustable", ())
    advice = f"a process can change its {', '.join(adjustable)}" if adjustable else "check the name"
    for name in names:
        if name not in before and not hasattr(cls, name) and name not in used:
            raise InputError(f"a process set {name}, which {cls.__name__} does not have: {advice}")
        if any(getattr(cls, name, None) is default for default in _DEFAULTS):
            raise InputError(
                f"a process set {name}, which would never be called: define it in {cls.__name__}"
            )
        if name in settings and name not in (*adjustable, "delay", *used):
            advice = advice if adjustable else "it is fixed"
            raise InputError(f"a process set {name}, which {cls.__name__} reads only at the start: {advice}")
    if settings.intersection(names).intersection((*adjustable, "delay")):
        agent.adjust()
