"""Find which objects and attributes compiled code can reach, and give each a Numba type."""

import enum
import functools
import inspect
import itertools
from collections.abc import Hashable
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types

from ..origins import is_library, is_ours
from ..reflection import attributes_used, attributes_written, users_members, with_helpers
from ..round import Item, Outcome, Result, Schedule, Values
from .functions import fingerprint, jit
from .inheritance import versions_of
from .markers import CannotCompile, Constant
from .parts import AnyPartType, PartListType, PartType

ABSENT = object()

WIDENED: dict[tuple[type, str], Any] = {}
"""Attributes that code assigns a wider kind of number than they start with."""

_ROUND_CLASSES = (Item, Values, Outcome, Result)
# Always packed, so that these classes have the same type in every scenario and their users compile once.
_ROUND_NAMES = {name for cls in (*_ROUND_CLASSES, Schedule) for name in cls.__slots__}

_part_types: dict[Any, PartType] = {}


class Unusable(Exception):
    """Why compiled code cannot use a value. That matters only if some code tries to."""


def number_type(value: Any) -> Any:
    """Return the type in which a record holds a number, or None for anything else."""
    if isinstance(value, float | np.floating):
        return types.float64
    if isinstance(value, bool | np.bool_):
        return types.boolean
    if isinstance(value, int | np.integer) and -(2**63) <= value < 2**63:
        return types.int64
    return None


@functools.cache
def _declared_floats(cls: type) -> frozenset[str]:
    hints = {
        name: hint for base in reversed(cls.__mro__) for name, hint in inspect.get_annotations(base).items()
    }
    return frozenset(
        name for name, hint in hints.items() if hint in (float, "float", float | None, "float | None")
    )


def _is_part(value: Any) -> bool:
    module = type(value).__module__
    return not is_library(module) or (module.startswith("scipy.sparse") and hasattr(value, "indptr"))


def _attribute(part: Any, name: str) -> Any:
    """Return a stored attribute or static method, without running a property."""
    if name in (held := getattr(part, "__dict__", {})):
        return held[name]
    member = next((vars(base)[name] for base in type(part).__mro__ if name in vars(base)), ABSENT)
    if isinstance(member, staticmethod) or inspect.ismemberdescriptor(member):
        return getattr(part, name, ABSENT)
    return ABSENT if hasattr(member, "__get__") else member


def _reachable(cls: type, name: str) -> list[FunctionType]:
    """Return a method, and the inherited versions that `super()` can lead to."""
    return [version for version in versions_of(cls, name) if not is_library(version.__module__)]


class Survey:
    """The types of everything that one method of a root object can reach.

    Only attributes that some reachable function names are typed, so an agent may keep anything at all
    for its Python-side methods.
    """

    def __init__(self, root: Any, method: str) -> None:
        self.names = {method, *_ROUND_NAMES}
        self.written: set[str] = set()
        self.functions: set[FunctionType] = set()
        self._methods: dict[type, set[str]] = {}
        known = -1
        while known != len(self.names):
            known = len(self.names)
            self.parts: dict[int, tuple[Any, PartType]] = {}
            self._classes: dict[type, tuple[Hashable, set[str]]] = {}
            self._visiting: set[int] = set()
            self.root_type = self._part_type(root)
        self._users_methods = [
            place for cls in self._classes for place, member in users_members(cls).items() if callable(member)
        ]

    def code(self) -> list[Any]:
        """Return a value that changes if a method is replaced, or a global that users' code reads."""
        functions = [fingerprint(each) for each in self.functions if not is_ours(each.__module__)]
        methods = [vars(cls).get(name) for cls, name in self._users_methods]
        # A function set on an object hides its class's method.
        hidden = [
            (type(part), getattr(part, "__dict__", {}).keys() & self._methods[part_type.cls])
            for part, part_type in self.parts.values()
        ]
        return [functions, methods, hidden]

    def attribute_type(self, cls: type, name: str, value: Any) -> Any:
        """Return the Numba type of one attribute, or raise `Unusable`."""
        if isinstance(value, enum.Enum):
            raise Unusable("is an Enum; use a string or an int")
        if isinstance(value, Constant):
            return types.IntegerLiteral(int(value))
        if number := number_type(value):
            if number == types.float64 or name in _declared_floats(cls):
                return types.float64
            return WIDENED.get((cls, name), number)
        if value is None or isinstance(value, str):
            return types.none if value is None else types.StringLiteral(str(value))
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype.isnative:
            return numba.typeof(value)
        if isinstance(value, FunctionType) and not is_library(value.__module__):
            return self._function_type(value)
        if isinstance(value, list | tuple):
            return self._sequence_type(value)
        if not _is_part(value) or isinstance(value, type):
            raise Unusable(f"is a {type(value).__name__}, not a number, NumPy array or plain object")
        return self._part_type(value)

    def _function_type(self, function: FunctionType) -> Any:
        self._note(function)
        try:
            return types.Dispatcher(jit(function))
        except CannotCompile as reason:
            raise Unusable(f"cannot be compiled: {reason}") from None

    def _sequence_type(self, values: list[Any] | tuple[Any, ...]) -> Any:
        if (
            type(values) is tuple
            and 0 < len(values) <= 100
            and all(numbers := [number_type(v) for v in values])
        ):
            return types.Tuple(numbers)
        if not values or not all(map(_is_part, values)):
            raise Unusable(f"is a {type(values).__name__} of plain values; use a NumPy array")
        variants = sorted(set(map(self._part_type, values)), key=lambda variant: variant.serial)
        return PartListType(variants[0] if len(variants) == 1 else AnyPartType(tuple(variants)))

    def _part_type(self, part: Any) -> PartType:
        if id(part) in self.parts:
            return self.parts[id(part)][1]
        if id(part) in self._visiting:
            raise Unusable("refers back to the object that holds it")
        self._visiting.add(id(part))
        cls = type(part)
        code, class_names = self._class(cls)
        attributes, unusable = {}, {}
        for name in sorted(class_names | (self.names & getattr(part, "__dict__", {}).keys())):
            if (value := _attribute(part, name)) is not ABSENT:
                try:
                    attributes[name] = self.attribute_type(cls, name, value)
                except Unusable as reason:
                    unusable[name] = str(reason)
        key = cls, code, tuple(attributes.items()), tuple(unusable.items())
        if key not in _part_types:
            scratch = cls in _ROUND_CLASSES or getattr(cls, "on_stack", False)
            _part_types[key] = PartType(cls, attributes, unusable, scratch)
        self.parts[id(part)] = part, _part_types[key]
        return _part_types[key]

    def _class(self, cls: type) -> tuple[Hashable, set[str]]:
        """Return a fingerprint of a class's reachable methods, and its other reachable names."""
        if cls not in self._classes:
            members = set().union(*map(vars, cls.__mro__))
            methods: dict[str, list[FunctionType]] = {}
            while named := {name: _reachable(cls, name) for name in (members & self.names) - methods.keys()}:
                methods |= named
                for version in itertools.chain(*named.values()):
                    self._note(version)
            # gavelsim's own methods never change, so leaving them out lets scenarios share compiled code.
            code = tuple(
                (name, fingerprint(version))
                for name in sorted(methods)
                for version in methods[name]
                if not is_ours(version.__module__)
            )
            self._methods[cls] = {name for name, versions in methods.items() if versions}
            self._classes[cls] = code, {name for name, method in methods.items() if not method}
        return self._classes[cls]

    def _note(self, function: FunctionType) -> None:
        if function not in self.functions:
            for each in with_helpers(function):
                self.functions.add(each)
                self.names.update(attributes_used(each))
                self.written.update(attributes_written(each))
