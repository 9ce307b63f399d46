"""Refuse code that Numba would compile into something other than what Python does."""

import itertools
import operator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core import ir
from numba.core.compiler_machinery import AnalysisPass, register_pass

from ..code.origins import is_users
from ..code.reflection import globals_read, instructions
from ..model.markers import CannotCompile
from .parts import PartType

_WIDTH = {types.Boolean: 0, types.Integer: 1, types.Float: 2}


class TooNarrow(Exception):
    """Code assigns a float to an attribute that started as an int, or the like."""

    def __init__(self, cls: type, attribute: str, needed: Any) -> None:
        self.cls, self.attribute, self.needed = cls, attribute, needed


def refuse_unseeded_draws(function: FunctionType) -> None:
    """Numba would draw from a generator of its own, which no seed reaches."""
    scope = globals_read(function)
    reached = list(scope.values())
    for first, second in itertools.pairwise(instructions(function.__code__)):
        if first.opname == "LOAD_GLOBAL" and scope.get(first.argval) is np and second.argval == "random":
            reached.append(np.random)
    for value in reached:
        owner = getattr(value, "__self__", value)
        module = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
        if module == "random" or module.startswith("numpy.random"):
            raise CannotCompile(
                f"{function.__qualname__} draws from {module}, which the seed does not set; use self.random"
            )


@register_pass(mutates_CFG=False, analysis_only=True)
class CheckTypes(AnalysisPass):
    """Looks at a function once its types are known."""

    _name = "gavelsim_check_types"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.SetAttr):
                _check_width(
                    state.typemap[statement.target.name], statement.attr, state.typemap[statement.value.name]
                )
            for expression in block.find_exprs() if is_users(state.func_id.func.__module__) else ():
                if difference := _difference(expression, state.typemap):
                    raise CannotCompile(
                        f"{state.func_id.func_qualname} {difference} (line {expression.loc.line})"
                    )
        return False


def _check_width(owner: Any, name: str, value: Any) -> None:
    """Numba would silently cut a float down to fit an int attribute."""
    if (
        isinstance(owner, PartType)
        and name in owner.fields
        and _width(value) > _width(owner.fields[name].type) >= 0
    ):
        raise TooNarrow(owner.cls, name, types.float64 if isinstance(value, types.Float) else types.int64)


def _width(numba_type: Any) -> int:
    return next((width for kind, width in _WIDTH.items() if isinstance(numba_type, kind)), -1)


def _difference(expression: Any, typemap: Any) -> str | None:
    if expression.op == "call":
        rounds = getattr(typemap[expression.func.name], "typing_key", None) is round
        if rounds and len(expression.args) + len(expression.kws) > 1:
            return (
                "calls round(x, digits), which breaks ties otherwise when compiled; use round(x * 100) / 100"
            )
    elif expression.op in ("binop", "inplace_binop"):
        left, right = typemap[expression.lhs.name], typemap[expression.rhs.name]
        kinds = _width(left), _width(right)
        if expression.fn in (operator.pow, operator.ipow) and kinds == (1, 1):
            if getattr(right, "literal_value", -1) < 0:
                return "raises an int to a power that may be negative, which compiles to 0; make it a float"
        elif expression.fn in (operator.add, operator.iadd) and kinds == (0, 0):
            return "adds two bools, which NumPy takes as `or`; write int(a) + int(b)"
        elif (
            expression.fn in (operator.is_, operator.is_not) and isinstance(left, PartType) and left == right
        ):
            return "compares two objects with `is`"
    return None
