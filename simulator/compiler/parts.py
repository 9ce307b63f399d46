"""Numba types for objects held as records of 8-byte words, and passed by pointer.

Word 0 of a record is the serial number of its type, on which a list of mixed classes dispatches.
Nothing here is reference-counted: the `Mirror` keeps the records and their arrays alive.
"""

import itertools
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError

from ..model.markers import Scratch

WORD = cgutils.intp_t

ABSENT = object()
"""Stands for an attribute that an object does not have."""

_serials = itertools.count()


@dataclass(frozen=True)
class Field:
    """An attribute of a record: its Numba type and the word at which it starts."""

    type: Any
    word: int


class Held(types.Type):
    """A way to hold an attribute in some `words` of a record. Compiled code sees it as the type `seen`."""

    def __init__(self, name: str, seen: Any, words: int) -> None:
        self.seen, self.words = seen, words
        super().__init__(name)

    def write(self, words: Any, value: Any) -> Any:
        """Put a value in its words. Return whatever must be kept alive for them."""
        raise NotImplementedError

    def read(self, words: Any, before: Any) -> Any:
        """Return the value that compiled code has left, given the one `before`."""
        return before

    def load(self, context: Any, builder: Any, record: Any, word: int) -> Any:
        """Emit a read."""
        raise NotImplementedError

    def store(self, context: Any, builder: Any, record: Any, word: int, value: Any) -> None:
        """Emit a write."""
        raise NotImplementedError


class PartType(types.Type):
    """An object of one class, with one type for each attribute."""

    def __init__(self, cls: type, attributes: dict[str, Any], unusable: dict[str, str]) -> None:
        self.cls, self.unusable, self.scratch = cls, unusable, issubclass(cls, Scratch)
        self.serial = next(_serials)
        self.fields: dict[str, Field] = {}
        self.words = 1
        for name, numba_type in attributes.items():
            self.fields[name] = Field(numba_type, self.words)
            self.words += words_of(numba_type)
        super().__init__(f"{cls.__name__}#{self.serial}")


class AnyPartType(types.Type):
    """An element of a list of mixed classes."""

    def __init__(self, variants: tuple[PartType, ...]) -> None:
        self.variants = variants
        super().__init__(" | ".join(variant.name for variant in variants))


class PartListType(types.IterableType):
    """A list of parts, held as its length and then a pointer to each."""

    def __init__(self, element: PartType | AnyPartType) -> None:
        self.element = element
        super().__init__(f"list of {element.name}")

    @property
    def iterator_type(self) -> "PartIteratorType":
        return PartIteratorType(self)


class PartIteratorType(types.SimpleIteratorType):
    """A place in a list of parts."""

    def __init__(self, parts: PartListType) -> None:
        super().__init__(f"iterator over {parts.name}", parts.element)


def words_of(numba_type: Any) -> int:
    """Return how many words an attribute takes in a record."""
    if isinstance(numba_type, Held):
        return numba_type.words
    if isinstance(numba_type, types.Array):
        return 1 + 2 * numba_type.ndim
    if isinstance(numba_type, types.BaseTuple):
        return len(numba_type)
    return 0 if is_constant(numba_type) else 1


def is_constant(numba_type: Any) -> bool:
    """Return whether an attribute's type is all there is to it."""
    return isinstance(numba_type, types.Literal | types.NoneType | types.Dispatcher)


def variants_of(owner: PartType | AnyPartType) -> tuple[PartType, ...]:
    """Return the classes that a pointer may lead to."""
    return owner.variants if isinstance(owner, AnyPartType) else (owner,)


def missing(part: PartType, name: str) -> TypingError:
    """Return the error for an attribute that compiled code cannot use."""
    reason = part.unusable.get(name, "does not exist when the run starts")
    return TypingError(f"{part.cls.__name__}.{name} {reason}")


def word_at(builder: Any, record: Any, index: Any, held: Any = WORD) -> Any:
    """Return a pointer to one word of a record."""
    words = builder.bitcast(record, WORD.as_pointer())
    place = builder.gep(words, [WORD(index) if isinstance(index, int) else index], inbounds=True)
    return builder.bitcast(place, held.as_pointer())


def load_word(builder: Any, record: Any, index: Any, held: Any = WORD, fixed: bool = False) -> Any:
    """Read one word of a record. A `fixed` word never changes while compiled code runs."""
    value = builder.load(word_at(builder, record, index, held))
    if fixed:
        # Only Python rebinds arrays and parts, so the optimiser may keep them in registers.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value
