"""Turn Python functions into Numba functions, with the helpers and globals that they use.

Numba freezes globals when it compiles. Compiled code is therefore kept by a fingerprint of the function
and all that it reads, and never on disk, so that it cannot outlive an edit.
"""

import hashlib
import sys
from collections.abc import Hashable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.compiler import Compiler

from ..origins import is_ours
from ..randomness import uniform_at, uniform_at_in_machine_words
from ..reflection import globals_read, is_helper, is_own_module, members_read, outside_values, with_helpers
from .fidelity import refuse_unseeded_draws
from .inheritance import without_super
from .markers import CannotCompile
from .pipeline import CalleeCompiler

SUBSTITUTES: dict[Any, Any] = {uniform_at: uniform_at_in_machine_words}
"""What stands in for a function when it is compiled."""

_compiled: dict[Hashable, Any] = {}


def fingerprint(function: FunctionType) -> Hashable:
    """Return a value that changes whenever the compiled function would."""
    if is_ours(function.__module__) and not function.__closure__:
        return function
    return tuple(
        (each.__code__, _frozen(each.__defaults__), _frozen(tuple(outside_values(each))))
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
        refuse_unseeded_draws(function)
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
        if is_helper(value):
            return jit(value, callers=callers)
        if is_own_module(value) and value not in modules:
            stand_in = ModuleType(value.__name__)
            for name, member in members_read(value, function).items():
                setattr(stand_in, name, prepared(member, (*modules, value)))
            return stand_in
        return value

    scope = {name: prepared(value) for name, value in globals_read(function).items()}
    code = without_super(function)
    outer = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    cells = tuple(CellType(prepared(outer[name].cell_contents)) for name in code.co_freevars)
    module = function.__module__ if function.__module__ in sys.modules else None
    copy = FunctionType(code, {**scope, "__name__": module}, None, function.__defaults__, cells)
    copy.__qualname__, copy.__kwdefaults__ = function.__qualname__, function.__kwdefaults__
    return copy
