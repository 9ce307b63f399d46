"""Find which objects and attributes compiled code can reach, and give each a Numba type."""

import enum
import functools
import inspect
import itertools
from collections.abc import Hashable, Sequence
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types

from ..code.origins import is_library, is_ours, is_users
from ..code.reflection import (
    SCALARS,
    attributes_used,
    attributes_written,
    is_helper,
    outside_values,
)
from ..model.markers import SUBSTITUTES, CannotCompile, Constant
from ..model.messages import Result
from ..model.round import Item, Outcome, Schedule, Values
from .assignments import widened
from .functions import jit, key_of
from .held import Constants, Replaceable, Scalar, contents, number_type
from .inheritance import versions_of
from .parts import ABSENT, AnyPartType, PartListType, PartType
from .shapes import Shape, intercepts_reads, is_computed
from .usage import assigned_to_self, grown, strings
from .values import TEXT, code_of

WIDENED: dict[tuple[type, str], Any] = {}
"""Attributes that code assigns a wider kind of value than they start with."""

# Always packed, so that these classes have the same type in every scenario and their users compile once.
_ROUND_NAMES = {name for cls in (Item, Values, Outcome, Result, Schedule) for name in cls.__slots__} - {
    "sender"
}

_LONGEST_TUPLE = 100

_part_types: dict[Any, PartType] = {}


class Unusable(Exception):
    """Why compiled code cannot use a value. That matters only if some code tries to."""


@functools.cache
def _declared_floats(cls: type) -> frozenset[str]:
    hints = {
        name: hint for base in reversed(cls.__mro__) for name, hint in inspect.get_annotations(base).items()
    }
    return frozenset(
        name for name, hint in hints.items() if hint in (float, "float", float | None, "float | None")
    )


def _widened(cls: type, name: str, held: Any) -> Any:
    return (widened(WIDENED[cls, name], held) or held) if (cls, name) in WIDENED else held


def _is_part(value: Any) -> bool:
    module = type(value).__module__
    return not is_library(module) or (module.startswith("scipy.sparse") and hasattr(value, "indptr"))


def _reachable(cls: type, name: str) -> list[FunctionType]:
    """Return a method, and the inherited versions that `super()` can lead to."""
    versions = dict.fromkeys([*versions_of(cls, name), *versions_of(cls, f"{name}=")])
    return [version for version in versions if not is_library(version.__module__)]


class Survey:
    """The types of everything that one method of a root object can reach.

    Only attributes that some reachable function names are typed, so an agent may keep anything at all
    for its Python-side methods.

    Attributes:
        spans: For each of the `spanned` objects, by identity, where it and its own parts lie in `parts`.
    """

    def __init__(self, root: Any, method: str, spanned: Sequence[Any] = ()) -> None:
        self.names = {method, *_ROUND_NAMES}
        self.written: set[str] = set()
        self.functions: set[FunctionType] = set()
        self._methods: dict[type, set[str]] = {}
        self._assigned: dict[type, set[str]] = {}
        self._grown: set[str] = set()
        self._classes: dict[type, tuple[Hashable, set[str]]] = {}
        self._shapes: dict[Hashable, Shape] = {}
        # Names are sought in a sample of each long list first, so that the whole is seldom walked twice.
        for self._sampling in (True, False):
            self.walk(root, spanned)

    def walk(self, root: Any, spanned: Sequence[Any]) -> None:
        """Find the parts anew, as is enough when some have been replaced but no code has."""
        self.spans = dict.fromkeys(map(id, spanned), range(0))
        while True:
            known = len(self.names)
            self.parts: dict[int, tuple[Any, PartType]] = {}
            self._visiting: set[int] = set()
            self.root_type = self._part_type(root)
            if known == len(self.names):
                break
            self._classes, self._shapes = {}, {}
        bases = dict.fromkeys(base for cls in self._classes for base in cls.__mro__)
        self._members = [vars(base) for base in bases if is_users(base.__module__)]

    def _users_members(self) -> list[tuple[str, Any]]:
        """Return what users' classes now hold. One may have gained a member that it used to inherit."""
        return [pair for members in self._members for pair in members.items() if pair[0] in self.names]

    def code(self) -> list[Any]:
        """Return a value that changes if a method is replaced, or a global that users' code reads."""
        functions = [key_of(each) for each in self.functions if not is_ours(each.__module__)]
        return [functions, [pair for pair in self._users_members() if is_computed(pair[1])]]

    def class_attributes(self) -> str:
        """Return a value that changes with any attribute of users' classes that compiled code may read."""
        members = self._users_members()
        return repr(
            [(name, each if type(each) in SCALARS else id(each), contents(each)) for name, each in members]
        )

    def has_other_methods(self, part: Any) -> bool:
        """Return whether an object now has another class, or an attribute in place of a method."""
        part_type = self.parts[id(part)][1]
        return type(part) is not part_type.cls or (
            not part_type.fields.keys() >= getattr(part, "__dict__", {}).keys() & self._methods[part_type.cls]
        )

    def attribute_type(self, cls: type, name: str, value: Any) -> Any:
        """Return the Numba type of one attribute, or raise `Unusable`."""
        if type(value) in self._classes:
            return self._part_type(value)
        if type(value) is memoryview:
            value = np.asarray(value)
        if isinstance(value, enum.Enum):
            raise Unusable("is an Enum; use a string or an int")
        if isinstance(value, Constant):
            return types.IntegerLiteral(int(value))
        if isinstance(value, np.integer) and is_ours(cls.__module__):
            value = int(value)
        if number := number_type(value):
            return _widened(cls, name, types.float64 if name in _declared_floats(cls) else number)
        if isinstance(value, int | np.number):
            what = "an int of more than 64 bits" if isinstance(value, int) else f"a {type(value).__name__}"
            raise Unusable(f"is {what}; use a float")
        assigned = name in self._assigned[cls]
        if value is None or value is ABSENT:
            if assigned or isinstance(WIDENED.get((cls, name)), Scalar):
                WIDENED[cls, name] = _widened(
                    cls, name, Scalar(None, optional=value is None, late=value is ABSENT)
                )
                return WIDENED[cls, name]
            return types.none if value is None else ABSENT
        if isinstance(value, str):
            code_of(str.__str__(value))
            is_fixed = not is_users(cls.__module__)
            return types.StringLiteral(str(value)) if is_fixed else _widened(cls, name, Scalar(TEXT))
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype.isnative:
            # A built-in class lists the arrays that it replaces, since it mostly assigns only in Python.
            is_replaced = assigned or name in getattr(cls, "growing", ())
            return Replaceable(numba.typeof(value)) if is_replaced else numba.typeof(value)
        if isinstance(value, FunctionType) and not is_library(value.__module__):
            return self._function_type(value)
        short = type(value) is tuple and len(value) <= _LONGEST_TUPLE
        if not short and name not in self._grown and not assigned and (constants := Constants.holding(value)):
            return constants
        if isinstance(value, list | tuple):
            return self._sequence_type(value)
        if not _is_part(value) or isinstance(value, type):
            raise Unusable(f"is a {type(value).__name__}; use numbers or a NumPy array, made in start")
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
            and 0 < len(values) <= _LONGEST_TUPLE
            and all(numbers := [number_type(v) for v in values])
        ):
            return types.Tuple(numbers)
        one_of_each = dict(zip(map(type, values), values, strict=True)).values()
        if not values or not all(map(_is_part, one_of_each)):
            raise Unusable(
                f"is a {type(values).__name__} that changes, or holds more than numbers; use a NumPy array"
            )
        found = {id(each): each for each in map(self._part_type, one_of_each if self._sampling else values)}
        variants = sorted(found.values(), key=lambda variant: variant.serial)
        return PartListType(variants[0] if len(variants) == 1 else AnyPartType(tuple(variants)))

    def _part_type(self, part: Any) -> PartType:
        identity, parts = id(part), self.parts
        if identity in parts:
            return parts[identity][1]
        if identity in self._visiting:
            raise Unusable("refers back to the object that holds it")
        self._visiting.add(identity)
        first, cls, held = len(parts), type(part), getattr(part, "__dict__", ())
        key: Any = cls, *held
        if not (shape := self._shapes.get(key)):
            names = sorted(self._class(cls)[1] | self.names.intersection(held))
            shape = self._shapes[key] = Shape(part, names, self._mark)
        found: PartType | None = shape.known.get(fingerprint := shape.fingerprint(part))
        if found is None:
            kinds = [(name, self._kind(cls, name, value)) for name, value in shape.attributes(part).items()]
            found = shape.known[fingerprint] = self._type_of(cls, kinds)
        self._visiting.discard(identity)
        parts[identity] = part, found
        if identity in self.spans:
            self.spans[identity] = range(first, len(parts))
        return found

    def _mark(self, cls: type, name: str, value: Any) -> Hashable:
        kind = self._kind(cls, name, value)
        # Numba's types are slow to hash.
        return kind.serial if type(kind) is PartType else kind

    def _kind(self, cls: type, name: str, value: Any) -> Any:
        """Return an attribute's type, or else why it has none."""
        try:
            if value is ABSENT and intercepts_reads(cls):
                raise Unusable("is read through the class's own __getattribute__; use a property")
            return self.attribute_type(cls, name, value)
        except Unusable as reason:
            return str(reason)

    def _type_of(self, cls: type, kinds: list[tuple[str, Any]]) -> PartType:
        key = cls, self._class(cls)[0], tuple(kinds)
        if key not in _part_types:
            attributes = {name: kind for name, kind in kinds if isinstance(kind, types.Type)}
            _part_types[key] = PartType(
                cls, attributes, {name: why for name, why in kinds if isinstance(why, str)}
            )
        return _part_types[key]

    def _class(self, cls: type) -> tuple[Hashable, set[str]]:
        """Return a key for a class's reachable methods, and its other reachable names."""
        if cls not in self._classes:
            members = set().union(*map(vars, cls.__mro__))
            methods: dict[str, list[FunctionType]] = {}
            while named := {name: _reachable(cls, name) for name in (members & self.names) - methods.keys()}:
                methods |= named
                for version in itertools.chain(*named.values()):
                    self._note(version)
            # gavelsim's own methods never change, so leaving them out lets scenarios share compiled code.
            code = tuple(
                (name, key_of(version))
                for name in sorted(methods)
                for version in methods[name]
                if not is_ours(version.__module__)
            )
            self._methods[cls] = {name for name, versions in methods.items() if versions}
            own = [each for each in itertools.chain(*methods.values()) if is_users(each.__module__)]
            self._assigned[cls] = set().union(*map(assigned_to_self, own))
            # What a descriptor or `__getattr__` supplies is not an attribute that has yet to appear.
            self._assigned[cls] -= {
                name
                for name in self._assigned[cls]
                if hasattr(cls, "__getattr__") or is_computed(inspect.getattr_static(cls, name, None))
            }
            others = {name for name, method in methods.items() if not method}
            self._classes[cls] = code, others | self._assigned[cls]
        return self._classes[cls]

    def _note(self, function: Any) -> None:
        function = SUBSTITUTES.get(function, function)
        if isinstance(function, FunctionType) and function not in self.functions:
            self.functions.add(function)
            self.names.update(attributes_used(function))
            self.written.update(attributes_written(function))
            if is_users(function.__module__):
                self._grown.update(grown(function))
                for string in strings(function):
                    code_of(string)
                    if "hasattr" in function.__code__.co_names:
                        self.names.add(string)
            for helper in filter(is_helper, outside_values(function)):
                self._note(helper)
