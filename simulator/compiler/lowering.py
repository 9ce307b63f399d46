"""Emit users' code with the checks that Python makes, and Numba leaves out."""

import contextlib
import inspect
import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering

from ..code.origins import is_users
from ..model.errors import AgentError
from ..model.formats import Format
from ..model.round import Outcome
from .allowed import kind
from .arithmetic import ArithmeticLower
from .assignments import is_copied, is_unchanged
from .flow import sources
from .parts import WORD
from .seats import store_by_masks
from .substitutes import check_index
from .writes import call_writes

_TURNS_BETWEEN_SIGNALS = 2**16


def _copied(array: Any) -> Any:
    return array.copy()


def _copied_by_column(array: Any) -> Any:
    return array.T.copy().T


def _fill(target: Any, source: Any) -> None:
    for seat in range(len(target)):
        target[seat] = source[seat]


class _CheckedLower(ArithmeticLower):
    """Raises wherever Python would, and wherever Python's answer is one that compiled code cannot hold."""

    def pre_lower(self) -> None:
        self._copies: dict[str, Any] = {}
        super().pre_lower()
        self._users = is_users(self.func_ir.func_id.func.__module__)
        self._headers = [self.blocks[label] for label in compute_cfg_from_blocks(self.blocks).loops()]
        self.func_ir._definitions = ir_utils.build_definitions(self.blocks)
        self._turns: Any = None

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
            kind(self.typeof(statement.target.name)) + kind(self.typeof(statement.index.name)) != "Fi"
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

    def lower_expr(self, result: Any, expression: Any) -> Any:
        if not self._users:
            with contextlib.ExitStack() as copies:
                for bids in self._bids_at_risk(expression):
                    copies.enter_context(self._copy_of(bids))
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

    def _bids_at_risk(self, call: Any) -> list[Any]:
        """In Python a format gives every mechanism a copy of the bids. Here only one that writes needs it."""
        owner = getattr(next(iter(self.fndesc.argtypes), None), "cls", object)
        if not (issubclass(owner, Format) and call_writes(self.fndesc.typemap, self.fndesc.calltypes, call)):
            return []
        return [each for each in call.args if kind(self.typeof(each.name)) == "F"]

    def _binary(self, result: Any, expression: Any) -> Any:
        operands, builder = (expression.lhs, expression.rhs), self.builder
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
        return self._arithmetic(result, expression, kinds)


@register_pass(mutates_CFG=True, analysis_only=False)
class CheckedLowering(NativeLowering):
    """Turns a typed function into LLVM's code."""

    _name = "gavelsim_checked_lowering"

    @property
    def lowering_class(self) -> type:
        return _CheckedLower
