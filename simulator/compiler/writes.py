"""Find the calls in which users' code may write to an array that it is given."""

from typing import Any

from numba import types
from numba.core import ir

from ..code.origins import is_users
from .assignments import is_new
from .flow import callee, is_plain_call, sources

_MARK = "writes_to_an_argument"


def note_writes(state: Any) -> None:
    """Record with a typed function whether it, or a function that it calls, may do so."""
    users, found = is_users(state.func_id.func.__module__), False
    for statement in (each for block in state.func_ir.blocks.values() for each in block.body):
        step = statement.value if isinstance(statement, ir.Assign) else statement
        found |= users and any(_may_be_given(state, each) for each in _written(state, step))
        found |= call_writes(state.typemap, state.calltypes, step)
    state.metadata[_MARK] = found


def call_writes(typemap: Any, calltypes: Any, call: Any) -> bool:
    """Return whether an expression is such a call."""
    if getattr(call, "op", None) != "call" or not is_plain_call(called := typemap[call.func.name]):
        return False
    arguments = calltypes[call].args
    if not any(isinstance(each, types.Array | types.BaseTuple) for each in arguments):
        return False
    is_helper = isinstance(called, types.Dispatcher)
    results = called.dispatcher.overloads.values() if is_helper else called.compiled(arguments)
    # What users compiled themselves bears no mark.
    return any((each.metadata or {}).get(_MARK, True) for each in results)


def _written(state: Any, step: Any) -> list[Any]:
    if isinstance(step, ir.SetItem | ir.StaticSetItem):
        return [step.target]
    if getattr(step, "op", None) == "call" and callee(state.typemap, step) in ("sort", "fill"):
        return [getattr(method, "value", step.func) for method in sources(state.func_ir, step.func)]
    is_in_place = getattr(step, "op", None) == "inplace_binop"
    return [step.lhs] if is_in_place and isinstance(state.typemap[step.lhs.name], types.Array) else []


def _may_be_given(state: Any, array: Any) -> bool:
    def whole(value: Any) -> Any:
        return value.value if getattr(value, "op", None) in ("getitem", "static_getitem") else None

    def is_attribute(value: Any) -> bool:
        return getattr(value, "op", None) == "getattr" and hasattr(state.typemap[value.value.name], "fields")

    return not (
        isinstance(state.typemap[array.name], types.List)
        or is_new(state, array)
        or all(map(is_attribute, sources(state.func_ir, array, whole)))
    )
