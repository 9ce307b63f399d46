"""Numba types for the values that are not plain numbers or arrays: strings, and lists and dicts to read."""

import hashlib
import operator
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable, typeof_impl

from .parts import WORD

TEXTS: dict[int, str] = {}
"""Every string that compiled code may hold, by its code."""


def code_of(string: str) -> int:
    """Return the number that stands for a string, which is the same in every process."""
    code = int.from_bytes(hashlib.blake2b(ascii(string).encode(), digest_size=8).digest()) >> 2
    TEXTS[code] = string
    return code


@dataclass(frozen=True)
class TextConstant:
    """A string in users' code."""

    string: str


class TextType(types.Type):
    """A string, held as its code. It can be kept and compared, and no more."""

    def __init__(self) -> None:
        super().__init__("str")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.StringLiteral) else None


TEXT = TextType()


class ConstantListType(types.Array):
    """A list of numbers, held as an array."""

    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype, 1, "C", readonly=True, name=f"constant list of {dtype}")


class ConstantDictType(types.Type):
    """A dict of numbers, held as a pointer to its values. Its keys, strings or ints, are compiled in."""

    def __init__(self, keys: tuple[Hashable, ...], dtype: Any) -> None:
        self.keys, self.dtype = keys, dtype
        self.index = TEXT if isinstance(keys[0], str) else types.int64
        super().__init__(f"constant dict of {dtype} by {keys!a}")


register_model(ConstantListType)(models.ArrayModel)
register_model(ConstantDictType)(models.OpaqueModel)


@register_model(TextType)
class _TextModel(models.PrimitiveModel):
    def __init__(self, manager: Any, text: Any) -> None:
        super().__init__(manager, text, WORD)


typeof_impl.register(TextConstant)(lambda constant, context: TEXT)
lower_constant(TextType)(lambda context, builder, text, constant: WORD(code_of(constant.string)))
lower_cast(types.StringLiteral, TextType)(
    lambda context, builder, literal, text, value: WORD(code_of(literal.literal_value))
)


def _define_comparison(operation: Any, symbol: str) -> None:
    @type_callable(operation)
    def _type(context: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            texts = all(isinstance(side, TextType | types.StringLiteral) for side in (left, right))
            return types.boolean(TEXT, TEXT) if texts and TEXT in (left, right) else None

        return typer

    lower_builtin(operation, TextType, TextType)(
        lambda context, builder, signature, values: builder.icmp_signed(symbol, *values)
    )


_define_comparison(operator.eq, "==")
_define_comparison(operator.ne, "!=")


def _is_key(table: Any, key: Any) -> bool:
    kinds = TextType | types.StringLiteral if getattr(table, "index", None) == TEXT else types.Integer
    return isinstance(table, ConstantDictType) and isinstance(key, kinds)


@type_callable(operator.getitem)
def _type_entry(context: Any) -> Any:
    return lambda table, key: table.dtype(table, table.index) if _is_key(table, key) else None


@type_callable(operator.contains)
def _type_contains(context: Any) -> Any:
    return lambda table, key: types.boolean(table, table.index) if _is_key(table, key) else None


def _place(builder: Any, table: ConstantDictType, key: Any) -> Any:
    place = WORD(-1)
    for index, each in enumerate(table.keys):
        code = WORD(code_of(each) if isinstance(each, str) else each)
        place = builder.select(builder.icmp_signed("==", key, code), WORD(index), place)
    return place


@lower_builtin(operator.contains, ConstantDictType, types.Any)
def _lower_contains(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    return builder.icmp_signed(">=", _place(builder, signature.args[0], values[1]), WORD(0))


@lower_builtin(operator.getitem, ConstantDictType, types.Any)
def _lower_entry(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    table = signature.args[0]
    place = _place(builder, table, values[1])
    with cgutils.if_unlikely(builder, cgutils.is_neg_int(builder, place)):
        context.call_conv.return_user_exc(builder, KeyError, ("the dict has no such key",))
    entries = builder.bitcast(values[0], context.get_data_type(table.dtype).as_pointer())
    return context.unpack_value(builder, table.dtype, builder.gep(entries, [place]))
