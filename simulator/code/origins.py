"""Tell whose code a module holds: gavelsim's, a library's, or the user's."""

import functools
import site
import sys
import sysconfig
import time
from pathlib import Path

IMPORTED_AT = time.time()
"""A file that has changed since may not hold the code that is running."""

_LIBRARIES = sys.stdlib_module_names | {
    "duckdb",
    "highspy",
    "llvmlite",
    "networkx",
    "numba",
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "simpy",
}


@functools.cache
def is_ours(module: str | None) -> bool:
    """Return whether a module is part of gavelsim."""
    return (module or "").partition(".")[0] == "gavelsim"


@functools.cache
def is_library(module: str | None) -> bool:
    """Return whether a module is part of Python, or of a library that gavelsim builds on."""
    return (module or "").partition(".")[0] in _LIBRARIES


def is_users(module: str | None) -> bool:
    """Return whether a module is the user's own."""
    return not is_ours(module) and not is_library(module)


def is_local(module: str | None) -> bool:
    """Return whether a module is a script, notebook or file of the user's, and no installed package."""
    if module == "__main__":
        return True
    if not is_users(module):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module not in sys.modules if file is None else _is_loose(file)


@functools.cache
def _is_loose(file: str) -> bool:
    installed = sysconfig.get_path("purelib"), *site.getsitepackages(), site.getusersitepackages()
    return file.endswith(".py") and not any(Path(file).is_relative_to(folder) for folder in installed)
