"""Keep a scenario with its run, as data. Users' classes stay in their files, which are named and hashed."""

import contextlib
import contextvars
import functools
import hashlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ..errors import InputError
from ..log.store import replacing
from ..origins import is_library, is_ours
from .codec import CannotSave, decode, encode

STORED_SCENARIO = "scenario.state"

_importing = contextvars.ContextVar("importing", default=False)


class _ReachedRun(BaseException):
    """A script that is being imported for its classes has come to its own call of `run`."""


def stop_if_importing() -> None:
    """Keep a script from running its scenario again when `resume` imports it."""
    if _importing.get():
        raise _ReachedRun


def digest_of(file: Path) -> str:
    """Return a file's SHA-256."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def check_unchanged(file: Path, digest: str) -> None:
    """Refuse a file that is not the one that a run started with."""
    if not file.is_file():
        raise InputError(f"the run needs {file}, which is gone")
    if digest_of(file) != digest:
        raise InputError(f"{file} has changed since the run began: restore it, or start a new run")


def import_file(file: Path, up_to_run: bool = False) -> ModuleType:
    """Run a user's file as a module that can import its neighbours, always from its source."""
    name = f"_scenario_{hashlib.sha256(str(file).encode()).hexdigest()[:12]}"
    module = sys.modules[name] = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, None))
    module.__file__ = str(file)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    token = _importing.set(up_to_run)
    try:
        with contextlib.suppress(_ReachedRun):
            exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    finally:
        _importing.reset(token)
    return module


def _reference(value: Any) -> tuple[str, str, str, str] | None:
    if (
        not isinstance(value, type | FunctionType)
        or is_ours(value.__module__)
        or is_library(value.__module__)
    ):
        return None
    file = getattr(sys.modules.get(value.__module__), "__file__", None)
    if not file or not Path(file).is_file() or "<" in value.__qualname__:
        raise CannotSave(f"{value.__qualname__} cannot be imported")
    package = value.__module__ if "." in value.__module__ else ""
    return str(Path(file).resolve()), digest_of(Path(file)), package, value.__qualname__


def store_scenario(scenario: Any, folder: Path) -> None:
    """Write the scenario beside its log, unless it holds something that cannot be found again."""
    with contextlib.suppress(CannotSave):
        data = encode(scenario, _reference)
        with replacing(folder / STORED_SCENARIO) as file:
            file.write(data)


def stored_scenario(folder: Path) -> Any:
    """Return the scenario kept with a run. This imports the files that define users' classes."""
    advice = "build the scenario in Python as before, and call scenario.resume(folder)"
    if not (folder / STORED_SCENARIO).is_file():
        raise InputError(f"the scenario of {folder} was defined in a notebook or a function: {advice}")
    imported = functools.cache(import_file)

    def resolve(reference: tuple[str, str, str, str]) -> Any:
        file, digest, package, name = reference
        check_unchanged(Path(file), digest)
        module = importlib.import_module(package) if package else imported(Path(file), up_to_run=True)
        return functools.reduce(getattr, name.split("."), module)

    try:
        return decode((folder / STORED_SCENARIO).read_bytes(), resolve)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the scenario of {folder} cannot be rebuilt ({error}): {advice}") from None
