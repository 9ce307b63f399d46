"""Look inside agents: what they hold, and what their code reads."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .origins import is_library, is_users

SCALARS = frozenset({type(None), bool, int, float, str})


@functools.lru_cache(maxsize=1024)
def _slots(cls: type) -> list[str]:
    return [name for base in cls.__mro__ for name in vars(base).get("__slots__", ()) if name[:2] != "__"]


def state_of(part: Any) -> dict[str, Any]:
    """Return an object's attributes, less those that it declares `transient`."""
    held = dict(getattr(part, "__dict__", ()))
    for name in _slots(type(part)):  # type: ignore[arg-type]
        if hasattr(part, name):
            held[name] = getattr(part, name)
    for name in getattr(type(part), "transient", ()):
        held.pop(name, None)
    return held


def users_members(cls: type) -> dict[tuple[type, str], Any]:
    """Return what users wrote in a class and its bases. A property or static method gives its function."""
    return {
        (base, name): getattr(member, "fget", None) or getattr(member, "__func__", member)
        for base in cls.__mro__
        if is_users(base.__module__)
        for name, member in vars(base).items()
        if not name.startswith(("__", "_abc_"))
    }


def nested(code: CodeType) -> Iterator[CodeType]:
    """Yield some code, and all that is defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the steps of some code, and of all that is defined inside it."""
    for each in nested(code):
        yield from dis.get_instructions(each)


def meaning(code: CodeType) -> list[tuple[str, str]]:
    """Return some code's steps, less the details that depend on its file or its process."""

    def operand(step: dis.Instruction) -> str:
        if step.opcode in dis.hasjrel or isinstance(step.argval, CodeType):
            return ""
        return repr(sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval)

    steps = (step for step in instructions(code) if step.opname not in ("PUSH_NULL", "EXTENDED_ARG"))
    return [(step.opname.replace("METHOD", "ATTR"), operand(step)) for step in steps]


@functools.cache
def _names(code: CodeType, *operations: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(step.argval for step in instructions(code) if step.opname in operations))


def attributes_used(function: FunctionType) -> tuple[str, ...]:
    """Return the attribute names that a function reads or writes."""
    return _names(function.__code__, "LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "STORE_ATTR")


def attributes_written(function: FunctionType) -> tuple[str, ...]:
    """Return the attribute names that a function assigns."""
    return _names(function.__code__, "STORE_ATTR")


def globals_read(function: FunctionType) -> dict[str, Any]:
    """Return the globals that a function reads, by name."""
    known = function.__globals__
    return {
        name: known[name] for name in _names(function.__code__, "LOAD_GLOBAL", "LOAD_NAME") if name in known
    }


def globals_written(function: FunctionType) -> tuple[str, ...]:
    """Return the names of the globals that a function assigns."""
    return _names(function.__code__, "STORE_GLOBAL")


def members_read(module: ModuleType, function: FunctionType) -> dict[str, Any]:
    """Return the members of a module that a function may read, by name."""
    return {name: vars(module)[name] for name in attributes_used(function) if name in vars(module)}


def is_helper(value: object) -> bool:
    """Return whether a value is a plain function, of gavelsim's or the user's."""
    return isinstance(value, FunctionType) and not is_library(value.__module__)


def is_own_module(value: object) -> bool:
    """Return whether a value is a module, of gavelsim's or the user's."""
    return isinstance(value, ModuleType) and not is_library(value.__name__)


def outside_values(function: FunctionType) -> list[Any]:
    """Return the globals, closure cells and members of users' modules that a function reads."""
    values = [*globals_read(function).values(), *(cell.cell_contents for cell in function.__closure__ or ())]
    for value in values:
        if is_own_module(value):
            members = members_read(value, function).values()
            values.extend(each for each in members if not any(each is seen for seen in values))
    return values


def attributes_reached(cls: type, method: str) -> set[str]:
    """Return the attribute names that a method may use, through helpers and its object's other methods."""
    names = [method]
    for name in names:
        for member in (vars(base).get(name) for base in cls.__mro__):
            if is_helper(function := getattr(member, "fget", member)):
                used = {each for helper in with_helpers(function) for each in attributes_used(helper)}  # type: ignore[arg-type]
                names += used.difference(names)
    return set(names)


def with_helpers(function: FunctionType) -> list[FunctionType]:
    """Return a function and every plain function that it can call."""
    found = [function]
    for caller in found:
        found.extend(each for each in outside_values(caller) if is_helper(each) and each not in found)
    return found
