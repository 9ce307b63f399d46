"""Attributes and globals that take more than a copy to pass between Python and a record."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.runtime.nrt import MemInfo

from .parts import ABSENT, WORD, Held, load_word, word_at
from .values import TEXT, TEXTS, ConstantDictType, ConstantListType, code_of

# As floats, these are NaNs that no arithmetic makes.
_NONE, _ABSENT = 0x7FF8_6A7E_15D3_C001, 0x7FF8_6A7E_15D3_C002

WIDTHS = {types.boolean: 0, types.int64: 1, types.float64: 2}

_MOST_KEYS = 100


def number_type(value: Any) -> Any:
    """Return the type in which a record holds a number, or None for anything else."""
    if isinstance(value, float):
        return types.float64
    if isinstance(value, bool | np.bool_):
        return types.boolean
    if isinstance(value, int | np.int64) and -(2**63) <= value < 2**63:
        return types.int64
    return None


def load_array(context: Any, builder: Any, record: Any, word: int, held: Any, fixed: bool = False) -> Any:
    """Read an array's address, shape and strides."""
    array, ndim = context.make_array(held)(context, builder), held.ndim
    sizes = [load_word(builder, record, word + 1 + index, fixed=fixed) for index in range(2 * ndim)]
    context.populate_array(
        array,
        data=load_word(builder, record, word, array.data.type, fixed),
        shape=sizes[:ndim],
        strides=sizes[ndim:],
        itemsize=context.get_abi_sizeof(context.get_data_type(held.dtype)),
        meminfo=None,
    )
    return array


def words_of_array(context: Any, builder: Any, held: Any, value: Any) -> list[Any]:
    """Return an array's address, shape and strides."""
    array = context.make_array(held)(context, builder, value)
    return [
        array.data,
        *(size for sizes in (array.shape, array.strides) for size in cgutils.unpack_tuple(builder, sizes)),
    ]


def store_words(builder: Any, record: Any, first: int, words: list[Any]) -> None:
    """Write some words of a record."""
    for index, word in enumerate(words, first):
        builder.store(word, word_at(builder, record, index, word.type))


def _describe(array: np.ndarray) -> list[int]:
    return [array.ctypes.data, *array.shape, *array.strides]


class Scalar(Held):
    """A string or a number, in one word. An `optional` one may be None, and a `late` one may not exist yet.

    Its `kind` is None until some code is found to assign it.
    """

    def __init__(self, kind: Any, optional: bool = False, late: bool = False) -> None:
        self.kind, self.optional, self.late = kind, optional, late
        self._inner = types.int64 if kind is None else kind
        seen = types.Optional(self._inner) if optional else self._inner
        super().__init__(f"{'late ' * late}{kind}{' or None' * optional}", seen, 1)

    def write(self, words: Any, value: Any) -> None:
        if value is None or value is ABSENT:
            words[0] = _NONE if value is None else _ABSENT
        elif self.kind == TEXT:
            words[0] = code_of(str.__str__(value))
        else:
            words.view(np.float64 if self.kind == types.float64 else np.int64)[0] = value

    def read(self, words: Any, before: Any) -> Any:
        word = words.item(0)
        if word in (_NONE, _ABSENT):
            return None if word == _NONE else ABSENT
        if self.kind == TEXT:
            return before if isinstance(before, str) and TEXTS[word] == before else TEXTS[word]
        if self.kind == types.float64:
            return words.view(np.float64).item(0)
        return bool(word) if self.kind == types.boolean else word

    def exists(self, builder: Any, record: Any, word: int) -> Any:
        """Emit `hasattr`."""
        return builder.icmp_signed("!=", load_word(builder, record, word), WORD(_ABSENT))

    def load(self, context: Any, builder: Any, record: Any, word: int) -> Any:
        bits, inner = load_word(builder, record, word), context.get_value_type(self._inner)
        value = builder.trunc(bits, inner) if self.kind == types.boolean else builder.bitcast(bits, inner)
        if not self.optional:
            return value
        optional = context.make_helper(builder, self.seen)
        optional.data, optional.valid = value, builder.icmp_signed("!=", bits, WORD(_NONE))
        return optional._getvalue()

    def store(self, context: Any, builder: Any, record: Any, word: int, value: Any) -> None:
        optional = context.make_helper(builder, self.seen, value) if self.optional else None
        value = optional.data if optional else value
        bits = builder.zext(value, WORD) if self.kind == types.boolean else builder.bitcast(value, WORD)
        store_words(
            builder, record, word, [builder.select(optional.valid, bits, WORD(_NONE)) if optional else bits]
        )


class Constants(Held):
    """A list, dict or array that compiled code only reads."""

    def __init__(self, seen: Any) -> None:
        super().__init__(f"fixed {seen}", seen, 1 + 2 * getattr(seen, "ndim", 1))

    @classmethod
    def holding(cls, value: Any) -> "Constants | None":
        """Return the way to hold a list, tuple or dict of numbers, or None for anything else."""
        if type(value) not in (list, tuple, dict):
            return None
        kinds = set(map(number_type, value.values() if type(value) is dict else value))
        if not kinds or None in kinds:
            return None
        widest = max(kinds, key=WIDTHS.__getitem__)
        if type(value) is not dict:
            return cls(ConstantListType(widest))
        by_int = all(type(key) is int and number_type(key) for key in value)
        if len(value) <= _MOST_KEYS and (by_int or all(type(key) is str for key in value)):
            return cls(ConstantDictType(tuple(value), widest))
        return None

    def write(self, words: Any, value: Any) -> Any:
        array = np.asarray(list(value.values()) if type(value) is dict else value, str(self.seen.dtype))
        words[:] = _describe(array)
        return array

    def load(self, context: Any, builder: Any, record: Any, word: int) -> Any:
        if isinstance(self.seen, ConstantDictType):
            return load_word(builder, record, word, cgutils.voidptr_t)
        return load_array(context, builder, record, word, self.seen)._getvalue()


class Replaceable(Held):
    """An array that compiled code may replace with a new one, which leaves the old one as it was.

    The last word counts a reference to the new array's memory, until Python takes that over.
    """

    def __init__(self, seen: Any) -> None:
        super().__init__(f"replaceable {seen}", seen, 2 + 2 * seen.ndim)

    def write(self, words: Any, value: Any) -> None:
        words[:] = *_describe(value), 0

    def read(self, words: Any, before: Any) -> Any:
        address, *sizes, owner = words.tolist()
        if not owner:
            return before
        words[-1], memory, ndim = 0, MemInfo(owner), self.seen.ndim
        return np.ndarray(sizes[:ndim], str(self.seen.dtype), memory, address - memory.data, sizes[ndim:])

    def load(self, context: Any, builder: Any, record: Any, word: int) -> Any:
        array = load_array(context, builder, record, word, self.seen)
        array.meminfo = load_word(builder, record, word + self.words - 1, array.meminfo.type)
        context.nrt.incref(builder, self.seen, array._getvalue())
        return array._getvalue()

    def store(self, context: Any, builder: Any, record: Any, word: int, value: Any) -> None:
        old = self.load(context, builder, record, word)
        context.nrt.incref(builder, self.seen, value)
        owner = context.make_array(self.seen)(context, builder, value).meminfo
        store_words(builder, record, word, [*words_of_array(context, builder, self.seen, value), owner])
        # One reference is the record's, and the other was taken just above.
        context.nrt.decref(builder, self.seen, old)
        context.nrt.decref(builder, self.seen, old)


def contents(value: Any) -> Any:
    """Return what a record has taken from a value, and could change while the value stays the same object."""
    if type(value) is np.ndarray:
        return _describe(value), value.dtype, value.flags.writeable
    return list(value.items()) if type(value) is dict else list(value) if type(value) is list else None
