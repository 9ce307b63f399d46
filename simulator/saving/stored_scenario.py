"""Keep a scenario with its run: as data if it is built in, and otherwise as a pickle with users' code in it.

So resuming never runs a script again, and no later edit can reach it.
"""

import contextlib
import pickle
import platform
from pathlib import Path
from typing import Any

from ..log.disk import flaw_of
from ..model.errors import InputError
from .codec import CannotSave, decode, encode
from .packing import pack

AS_DATA, WITH_CODE = "scenario.state", "scenario.pickle"


def scenario_files(scenario: Any) -> dict[str, bytes]:
    """Return what to store beside a log: nothing, if the scenario holds what cannot be pickled."""
    with contextlib.suppress(CannotSave):
        return {AS_DATA: encode(scenario)}
    with contextlib.suppress(CannotSave):
        return {WITH_CODE: pack(scenario, apart=True)}
    return {}


def stored_scenario(folder: Path, manifest: dict[str, Any]) -> Any:
    """Return the scenario kept with a run."""
    advice = "build the scenario in Python as before, and call scenario.resume(folder)"
    name = next((each for each in (AS_DATA, WITH_CODE) if each in manifest["files"]), None)
    if name is None:
        raise InputError(
            f"the scenario of {folder} holds something that could not be stored, such as an open "
            f"file: {advice}"
        )
    if flaw := flaw_of(folder / name, manifest["files"][name]):
        raise InputError(f"the run in {folder} is damaged: {name} {flaw}. To go on, {advice}")
    python = manifest["versions"]["python"]
    try:
        if name == AS_DATA:
            return decode((folder / AS_DATA).read_bytes())
        if tuple(python.split(".")[:2]) != platform.python_version_tuple()[:2]:
            raise InputError(
                f"the run in {folder} holds code for Python {python}: resume it with that version"
            )
        return pickle.loads((folder / WITH_CODE).read_bytes())
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the scenario of {folder} cannot be rebuilt ({error}): {advice}") from None
