"""Turn Python functions into Numba functions, with the helpers and globals that they use.

Numba freezes globals when it compiles. Compiled code is therefore kept by a digest of the function
and all that it reads, so that it cannot outlive an edit.
"""

import inspect
import itertools
import sys
from collections.abc import Hashable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numba

from ..code.digest import digest
from ..code.origins import is_ours, is_users
from ..code.reflection import (
    globals_read,
    is_helper,
    is_own_module,
    members_read,
    with_helpers,
)
from ..model.markers import SUBSTITUTES, CannotCompile, unsigned
from .fidelity import refuse_outright
from .inheritance import without_super
from .pipeline import CalleeCompiler, EntryCompiler
from .variables import Variable, read_by

_compiled: dict[Hashable, Any] = {}


def key_of(function: FunctionType) -> Hashable:
    """Return a value that changes whenever the compiled function would.

    It also lets compiled code see the present values of the globals that it reads from memory.
    """
    if is_ours(function.__module__) and not function.__closure__:
        return function
    # Helpers are listed one by one, since a digest takes installed code on trust.
    read = [
        (
            each.__qualname__,
            each.__code__,
            each.__defaults__,
            each.__kwdefaults__,
            [(name, _identity(value)) for name, value in read_by(each).items()],
        )
        for each in with_helpers(function)
    ]
    return digest(read)


def _identity(value: Any) -> Any:
    """Compiled code reads no more of a class or a function than which one it is."""
    if isinstance(value, Variable):
        return value.symbol
    if isinstance(value, type) and is_users(value.__module__):
        return id(value), list(getattr(value, "__members__", {}).values())
    return value.__qualname__ if is_helper(value) else value


def jit(function: FunctionType, entry: bool = False, callers: tuple[FunctionType, ...] = ()) -> Any:
    """Return a function's Numba dispatcher. Only an `entry` can be called from Python."""
    function = SUBSTITUTES.get(function, function)
    if not isinstance(function, FunctionType):
        return function
    if function in callers:
        raise CannotCompile(f"{function.__qualname__} calls itself")
    key = key_of(function), entry
    if key not in _compiled:
        refuse_outright(function)
        _compiled[key] = numba.njit(
            _with_compiled_helpers(function, (*callers, function)),
            boundscheck=not is_ours(function.__module__),
            forceinline=not entry,
            nogil=entry,
            no_cpython_wrapper=not entry,
            no_cfunc_wrapper=True,
            pipeline_class=EntryCompiler if entry else CalleeCompiler,
        )
    return _compiled[key]


def with_defaults(function: FunctionType, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the types of all of a function's arguments, with its own default for each that is left out."""
    parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    filled = []
    for given, parameter in itertools.zip_longest(arguments, parameters):
        if given is not None and not isinstance(given, numba.types.Omitted):
            filled.append(given)
        elif parameter and parameter.default is not parameter.empty:
            filled.append(numba.types.Omitted(parameter.default))
    return tuple(filled)


def _with_compiled_helpers(function: FunctionType, callers: tuple[FunctionType, ...]) -> FunctionType:
    read = read_by(function)

    def prepared(value: Any, modules: tuple[ModuleType, ...] = ()) -> Any:
        if value is unsigned:
            return SUBSTITUTES[value]
        if is_helper(value):
            return jit(value, callers=callers)
        if is_own_module(value) and value not in modules:
            stand_in = ModuleType(value.__name__)
            for key in members_read(value, function):
                setattr(stand_in, key, prepared(read[f"{value.__name__}.{key}"], (*modules, value)))
            return stand_in
        return value

    scope = {name: prepared(read[name]) for name in globals_read(function)}
    code = without_super(function)
    cells = tuple(CellType(prepared(read[name])) for name in code.co_freevars)
    module = function.__module__ if function.__module__ in sys.modules else None
    copy = FunctionType(code, {**scope, "__name__": module}, None, function.__defaults__, cells)
    copy.__qualname__, copy.__kwdefaults__ = function.__qualname__, function.__kwdefaults__
    return copy
