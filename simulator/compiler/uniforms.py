"""NumPy's own uniform draws, with the generator inlined: NumPy makes a function call for each number."""

from typing import Any

import numba
import numpy as np

from ..model.round import Floats

_WARM_UP = 12


@numba.njit(inline="always")
def _step(a: Any, b: Any, c: Any, count: Any) -> tuple[Any, Any, Any, Any]:
    bits = a + b + np.uint64(count)
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    return b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + bits, bits


@numba.njit("void(uint64, uint64, uint64, float64[::1])", nogil=True)
def fill_uniform(a: Any, b: Any, c: Any, out: Floats) -> None:
    """Do what `Generator(SFC64(…)).random(out=out)` does, for the seed words a, b and c."""
    for count in range(1, _WARM_UP + 1):
        a, b, c, bits = _step(a, b, c, count)
    # A zero that the optimiser cannot see keeps it from rewriting the counter's sums at twice the cost.
    zero = len(out) >> 62
    for place in range(len(out)):
        a, b, c, bits = _step(a, b, c, (_WARM_UP + 1 + place) ^ zero)
        out[place] = np.int64(bits >> np.uint64(11)) * 2.0**-53
