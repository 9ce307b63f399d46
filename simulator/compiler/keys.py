"""The key under which compiled code is kept: a digest of all that went into it, the same in any process."""

import functools
import hashlib
import itertools
import os
import sys
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite
import numba
import numpy as np
import scipy
from numba import types
from numba.core.registry import cpu_target
from numba.core.typing.templates import builtin_registry

from ..code.digest import Digests
from ..code.origins import IMPORTED_AT, is_library, is_local, is_ours
from ..code.reflection import SCALARS, nested, outside_values
from ..model.markers import SUBSTITUTES, CannotCompile
from .inheritance import without_super
from .parts import AnyPartType, PartType
from .survey import Survey
from .variables import Variable, read_by

# These tell a type from the others of its process.
_LABELS = {"name", "serial", "_code"}

_first_globals: dict[FunctionType, str] = {}


def examples_of(survey: Survey) -> list[tuple[Any, PartType]]:
    """Return an object of each type, with the type, in an order that is the same in any process."""
    return list({id(pair[1]): pair for pair in survey.parts.values()}.values())


def key_for(survey: Survey, method: str) -> str | None:
    """Return the key of a method of the survey's root, or None if what it reads cannot all be told."""
    digests = _CodeDigests(survey)
    layout = [
        (held, [getattr(part, name) for name, field in held.fields.items() if _is_function(field.type)])
        for part, held in examples_of(survey)
    ]
    functions = sorted(
        survey.functions, key=lambda f: (str(f.__module__), f.__code__.co_firstlineno, f.__name__)
    )
    try:
        found = digests.of([layout, method, _users_overloads()]), sorted(map(digests.of, functions))
    except Exception:  # A user's object may raise anything when it is asked for its contents.
        return None
    if not (digests.is_whole and _source()) or any(map(_was_patched, functions)):
        return None
    return digests.of([found, _source(), _platform()])


def _is_function(held: Any) -> bool:
    return isinstance(held, types.Dispatcher)


class _CodeDigests(Digests):
    """Reads code as the compiler does: installed or not, with its lines, and only where it can be reached."""

    def __init__(self, survey: Survey) -> None:
        super().__init__()
        self._survey = survey
        # Two classes, or types, may be alike in all but identity.
        self._numbers = itertools.count()

    def _parts(self, value: Any) -> list[Any]:
        if isinstance(value, types.Type):
            return self._type_parts(value)
        if isinstance(value, Variable):
            return [value.symbol]
        if isinstance(value, type) and not is_library(value.__module__):
            return self._class_parts(value)
        if isinstance(value, FunctionType) and not is_library(value.__module__):
            return self._function_parts(value)
        if type(value).__module__.startswith("numba."):
            # What users compiled themselves holds their globals as they were then.
            self.is_whole &= is_ours(getattr(value, "__module__", None))
            return [getattr(value, "__module__", None), getattr(value, "__name__", None)]
        return [getattr(value, "__module__", None) if callable(value) else None, *super()._parts(value)]

    def _type_parts(self, held: Any) -> list[Any]:
        if isinstance(held, AnyPartType):
            return sorted(map(self.of, held.variants))
        if is_ours(type(held).__module__):
            return [next(self._numbers), {k: v for k, v in vars(held).items() if k not in _LABELS}]
        return [] if _is_function(held) else [held.name]

    def _class_parts(self, cls: type) -> list[Any]:
        named = self._survey.names | {"_fields", "_field_defaults"}
        # Code reads a built-in class's ints from records. One may be an address, which differs by process.
        varying = {name for name, each in vars(cls).items() if type(each) is int and is_ours(cls.__module__)}
        members = [
            (name, member if name in named and name not in varying else None)
            for name, member in sorted(vars(cls).items())
            if name in named or (hasattr(member, "__get__") and not is_ours(cls.__module__))
        ]
        choices = [(name, each.value) for name, each in getattr(cls, "__members__", {}).items()]
        return [next(self._numbers), cls.__module__, cls.__qualname__, cls.__bases__, members, choices]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        function = SUBSTITUTES.get(function, function)
        if not isinstance(function, FunctionType):
            return [function]
        if function not in self._survey.functions:
            return [function.__code__]
        code, read = function.__code__, list(read_by(function).items())
        # Errors and refusals name a file and a line.
        place = code.co_filename, [(each.co_firstlineno, each.co_linetable) for each in nested(code)]
        return [
            *(function.__module__, function.__qualname__, code, place, _can_call_super(function)),
            *(code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_freevars),
            *(function.__defaults__, function.__kwdefaults__, read),
        ]


def _can_call_super(function: FunctionType) -> bool:
    """That depends on the function's file, as it now is."""
    try:
        return is_ours(function.__module__) or bool(without_super(function))
    except CannotCompile:
        return False


def _was_patched(function: FunctionType) -> bool:
    """gavelsim's own functions are compiled once in a process, with their globals as they were then."""
    if not is_ours(function.__module__) or function.__closure__:
        return False
    now = repr([value for value in outside_values(function) if type(value) in SCALARS])
    return _first_globals.setdefault(function, now) != now


def _users_overloads() -> list[str]:
    """Return digests of what users have taught Numba."""
    templates = (*builtin_registry.functions, *builtin_registry.attributes)
    taught = [each._overload_func for each in templates if hasattr(each, "_overload_func")]
    return [Digests().of(each) for each in taught if is_local(each.__module__)]


@functools.cache
def _source() -> str | None:
    """Return a digest of gavelsim's source, or None if that may no longer be what is running."""
    root, whole = Path(__file__).parents[2], hashlib.sha256()
    try:
        for path in sorted(
            path for each in root.glob("*/__init__.py") for path in each.parent.rglob("[!.]*.py")
        ):
            whole.update(path.read_bytes())
            if (path.stat().st_mtime if os.name == "nt" else path.stat().st_ctime) > IMPORTED_AT:
                return None
    except OSError:
        return None
    return whole.hexdigest()


def _platform() -> list[Any]:
    settings = {
        name: repr(value)
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and "THREADS" not in name and isinstance(value, int | str)
    }
    versions = [library.__version__ for library in (llvmlite, numba, np, scipy)]
    return [sys.version, versions, settings, cpu_target.target_context.codegen().magic_tuple()]
