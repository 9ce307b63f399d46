"""A digest of settings and users' code that is the same in every process, and changes when they do."""

import functools
import hashlib
import pickle
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gavelsim.simulator.reflection import nested

from .shipping import is_local

# Kept by Python or SciPy for their own ends. No result depends on them, and some differ between processes.
_IGNORED = {
    *("__dict__", "__doc__", "__module__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "__repr__", "_random_state"),
}


class Fingerprints:
    """Digests objects, reading what they share only once."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, str]] = {}

    def of(self, value: Any) -> str:
        """Return the digest of a value and all that it holds."""
        if value is None or type(value) in (bool, int, float, complex, str, range):
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"
            if isinstance(value, np.ndarray) and not value.dtype.hasobject:
                data = f"{value.dtype}{value.shape}".encode() + value.tobytes()
            elif isinstance(value, bytes | bytearray):
                data = bytes(value)
            else:
                data = repr([self.of(part) for part in self._parts(value)]).encode()
            self._known[id(value)] = value, hashlib.sha256(data).hexdigest()
        return self._known[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) is dict:
            return [pair for pair in value.items() if pair[0] not in _IGNORED]
        if isinstance(value, set | frozenset):
            return sorted(map(self.of, value))
        if isinstance(value, type | FunctionType):
            return _code_parts(value) if is_local(value.__module__) else _library_parts(value)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_consts, value.co_names]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if isinstance(value, property | functools.cached_property):
            return [value.fget if isinstance(value, property) else value.func]
        # Static and class methods, cached functions and Numba's dispatchers.
        if hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        try:
            reduced = value.__reduce_ex__(4)
        except (TypeError, pickle.PicklingError):
            return [type(value), dict(value) if isinstance(value, Mapping) else None]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _library_parts(code: type | FunctionType) -> list[Any]:
    return [code.__module__, code.__qualname__, _enclosed(code) if "<locals>" in code.__qualname__ else None]


def _code_parts(code: type | FunctionType) -> list[Any]:
    if isinstance(code, type):
        return [code.__name__, code.__bases__, dict(sorted(vars(code).items()))]
    names = [name for each in nested(code.__code__) for name in each.co_names]
    scopes, read = [code.__globals__], []
    for scope in scopes:
        for name, value in ((name, scope[name]) for name in names if name in scope):
            read.append((name, value))
            if isinstance(value, ModuleType) and is_local(value.__name__):
                scopes += [vars(value)] * all(vars(value) is not seen for seen in scopes)
    return [code.__code__, code.__defaults__, code.__kwdefaults__, _enclosed(code), read]


def _enclosed(code: type | FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()]
