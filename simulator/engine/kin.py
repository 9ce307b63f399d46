"""Find the agents that must run as Python along with a slow one, since they could see what it changes."""

import gc
from collections import deque
from functools import partial
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from ..code.origins import is_library, is_local, is_users
from ..code.reflection import (
    SCALARS,
    attributes_written,
    globals_read,
    globals_written,
    outside_values,
    state_of,
)

_CONTAINERS = (list, dict, set, deque, SimpleNamespace)
_WRAPPERS = (tuple, frozenset, MethodType, BuiltinMethodType, partial, property, staticmethod, classmethod)


def with_their_kin(classes: set[type], agents: list[Any]) -> set[type]:
    """Return some classes, and those whose agents could see what theirs change."""
    by_class: dict[type, list[Any]] = {}
    for agent in agents:
        by_class.setdefault(type(agent), []).append(agent)
    reach = {cls: _Reach(each) for cls, each in by_class.items()}
    kin = list(classes)
    for cls in kin:
        changes = reach[cls].changes
        kin += [
            other for other, its in reach.items() if other not in kin and changes & (its.changes | its.reads)
        ]
    return set(kin)


class _Reach:
    """All that some agents lead to, through their attributes and their code.

    Attributes:
        changes: The objects that they could change, by identity, and the globals that they assign.
        reads: The globals that they read.
    """

    def __init__(self, agents: list[Any]) -> None:
        self.changes: set[Any] = set()
        self.reads: set[Any] = set()
        seen, waiting = set(), list(agents)
        while waiting:
            value = waiting.pop()
            if type(value) not in SCALARS and id(value) not in seen:
                seen.add(id(value))
                waiting += self._visit(value)

    def _visit(self, value: Any) -> list[Any]:
        """Note one value, and return those that it leads to."""
        if isinstance(value, FunctionType):
            return self._visit_code(value) if is_users(value.__module__) else []
        if isinstance(value, type):
            return self._visit_class(value) if is_users(value.__module__) else []
        if isinstance(value, _WRAPPERS):
            return gc.get_referents(value)
        is_part = not is_library(type(value).__module__) and not isinstance(value, int)
        if is_part or isinstance(value, (*_CONTAINERS, np.ndarray)):
            self.changes.add(id(value))
        if isinstance(value, _CONTAINERS):
            return gc.get_referents(value)
        return [type(value), *state_of(value).values()] if is_part else []

    def _visit_class(self, cls: type) -> list[Any]:
        self.changes.add(id(cls))
        members = vars(cls).items()
        return [*cls.__bases__, *(each for name, each in members if name[:2] != "__" or callable(each))]

    def _visit_code(self, function: FunctionType) -> list[Any]:
        self.changes |= {(function.__module__, name) for name in globals_written(function)}
        self.changes |= set(map(id, function.__closure__ or ()))
        self.reads |= {(function.__module__, name) for name in globals_read(function)}
        found: list[Any] = [*(function.__defaults__ or ())]
        for value in outside_values(function):
            if isinstance(value, ModuleType) and is_users(value.__name__):
                self.changes.add(id(value))
                self.changes |= {(value.__name__, name) for name in attributes_written(function)}
            elif isinstance(value, type) and is_users(value.__module__) and not is_local(value.__module__):
                # Following the classes that an installed package names would lead through all of it.
                self.changes.add(id(value))
            else:
                found.append(value)
        return found
