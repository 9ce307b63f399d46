"""Let Python call the compiled form of a loop over arrays, once it has run long enough to repay that."""

import functools
from collections import defaultdict
from collections.abc import Callable
from typing import Any

# Python takes about as long for this many steps as Numba takes to load.
_WORTH_COMPILING = 1_500_000

_steps_taken: defaultdict[Callable[..., Any], float] = defaultdict(float)


def quickest(steps: float, kernel: Callable[..., Any], *helpers: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that is about to take some steps, compiled if all its steps so far are many.

    Its helpers must be in its own file, or the disk cache could go stale.
    """
    _steps_taken[kernel] += steps
    return compiled(kernel, *helpers) if _steps_taken[kernel] > _WORTH_COMPILING else kernel


@functools.cache
def compiled(kernel: Callable[..., Any], *helpers: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function's compiled form, which is kept on disk."""
    from numba import njit
    from numba.extending import register_jitable

    for helper in helpers:
        register_jitable(helper)
    return njit(cache=True)(kernel)
