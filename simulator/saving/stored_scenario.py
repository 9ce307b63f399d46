"""Keep a scenario with its run, as data. Users' classes stay in their files, which are named and hashed."""

import contextlib
import functools
import importlib
import json
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ..errors import InputError
from ..log.store import replacing
from ..origins import is_users
from .codec import CannotSave, decode, encode
from .scripts import check_unchanged, digest_of, load_definitions

STORED_SCENARIO = "scenario.state"


def store_scenario(scenario: Any, folder: Path) -> None:
    """Write the scenario beside its log, unless it holds something that cannot be found again.

    The file's first line is JSON that lists users' modules, and the rest is the scenario.
    """
    modules: dict[str, dict[str, Any]] = {}

    def reference(value: Any) -> tuple[str, str] | None:
        if not isinstance(value, type | FunctionType) or not is_users(value.__module__):
            return None
        file = getattr(sys.modules.get(value.__module__), "__file__", None)
        if not file or not Path(file).is_file() or "<" in value.__qualname__:
            raise CannotSave(f"{value.__qualname__} cannot be imported")
        if value.__module__ not in modules:
            modules[value.__module__] = {
                "file": str(Path(file).resolve()),
                "sha256": digest_of(Path(file)),
                "names": [],
            }
        names, outermost = modules[value.__module__]["names"], value.__qualname__.partition(".")[0]
        names += [outermost] * (outermost not in names)
        return value.__module__, value.__qualname__

    with contextlib.suppress(CannotSave):
        data = encode(scenario, reference)
        with replacing(folder / STORED_SCENARIO) as file:
            file.write(json.dumps(modules).encode() + b"\n" + data)


def stored_scenario(folder: Path) -> Any:
    """Return the scenario kept with a run. This loads users' classes from their files."""
    advice = "build the scenario in Python as before, and call scenario.resume(folder)"
    if not (folder / STORED_SCENARIO).is_file():
        raise InputError(
            f"the scenario of {folder} holds something that could not be stored, such as a class from a "
            f"notebook or a lambda: {advice}"
        )
    header, _, data = (folder / STORED_SCENARIO).read_bytes().partition(b"\n")
    try:
        modules = {name: _load(name, **entry) for name, entry in json.loads(header).items()}
        return decode(data, lambda found: functools.reduce(getattr, found[1].split("."), modules[found[0]]))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the scenario of {folder} cannot be rebuilt ({error}): {advice}") from None


def _load(module: str, file: str, sha256: str, names: list[str]) -> ModuleType:
    check_unchanged(Path(file), sha256)
    if "." in module:
        return importlib.import_module(module)
    return load_definitions(Path(file), names, as_main=module == "__main__")
