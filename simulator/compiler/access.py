"""Type and compile reads and writes of parts' attributes."""

import inspect
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)

from ..model.markers import SUBSTITUTES, CannotCompile, on_stack, overwrite, set_seats
from . import lists as lists
from .calls import MethodType, compile_call, emit_call
from .held import Scalar, load_array, store_words, words_of_array
from .inheritance import method_of
from .parts import (
    WORD,
    AnyPartType,
    Held,
    PartListType,
    PartType,
    is_constant,
    load_word,
    missing,
    variants_of,
    word_at,
)

for _kind in (PartType, AnyPartType):
    register_model(_kind)(models.OpaqueModel)


@unbox(PartType)
def _unbox_address(part: PartType, address: Any, c: Any) -> Any:
    return NativeValue(c.pyapi.long_as_voidptr(address))


def _is_property(owner: Any, name: str) -> bool:
    return isinstance(owner, PartType) and isinstance(inspect.getattr_static(owner.cls, name, None), property)


@infer_getattr
class _PartAttributes(AttributeTemplate):
    key: Any = PartType

    def generic_resolve(self, owner: Any, name: str) -> Any:
        if isinstance(owner, PartType) and name in owner.fields:
            held = owner.fields[name].type
            return held.seen if isinstance(held, Held) else held
        if _is_property(owner, name):
            return compile_call(method_of(owner.cls, name), (owner,)).signature.return_type
        for variant in variants_of(owner):
            if name in variant.fields or _is_property(variant, name):
                raise TypingError(f"{name} is read from a list of mixed classes, which offers only methods")
            if name in variant.unusable or not method_of(variant.cls, name):
                raise missing(variant, name)
        return MethodType(owner, name)


@infer_getattr
class _AnyPartAttributes(_PartAttributes):
    key = AnyPartType


def _load_number(context: Any, builder: Any, record: Any, index: int, numba_type: Any) -> Any:
    if numba_type == types.boolean:
        return builder.icmp_signed("!=", load_word(builder, record, index), WORD(0))
    return load_word(builder, record, index, context.get_value_type(numba_type))


@lower_getattr_generic(AnyPartType)
@lower_getattr_generic(PartType)
def _lower_read(context: Any, builder: Any, owner: Any, record: Any, name: str) -> Any:
    field = owner.fields.get(name) if isinstance(owner, PartType) else None
    if field is None:
        if _is_property(owner, name):
            return emit_call(context, builder, compile_call(method_of(owner.cls, name), (owner,)), [record])
        return record
    if isinstance(field.type, Scalar) and field.type.late:
        with cgutils.if_unlikely(builder, builder.not_(field.type.exists(builder, record, field.word))):
            message = f"'{owner.cls.__name__}' object has no attribute '{name}'"
            context.call_conv.return_user_exc(builder, AttributeError, (message,))
    if isinstance(field.type, Held):
        return field.type.load(context, builder, record, field.word)
    if isinstance(field.type, types.IntegerLiteral):
        return WORD(field.type.literal_value)
    if is_constant(field.type):
        return context.get_dummy_value()
    if isinstance(field.type, types.Array):
        return load_array(context, builder, record, field.word, field.type, not owner.scratch)._getvalue()
    if isinstance(field.type, types.BaseTuple):
        words = enumerate(field.type, field.word)
        return context.make_tuple(
            builder, field.type, [_load_number(context, builder, record, *w) for w in words]
        )
    if isinstance(field.type, PartType | PartListType):
        return load_word(builder, record, field.word, cgutils.voidptr_t, fixed=not owner.scratch)
    return _load_number(context, builder, record, field.word, field.type)


@lower_setattr_generic(PartType)
def _lower_write(context: Any, builder: Any, signature: Any, values: list[Any], name: str) -> None:
    (owner, held), (record, value) = signature.args, values
    field, words = owner.fields[name], []
    if isinstance(field.type, Held):
        return field.type.store(context, builder, record, field.word, value)
    if held in (types.float64, types.int64, types.boolean):
        words = [builder.zext(value, WORD) if held == types.boolean else value]
    elif owner.scratch and isinstance(held, PartType):
        words = [value]
    elif owner.scratch and owner.cls.borrows and isinstance(held, types.Array):
        words = words_of_array(context, builder, held, value)
    if not words:
        raise CannotCompile(f"{owner.cls.__name__}.{name} is replaced during a round")
    store_words(builder, record, field.word, words)


def _stack_copy(context: Any, builder: Any, part: Any, record: Any, seats: int) -> Any:
    copy = builder.bitcast(cgutils.alloca_once(builder, WORD, size=part.words), cgutils.voidptr_t)
    store_words(builder, copy, 0, [load_word(builder, record, index) for index in range(part.words)])
    for name, field in part.fields.items():
        if isinstance(field.type, PartType) and field.type.scratch:
            inner = load_word(builder, record, field.word, cgutils.voidptr_t)
            store_words(builder, copy, field.word, [_stack_copy(context, builder, field.type, inner, seats)])
        elif seats and name in part.cls.by_seat:
            data = cgutils.alloca_once(builder, context.get_data_type(field.type.dtype), size=seats)
            store_words(builder, copy, field.word, [data, WORD(seats), WORD(8)])
    return copy


@intrinsic(prefer_literal=True)
def _on_stack(typing_context: Any, part: Any, seats: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return _stack_copy(context, builder, part, values[0], getattr(seats, "literal_value", 0))

    return part(part, seats), emit


@intrinsic
def _set_seats(typing_context: Any, part: Any, seats: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        for name in part.cls.by_seat:
            builder.store(values[1], word_at(builder, values[0], part.fields[name].word + 1))
        return context.get_dummy_value()

    return types.none(part, types.intp), emit


@intrinsic
def _overwrite(typing_context: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        for name, field in target.fields.items():
            value, held = _lower_read(context, builder, source, values[1], name), source.fields[name].type
            words = (
                words_of_array(context, builder, held, value) if isinstance(held, types.Array) else [value]
            )
            store_words(builder, values[0], field.word, words)
        return values[0]

    return target(target, source), emit


SUBSTITUTES.update({on_stack: _on_stack, set_seats: _set_seats, overwrite: _overwrite})
