"""Turn Python functions into Numba functions, with the helpers and globals that they use.

Numba freezes globals when it compiles. Compiled code is therefore kept by a fingerprint of the function
and all that it reads, and never on disk, so that it cannot outlive an edit.
"""

import dis
import functools
import hashlib
import itertools
import sys
from collections.abc import Hashable, Iterator
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.compiler import Compiler

from ..origins import is_library, is_ours
from ..randomness import uniform_at, uniform_at_in_machine_words
from .inheritance import without_super
from .markers import CannotCompile
from .pipeline import CalleeCompiler

SUBSTITUTES: dict[Any, Any] = {uniform_at: uniform_at_in_machine_words}
"""What stands in for a function when it is compiled."""

_compiled: dict[Hashable, Any] = {}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@functools.cache
def _names(code: CodeType, *operations: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(step.argval for step in _instructions(code) if step.opname in operations))


def attributes_used(function: FunctionType) -> tuple[str, ...]:
    """Return the attribute names that a function reads or writes."""
    return _names(function.__code__, "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR")


def attributes_written(function: FunctionType) -> tuple[str, ...]:
    """Return the attribute names that a function assigns."""
    return _names(function.__code__, "STORE_ATTR")


def _globals_read(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in _names(function.__code__, "LOAD_GLOBAL") if name in known}


def _members_read(module: ModuleType, function: FunctionType) -> dict[str, Any]:
    return {name: vars(module)[name] for name in attributes_used(function) if name in vars(module)}


def _is_helper(value: object) -> bool:
    return isinstance(value, FunctionType) and not is_library(value.__module__)


def _is_users_module(value: object) -> bool:
    return isinstance(value, ModuleType) and not is_library(value.__name__)


def _outside_values(function: FunctionType) -> list[Any]:
    """Return the globals, closure cells and members of users' modules that a function reads."""
    values = [*_globals_read(function).values(), *(cell.cell_contents for cell in function.__closure__ or ())]
    for value in values:
        if _is_users_module(value):
            members = _members_read(value, function).values()
            values.extend(each for each in members if not any(each is seen for seen in values))
    return values


def with_helpers(function: FunctionType) -> list[FunctionType]:
    """Return a function and every plain function that it can call."""
    found = [function]
    for caller in found:
        found.extend(each for each in _outside_values(caller) if _is_helper(each) and each not in found)
    return found


def fingerprint(function: FunctionType) -> Hashable:
    """Return a value that changes whenever the compiled function would."""
    if is_ours(function.__module__) and not function.__closure__:
        return function
    return tuple(
        (each.__code__, _frozen(each.__defaults__), _frozen(tuple(_outside_values(each))))
        for each in with_helpers(function)
    )


def _frozen(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, hashlib.blake2b(value.tobytes()).digest()
    if isinstance(value, tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, FunctionType):
        return value.__code__
    # Numba takes nothing else that can change in place.
    return (type(value), value) if isinstance(value, Hashable) else type(value)


def jit(function: FunctionType, entry: bool = False, callers: tuple[FunctionType, ...] = ()) -> Any:
    """Return a function's Numba dispatcher. Only an `entry` can be called from Python."""
    function = SUBSTITUTES.get(function, function)
    if not isinstance(function, FunctionType):
        return function
    if function in callers:
        raise CannotCompile(f"{function.__qualname__} calls itself")
    key = fingerprint(function), entry
    if key not in _compiled:
        _refuse_what_compiles_wrongly(function)
        _compiled[key] = numba.njit(
            _with_compiled_helpers(function, (*callers, function)),
            boundscheck=not is_ours(function.__module__),
            forceinline=not entry,
            nogil=entry,
            no_cpython_wrapper=not entry,
            no_cfunc_wrapper=True,
            pipeline_class=Compiler if entry else CalleeCompiler,
        )
    return _compiled[key]


def _with_compiled_helpers(function: FunctionType, callers: tuple[FunctionType, ...]) -> FunctionType:
    def prepared(value: Any, modules: tuple[ModuleType, ...] = ()) -> Any:
        if _is_helper(value):
            return jit(value, callers=callers)
        if _is_users_module(value) and value not in modules:
            stand_in = ModuleType(value.__name__)
            for name, member in _members_read(value, function).items():
                setattr(stand_in, name, prepared(member, (*modules, value)))
            return stand_in
        return value

    scope = {name: prepared(value) for name, value in _globals_read(function).items()}
    code = without_super(function)
    outer = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    cells = tuple(CellType(prepared(outer[name].cell_contents)) for name in code.co_freevars)
    module = function.__module__ if function.__module__ in sys.modules else None
    copy = FunctionType(code, {**scope, "__name__": module}, None, function.__defaults__, cells)
    copy.__qualname__, copy.__kwdefaults__ = function.__qualname__, function.__kwdefaults__
    return copy


def _refuse_what_compiles_wrongly(function: FunctionType) -> None:
    name, scope = function.__qualname__, _globals_read(function)
    # Numba would draw from a generator of its own, which no seed reaches.
    reached = list(scope.values())
    for first, second in itertools.pairwise(_instructions(function.__code__)):
        if first.opname == "LOAD_GLOBAL" and scope.get(first.argval) is np and second.argval == "random":
            reached.append(np.random)
    for value in reached:
        owner = getattr(value, "__self__", value)
        module = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
        if module == "random" or module.startswith("numpy.random"):
            raise CannotCompile(f"{name} draws from {module}, which the seed does not set; use self.random")
