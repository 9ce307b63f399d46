"""Emit users' arithmetic on single numbers, with the errors that Python raises."""

import math
import operator
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils
from numba.core.lowering import Lower

from .allowed import COMPARISONS, MATH, TO_INT, kind
from .flow import callee, is_numpys
from .parts import WORD
from .substitutes import TOO_LARGE

_FLOAT = llvm.DoubleType()
_OVERFLOWING = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}


class ArithmeticLower(Lower):
    """The part of the lowering that checks operators and functions of numbers."""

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

    def _arithmetic(self, result: Any, expression: Any, kinds: str) -> Any:
        operands, builder = (expression.lhs, expression.rhs), self.builder
        operation = expression.fn if expression.op == "binop" else expression.immutable_fn
        if set(kinds) <= set("bif") and operation not in (operator.is_, operator.is_not):
            whole = "f" not in kinds
            held = types.int64 if whole and operation is not operator.truediv else types.float64
            numbers = [self._as(each, held) for each in operands]
            if operation in COMPARISONS and set(kinds) == set("if"):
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
