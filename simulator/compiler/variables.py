"""Globals that compiled code reads from memory, so that a change to them needs no compiling.

Those are arrays, lists and dicts, and any number or string that has been seen to change. The rest are compiled in.
"""

from collections.abc import Hashable
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.extending import intrinsic

from ..code.reflection import globals_read, is_own_module, members_read
from .held import Constants, Scalar, number_type
from .parts import WORD, Held
from .values import TEXT

# For each name, the modules and closure cells that have it. Each is kept with the value first seen there.
_homes: dict[str, dict[int, tuple[Any, int, Any]]] = {}
_changed: set[Hashable] = set()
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


def current(home: Any, name: str, value: Any) -> Any:
    """Return a global, or the `Variable` that now holds it. Its `home` is a module's dict or a closure's cell."""
    if type(value) not in (np.ndarray, list, dict, str) and not number_type(value):
        return value
    label = f"{home.get('__name__') if isinstance(home, dict) else ''}.{name}"
    homes = _homes.setdefault(label, {})
    _, number, first = homes.setdefault(id(home), (home, len(homes), value))
    if value is not first:
        _changed.add((label, number))
    held = _held(value, (label, number) in _changed)
    if held is None:
        return value
    symbol = f"gavelsim.{label}.{number}.{held}".encode().hex()
    if symbol not in _variables:
        _variables[symbol] = Variable(symbol, held)
    return _variables[symbol].set(value)


def read_by(function: FunctionType) -> list[Any]:
    """Return the `current` globals, closure cells and members of users' modules that a function reads."""
    values = [current(function.__globals__, *pair) for pair in globals_read(function).items()]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        values.append(current(cell, name, cell.cell_contents))
    modules: list[ModuleType] = []
    for value in values:
        if is_own_module(value) and value not in modules:
            modules.append(value)
            values.extend(current(vars(value), *pair) for pair in members_read(value, function).items())
    return values
