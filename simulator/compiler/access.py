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
from .inheritance import method_of
from .parts import (
    WORD,
    AnyPartType,
    Field,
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
            return owner.fields[name].type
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


def _load_array(context: Any, builder: Any, record: Any, field: Field, fixed: bool) -> Any:
    array, ndim = context.make_array(field.type)(context, builder), field.type.ndim
    sizes = [load_word(builder, record, field.word + 1 + index, fixed=fixed) for index in range(2 * ndim)]
    context.populate_array(
        array,
        data=load_word(builder, record, field.word, array.data.type, fixed),
        shape=sizes[:ndim],
        strides=sizes[ndim:],
        itemsize=context.get_abi_sizeof(context.get_data_type(field.type.dtype)),
        meminfo=None,
    )
    return array._getvalue()


@lower_getattr_generic(AnyPartType)
@lower_getattr_generic(PartType)
def _lower_read(context: Any, builder: Any, owner: Any, record: Any, name: str) -> Any:
    field = owner.fields.get(name) if isinstance(owner, PartType) else None
    if field is None:
        if _is_property(owner, name):
            return emit_call(context, builder, compile_call(method_of(owner.cls, name), (owner,)), [record])
        return record
    if isinstance(field.type, types.IntegerLiteral):
        return WORD(field.type.literal_value)
    if is_constant(field.type):
        return context.get_dummy_value()
    if isinstance(field.type, types.Array):
        return _load_array(context, builder, record, field, fixed=not owner.scratch)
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
    words = []
    if held in (types.float64, types.int64, types.boolean):
        words = [builder.zext(value, WORD) if held == types.boolean else value]
    elif owner.scratch and isinstance(held, PartType):
        words = [value]
    elif owner.scratch and owner.cls.borrows and isinstance(held, types.Array):
        words = _words_of_array(context, builder, held, value)
    if name not in owner.fields or not words:
        advice = f"; write into it, as in self.{name}[i] = …" if isinstance(held, types.Array) else ""
        raise CannotCompile(f"{owner.cls.__name__}.{name} is replaced during a round{advice}")
    _store(builder, record, owner.fields[name].word, words)


def _words_of_array(context: Any, builder: Any, held: Any, value: Any) -> list[Any]:
    array = context.make_array(held)(context, builder, value)
    return [
        array.data,
        *(size for sizes in (array.shape, array.strides) for size in cgutils.unpack_tuple(builder, sizes)),
    ]


def _store(builder: Any, record: Any, first: int, words: list[Any]) -> None:
    for index, word in enumerate(words, first):
        builder.store(word, word_at(builder, record, index, word.type))


def _stack_copy(context: Any, builder: Any, part: Any, record: Any, seats: int) -> Any:
    copy = builder.bitcast(cgutils.alloca_once(builder, WORD, size=part.words), cgutils.voidptr_t)
    _store(builder, copy, 0, [load_word(builder, record, index) for index in range(part.words)])
    for name, field in part.fields.items():
        if isinstance(field.type, PartType) and field.type.scratch:
            inner = load_word(builder, record, field.word, cgutils.voidptr_t)
            _store(builder, copy, field.word, [_stack_copy(context, builder, field.type, inner, seats)])
        elif seats and name in part.cls.by_seat:
            data = cgutils.alloca_once(builder, context.get_data_type(field.type.dtype), size=seats)
            _store(builder, copy, field.word, [data, WORD(seats)])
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
                _words_of_array(context, builder, held, value) if isinstance(held, types.Array) else [value]
            )
            _store(builder, values[0], field.word, words)
        return values[0]

    return target(target, source), emit


SUBSTITUTES.update({on_stack: _on_stack, set_seats: _set_seats, overwrite: _overwrite})
