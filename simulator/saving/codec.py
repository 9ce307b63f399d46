"""Write objects as data, and read them back without running anything that the data names.

The format is pickle's, held to a list: numbers, containers, arrays, SciPy's distributions and sparse
matrices, graphs, plain DataFrames, and gavelsim's own classes. Anything else is written as a number, which
the reader must be able to look up, or is refused.
"""

import collections
import importlib
import io
import pickle
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from ..code.origins import is_ours

_ALLOWED = {
    "builtins": {"complex", "range", "slice", "int", "float", "list", "dict", "set", "bool", "str", "tuple"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "decimal": {"Decimal"},
    "fractions": {"Fraction"},
    "networkx": {"Graph"},
    "numpy": {"_frombuffer", "_reconstruct", "dtype", "ndarray", "scalar", "float64", "int64"},
    "pathlib": {"Path", "PosixPath", "WindowsPath"},
    "scipy": {f"{layout}_{kind}" for layout in ("coo", "csc", "csr") for kind in ("array", "matrix")},
}

PLAIN = (
    type(None),
    bool,
    int,
    float,
    complex,
    str,
    bytes,
    range,
    np.generic,
    np.dtype,
    np.ndarray,
    memoryview,
)
CONTAINERS = (list, tuple, set, frozenset, dict, collections.deque)


class CannotSave(Exception):
    """Something is not data."""


def is_allowed(cls: Any) -> bool:
    """Return whether data may name a class or function."""
    module = getattr(cls, "__module__", None) or ""
    if is_ours(module):
        return isinstance(cls, type) or cls in (_view, _memory, _distribution, _normal, _graph, _frame)
    return getattr(cls, "__name__", None) in _ALLOWED.get(module.partition(".")[0], ())


def _view(base: np.ndarray, offset: int, shape: Any, strides: Any, dtype: Any, writeable: bool) -> np.ndarray:
    view = np.ndarray(shape, dtype, base.ravel("K"), offset, strides)
    view.flags.writeable = writeable
    return view


def _memory(array: np.ndarray) -> memoryview:
    return array.data


def _distribution(family: Any, args: Any, kwds: Any) -> Any:
    from scipy import stats

    if isinstance(family, str):
        made = getattr(stats, family)
        if not isinstance(made, stats.rv_continuous | stats.rv_discrete):
            raise pickle.UnpicklingError(f"{family} is not a distribution")
    elif isinstance(family, dict):
        made = stats.rv_histogram(family["_histogram"], density=True)
        vars(made).update(family)
    else:
        made = stats.rv_discrete(values=family)
    return made if args is None else made(*args, **kwds)


def _normal(mu: float, sigma: float) -> Any:
    from scipy import stats

    return stats.Normal(mu=mu, sigma=sigma)


def _graph(nodes: Any, edges: Any) -> Any:
    import networkx as nx

    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(edges)
    return graph


def _frame(columns: dict[str, Any]) -> Any:
    import pandas as pd

    return pd.DataFrame(columns)


def _reduce_frame(frame: Any) -> Any:
    columns = {
        name: each.tolist() if each.dtype.kind == "O" else np.array(each) for name, each in frame.items()
    }
    rebuilt = _frame(columns)
    if frame.attrs or not (
        rebuilt.equals(frame)
        and rebuilt.index.identical(frame.index)
        and rebuilt.columns.identical(frame.columns)
    ):
        raise CannotSave("a DataFrame is more than its columns")
    return _frame, (columns,)


def _reduce_distribution(value: Any) -> Any:
    from scipy import stats

    family: Any = getattr(value, "dist", value)
    arguments = (value.args, value.kwds) if family is not value else (None, None)
    if isinstance(value, stats.Normal):
        return _normal, (value.mu, value.sigma)
    if type(family) is stats.rv_histogram:
        held = {name: getattr(family, name) for name in ("_histogram", "_density", "_hpdf", "_hcdf")}
        return _distribution, (held, *arguments)
    if hasattr(family, "xk"):
        return _distribution, ((family.xk, family.pk), *arguments)
    name = getattr(family, "name", "")
    usual: Any = getattr(stats, name, None)
    if type(usual) is type(family) and (usual.a, usual.b) == (family.a, family.b):
        return _distribution, (name, *arguments)
    raise CannotSave(f"a {type(family).__name__} is not data")


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, numbers: Mapping[int, int]) -> None:
        super().__init__(file, protocol=5)
        self._number = numbers.get

    def persistent_id(self, value: Any) -> Any:
        return self._number(id(value))

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            base = value.base
            if isinstance(base, np.ndarray) and base.flags.forc and value.size and not base.dtype.hasobject:
                # Views must still share their memory when they are read back.
                offset = value.ctypes.data - base.ctypes.data
                return _view, (base, offset, value.shape, value.strides, value.dtype, value.flags.writeable)
        elif isinstance(value, memoryview):
            return _memory, (np.asarray(value),)
        elif isinstance(value, type | FunctionType) or type(value).__name__ == "builtin_function_or_method":
            if not is_allowed(value):
                raise CannotSave(f"{value.__qualname__} is code, not data")
        elif type(value).__module__.startswith("scipy.stats"):
            return _reduce_distribution(value)
        elif type(value).__module__ == "networkx.classes.graph":
            return _graph, ([*value.nodes(data=True)], [*value.edges(data=True)])
        elif type(value).__module__.startswith("pandas") and type(value).__name__ == "DataFrame":
            return _reduce_frame(value)
        return NotImplemented


class _Reader(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, objects: Sequence[Any]) -> None:
        super().__init__(file)
        self._objects = objects

    def persistent_load(self, number: int) -> Any:
        return self._objects[number]

    def find_class(self, module: str, name: str) -> Any:
        if is_ours(module) or name in _ALLOWED.get(module.partition(".")[0], ()):
            found = None if "__main__" in module else getattr(importlib.import_module(module), name, None)
            if is_allowed(found):
                return found
        raise pickle.UnpicklingError(f"it names {module}.{name}, which is not data")


def encode(value: Any, numbers: Mapping[int, int] | None = None) -> bytes:
    """Return a value as bytes. `numbers` gives, by identity, what to write in some objects' places."""
    file = io.BytesIO()
    try:
        _Writer(file, numbers or {}).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise CannotSave(str(error)) from error
    return file.getvalue()


def decode(data: bytes, objects: Sequence[Any] = ()) -> Any:
    """Return the value that `encode` was given, with `objects` in the places of their numbers."""
    return _Reader(io.BytesIO(data), objects).load()
