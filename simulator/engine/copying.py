"""Copy a scenario's agents for one run, so that running never changes the scenario."""

import copy
import functools
from collections.abc import Iterable, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..code.origins import is_library, is_users
from ..code.reflection import (
    SCALARS,
    attributes_written,
    globals_written,
    instructions,
    outside_values,
    state_of,
    users_members,
    with_helpers,
)
from ..model.errors import InputError
from ..model.randomness import GLOBAL_GENERATORS, mend_scipys_normal


class Copier:
    """What users' agents share, such as one budget, their copies share. An agent listed twice is two."""

    def __init__(self) -> None:
        mend_scipys_normal()
        self._shared: dict[int, Any] = {}
        self._sellers: dict[int, Any] = {}
        self._seen: set[int] = set()

    def seller(self, seller: Any) -> Any:
        """Return a copy of a seller, with its market and its mechanism. Sellers are copied first."""
        parts = {id(each): self._once(each, {}) for each in (seller.market, seller.mechanism)}
        for repeated in (seller, vars(seller)):
            self._shared.pop(id(repeated), None)
        self._shared |= parts
        twin = self._copy(seller, self._shared)
        self._sellers = dict(self._shared)
        return twin

    def bidder(self, bidder: Any) -> Any:
        """Return a copy of a bidder."""
        cls: type = type(bidder)
        if _is_bare(cls) and SCALARS.issuperset(map(type, vars(bidder).values())):
            # Ten times quicker, which a million bidders notice.
            twin: Any = object.__new__(cls)
            vars(twin).update(vars(bidder))
            return self._shared.setdefault(id(bidder), twin) if self._is_new(bidder) else twin
        return self._once(bidder, self._sellers) if is_users(cls.__module__) else self._copy(bidder, {})

    def _is_new(self, agent: Any) -> bool:
        known = id(agent) in self._seen
        self._seen.add(id(agent))
        return not known

    def _once(self, agent: Any, shared_if_repeated: dict[int, Any]) -> Any:
        return self._copy(agent, self._shared if self._is_new(agent) else dict(shared_if_repeated))

    def _copy(self, agent: Any, memo: dict[int, Any]) -> Any:
        memo |= GLOBAL_GENERATORS
        try:
            twin = copy.deepcopy(agent, memo)
            for name, member in _in_class_body(type(agent)):
                if getattr(twin, name) is member:
                    vars(twin)[name] = copy.deepcopy(member, self._shared)
        except TypeError as error:
            name = type(agent).__name__
            raise InputError(f"each run copies its agents, and {name} cannot be: {error}") from None
        return twin


def _in_class_body(cls: type) -> list[tuple[str, Any]]:
    """Return the arrays and containers that would otherwise carry one run's changes into the next."""
    members = users_members(cls).items()
    return [(name, each) for (_, name), each in members if isinstance(each, np.ndarray | list | dict | set)]


@functools.lru_cache(maxsize=256)
def _is_bare(cls: type) -> bool:
    """Return whether a class's objects are no more than their attributes."""
    special = {"__deepcopy__", "__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__slots__"}
    return not _in_class_body(cls) and not any(special & vars(base).keys() for base in cls.__mro__[:-1])


def holdings(agent: Any) -> dict[int, Any]:
    """Return an agent, its parts, and the arrays and containers in them, by identity."""
    found: dict[int, Any] = {}
    waiting = [agent]
    while waiting:
        value = waiting.pop()
        if type(value) in SCALARS or id(value) in found:
            continue
        if isinstance(value, MethodType | functools.partial):
            waiting += (
                (value.__self__,)
                if isinstance(value, MethodType)
                else (value.func, *value.args, value.keywords)
            )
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


def share_anything(agents: Sequence[Any], taken: Iterable[int] = ()) -> bool:
    """Return whether two agents hold the same part or array, or one holds an object whose id is `taken`."""
    seen = set(taken)
    for agent in agents:
        if not seen.isdisjoint(held := holdings(agent)):
            return True
        seen.update(held)
    return False


def may_change_globals(cls: type) -> bool:
    """Return whether a user's class may change something outside its objects, where others can read it."""
    methods = [each for each in users_members(cls).values() if isinstance(each, FunctionType)]
    functions = {each for method in methods for each in with_helpers(method) if is_users(each.__module__)}
    return any(map(_may_change_globals, functions))


def _may_change_globals(function: FunctionType) -> bool:
    code, assigned = function.__code__, attributes_written(function)
    steps = {(step.opname, step.argval in code.co_freevars) for step in instructions(code)}
    finds_its_class = not {"type", "__class__"}.isdisjoint(code.co_names)
    if globals_written(function) or ("STORE_DEREF", True) in steps or (assigned and finds_its_class):
        return True

    def may_change(value: Any) -> bool:
        if isinstance(value, type | ModuleType | FunctionType):
            return value.__name__ in code.co_names and not vars(value).keys().isdisjoint(assigned)
        if isinstance(value, np.ndarray):
            return ("STORE_SUBSCR", False) in steps
        return not (type(value) in SCALARS or isinstance(value, tuple | np.generic) or callable(value))

    return any(map(may_change, (*outside_values(function), *(function.__defaults__ or ()))))
