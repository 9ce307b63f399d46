"""Read from a function's bytecode how it uses attributes, which decides how a record holds them."""

import functools
import itertools
from types import CodeType, FunctionType
from typing import Any

from ..code.reflection import instructions, nested, outside_values

_GROWING = {"append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault"}


@functools.cache
def _pairs(code: CodeType) -> list[tuple[Any, Any]]:
    return list(itertools.pairwise(step for step in instructions(code) if step.opname != "EXTENDED_ARG"))


def assigned_to_self(method: FunctionType) -> set[str]:
    """Return each name in a method's statements `self.name = …`."""
    code = method.__code__
    return {
        second.argval
        for first, second in _pairs(code)
        if second.opname == "STORE_ATTR"
        and ("LOAD_FAST" in first.opname or first.opname == "LOAD_DEREF")
        # Some versions of Python load two variables in one step.
        and (first.argval[-1] if isinstance(first.argval, tuple) else first.argval) in code.co_varnames[:1]
    }


def grown(function: FunctionType) -> set[str]:
    """Return the attributes on which a function calls `append` or the like."""
    return {
        first.argval
        for first, second in _pairs(function.__code__)
        if first.opname == "LOAD_ATTR"
        and second.opname in ("LOAD_ATTR", "LOAD_METHOD")
        and second.argval in _GROWING
    }


def strings(function: FunctionType) -> list[str]:
    """Return the strings that a function spells out, or reads from outside."""
    values = [constant for code in nested(function.__code__) for constant in code.co_consts]
    values += [*outside_values(function), function.__defaults__, *(function.__kwdefaults__ or {}).values()]
    for value in values:
        values.extend(value if type(value) is tuple else ())
    return [value for value in values if isinstance(value, str)]
