"""Describe settings as JSON, for the manifest and the log."""

import collections
import dataclasses
import datetime
import enum
import hashlib
import json
import math
import sys
import uuid
from collections.abc import Mapping
from numbers import Number
from pathlib import PurePath
from types import ModuleType
from typing import Any

import numpy as np

from .origins import is_library

_LISTED_NUMBERS = 1_000
_LISTED_ENTRIES = 10_000
_DEEPEST = 12
_PRINTABLE = PurePath, range, bytes, Number, uuid.UUID, datetime.date, datetime.time, datetime.timedelta


def plain(value: Any) -> Any:
    """Return a value as JSON data, whole. NaN becomes null, and infinity text."""
    if type(value) in (int, str) or (type(value) is float and math.isfinite(value)):
        return value
    if type(value) is dict:
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Mapping):
        return plain(dict(value))
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return describe(value)


def describe(value: Any, depth: int = 0) -> Any:
    """Return a setting as JSON data. An object gives its type and settings; a long list, a digest."""
    if isinstance(value, ModuleType):
        return value.__name__
    is_array = isinstance(value, np.ndarray) and value.dtype.kind != "O"
    if is_array and max((value.size, *value.shape)) > _LISTED_NUMBERS:
        digest = hashlib.sha256(value.ravel().view(np.uint8).data).hexdigest()
        return {"type": "array", "shape": list(value.shape), "sha256": digest}
    if value is None or isinstance(value, bool | int | float | str | np.ndarray | np.generic):
        return plain(value)
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, _PRINTABLE):
        return str(value)
    if hasattr(value, "__qualname__"):
        return value.__qualname__
    if depth > _DEEPEST:
        return {"type": type(value).__name__}
    if isinstance(value, Mapping | list | tuple) and len(value) > _LISTED_ENTRIES:
        return _summary(value, depth)
    if isinstance(value, Mapping):
        return {str(key): describe(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [describe(each, depth + 1) for each in value]
    if isinstance(value, set | frozenset):
        return sorted((describe(each, depth + 1) for each in value), key=str)
    name, settings = _settings(value)
    return {"type": name, **{key: describe(each, depth + 1) for key, each in settings.items()}}


def _summary(group: Any, depth: int) -> dict[str, Any]:
    """Describe a long list or dict by how many entries of each type it has, and a digest of them."""
    entries = list(group.values() if isinstance(group, Mapping) else group)
    distinct = dict(zip(map(id, entries), entries, strict=True))
    texts = {key: repr(describe(each, depth + 1)) for key, each in distinct.items()}
    whole = json.dumps(
        [list(map(str, group)) if isinstance(group, Mapping) else [], [texts[id(each)] for each in entries]]
    )
    counts = collections.Counter(type(each).__name__ for each in entries)
    return {"type": "list", "counts": dict(counts), "sha256": hashlib.sha256(whole.encode()).hexdigest()}


def _settings(value: Any) -> tuple[str, dict[str, Any]]:
    name, module = type(value).__name__, type(value).__module__
    if hasattr(value, "dist") and hasattr(value, "kwds"):
        family, settings = _settings(value.dist)
        return family, {**settings, **({"args": value.args} if value.args else {}), **value.kwds}
    if module.startswith("scipy.stats"):
        if hasattr(value, "_histogram"):
            return "rv_histogram", {"edges": value._hbins, "densities": value._hpdf[1:-1]}
        if hasattr(value, "xk"):
            return "rv_discrete", {"values": value.xk, "probabilities": value.pk}
        return getattr(value, "name", None) or str(value), {}
    if module.startswith("scipy.sparse"):
        matrix = value.tocsr()
        return name, {"shape": matrix.shape, "data": matrix.data, "indices": matrix.indices}
    if module.startswith("networkx") and isinstance(value, sys.modules["networkx"].Graph):
        edges = value.number_of_edges()
        return name, {
            "nodes": len(value),
            "edges": edges if edges > _LISTED_NUMBERS else [*value.edges(data=True)],
        }
    if module.startswith("pandas") and hasattr(value, "shape"):
        pandas = sys.modules["pandas"]
        if not isinstance(value, pandas.DataFrame):
            return name, {"shape": value.shape}
        return name, {"shape": value.shape, "columns": {key: each.to_numpy() for key, each in value.items()}}
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value) if field.init]
        return name, {field: getattr(value, field, None) for field in fields}
    held = {} if is_library(module) else getattr(value, "__dict__", {})
    return name, {key: each for key, each in held.items() if not key.startswith("_")}
