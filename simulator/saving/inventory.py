"""List the objects that a run starts with, in an order that a rebuilt run repeats."""

import dis
import inspect
from collections.abc import Iterable, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ..origins import is_library, is_ours
from .codec import CONTAINERS, PLAIN, is_allowed

_IMMUTABLE = (type(None), int, float, complex, str, bytes, range, np.generic, np.dtype, ModuleType)


def state_of(part: Any) -> dict[str, Any]:
    """Return an object's attributes, less those that it declares `transient`."""
    slots = [
        name for cls in type(part).__mro__ for name in vars(cls).get("__slots__", ()) if name[:2] != "__"
    ]
    held = {
        **getattr(part, "__dict__", {}),
        **{name: getattr(part, name) for name in slots if hasattr(part, name)},
    }
    return {name: value for name, value in held.items() if name not in getattr(part, "transient", ())}


def _is_users(module: str | None) -> bool:
    return not is_ours(module) and not is_library(module)


def _never_changes(value: Any) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(_never_changes, value))
    return isinstance(value, (*_IMMUTABLE, type)) or inspect.isroutine(value) or hasattr(value, "support")


def _steps(code: CodeType) -> Iterable[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _steps(constant)


class Inventory:
    """What a checkpoint refers to by number.

    Attributes:
        objects: Parts, and the classes, functions and library objects that they hold.
        parts: Those objects whose attributes a checkpoint saves.
        hidden_state: Whether users' code can reach something that changes and cannot be saved.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.objects: list[Any] = []
        self.parts: list[Any] = []
        self.numbers: dict[int, int] = {}
        self.hidden_state = False
        self._containers: set[int] = set()
        for root in roots:
            self._visit(root, users=False)

    def _visit(self, value: Any, users: bool) -> None:
        if isinstance(value, PLAIN) or id(value) in self.numbers or id(value) in self._containers:
            return
        if isinstance(value, CONTAINERS):
            self._containers.add(id(value))
            self._visit(type(value), users)
            if not isinstance(value, set | frozenset):
                for each in value.values() if isinstance(value, Mapping) else value:
                    self._visit(each, users)
            return
        module = type(value).__module__
        if is_library(module) and is_allowed(type(value)) and not module.startswith("networkx"):
            return
        self.numbers[id(value)] = len(self.objects)
        self.objects.append(value)
        if isinstance(value, type):
            self._visit_class(value)
        elif isinstance(value, FunctionType):
            self._visit_function(value)
        elif not is_library(module):
            self.parts.append(value)
            self._visit(type(value), users)
            for each in state_of(value).values():
                self._visit(each, _is_users(module))
        elif users and not _never_changes(value):
            self.hidden_state = True

    def _visit_class(self, cls: type) -> None:
        for base in cls.__mro__:
            for name, member in vars(base).items() if _is_users(base.__module__) else ():
                member = getattr(member, "fget", None) or getattr(member, "__func__", member)
                if isinstance(member, FunctionType) and not name.startswith("__"):
                    self._visit(member, users=True)
                elif isinstance(member, list | dict | set | np.ndarray) and not name.startswith("__"):
                    self.hidden_state = True

    def _visit_function(self, function: FunctionType) -> None:
        if not _is_users(function.__module__):
            return
        steps = list(_steps(function.__code__))
        reached = [function.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
        reached += [cell.cell_contents for cell in function.__closure__ or ()]
        outer = function.__code__.co_freevars
        for step in steps:
            if step.opname == "STORE_GLOBAL" or (step.opname == "STORE_DEREF" and step.argval in outer):
                self.hidden_state = True
        for value in reached:
            if isinstance(value, FunctionType | type):
                self._visit(value, users=True)
            elif not _never_changes(value):
                self.hidden_state = True
