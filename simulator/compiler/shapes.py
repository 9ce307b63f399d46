"""Read objects' attributes without running their code, and tell cheaply which objects have one type."""

import inspect
from collections.abc import Callable, Hashable
from itertools import repeat
from operator import attrgetter
from typing import Any

import numpy as np

from ..code.origins import is_users
from .parts import ABSENT

# For some classes of value: all else that decides how a record holds one.
_MARKS: dict[type, Callable[[Any], Hashable] | None] = {
    **dict.fromkeys([float, bool, np.float64, np.int64, np.bool_, type(None)]),
    int: lambda value: -(2**63) <= value < 2**63,
    np.ndarray: attrgetter("dtype", "ndim", "flags.num"),
    memoryview: attrgetter("format", "ndim", "c_contiguous", "f_contiguous", "readonly"),
}


def is_computed(member: Any) -> bool:
    """Return whether a member of a class runs code when it is read."""
    return hasattr(member, "__get__") and not inspect.ismemberdescriptor(member)


def intercepts_reads(cls: type) -> bool:
    """Return whether a class has a `__getattribute__` of the user's."""
    return is_users(getattr(cls.__getattribute__, "__module__", "builtins"))


def _is_stored(part: Any, name: str) -> bool:
    if intercepts_reads(type(part)):
        return False
    member = next((vars(base)[name] for base in type(part).__mro__ if name in vars(base)), ABSENT)
    if name in getattr(part, "__dict__", {}) and not hasattr(member, "__set__"):
        return True
    return member is not ABSENT and (isinstance(member, staticmethod) or not is_computed(member))


class Shape:
    """The objects of one class that have attributes of the same names.

    Attributes:
        known: The type of the objects with each `fingerprint`.
    """

    def __init__(self, part: Any, names: list[str], mark: Callable[[type, str, Any], Hashable]) -> None:
        self._cls, self._names, self._mark = type(part), names, mark
        self._stored = [name for name in names if _is_stored(part, name)]
        self._marked: dict[tuple[type, ...], list[tuple[int, str, Any]]] = {}
        self.known: dict[Hashable, Any] = {}

    def attributes(self, part: Any) -> dict[str, Any]:
        """Return an object's attributes and static methods. One that it does not store is `ABSENT`."""
        return {name: getattr(part, name, ABSENT) if name in self._stored else ABSENT for name in self._names}

    def fingerprint(self, part: Any) -> Hashable:
        """Return a value that is the same only for objects of one type."""
        values = list(map(getattr, repeat(part), self._stored, repeat(ABSENT)))
        classes = tuple(map(type, values))
        if (marked := self._marked.get(classes)) is None:
            marked = self._marked[classes] = [
                (at, name, _MARKS.get(cls))
                for at, (name, cls) in enumerate(zip(self._stored, classes, strict=True))
                if _MARKS.get(cls, True)
            ]
        owner, mark = self._cls, self._mark
        return classes, *[
            quick(values[at]) if quick else mark(owner, name, values[at]) for at, name, quick in marked
        ]
