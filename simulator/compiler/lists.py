"""Type and compile `len`, indexing and loops for lists of parts."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model, type_callable

from .parts import WORD, PartIteratorType, PartListType, load_word

register_model(PartListType)(models.OpaqueModel)


@register_model(PartIteratorType)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: Any) -> None:
        members = [("parts", types.voidptr), ("index", types.EphemeralPointer(types.intp))]
        super().__init__(manager, iterator, members)


@type_callable(len)
def _type_length(context: Any) -> Any:
    return lambda parts: types.intp if isinstance(parts, PartListType) else None


@type_callable(operator.getitem)
def _type_element(context: Any) -> Any:
    def typer(parts: Any, index: Any) -> Any:
        fits = isinstance(parts, PartListType) and isinstance(index, types.Integer)
        return parts.element(parts, types.intp) if fits else None

    return typer


def _length(builder: Any, parts: Any) -> Any:
    return load_word(builder, parts, 0, fixed=True)


def _element(builder: Any, parts: Any, index: Any) -> Any:
    return load_word(builder, parts, builder.add(index, WORD(1)), cgutils.voidptr_t, fixed=True)


@lower_builtin(len, PartListType)
def _lower_length(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    return _length(builder, values[0])


@lower_builtin(operator.getitem, PartListType, types.intp)
def _lower_element(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    parts, index = values
    length = _length(builder, parts)
    index = builder.select(cgutils.is_neg_int(builder, index), builder.add(index, length), index)
    if context.enable_boundscheck:
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, length)):
            context.call_conv.return_user_exc(builder, IndexError, ("list index out of range",))
    return _element(builder, parts, index)


@lower_builtin("getiter", PartListType)
def _lower_iterator(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.parts, iterator.index = values[0], cgutils.alloca_once_value(builder, WORD(0))
    return iterator._getvalue()


@lower_builtin("iternext", PartIteratorType)
@iternext_impl(RefType.UNTRACKED)
def _lower_next(context: Any, builder: Any, signature: Any, values: list[Any], result: Any) -> None:
    iterator = context.make_helper(builder, signature.args[0], values[0])
    index = builder.load(iterator.index)
    more = builder.icmp_signed("<", index, _length(builder, iterator.parts))
    result.set_valid(more)
    with builder.if_then(more):
        result.yield_(_element(builder, iterator.parts, index))
        builder.store(builder.add(index, WORD(1)), iterator.index)
