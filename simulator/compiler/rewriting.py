"""Changes to a function before Numba works out its types."""

import operator
from types import ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.core import ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass

from . import substitutes
from .flow import refusal, refuse_unassigned
from .held import Scalar
from .parts import PartType
from .values import TextConstant
from .variables import Variable


def _field_read(state: Any, read: Any) -> Any:
    """Return the type of the attribute that an expression reads from an argument, if it does."""
    if getattr(read, "op", None) != "getattr" or len(state.func_ir._definitions[read.value.name]) != 1:
        return None
    owner = dict(zip(state.func_ir.arg_names, state.args, strict=True)).get(read.value.name)
    field = owner.fields.get(read.attr) if isinstance(owner, PartType) else None
    return field and field.type


def _assignments(state: Any) -> list[tuple[Any, Any]]:
    return [(block, each) for block in state.func_ir.blocks.values() for each in block.find_insts(ir.Assign)]


def _known(state: Any, value: Any) -> Any:
    """Return the constant, global or member of a module that a variable or expression is, or None."""
    if isinstance(value, ir.Var):
        value = ir_utils.guard(ir_utils.get_definition, state.func_ir, value)
    if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
        return value.value
    module = _known(state, value.value) if getattr(value, "op", None) == "getattr" else None
    return getattr(module, value.attr, None) if isinstance(module, ModuleType) else None


class _Inserter:
    """Adds steps before a statement."""

    def __init__(self, block: Any, statement: Any) -> None:
        self._block, self._statement, self.loc = block, statement, statement.loc

    def variable(self, value: Any) -> Any:
        variable = self._block.scope.redefine("$added", self.loc)
        place = next(at for at, each in enumerate(self._block.body) if each is self._statement)
        self._block.body.insert(place, ir.Assign(value, variable, self.loc))
        return variable

    def call(self, function: Any, *arguments: Any, keywords: Any = ()) -> Any:
        callee = self.variable(ir.Global(function.__name__, function, self.loc))
        return ir.Expr.call(callee, list(arguments), keywords, self.loc)


class _Pass(FunctionPass):
    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        self.rewrite(state)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True

    def rewrite(self, state: Any) -> None:
        raise NotImplementedError


@register_pass(mutates_CFG=False, analysis_only=False)
class FoldConstants(_Pass):
    """Puts in what attributes' types settle, so that Numba drops the branches not taken."""

    _name = "gavelsim_fold_constants"

    def rewrite(self, state: Any) -> None:
        for _, assignment in _assignments(state):
            held = _field_read(state, assignment.value)
            if isinstance(held, types.NoneType | types.IntegerLiteral):
                assignment.value = ir.Const(getattr(held, "literal_value", None), assignment.loc)
            elif _asks_if_a_part_is_none(state, assignment.value):
                assignment.value = ir.Const(assignment.value.fn is operator.is_not, assignment.loc)


def _asks_if_a_part_is_none(state: Any, test: Any) -> bool:
    if getattr(test, "op", None) != "binop" or test.fn not in (operator.is_, operator.is_not):
        return False
    left, right = (
        ir_utils.guard(ir_utils.get_definition, state.func_ir, each) for each in (test.lhs, test.rhs)
    )
    return (
        isinstance(_field_read(state, left), PartType) and isinstance(right, ir.Const) and right.value is None
    )


@register_pass(mutates_CFG=False, analysis_only=False)
class ReadVariables(_Pass):
    """Reads from memory the globals that can change, before Numba takes them for constants."""

    _name = "gavelsim_read_variables"

    def rewrite(self, state: Any) -> None:
        refuse_unassigned(state)
        for block, assignment in _assignments(state):
            if isinstance(assignment.value, ir.Var):
                continue
            known = _known(state, assignment.value)
            if isinstance(known, Variable):
                assignment.value = _Inserter(block, assignment).call(known.read)


@register_pass(mutates_CFG=False, analysis_only=False)
class Substitute(_Pass):
    """Gives users' code the strings and functions that behave as Python's do."""

    _name = "gavelsim_substitute"

    def rewrite(self, state: Any) -> None:
        assignments = _assignments(state)
        meets_none = any(
            isinstance(held := _field_read(state, each.value), Scalar) and held.optional
            for _, each in assignments
        )
        for block, each in assignments:
            if getattr(each.value, "op", None) == "call":
                each.value = _call(state, _Inserter(block, each), each.value, meets_none)
            elif meets_none and isinstance(each.value, ir.Expr):
                each.value = _without_none(_Inserter(block, each), each.value)
        if meets_none:
            _require_values(state)
        literal = {
            argument.name
            for block in state.func_ir.blocks.values()
            for statement in block.find_insts(ir.DynamicRaise)
            for argument in statement.exc_args
            if isinstance(argument, ir.Var)
        }
        literal |= {
            option.name
            for _, each in assignments
            if getattr(each.value, "op", None) == "call" and _known(state, each.value.func) is np.searchsorted
            for _, option in each.value.kws
        }
        for _, each in assignments:
            known = None if isinstance(each.value, ir.Var) else _known(state, each.value)
            if each.target.name in literal:
                continue
            if isinstance(known, str):
                each.value = ir.Const(TextConstant(known), each.loc, use_literal_type=False)
            elif type(known) is tuple and known and all(isinstance(entry, str) for entry in known):
                each.value = ir.Const(tuple(map(TextConstant, known)), each.loc, use_literal_type=False)


def _without_none(add: _Inserter, expression: Any) -> Any:
    def present(variable: Any) -> Any:
        return add.variable(add.call(substitutes.present, variable))

    if expression.op in ("binop", "inplace_binop") and expression.fn not in (operator.is_, operator.is_not):
        if expression.fn in (operator.eq, operator.ne):
            compare = substitutes.equal if expression.fn is operator.eq else substitutes.unequal
            return add.call(compare, expression.lhs, expression.rhs)
        expression.lhs, expression.rhs = present(expression.lhs), present(expression.rhs)
    elif expression.op == "unary" and expression.fn is not operator.not_:
        expression.value = present(expression.value)
    return expression


def _require_values(state: Any) -> None:
    """Make None an error as an index, an entry or a bid, which Numba cannot type as perhaps None."""

    def present(add: _Inserter, variable: Any) -> Any:
        made = ir_utils.guard(ir_utils.get_definition, state.func_ir, variable)
        if getattr(made, "op", None) == "build_tuple":
            return add.variable(ir.Expr.build_tuple([present(add, each) for each in made.items], add.loc))
        return add.variable(add.call(substitutes.present, variable))

    for block in state.func_ir.blocks.values():
        for statement in list(block.body):
            add, step = _Inserter(block, statement), statement
            if isinstance(statement, ir.Assign):
                step = statement.value
            operation = getattr(step, "op", None)
            if isinstance(step, ir.SetItem) or operation == "getitem":
                step.index = present(add, step.index)
            is_bid = operation == "cast" and state.func_id.func_name == "bid"
            if isinstance(step, ir.SetItem | ir.StaticSetItem) or is_bid:
                step.value = present(add, step.value)


def _call(state: Any, add: _Inserter, call: Any, meets_none: bool) -> Any:
    function, arguments = _known(state, call.func), call.args
    if not callable(function) or call.vararg or call.varkwarg:
        return call
    if function is hasattr and len(arguments) == 2 and isinstance(name := _known(state, arguments[1]), str):
        return add.call(substitutes.has, arguments[0], add.variable(ir.Const(name, add.loc)))
    if function is np.argsort:
        kind = _known(state, dict(call.kws).get("kind"))
        if kind not in ("stable", "mergesort") or len(arguments) + len(call.kws) != 2:
            raise refusal(state, call, 'calls np.argsort, which orders ties as it likes; add kind="stable"')
        return add.call(
            np.argsort, *arguments, keywords=[("kind", add.variable(ir.Const("mergesort", add.loc)))]
        )
    if meets_none and function not in (bool, slice) and not hasattr(function, "py_func"):
        call.args = arguments = [add.variable(add.call(substitutes.present, each)) for each in arguments]
    if function in substitutes.OF_TWO and len(arguments) > 1 and not call.kws:
        best = arguments[0]
        for argument in arguments[1:]:
            best = add.variable(add.call(substitutes.OF_TWO[function], best, argument))
        return best
    if function in substitutes.IN_PLACE_OF:
        return add.call(substitutes.IN_PLACE_OF[function], *arguments, keywords=call.kws)
    return call
