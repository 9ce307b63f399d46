"""Copy a scenario's agents for one run, so that running never changes the scenario."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from .errors import InputError
from .origins import is_library, is_users
from .randomness import Random, mend_scipys_normal
from .reflection import state_of, users_members


def copy_agents(market: Any, mechanism: Any, bidders: Sequence[Any], seed: int) -> list[Any]:
    """Return copies of the market, the mechanism and each bidder, with their random streams.

    What users' agents share, such as one budget, their copies share. A bidder listed twice is two bidders.
    """
    mend_scipys_normal()
    shared: dict[int, Any] = {}
    twins = [_copy(market, shared, shared), _copy(mechanism, shared, shared)]
    sellers, seen = dict(shared), set()
    for bidder in bidders:
        if not is_users(type(bidder).__module__):
            twins.append(_copy(bidder, {}, shared))
        else:
            twins.append(_copy(bidder, dict(sellers) if id(bidder) in seen else shared, shared))
            seen.add(id(bidder))
    streams: list[tuple[Any, ...]] = [("market",), ("seller",), *(("bidder", i) for i in range(len(bidders)))]
    for twin, stream in zip(twins, streams, strict=True):
        object.__setattr__(twin, "random", Random.named(seed, *stream))
    return twins


def _copy(agent: Any, memo: dict[int, Any], shared: dict[int, Any]) -> Any:
    try:
        twin = copy.deepcopy(agent, memo)
        # An array or list in the class body would otherwise carry one run's changes into the next.
        for (_, name), member in users_members(type(agent)).items():
            if isinstance(member, np.ndarray | list | dict | set) and getattr(twin, name) is member:
                vars(twin)[name] = copy.deepcopy(member, shared)
    except TypeError as error:
        name = type(agent).__name__
        raise InputError(f"each run copies its agents, and {name} cannot be: {error}") from None
    return twin


def holdings(agent: Any) -> dict[int, Any]:
    """Return an agent, its parts, and the arrays and containers in them, by identity."""
    found: dict[int, Any] = {}
    waiting = [agent]
    while waiting:
        value = waiting.pop()
        if id(value) in found:
            continue
        if isinstance(value, list | tuple | dict):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        elif not is_library(type(value).__module__):
            waiting.extend(state_of(value).values())
        elif not isinstance(value, np.ndarray):
            continue
        if not isinstance(value, tuple | int):
            found[id(value)] = value
    return found


def share_anything(agents: Sequence[Any]) -> bool:
    """Return whether two agents hold the same part or array."""
    held = [holdings(agent).keys() for agent in agents]
    return len(set().union(*held)) < sum(map(len, held))
