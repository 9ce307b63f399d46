"""Let Python call the compiled form of a loop over arrays, once the loop is long enough to repay that."""

import functools
from collections.abc import Callable
from typing import Any

WORTH_COMPILING = 5_000
"""A loop of fewer steps than this runs as Python, and does not load Numba."""


@functools.cache
def compiled(kernel: Callable[..., Any], *helpers: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function, compiled. Its helpers must be in its own file, or the disk cache could go stale."""
    from numba import njit
    from numba.extending import register_jitable

    for helper in helpers:
        register_jitable(helper)
    return njit(cache=True)(kernel)
