"""Hold users' code to the list of what compiles as Python runs it, once Numba knows its types."""

import itertools
import operator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core import ir, ir_utils
from numba.core.compiler_machinery import AnalysisPass, register_pass
from numba.core.utils import OPERATORS_TO_BUILTINS
from numba.extending import is_jitted

from ..code.origins import is_users
from ..code.reflection import globals_read, instructions
from ..model.markers import CannotCompile
from . import allowed, substitutes
from .allowed import kind, objection, width
from .assignments import check_assignment, check_callee
from .flow import callee, is_numpys, is_plain_call, refusal
from .values import ConstantListType
from .variables import READERS
from .writes import note_writes

_PLUMBING = {"phi", "cast", "iternext", "pair_first", "pair_second", "build_tuple", "null", "undef"}
_STATEMENTS = (ir.Jump, ir.Return, ir.Del, ir.PopBlock, ir.Branch, ir.StaticRaise, ir.DynamicRaise)


def refuse_outright(function: FunctionType) -> None:
    """Refuse what needs no types to be seen."""
    _refuse_unseeded_draws(function, [function])
    if is_users(function.__module__):
        for step in instructions(function.__code__):
            if step.opname in ("PUSH_EXC_INFO", "DELETE_FAST", "YIELD_VALUE"):
                what, remedy = {
                    "PUSH_EXC_INFO": ("try or with", "test for the case with if"),
                    "DELETE_FAST": ("del", "leave it out"),
                    "YIELD_VALUE": ("a generator", "write a loop, or a list in square brackets"),
                }[step.opname]
                line = _line(function, step)
                raise CannotCompile(f"{function.__qualname__} uses {what}; {remedy} (line {line})")


def _line(function: FunctionType, step: Any) -> int:
    if step.positions.lineno:
        return int(step.positions.lineno)
    starts = (line for start, _, line in function.__code__.co_lines() if line and start >= step.offset)
    return next(starts, function.__code__.co_firstlineno)


def _refuse_unseeded_draws(function: FunctionType, callers: list[FunctionType]) -> None:
    """Numba would draw from a generator of its own, which no seed reaches."""
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    scope = globals_read(function) | dict(zip(function.__code__.co_freevars, cells, strict=True))
    steps = list(instructions(function.__code__))
    for step, following in itertools.pairwise(steps):
        value: Any = scope.get(step.argval) if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else None
        if isinstance(value, ModuleType) and isinstance(following.argval, str):
            value = vars(value).get(
                following.argval, np.random if value is np and following.argval == "random" else value
            )
        if is_jitted(value) and value.py_func not in callers:
            _refuse_unseeded_draws(value.py_func, [*callers, value.py_func])
        owner = getattr(value, "__self__", value)
        module = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
        if module == "random" or module.startswith("numpy.random"):
            raise CannotCompile(
                f"{function.__qualname__} draws from {'random' if module == 'random' else 'numpy.random'}, "
                f"which compiled code cannot share; use self.random (line {_line(function, step)})"
            )


@register_pass(mutates_CFG=False, analysis_only=True)
class CheckTypes(AnalysisPass):
    """Looks at a function once its types are known."""

    _name = "gavelsim_check_types"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        statements = [each for block in state.func_ir.blocks.values() for each in block.body]
        for statement in statements:
            if isinstance(statement, ir.SetAttr):
                check_assignment(state, statement)
        for statement in statements if is_users(state.func_id.func.__module__) else ():
            if reason := _check(state, statement):
                raise refusal(state, statement, reason)
        note_writes(state)
        return False


def _check(state: Any, statement: Any) -> str | None:
    typemap = state.typemap
    if isinstance(statement, ir.SetItem | ir.StaticSetItem):
        index = statement.index if isinstance(statement, ir.SetItem) else statement.index_var
        return allowed.check_entry(
            *(typemap[each.name] for each in (statement.target, index, statement.value))
        )
    if not isinstance(statement, ir.Assign):
        known = isinstance(statement, (*_STATEMENTS, ir.SetAttr))
        return None if known else "prints or deletes, which only Python does; list an attribute in `logged`"
    value, result = statement.value, typemap[statement.target.name]
    if isinstance(value, ir.Arg) and isinstance(omitted := state.args[value.index], types.Omitted):
        plain = omitted.value is None or type(omitted.value) in (bool, int, float, str, tuple)
        return None if plain else f"has a default for {value.name} that can change; make it an attribute"
    if isinstance(value, ir.Var) or getattr(value, "op", None) in ("phi", "cast"):
        incoming = (
            [value] if isinstance(value, ir.Var) else value._kws.get("incoming_values") or [value.value]
        )
        merges = (_check_merge(state, each, result) for each in incoming if isinstance(each, ir.Var))
        return next(filter(None, merges), None)
    return _check_expression(state, value, result) if isinstance(value, ir.Expr) else None


def _check_merge(state: Any, variable: Any, merged: Any) -> str | None:
    """A variable has one type, so a value may be converted on its way in."""
    held = state.typemap[variable.name]
    held, merged = (each.type if isinstance(each, types.Optional) else each for each in (held, merged))
    if types.unliteral(held) == types.unliteral(merged) or kind(held) == "0":
        return None
    if kind(held) == "b" and is_numpys(state.func_ir, state.typemap, variable):
        return "keeps a NumPy bool where it also keeps numbers; write int(…) around it"
    if isinstance(held, ConstantListType) or kind(held) not in "bifBIFls" or kind(merged) not in "ifBIFls":
        return objection("gives one variable two types", held, merged)
    return None


def _check_expression(state: Any, expression: Any, result: Any) -> str | None:
    def type_of(variable: Any) -> Any:
        return state.typemap[variable.name]

    match expression.op:
        case "binop" | "inplace_binop":
            left, right = type_of(expression.lhs), type_of(expression.rhs)
            operation = expression.fn if expression.op == "binop" else expression.immutable_fn
            if type(expression.static_rhs) is int:
                right = types.literal(expression.static_rhs)
            symbol = OPERATORS_TO_BUILTINS.get(operation, "@")
            if expression.op == "inplace_binop" and isinstance(left, types.Array):
                gives = 2 if operation is operator.truediv else width(right)
                if (
                    gives > width(left)
                    or getattr(right, "ndim", 0) > left.ndim
                    or operation is operator.matmul
                ):
                    return objection(f"uses {symbol}=", left, right)
            return allowed.check_binary(operation, symbol, left, right)
        case "unary":
            return allowed.check_unary(
                expression.fn, OPERATORS_TO_BUILTINS[expression.fn], type_of(expression.value)
            )
        case "getitem":
            return allowed.check_index(type_of(expression.value), type_of(expression.index))
        case "static_getitem":
            index = type_of(expression.index_var) if expression.index_var else types.int64
            return allowed.check_index(type_of(expression.value), index)
        case "getattr":
            return allowed.check_attribute(type_of(expression.value), expression.attr, result)
        case "getiter" | "exhaust_iter":
            over = type_of(expression.value)
            known = kind(over) in "BIFNltrP" or isinstance(over, types.IteratorType)
            return None if known else objection("loops", over)
        case "build_list":
            return None if kind(result) == "l" else objection("makes a list", result)
        case "call":
            return _check_call(state, expression, result)
    return None if expression.op in _PLUMBING else objection("makes a dict, a set or a function")


def _check_call(state: Any, call: Any, result: Any) -> str | None:
    called, function = state.typemap[call.func.name], callee(state.typemap, call)
    arguments = [state.typemap[each.name] for each in call.args]
    keywords = {name: state.typemap[each.name] for name, each in call.kws}
    if is_plain_call(called):
        given = [*arguments, *keywords.values()]
        if narrow := [each for each in given if isinstance(each, types.Number) and width(each) == 3]:
            return objection("makes a call", *narrow)
        return check_callee(state, call, called)
    if isinstance(called, types.ExceptionClass) or function in (
        substitutes.present,
        substitutes.has,
        *READERS,
    ):
        return None
    if call.vararg:
        return objection("calls a function with *")
    this = [called.this] if isinstance(called, types.BoundFunction) else []
    return allowed.check_call(function, [*this, *arguments], keywords, result)
