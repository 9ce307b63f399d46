"""Tell whose code a module holds: gavelsim's, a library's, or the user's."""

import sys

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


def is_ours(module: str | None) -> bool:
    """Return whether a module is part of gavelsim."""
    return (module or "").partition(".")[0] == "gavelsim"


def is_library(module: str | None) -> bool:
    """Return whether a module is part of Python, or of a library that gavelsim builds on."""
    return (module or "").partition(".")[0] in _LIBRARIES


def is_users(module: str | None) -> bool:
    """Return whether a module is the user's own."""
    return not is_ours(module) and not is_library(module)
