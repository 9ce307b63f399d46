"""Send a job to workers that cannot import the user's code."""

import pickle
import threading
from pathlib import Path

from gavelsim.simulator import GavelsimError, InputError
from gavelsim.simulator.saving import packing
from gavelsim.simulator.saving.codec import CannotSave

from .cells import Cell, Finding, Job

_unpacking = threading.Lock()
_latest: dict[str, Job] = {}


def pack(job: Job) -> bytes:
    """Return a job as bytes, with the user's classes and functions in it."""
    try:
        return packing.pack(job)
    except CannotSave as error:
        raise InputError(
            f"the scenario cannot be sent to workers ({error}): make that object in `start`, or use workers=1"
        ) from None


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
