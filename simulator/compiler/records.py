"""Lay objects out as flat records, and copy their numbers in and out."""

import collections
import itertools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numba import types

from ..code.origins import is_users
from ..code.reflection import attributes_reached
from .held import Constants, contents
from .parts import ABSENT, Held, PartListType, PartType, is_constant
from .survey import Survey, Unusable

_NUMBERS = {types.float64: np.float64, types.int64: np.int64, types.boolean: np.bool_}


class Records:
    """A record for each part that a survey found. Arrays are shared by reference."""

    def __init__(self, survey: Survey, serials: dict[int, int]) -> None:
        self.survey = survey
        found = list(survey.parts.values())
        ends = np.cumsum([part_type.words for _, part_type in found]).tolist()
        self.starts = dict(zip(survey.parts, [0, *ends], strict=False))
        self._words = np.zeros(ends[-1], np.int64)
        self.integers: Any = self._words.data
        self.floats: Any = self._words.view(np.float64).data
        self._base = self._words.ctypes.data
        self._pointers: dict[int, Any] = {}
        self._kept: dict[int, Any] = {}
        for part_type, parts, starts in self._by_type(part for part, _ in found):
            self._words[starts] = serials.get(part_type.serial, part_type.serial)
            for name, field in part_type.fields.items():
                values = [getattr(part, name, ABSENT) for part in parts]
                if field.type in _NUMBERS:
                    self._as(field.type)[starts + field.word] = values
                elif isinstance(field.type, PartType):
                    self._words[starts + field.word] = list(map(self.address, values))
                else:
                    for word, value in zip((starts + field.word).tolist(), values, strict=True):
                        self.write(field.type, word, value)

    def _by_type(self, parts: Iterable[Any]) -> list[tuple[PartType, list[Any], Any]]:
        groups, typed = collections.defaultdict(list), self.survey.parts
        for part in parts:
            groups[typed[id(part)][1].serial].append(part)
        return [
            (typed[id(group[0])][1], group, np.array([self.starts[id(part)] for part in group]))
            for group in groups.values()
        ]

    def _as(self, held: Any) -> Any:
        return self._words.view(np.float64) if held is types.float64 else self._words

    def address(self, part: Any) -> int:
        """Return where a part's record is."""
        return self._base + 8 * self.starts[id(part)]

    def words_at(self, places: Any) -> Any:
        """Return a copy of some words."""
        return self._words[places]

    def write(self, held: Any, word: int, value: Any) -> None:
        """Put in one attribute, of a known type."""
        if held is types.float64:
            self.floats[word] = float(value)
        elif isinstance(held, Held):
            self._kept[word] = value, held.write(self._words[word : word + held.words], value)
        elif isinstance(held, types.Array):
            array = np.asarray(value)
            self._words[word : word + 1 + 2 * array.ndim] = array.ctypes.data, *array.shape, *array.strides
        elif isinstance(held, types.BaseTuple):
            for index, (element, number) in enumerate(zip(held, value, strict=True)):
                self.write(element, word + index, number)
        elif isinstance(held, PartListType):
            if id(value) not in self._pointers:
                self._pointers[id(value)] = np.array([len(value), *map(self.address, value)], np.int64)
            self.integers[word] = self._pointers[id(value)].ctypes.data
        elif not is_constant(held):
            self.integers[word] = int(value)

    def take(self, part: Any, name: str, held: Held, word: int) -> Any:
        """Give an object an attribute that is held in a way of its own, and return it."""
        before, kept = self._kept[word]
        value = held.read(self._words[word : word + held.words], before)
        if value is not before:
            self._kept[word] = value, kept
            object.__setattr__(part, name, value)
        return value

    def read(self, parts: Iterable[Any]) -> None:
        """Give many objects the numbers in their records."""
        for part_type, group, starts in self._by_type(parts):
            for name, field in part_type.fields.items():
                if name in self.survey.written and isinstance(field.type, Held):
                    for part, word in zip(group, (starts + field.word).tolist(), strict=True):
                        self.take(part, name, field.type, word)
                elif name in self.survey.written and field.type in _NUMBERS:
                    numbers = self._as(field.type)[starts + field.word].astype(_NUMBERS[field.type]).tolist()
                    for part, number in zip(group, numbers, strict=True):
                        if number != getattr(part, name):
                            object.__setattr__(part, name, number)


class Group:
    """Some parts, which Python may change between calls of compiled code."""

    def __init__(self, records: Records, parts: list[Any]) -> None:
        self._records, self.parts, survey = records, parts, records.survey
        fields = [
            (part, name, field.type, records.starts[id(part)] + field.word)
            for part in parts
            for name, field in survey.parts[id(part)][1].fields.items()
        ]
        self._owners, self._names = [each[0] for each in fields], [each[1] for each in fields]
        self._types, self._words = [each[2] for each in fields], [each[3] for each in fields]
        self._held = [
            (index, field)
            for index, field in enumerate(fields)
            if isinstance(field[2], Held) and field[1] in survey.written
        ]
        # A list can change, and an array be resized, and yet be the same object.
        self._containers = [
            index
            for index, (part, name, held, _) in enumerate(fields)
            if isinstance(held, Constants)
            or (is_users(type(part).__module__) and type(getattr(part, name, None)) is np.ndarray)
        ]
        self._readings: dict[str, np.ndarray] = {}
        self._part_lists = [index for index, held in enumerate(self._types) if isinstance(held, PartListType)]
        readers: dict[Any, Any] = {
            types.float64: records.floats.__getitem__,
            types.int64: records.integers.__getitem__,
            types.boolean: lambda word: bool(records.integers[word]),
        }
        self._outputs = [
            (index, part, name, readers[held], word)
            for index, (part, name, held, word) in enumerate(fields)
            if name in survey.written and held in readers
        ]
        self._output_words = np.array([each[-1] for each in self._outputs], np.int64)
        self.remember()

    def remember(self) -> None:
        """Note how the objects stand, when Python has changed nothing since they were last pushed."""
        # This also keeps every array that a record points to alive.
        values: list[Any] = list(map(getattr, self._owners, self._names, itertools.repeat(ABSENT)))
        self._values = values
        self._agreed: Any = None
        self._contents = {index: contents(values[index]) for index in self._containers}
        self._lists = [
            (values[at], list(values[at])) for at in self._part_lists if isinstance(values[at], list)
        ]

    def push(self) -> bool:
        """Copy what Python changed into the records. Return False if that takes new records."""
        records = self._records
        for parts, before in self._lists:
            if len(parts) != len(before) or any(map(operator.is_not, parts, before)):
                return False
        values = list(map(getattr, self._owners, self._names, itertools.repeat(ABSENT)))
        changed = list(map(operator.is_not, values, self._values))
        for index, before in self._contents.items():
            self._contents[index] = now = contents(values[index])
            changed[index] |= now != before
        index = -1
        for _ in range(changed.count(True)):
            index = changed.index(True, index + 1)
            held, word, value = self._types[index], self._words[index], values[index]
            if held is types.int64 and type(value) is int and abs(value) < 2**63:
                records.integers[word] = value
            elif held is types.float64 and type(value) is float:
                records.floats[word] = value
            elif isinstance(held, PartType | PartListType) or not self._fits(index, value):
                return False
            else:
                records.write(held, word, value)
        self._values = values
        if index >= 0:
            self._agreed = records.words_at(self._output_words)
        return True

    def _read_by(self, method: str) -> np.ndarray:
        """Return which outputs the parts' methods of this name may read, directly or not."""
        if method not in self._readings:
            names, classes = [method], set(map(type, self.parts))
            for name in names:
                names += set().union(*(attributes_reached(cls, name) for cls in classes)).difference(names)
            self._readings[method] = np.array([each[2] in names for each in self._outputs], bool)
        return self._readings[method]

    def _fits(self, index: int, value: Any) -> bool:
        try:
            held = self._records.survey.attribute_type(type(self._owners[index]), self._names[index], value)
        except Unusable:
            return False
        return bool(held == self._types[index])

    def pull(self, method: str = "") -> None:
        """Copy what compiled code changed into the objects; given a `method`, only what that may read."""
        values = self._values
        for index, field in self._held:
            values[index] = self._records.take(*field)
        # Most words stay as they were when objects and records last agreed.
        before, self._agreed = self._agreed, self._records.words_at(self._output_words)
        if method and before is not None:
            self._agreed = np.where(self._read_by(method), self._agreed, before)
        moved = (
            range(len(self._outputs)) if before is None else (before != self._agreed).nonzero()[0].tolist()
        )
        for index, owner, name, read, word in map(self._outputs.__getitem__, moved):
            value = read(word)
            if value != values[index]:
                values[index] = value
                object.__setattr__(owner, name, value)
