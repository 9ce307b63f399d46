"""One digest of settings and users' code. It is the same in every process, and changes when they do.

It keys compiled code, and tells whether a run or a sweep may go on.
"""

import copyreg
import functools
import hashlib
import pickle
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from .origins import is_local
from .reflection import globals_read, members_read

# Kept by Python or SciPy for their own ends. No result depends on them, and some differ between processes.
_IGNORED = {
    *("__dict__", "__doc__", "__module__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "__repr__", "_random_state"),
}


def digest(value: Any) -> str:
    """Return the digest of a value and all that it holds."""
    return Digests().of(value)


class Digests:
    """Digests objects, reading what they share only once.

    Attributes:
        is_whole: False once an object has been met whose contents cannot be read, such as an open file.
    """

    def __init__(self) -> None:
        self.is_whole = True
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
                data = repr([type(value).__name__, *map(self.of, self._parts(value))]).encode()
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
            return [
                value.co_code,
                value.co_exceptiontable,
                value.co_consts,
                value.co_names,
                value.co_varnames,
            ]
        if isinstance(value, ModuleType):
            return [value.__name__]
        if type(value).__module__.startswith("pandas") and type(value).__name__ in ("DataFrame", "Series"):
            # How pandas lays a table out, and what it has cached, change as the table is read.
            columns = value.items() if value.ndim == 2 else [(value.name, value)]
            return [
                (*value.index.names, value.index.to_numpy()),
                *((name, repr(each.dtype), each.to_numpy()) for name, each in columns),
            ]
        if isinstance(value, property | functools.cached_property):
            return [value.fget, value.fset] if isinstance(value, property) else [value.func]
        # Static and class methods, cached functions and Numba's dispatchers.
        if hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        try:
            # As in pickling, some types, such as a compiled pattern, have a reducer elsewhere.
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except (TypeError, pickle.PicklingError, NotImplementedError, RuntimeError):
            self.is_whole &= isinstance(value, Mapping) or hasattr(value, "__get__")
            return [type(value), dict(value) if isinstance(value, Mapping) else None]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _library_parts(code: type | FunctionType) -> list[Any]:
    return [code.__module__, code.__qualname__, _enclosed(code) if "<locals>" in code.__qualname__ else None]


def _code_parts(code: type | FunctionType) -> list[Any]:
    if isinstance(code, type):
        return [code.__name__, code.__bases__, dict(sorted(vars(code).items()))]
    read = [pair for pair in globals_read(code).items() if pair[0] not in ("__name__", "__file__")]
    for _, module in read:
        if isinstance(module, ModuleType) and is_local(module.__name__):
            members = members_read(module, code).items()
            read += [
                pair
                for pair in members
                if not any(pair[0] == name and pair[1] is seen for name, seen in read)
            ]
    return [code.__code__, code.__defaults__, code.__kwdefaults__, vars(code), _enclosed(code), read]


def _enclosed(code: type | FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in getattr(code, "__closure__", None) or ()]
