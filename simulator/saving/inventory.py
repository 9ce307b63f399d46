"""List the objects that a run starts with, in an order that a rebuilt run repeats."""

import hashlib
import json
import pickle
import random
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..log.describe import describe
from ..origins import is_library, is_users
from ..reflection import meaning, outside_values, state_of, users_members
from .codec import CONTAINERS, PLAIN, CannotSave, is_allowed


class Inventory:
    """What a checkpoint refers to by number, and what users' code reaches that no checkpoint holds.

    Attributes:
        objects: Parts, and the classes, functions and library objects that they hold.
        parts: Those objects whose attributes a checkpoint saves.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.objects: list[Any] = []
        self.parts: list[Any] = []
        self.numbers: dict[int, int] = {}
        self._containers: set[int] = set()
        self._functions: list[FunctionType] = []
        self._classes: list[type] = []
        self._unsaved: list[Any] = []
        for root in roots:
            self._visit(root, users=False)

    def code_digest(self) -> str:
        """Return a digest of users' code and the constants that it reads, the same in any process."""
        code = [
            [each.__qualname__, meaning(each.__code__), describe(each.__defaults__)]
            for each in self._functions
        ]
        constants = [describe(value) for value in self._outside()]
        return hashlib.sha256(json.dumps([code, constants]).encode()).hexdigest()

    def unsaved_digest(self) -> bytes:
        """Return a digest of the state that users' code keeps outside the agents, or raise `CannotSave`."""
        if not self._functions:
            return b""
        try:
            state = pickle.dumps([self._outside(), self._unsaved, random.getstate(), np.random.get_state()])
        except Exception as error:
            raise CannotSave(str(error)) from error
        return hashlib.sha256(state).digest()

    def _outside(self) -> list[Any]:
        """Return the globals, closure cells and class attributes that users' code reads, as they are now."""
        values = [value for function in self._functions for value in outside_values(function)]
        values += [member for cls in self._classes for member in users_members(cls).values()]
        code = type, ModuleType, FunctionType
        return [value for value in values if not isinstance(value, code) and not hasattr(value, "__get__")]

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
        if isinstance(value, type | FunctionType):
            self._visit_code(value)
        elif not is_library(module):
            self.parts.append(value)
            self._visit(type(value), users)
            for each in state_of(value).values():
                self._visit(each, is_users(module))
        elif users:
            self._unsaved.append(value)

    def _visit_code(self, code: type | FunctionType) -> None:
        if not is_users(code.__module__):
            return
        if isinstance(code, type):
            self._classes.append(code)
            reached = list(users_members(code).values())
        else:
            self._functions.append(code)
            reached = outside_values(code)
        for value in reached:
            self._visit(value if isinstance(value, type | FunctionType) else type(value), users=True)
