"""Globals that compiled code reads from memory, so that a change to them needs no compiling.

Those are arrays, lists and dicts, and any number or string that has been seen to change.
"""

import collections
import itertools
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np
from llvmlite import binding, ir
from numba.extending import intrinsic

from ..code.digest import digest
from ..code.origins import is_users
from ..code.reflection import globals_read, is_own_module, members_read
from .held import Constants, Scalar, number_type
from .parts import WORD, Held
from .values import TEXT

# For each name that a function reads: the digest of its value, or a number of its own once that has changed.
_marks: WeakKeyDictionary[FunctionType, dict[str, str | int]] = WeakKeyDictionary()
_changes: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
_variables: dict[str, "Variable"] = {}

READERS: list[Any] = []
"""The `read` of every variable."""


class Variable:
    """A few words that compiled code finds by their `symbol`, and the function that reads them."""

    def __init__(self, symbol: str, held: Held) -> None:
        self.symbol, self._held, self._words = symbol, held, np.zeros(held.words, np.int64)
        binding.add_symbol(symbol, self._words.ctypes.data)

        def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
            module = builder.module
            words = module.globals.get(symbol) or ir.GlobalVariable(
                module, ir.ArrayType(WORD, held.words), symbol
            )
            return held.load(context, builder, words, 0)

        self.read = intrinsic(lambda typing_context: (held.seen(), emit))
        READERS.append(self.read)

    def set(self, value: Any) -> "Variable":
        """Let compiled code see this value."""
        self._kept = self._held.write(self._words, value)
        return self


def _held(value: Any, has_changed: bool) -> Held | None:
    if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype.isnative:
        return Constants(numba.typeof(value).copy(readonly=True))
    if type(value) in (list, dict):
        return Constants.holding(value)
    kind = TEXT if type(value) is str else number_type(value)
    return Scalar(kind) if kind and has_changed else None


def _current(reader: FunctionType, name: str, value: Any) -> Any:
    """Return a value that a function reads from outside, or the `Variable` that now holds it."""
    if type(value) not in (np.ndarray, list, dict, str) and not number_type(value):
        return value
    # Until it changes, a value goes by its digest, so that copies of a function share their compiled code.
    marks = _marks.setdefault(reader, {})
    if not isinstance(marks.get(name), int):
        mark = digest(value)
        if marks.setdefault(name, mark) != mark:
            marks[name] = next(_changes[name])
    held = _held(value, has_changed=isinstance(marks[name], int))
    if held is None:
        return value
    symbol = f"gavelsim_{digest([reader.__module__, name, marks[name], held.name])}"
    if symbol not in _variables:
        _variables[symbol] = Variable(symbol, held)
    return _variables[symbol].set(value)


def read_by(function: FunctionType) -> dict[str, Any]:
    """Return the globals, closure cells and members of users' modules that a function reads, by name.

    Those that compiled code reads from memory are brought up to date, and given as their `Variable`.
    """
    cells = (cell.cell_contents for cell in function.__closure__ or ())
    pairs = [*globals_read(function).items(), *zip(function.__code__.co_freevars, cells, strict=True)]
    modules: list[ModuleType] = []
    for _, value in pairs:
        if is_own_module(value) and value not in modules:
            modules.append(value)
            pairs += [
                (f"{value.__name__}.{key}", each) for key, each in members_read(value, function).items()
            ]
    if not is_users(function.__module__):
        return dict(pairs)
    return {name: _current(function, name, value) for name, value in pairs}
