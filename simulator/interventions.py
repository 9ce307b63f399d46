"""Notice what a user's process changes in the agents, so that it takes effect at once or is refused."""

import dataclasses
import operator
from typing import Any

import numpy as np

from .cast import Cast, overrides
from .copying import holdings
from .errors import InputError
from .origins import is_ours
from .protocol import Market
from .reflection import state_of

_ABSENT = object()


class Watch:
    """The agents as they stand just before a user acts."""

    def __init__(self, cast: Cast) -> None:
        self._market = cast.market if overrides(cast.market, Market, "draw") else None
        agents = (cast.market, cast.mechanism, *cast.bidders)
        self._built_in = [(agent, vars(agent).copy()) for agent in agents if is_ours(type(agent).__module__)]
        self._held, self._numbers = self._contents()

    def _contents(self) -> tuple[list[Any], list[bytes]]:
        held: list[Any] = []
        numbers = []
        for each in holdings(self._market).values():
            if isinstance(each, np.ndarray):
                numbers.append(each.tobytes())
            else:
                held += (
                    each
                    if isinstance(each, list)
                    else (each if isinstance(each, dict) else state_of(each)).values()
                )
        return held, numbers

    def market_changed(self) -> bool:
        """Return whether anything that the market draws from may have changed."""
        held, numbers = self._contents()
        return (
            len(held) != len(self._held)
            or any(map(operator.is_not, held, self._held))
            or numbers != self._numbers
        )

    def check(self) -> None:
        """Refuse a change to a built-in agent that is invalid, or that would have no effect."""
        for agent, before in self._built_in:
            now = vars(agent)
            if len(now) != len(before) or any(map(operator.is_not, now.values(), before.values())):
                _take_in(agent, [name for name in now if now[name] is not before.get(name, _ABSENT)], before)


def _take_in(agent: Any, names: list[str], before: dict[str, Any]) -> None:
    cls: type = type(agent)
    settings = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    advice = f"a process can change its {', '.join(agent.adjustable)}" if agent.adjustable else "it is fixed"
    for name in names:
        if name not in before and not hasattr(cls, name):
            raise InputError(f"a process set {name}, which {cls.__name__} does not have: {advice}")
        if name in settings and name not in (*agent.adjustable, "delay"):
            raise InputError(f"a process set {name}, which {cls.__name__} reads only at the start: {advice}")
    if settings.intersection(names):
        agent.adjust()
