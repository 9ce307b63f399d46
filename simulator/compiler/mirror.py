"""Keep a graph of Python objects and its flat records in step, and run one compiled method on them."""

import operator
from typing import Any

import numpy as np
from numba import types

from . import access as access
from .calls import compile_call
from .fidelity import TooNarrow
from .inheritance import method_of
from .parts import Field, PartListType, PartType, is_constant
from .survey import WIDENED, Survey, Unusable


class Mirror:
    """Calls a method of `root` as compiled code, as if it had been called in Python.

    Arrays are shared by reference. Numbers are copied in before a call and out after it.

    Raises:
        CannotCompile: With the reason, here or when a later call finds the objects changed.
    """

    def __init__(self, root: Any, method: str) -> None:
        self._root, self._method = root, method
        self._build()

    def call(self) -> None:
        """Run the method."""
        if not self._push():
            self._build()
        try:
            self._entry(self._address(self._root))
        finally:
            self._pull()

    def notice_code(self) -> None:
        """Compile again if a method has been replaced, or a global that users' code reads has changed."""
        if self._survey.code() != self._code:
            self._build()

    def _build(self) -> None:
        while True:
            self._survey = Survey(self._root, self._method)
            try:
                method = method_of(type(self._root), self._method)
                self._entry = compile_call(method, (self._survey.root_type,), entry=True).entry_point
                break
            except TooNarrow as narrow:
                WIDENED[narrow.cls, narrow.attribute] = narrow.needed
        self._code = self._survey.code()
        self._lay_out()

    def _lay_out(self) -> None:
        self._starts: dict[int, int] = {}
        self._owners: list[Any] = []
        self._names: list[str] = []
        self._fields: list[Field] = []
        size = 0
        for part, part_type in self._survey.parts.values():
            self._starts[id(part)] = size
            for name, field in part_type.fields.items():
                self._owners.append(part)
                self._names.append(name)
                self._fields.append(Field(field.type, size + field.word))
            size += part_type.words
        self._words = np.zeros(size, np.int64)
        self._base = self._words.ctypes.data
        self._integers: Any = self._words.data
        self._floats: Any = self._words.view(np.float64).data
        for part, part_type in self._survey.parts.values():
            self._integers[self._starts[id(part)]] = part_type.serial
        # The values last written, which also keeps every array that a record points to alive.
        self._values = list(map(getattr, self._owners, self._names))
        self._lists: list[tuple[Any, list[Any], Any]] = []
        for field, value in zip(self._fields, self._values, strict=True):
            self._write(field, value)
        readers: dict[Any, Any] = {
            types.float64: self._floats.__getitem__,
            types.int64: self._integers.__getitem__,
            types.boolean: lambda word: bool(self._words[word]),
        }
        self._outputs = [
            (index, owner, name, readers[field.type], field.word)
            for index, (owner, name, field) in enumerate(
                zip(self._owners, self._names, self._fields, strict=True)
            )
            if name in self._survey.written and field.type in readers and not self._is_scratch(owner)
        ]

    def _is_scratch(self, part: Any) -> bool:
        return self._survey.parts[id(part)][1].scratch

    def _address(self, part: Any) -> int:
        return self._base + 8 * self._starts[id(part)]

    def _write(self, field: Field, value: Any) -> None:
        held, word = field.type, field.word
        if held is types.float64:
            self._floats[word] = float(value)
        elif isinstance(held, types.Array):
            self._words[word : word + 1 + 2 * value.ndim] = value.ctypes.data, *value.shape, *value.strides
        elif isinstance(held, types.BaseTuple):
            for index, (element, number) in enumerate(zip(held, value, strict=True)):
                self._write(Field(element, word + index), number)
        elif isinstance(held, PartType):
            self._integers[word] = self._address(value)
        elif isinstance(held, PartListType):
            pointers = np.array([len(value), *map(self._address, value)], np.int64)
            self._lists.append((value, list(value), pointers))
            self._integers[word] = pointers.ctypes.data
        elif not is_constant(held):
            self._integers[word] = int(value)

    def _push(self) -> bool:
        """Copy what Python changed into the records. Return False if that takes new records."""
        for parts, before, _ in self._lists:
            if len(parts) != len(before) or any(map(operator.is_not, parts, before)):
                return False
        values = list(map(getattr, self._owners, self._names))
        changed = list(map(operator.is_not, values, self._values))
        index = -1
        for _ in range(changed.count(True)):
            index = changed.index(True, index + 1)
            field, value = self._fields[index], values[index]
            if field.type is types.int64 and type(value) is int:
                self._integers[field.word] = value
            elif field.type is types.float64 and type(value) is float:
                self._floats[field.word] = value
            elif isinstance(field.type, PartType | PartListType) or not self._fits(index, value):
                return False
            else:
                self._write(field, value)
        self._values = values
        return True

    def _fits(self, index: int, value: Any) -> bool:
        try:
            held = self._survey.attribute_type(type(self._owners[index]), self._names[index], value)
        except Unusable:
            return False
        return bool(held == self._fields[index].type)

    def _pull(self) -> None:
        values = self._values
        for index, owner, name, read, word in self._outputs:
            value = read(word)
            if value != values[index]:
                values[index] = value
                object.__setattr__(owner, name, value)
