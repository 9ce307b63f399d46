"""Let the optimiser keep a few seats' numbers in registers."""

from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils

from .parts import WORD

MOST_SEATS = 8


def store_by_masks(builder: Any, data: Any, length: Any, seat: Any, number: Any) -> None:
    """Emit `array[seat] = number`, for a seat that is in bounds.

    A store to a place that depends on the bids holds up every read after it, the next round's too. So if
    the array turns out to have a short and constant length, each entry is stored, changed or not.
    """
    signature = llvm.FunctionType(cgutils.bool_t, [WORD])
    is_constant = builder.call(
        builder.module.declare_intrinsic("llvm.is.constant", [WORD], signature), [length]
    )
    is_short = builder.and_(is_constant, builder.icmp_signed("<=", length, WORD(MOST_SEATS)))
    words, bits = builder.bitcast(data, WORD.as_pointer()), builder.bitcast(number, WORD)
    with builder.if_else(is_short) as (short, long):
        with short:
            # The optimiser would turn a comparison with the seat into a branch, which cannot be predicted.
            rows = [[-(row == each) for each in range(MOST_SEATS)] for row in range(MOST_SEATS)]
            masks = cgutils.global_constant(
                builder, "seat_masks", llvm.ArrayType(llvm.ArrayType(WORD, MOST_SEATS), MOST_SEATS)(rows)
            )
            for each in map(WORD, range(MOST_SEATS)):
                with builder.if_then(builder.icmp_signed("<", each, length)):
                    mask, place = (
                        builder.load(builder.gep(masks, [WORD(0), seat, each])),
                        builder.gep(words, [each]),
                    )
                    kept = builder.and_(builder.load(place), builder.not_(mask))
                    builder.store(builder.or_(builder.and_(bits, mask), kept), place)
        with long:
            builder.store(bits, builder.gep(words, [seat]))
