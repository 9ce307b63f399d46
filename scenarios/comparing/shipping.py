"""Send a job to workers that cannot import the user's code."""

import contextlib
import io
import pickle
import site
import sys
import sysconfig
import threading
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from gavelsim.simulator import GavelsimError, InputError
from gavelsim.simulator.code.origins import is_users
from gavelsim.simulator.model.randomness import mend_scipys_normal

from .cells import Cell, Finding, Job

_INSTALLED = [sysconfig.get_path("purelib"), *site.getsitepackages(), site.getusersitepackages()]

_unpacking = threading.Lock()
_latest: dict[str, Job] = {}


def is_local(name: str | None) -> bool:
    """Return whether a module is a script, notebook or file of the user's, and no installed package."""
    if name == "__main__":
        return True
    if not is_users(name):
        return False
    file = getattr(sys.modules.get(name or ""), "__file__", None)
    if file is None:
        return name not in sys.modules
    return file.endswith(".py") and not any(Path(file).is_relative_to(folder) for folder in _INSTALLED)


class _Packer(cloudpickle.Pickler):
    """Pickles users' code whole. A worker may lack the file, or have imported it before an edit."""

    def __init__(self, file: io.BytesIO, cleanup: contextlib.ExitStack) -> None:
        super().__init__(file)
        self._cleanup = cleanup

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType | ModuleType):
            name = value.__name__ if isinstance(value, ModuleType) else value.__module__
            if (
                name in sys.modules
                and name not in cloudpickle.list_registry_pickle_by_value()
                and is_local(name)
            ):
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self._cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return super().reducer_override(value)


def pack(job: Job) -> bytes:
    """Return a job as bytes, with the user's classes and functions in it."""
    mend_scipys_normal()
    file = io.BytesIO()
    try:
        with contextlib.ExitStack() as cleanup:
            _Packer(file, cleanup).dump(job)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"the scenario cannot be sent to workers ({error}): make that object in `start`, or use workers=1"
        ) from None
    return file.getvalue()


def run_cells(name: str, packed: bytes | Path, cells: list[Cell]) -> list[Finding]:
    """Run some cells on a worker, which unpacks each job only once."""
    with _unpacking:
        if name not in _latest:
            _latest.clear()
            try:
                _latest[name] = pickle.loads(packed.read_bytes() if isinstance(packed, Path) else packed)
            except Exception as error:
                raise GavelsimError(
                    f"a worker cannot load the scenario ({error!r}): it needs the same Python and packages"
                ) from None
        job = _latest[name]
    return [job.run(cell) for cell in cells]
