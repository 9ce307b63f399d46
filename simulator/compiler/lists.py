"""Type and compile `len`, indexing and loops for lists of parts."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ..model.markers import SUBSTITUTES, prefetch
from .parts import WORD, PartIteratorType, PartListType, PartType, load_word, variants_of

_WORDS_A_LINE, _MOST_PREFETCHED_WORDS = 8, 64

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


def _words_held(part: PartType) -> int:
    """Return the size of the records that come just before a part's own, if it shares none of them."""
    held = [field.type for field in part.fields.values() if isinstance(field.type, PartType)]
    return sum(each.words + _words_held(each) for each in held)


@intrinsic
def _prefetch(typing_context: Any, entries: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        if isinstance(entries, types.Array):
            data = context.make_array(entries)(context, builder, values[0]).data
            start, words = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t), [0]
        else:
            start, variants = _element(builder, *values), variants_of(entries.element)
            last = max(each.words for each in variants) - 1
            first = max(-max(map(_words_held, variants)), last - _MOST_PREFETCHED_WORDS)
            words = [*range(first, last, _WORDS_A_LINE), last]
        hints = [cgutils.int32_t(hint) for hint in (1, 3, 1)]  # data, to be written soon
        function = builder.module.declare_intrinsic(
            "llvm.prefetch",
            [cgutils.voidptr_t],
            ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(hint.type for hint in hints)]),
        )
        for word in words:
            builder.call(function, [builder.gep(start, [WORD(8 * word)]), *hints])
        return context.get_dummy_value()

    return types.none(entries, types.intp), emit


SUBSTITUTES[prefetch] = _prefetch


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
