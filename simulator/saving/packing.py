"""Pickle users' classes and functions whole, for a process that may lack their file."""

import contextlib
import io
import pickle
import sys
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from ..code.origins import is_local
from ..model.randomness import GLOBAL_GENERATORS, mend_scipys_normal
from .codec import CannotSave


def _global_generator(place: int) -> Any:
    return list(GLOBAL_GENERATORS.values())[place]


class _Packer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, cleanup: contextlib.ExitStack, apart: bool) -> None:
        super().__init__(file)
        self._cleanup, self._apart = cleanup, apart

    def reducer_override(self, value: Any) -> Any:
        if id(value) in GLOBAL_GENERATORS:
            return _global_generator, (list(GLOBAL_GENERATORS).index(id(value)),)
        if not isinstance(value, type | FunctionType | ModuleType):
            return NotImplemented
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value() and is_local(name):
            cloudpickle.register_pickle_by_value(sys.modules[name])
            self._cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        reduced = super().reducer_override(value)
        if self._apart and isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # Given this id, loading would write over the methods of the live class that it came from.
            make, (*arguments, _tracking_id, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


def pack(value: Any, apart: bool = False) -> bytes:
    """Return a pickle that holds users' code. If it is kept `apart`, each load makes new classes."""
    mend_scipys_normal()
    file = io.BytesIO()
    try:
        with contextlib.ExitStack() as cleanup:
            _Packer(file, cleanup, apart).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        raise CannotSave(str(error)) from error
    return file.getvalue()
