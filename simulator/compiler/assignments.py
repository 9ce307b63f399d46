"""Check assignments to attributes, and find the type that each attribute needs."""

import inspect
from types import CodeType
from typing import Any

import numpy as np
from numba import types
from numba.core import ir

from ..code.origins import is_ours, is_users
from .allowed import kind, objection, width
from .flow import after, callee, is_numpys, is_plain_call, refusal, sources
from .held import WIDTHS, Replaceable, Scalar
from .inheritance import method_of, without_super
from .parts import PartType, variants_of
from .substitutes import present
from .values import TEXT

# Code that gives the round an array of its own. In Python, a caller that then wrote to one would change both.
_LENDERS: set[CodeType] = set()


class TooNarrow(Exception):
    """Code assigns a float to an attribute that started as an int, or the like."""

    def __init__(self, cls: type, attribute: str, needed: Any) -> None:
        self.cls, self.attribute, self.needed = cls, attribute, needed


def widened(held: Any, value: Any) -> Any:
    """Return the type of an attribute that holds values of both types, or None if there is none."""
    kinds, optional = set(), False
    for each in (held, value):
        optional |= isinstance(each, types.Optional | types.NoneType) or getattr(each, "optional", False)
        each = (
            each.kind if isinstance(each, Scalar) else each.type if isinstance(each, types.Optional) else each
        )
        if each not in (None, types.none):
            kinds.add(TEXT if isinstance(each, types.StringLiteral) else types.unliteral(each))
    if kinds != {TEXT} and not kinds <= WIDTHS.keys():
        return None
    widest = max(kinds, key=lambda each: WIDTHS.get(each, 0), default=None)
    late = any(getattr(each, "late", False) for each in (held, value))
    return Scalar(widest, optional, late) if optional or late or widest == TEXT else widest


def is_copied(owner: Any, name: str) -> bool:
    """Return whether an array is one of the round's, into which any that an agent assigns is copied."""
    return owner.scratch and not owner.cls.borrows and name in owner.cls.by_seat and name != "bidders"


def is_unchanged(func_ir: Any, typemap: Any, statement: Any) -> bool:
    """Return whether an assignment gives an attribute the array that it has, as `self.weights *= 2` does."""

    def through(value: Any) -> Any:
        if getattr(value, "op", None) == "call" and callee(typemap, value) is present:
            return value.args[0]
        return value.lhs if getattr(value, "op", None) == "inplace_binop" else None

    return isinstance(typemap[statement.value.name], types.Array) and all(
        getattr(each, "op", None) == "getattr"
        and (each.value.name, each.attr) == (statement.target.name, statement.attr)
        and each.loc.line == statement.loc.line
        for each in sources(func_ir, statement.value, through)
    )


def check_assignment(state: Any, statement: Any) -> None:
    """Raise `TooNarrow` or `CannotCompile` unless an attribute can take a value as it does in Python."""
    owner, value, name = (
        state.typemap[statement.target.name],
        state.typemap[statement.value.name],
        statement.attr,
    )
    users = is_users(state.func_id.func.__module__)
    if not isinstance(owner, PartType):
        raise refusal(state, statement, objection(f"sets .{name}", owner))
    label = f"{owner.cls.__name__}.{name}"
    if owner.cls.__setattr__ is not object.__setattr__ and not is_ours(owner.cls.__setattr__.__module__):
        raise refusal(state, statement, f"sets {label} through the class's own __setattr__; use a property")
    if isinstance(inspect.getattr_static(owner.cls, name, None), property):
        if not method_of(owner.cls, f"{name}="):
            raise refusal(state, statement, f"sets {label}, a property with no setter")
        return
    if name not in owner.fields:
        raise refusal(state, statement, f"sets {label}, which is a method")
    held = owner.fields[name].type
    if is_unchanged(state.func_ir, state.typemap, statement) or (
        owner.scratch and not users and kind(held) not in "bif"
    ):
        return
    if isinstance(held, Replaceable) or is_copied(owner, name):
        if reason := (_check_replacement if isinstance(held, Replaceable) else _check_copy)(
            state, statement, held
        ):
            raise refusal(state, statement, f"{reason}; write into {label}, as in {name}[:] = …")
        return
    if not users and isinstance(value, types.Integer):
        value = types.int64
    if not users and isinstance(value, types.Optional) and held in WIDTHS:
        value = value.type
    needed = widened(held, value) if held in WIDTHS or isinstance(held, Scalar) else None
    if needed is None or (owner.scratch and isinstance(needed, Scalar)):
        raise refusal(
            state,
            statement,
            f"replaces {label} with another kind of value; make it in start, and change it in place",
        )
    if needed != held:
        raise TooNarrow(owner.cls, name, needed)
    if users and kind(value) == "b" and width(getattr(held, "kind", held)) > 0 and not owner.scratch:
        if is_numpys(state.func_ir, state.typemap, statement.value):
            raise refusal(
                state,
                statement,
                f"keeps a NumPy bool in {label}, which holds numbers; write int(…) around it",
            )


def is_new(state: Any, variable: Any) -> bool:
    """Return whether an array is sure to have been made in this function."""

    def through(value: Any) -> Any:
        return value.lhs if getattr(value, "op", None) == "inplace_binop" else None

    def is_made(value: Any) -> bool:
        if getattr(value, "op", None) != "call":
            return getattr(value, "op", None) in ("binop", "unary")
        if callee(state.typemap, value) is present:
            return is_new(state, value.args[0])
        known = isinstance(state.typemap[value.func.name], types.Function | types.BoundFunction)
        return (
            known
            and bool(value.args or callee(state.typemap, value) in ("copy", "cumsum"))
            and callee(state.typemap, value) is not np.asarray
        )

    return all(map(is_made, sources(state.func_ir, variable, through)))


def _check_replacement(state: Any, statement: Any, held: Replaceable) -> str | None:
    value = state.typemap[statement.value.name]
    if type(value) is not types.Array or not state.typingctx.can_convert(value, held.seen):
        return f"replaces an array of {held.seen.dtype} with a value of another type"
    return (
        None
        if is_new(state, statement.value)
        else "keeps an array that something else may hold; add .copy(), or"
    )


def _check_copy(state: Any, statement: Any, held: Any) -> str | None:
    """Python copies the array once the method returns, so nothing may tell that it was copied at once."""
    func_ir, typemap, value = state.func_ir, state.typemap, state.typemap[statement.value.name]
    if kind(value) not in "BIFl" or getattr(value, "ndim", 1) != 1 or isinstance(value, types.BaseTuple):
        return "assigns what is not one number for each seat"
    later = list(after(func_ir, statement))
    alone = kind(value) == "F" and is_new(state, statement.value)
    if not alone:
        _LENDERS.add(state.func_id.func.__code__)
    if not (alone and statement.value.is_temp) and any(_may_write(state, each) for each in later):
        return "goes on changing arrays after it assigns one"
    for each in later:
        read: Any = each.value if isinstance(each, ir.Assign) else None
        if getattr(read, "op", None) == "getattr" and read.attr == statement.attr and kind(value) != "F":
            return "reads back an array that is not of floats"
    for block in func_ir.blocks.values():
        for each in block.find_insts(ir.Assign):
            if not each.target.is_temp and isinstance(typemap[each.target.name], types.Array):
                views = sources(
                    func_ir, each.target, lambda read: "getitem" in getattr(read, "op", "") and read.value
                )
                if any(
                    getattr(view, "op", None) == "getattr" and view.attr == statement.attr for view in views
                ):
                    return f"keeps the old array as {each.target.unversioned_name}"
    return None


def _may_write(state: Any, statement: Any) -> bool:
    if isinstance(statement, ir.SetItem | ir.StaticSetItem):
        return not all(
            getattr(each, "op", None) == "getattr"
            and not _is_assigned(state, each.attr)
            and _is_rounds(state, each)
            for each in sources(state.func_ir, statement.target)
        )
    value: Any = statement.value if isinstance(statement, ir.Assign) else None
    if getattr(value, "op", None) == "inplace_binop":
        return isinstance(state.typemap[value.lhs.name], types.Array | types.List)
    if getattr(value, "op", None) != "call":
        return False
    called = state.typemap[value.func.name]
    if is_plain_call(called):
        return any(is_users(function.__module__) for function in _functions(called))
    return callee(state.typemap, value) in ("sort", "fill", "append")


def _is_rounds(state: Any, read: Any) -> bool:
    """Return whether a read is of an array of the round's that the function never assigns to another."""
    owner = state.typemap[read.value.name]
    lent = (
        source
        for block in state.func_ir.blocks.values()
        for each in block.find_insts(ir.SetAttr)
        for source in sources(
            state.func_ir, each.value, lambda value: "getitem" in getattr(value, "op", "") and value.value
        )
        if isinstance(state.typemap[each.value.name], types.Array)
    )
    return (
        isinstance(owner, PartType)
        and is_copied(owner, read.attr)
        and not any(getattr(each, "op", None) == "getattr" and each.attr == read.attr for each in lent)
    )


def _is_assigned(state: Any, name: str) -> bool:
    return any(
        each.attr == name for block in state.func_ir.blocks.values() for each in block.find_insts(ir.SetAttr)
    )


def _functions(called: Any) -> list[Any]:
    if isinstance(called, types.Dispatcher):
        return [called.dispatcher.py_func]
    return [method_of(variant.cls, called.method) for variant in variants_of(called.owner)]


def check_callee(state: Any, call: Any, called: Any) -> str | None:
    """Check a call of a method or a helper."""
    for function in _functions(called):
        if "<locals>" in function.__qualname__ and function.__qualname__.startswith(
            f"{state.func_id.func_qualname}.<locals>"
        ):
            return f"passes around its inner function {function.__name__}; define it outside"
        if without_super(function) in _LENDERS:
            return f"calls {function.__qualname__}, which assigns the round an array; write [:] = … there"
    return None
