"""Let compiled code call a C function whose address it is given as data."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..model.markers import SUBSTITUTES, call_address
from .parts import WORD


@intrinsic
def _call_address(typing_context: Any, address: Any, argument: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        return builder.call(
            builder.inttoptr(values[0], ir.FunctionType(WORD, [WORD]).as_pointer()), values[1:]
        )

    return types.intp(types.intp, types.intp), emit


SUBSTITUTES[call_address] = _call_address
