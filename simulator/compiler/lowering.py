"""Emit users' code with the checks that Python makes, and Numba leaves out."""

import contextlib
import inspect
import math
import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from ..code.origins import is_users
from ..model.errors import AgentError
from ..model.round import Outcome
from .allowed import MATH, TO_INT, kind
from .assignments import is_copied, is_unchanged
from .flow import callee, is_numpys, sources
from .parts import WORD
from .seats import store_by_masks
from .substitutes import TOO_LARGE, check_index

_FLOAT = llvm.DoubleType()
_OVERFLOWING = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_TURNS_BETWEEN_SIGNALS = 2**16


def _copied(array: Any) -> Any:
    return array.copy()


def _copied_by_column(array: Any) -> Any:
    return array.T.copy().T


def _fill(target: Any, source: Any) -> None:
    for seat in range(len(target)):
        target[seat] = source[seat]


class _CheckedLower(Lower):
    """Raises wherever Python would, and wherever Python's answer is one that compiled code cannot hold."""

    def pre_lower(self) -> None:
        self._copies: dict[str, Any] = {}
        super().pre_lower()
        self._users = is_users(self.func_ir.func_id.func.__module__)
        self._headers = [self.blocks[label] for label in compute_cfg_from_blocks(self.blocks).loops()]
        self.func_ir._definitions = ir_utils.build_definitions(self.blocks)
        self._turns: Any = None

    def _raise_if(self, condition: Any, error: type, message: str) -> None:
        place = f"{self.func_ir.func_id.func_qualname}, line {self.loc.line}"
        with cgutils.if_unlikely(self.builder, condition):
            self.call_conv.return_user_exc(self.builder, error, (f"{message} ({place})",))

    def _as(self, variable: Any, held: Any) -> Any:
        return self.context.cast(self.builder, self.loadvar(variable.name), self.typeof(variable.name), held)

    def _intrinsic(self, name: str, *numbers: Any) -> Any:
        signature = llvm.FunctionType(_FLOAT, [_FLOAT] * len(numbers))
        return self.builder.call(self.builder.module.declare_intrinsic(name, [_FLOAT], signature), numbers)

    def _is_finite(self, number: Any) -> Any:
        return self.builder.fcmp_ordered("<", self._intrinsic("llvm.fabs", number), _FLOAT(math.inf))

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if self._users and any(block is header for header in self._headers):
            self._let_signals_in()

    def _let_signals_in(self) -> None:
        """Run Python's signal handlers once in a while, so that Ctrl-C can stop a loop."""
        builder = self.builder
        # It is set to zero as the function starts.
        self._turns = self._turns or cgutils.alloca_once(builder, WORD)
        turns = builder.add(builder.load(self._turns), WORD(1))
        builder.store(turns, self._turns)
        due = cgutils.is_null(builder, builder.and_(turns, WORD(_TURNS_BETWEEN_SIGNALS - 1)))
        with cgutils.if_unlikely(builder, due):
            python = self.context.get_python_api(builder)
            lock = python.gil_ensure()
            check = python._get_function(llvm.FunctionType(llvm.IntType(32), []), "PyErr_CheckSignals")
            raised = builder.call(check, [])
            python.gil_release(lock)
            with builder.if_then(cgutils.is_not_null(builder, raised)):
                self.call_conv.return_exc(builder)

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.SetAttr) and self._assigned(statement):
            return
        if self._users and isinstance(statement, ir.SetItem | ir.StaticSetItem):
            index = statement.index if isinstance(statement, ir.SetItem) else statement.index_var
            self._check_index(statement.target, index)
            if kind(self.typeof(statement.target.name)) + kind(self.typeof(statement.value.name)) == "If":
                self._check_fits(self.loadvar(statement.value.name))
            if (
                isinstance(self.typeof(statement.value.name), types.Array)
                and kind(self.typeof(index.name)) in "BI"
            ):
                with self._copy_of(statement.value):
                    return super().lower_inst(statement)
        if isinstance(statement, ir.SetItem) and self._picks_a_seat(statement):
            return self._store_in_seat(statement)
        super().lower_inst(statement)

    def _picks_a_seat(self, statement: Any) -> bool:
        """Return whether a statement sets one entry of the outcome's, other than in a loop over seats."""
        if (
            kind(self.typeof(statement.index.name)) != "i"
            or kind(self.typeof(statement.value.name)) not in "bif"
        ):
            return False
        if any(getattr(each, "op", None) == "pair_first" for each in sources(self.func_ir, statement.index)):
            return False
        return all(
            getattr(each, "op", None) == "getattr"
            and getattr(self.typeof(each.value.name), "cls", None) is Outcome
            for each in sources(self.func_ir, statement.target)
        )

    def _store_in_seat(self, statement: Any) -> None:
        builder, target, seat = self.builder, statement.target, self._as(statement.index, types.intp)
        array = self.context.make_array(self.typeof(target.name))(
            self.context, builder, self.loadvar(target.name)
        )
        (length,) = self._shape(target)
        seat = builder.select(cgutils.is_neg_int(builder, seat), builder.add(seat, length), seat)
        if self._users:
            self._raise_if(builder.icmp_unsigned(">=", seat, length), IndexError, "index is out of bounds")
        store_by_masks(builder, array.data, length, seat, self._as(statement.value, types.float64))

    @contextlib.contextmanager
    def _copy_of(self, variable: Any) -> Iterator[None]:
        """Have an array read as a copy: NumPy reads all of one before it writes to one that overlaps it."""
        held = self.typeof(variable.name)
        copier = _copied_by_column if held.layout == "F" else _copied
        made = held.copy(layout="F" if held.layout == "F" else "C", readonly=False)
        copy = self.context.compile_internal(self.builder, copier, made(held), [self.loadvar(variable.name)])
        self._copies[variable.name] = self.context.cast(self.builder, copy, made, held)
        yield
        del self._copies[variable.name]
        self.decref(made, copy)

    def loadvar(self, name: str) -> Any:
        return self._copies[name] if name in self._copies else super().loadvar(name)

    def _assigned(self, statement: Any) -> bool:
        """Emit an assignment to an attribute, if it is other than a store."""
        owner, name = self.typeof(statement.target.name), statement.attr
        if isinstance(inspect.getattr_static(owner.cls, name, None), property):
            typing = self.context.typing_context
            setter = typing.resolve_getattr(owner, f"{name}=")
            signature = setter.get_call_type(typing, (self.typeof(statement.value.name),), {})
            values = [self.loadvar(statement.target.name), self._as(statement.value, signature.args[0])]
            self.context.get_function(setter, signature)(self.builder, values)
            return True
        if is_unchanged(self.func_ir, self.fndesc.typemap, statement):
            return True
        if fills := self._users and is_copied(owner, name):
            self._fill(owner, name, statement)
        return fills

    def _fill(self, owner: Any, name: str, statement: Any) -> None:
        context, builder, source = self.context, self.builder, statement.value
        own, held = owner.fields[name].type, self.typeof(source.name)
        target = context.get_getattr(owner, name)(
            context, builder, owner, self.loadvar(statement.target.name), name
        )
        seats = context.get_function(len, types.intp(own))(builder, [target])
        given = context.get_function(len, types.intp(held))(builder, [self.loadvar(source.name)])
        message = f"{owner.cls.__name__.lower()}.{name} was replaced: it needs one number for each seat"
        self._raise_if(builder.icmp_signed("!=", seats, given), AgentError, message)
        with self._copy_of(source) if getattr(held, "layout", "C") != "C" else contextlib.nullcontext():
            context.compile_internal(
                builder, _fill, types.none(own, held), [target, self.loadvar(source.name)]
            )

    def _shape(self, variable: Any) -> list[Any]:
        array = self.context.make_array(self.typeof(variable.name))(
            self.context, self.builder, self.loadvar(variable.name)
        )
        return list(cgutils.unpack_tuple(self.builder, array.shape))

    def _check_index(self, container: Any, index: Any) -> None:
        """Numba checks an index only where it picks out one entry."""
        held, places, builder = self.typeof(container.name), index and self.typeof(index.name), self.builder
        if not isinstance(held, types.Array) or not index:
            return
        shape, value = self._shape(container), self.loadvar(index.name)
        if isinstance(places, types.Array):
            signature = self.context.typing_context.resolve_value_type(check_index).get_call_type(
                self.context.typing_context, (places, types.intp), {}
            )
            function = self.context.typing_context.resolve_value_type(check_index)
            self.context.get_function(function, signature)(builder, [value, shape[0]])
        elif held.ndim > 1:
            many = isinstance(places, types.BaseTuple)
            pairs = (
                zip(places, cgutils.unpack_tuple(builder, value), strict=True) if many else [(places, value)]
            )
            for (place, number), length in zip(pairs, shape, strict=False):
                if isinstance(place, types.Integer):
                    number = self.context.cast(builder, number, place, types.intp)
                    number = builder.select(
                        cgutils.is_neg_int(builder, number), builder.add(number, length), number
                    )
                    self._raise_if(
                        builder.icmp_unsigned(">=", number, length), IndexError, "index is out of bounds"
                    )

    def _check_fits(self, number: Any) -> None:
        builder = self.builder
        self._raise_if(
            builder.fcmp_unordered("uno", number, number), ValueError, "cannot convert float NaN to integer"
        )
        self._raise_if(
            builder.not_(self._is_finite(number)), OverflowError, "cannot convert float infinity to integer"
        )
        for symbol, limit in ((">=", 2.0**63), ("<", -(2.0**63))):
            self._raise_if(builder.fcmp_ordered(symbol, number, _FLOAT(limit)), OverflowError, TOO_LARGE)

    def _check_negation(self, variable: Any) -> None:
        if kind(self.typeof(variable.name)) == "i":
            least = self.builder.icmp_signed("==", self._as(variable, types.int64), WORD(-(2**63)))
            self._raise_if(least, OverflowError, TOO_LARGE)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        if not self._users:
            return super().lower_expr(result, expression)
        match expression.op:
            case "binop" | "inplace_binop":
                return self._binary(result, expression)
            case "call" if expression.args:
                return self._call(result, expression)
            case "unary" if expression.fn is operator.neg:
                self._check_negation(expression.value)
            case "getitem" | "static_getitem":
                self._check_index(expression.value, expression._kws.get("index_var", expression.index))
        return super().lower_expr(result, expression)

    def _call(self, result: Any, call: Any) -> Any:
        function, argument, builder = callee(self.fndesc.typemap, call), call.args[0], self.builder
        if function in TO_INT and kind(self.typeof(argument.name)) == "i":
            return self._as(argument, result)
        if function in TO_INT and kind(self.typeof(argument.name)) == "f":
            self._check_fits(self.loadvar(argument.name))
        elif function is abs:
            self._check_negation(argument)
        value = super().lower_expr(result, call)
        if function in MATH:
            number, answer = (
                self._as(argument, types.float64),
                self.context.cast(builder, value, result, types.float64),
            )
            with cgutils.if_unlikely(builder, builder.not_(self._is_finite(answer))):
                made = builder.and_(
                    builder.fcmp_unordered("uno", answer, answer), builder.fcmp_ordered("ord", number, number)
                )
                self._raise_if(made, ValueError, "math domain error")
                grows = function in (math.exp, math.expm1, math.sinh, math.cosh)
                error = (OverflowError, "math range error") if grows else (ValueError, "math domain error")
                self._raise_if(self._is_finite(number), *error)
        return value

    def _binary(self, result: Any, expression: Any) -> Any:
        operands, builder = (expression.lhs, expression.rhs), self.builder
        operation = expression.fn if expression.op == "binop" else expression.immutable_fn
        kinds = "".join(kind(self.typeof(each.name)) for each in operands)
        if expression.op == "inplace_binop" and set(kinds) <= set("BIF"):
            for own, other in zip(*(self._shape(each)[::-1] for each in operands), strict=False):
                differs = builder.and_(
                    *(builder.icmp_signed("!=", other, length) for length in (own, WORD(1)))
                )
                self._raise_if(differs, ValueError, "operands could not be broadcast together")
            if expression.lhs.name != expression.rhs.name:
                with self._copy_of(expression.rhs):
                    return super().lower_expr(result, expression)
        if set(kinds) <= set("bif") and operation not in (operator.is_, operator.is_not):
            whole = "f" not in kinds
            held = types.int64 if whole and operation is not operator.truediv else types.float64
            numbers = [self._as(each, held) for each in operands]
            if operation in _COMPARISONS and set(kinds) == set("if"):
                self._check_exact(operands[kinds.index("i")], *numbers)
            value = (self._of_ints if held == types.int64 else self._of_floats)(
                operation, expression, *numbers
            )
            if value is not None:
                return self.context.cast(builder, value, held, result)
        return super().lower_expr(result, expression)

    def _check_exact(self, whole: Any, left: Any, right: Any) -> None:
        """Python compares an int with a float exactly, where Numba rounds it first."""
        builder, number = self.builder, self._as(whole, types.int64)
        rounded = builder.icmp_signed(
            "!=",
            builder.fptosi(
                self._intrinsic("llvm.minnum", builder.sitofp(number, _FLOAT), _FLOAT(2.0**63 - 1024)), WORD
            ),
            number,
        )
        message = "an int is too large to compare with a float in compiled code: make it a float"
        self._raise_if(builder.and_(builder.fcmp_ordered("==", left, right), rounded), OverflowError, message)

    def _checked(self, operation: Any, left: Any, right: Any) -> Any:
        pair = getattr(self.builder, f"{_OVERFLOWING[operation]}_with_overflow")(left, right)
        self._raise_if(self.builder.extract_value(pair, 1), OverflowError, TOO_LARGE)
        return self.builder.extract_value(pair, 0)

    def _of_ints(self, operation: Any, expression: Any, left: Any, right: Any) -> Any:
        builder = self.builder
        if operation in _OVERFLOWING:
            return self._checked(operation, left, right)
        if operation is operator.pow:
            power, known = WORD(1), expression.static_rhs
            for _ in range(known if type(known) is int else self.typeof(expression.rhs.name).literal_value):
                power = self._checked(operator.mul, power, left)
            return power
        if operation in (operator.lshift, operator.rshift):
            self._raise_if(cgutils.is_neg_int(builder, right), ValueError, "negative shift count")
            places = builder.select(builder.icmp_signed("<", right, WORD(63)), right, WORD(63))
            if operation is operator.rshift:
                return builder.ashr(left, places)
            shifted = builder.shl(left, places)
            lost = builder.icmp_signed("!=", builder.ashr(shifted, places), left)
            beyond = builder.and_(builder.icmp_signed(">", right, places), cgutils.is_not_null(builder, left))
            self._raise_if(builder.or_(lost, beyond), OverflowError, TOO_LARGE)
            return shifted
        if operation is operator.floordiv:
            with cgutils.if_unlikely(builder, builder.icmp_signed("==", right, WORD(-1))):
                self._check_negation(expression.lhs)
        return None

    def _of_floats(self, operation: Any, expression: Any, left: Any, right: Any) -> Any:
        builder = self.builder
        if operation not in (operator.truediv, operator.pow):
            return None
        raises = not any(
            is_numpys(self.func_ir, self.fndesc.typemap, each) for each in (expression.lhs, expression.rhs)
        )
        if operation is operator.truediv:
            if raises:
                self._raise_if(
                    builder.fcmp_ordered("==", right, _FLOAT(0)), ZeroDivisionError, "division by zero"
                )
            return builder.fdiv(left, right)
        power = self._intrinsic("llvm.pow", left, right)
        if raises:
            made = builder.and_(
                builder.not_(self._is_finite(power)),
                builder.and_(self._is_finite(left), self._is_finite(right)),
            )
            with cgutils.if_unlikely(builder, made):
                self._raise_if(
                    builder.fcmp_ordered("==", left, _FLOAT(0)),
                    ZeroDivisionError,
                    "0.0 cannot be raised to a negative power",
                )
                self._raise_if(
                    builder.fcmp_unordered("uno", power, power),
                    ValueError,
                    "a negative number to a fractional power is not real",
                )
                self._raise_if(cgutils.true_bit, OverflowError, "the power is too large for a float")
        return power


@register_pass(mutates_CFG=True, analysis_only=False)
class CheckedLowering(NativeLowering):
    """Turns a typed function into LLVM's code."""

    _name = "gavelsim_checked_lowering"

    @property
    def lowering_class(self) -> type:
        return _CheckedLower
