"""What users' compiled code calls in place of functions that Numba lacks, or computes in its own way."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from .held import Scalar
from .parts import PartType

IN_PLACE_OF: dict[Any, Any] = {}
"""For a function of Python's or NumPy's, the one to call."""


def _in_place_of(original: Any) -> Callable[[Any], Any]:
    def register(choose: Any) -> None:
        def substitute() -> None: ...

        substitute.__name__ = substitute.__qualname__ = original.__name__
        overload(substitute, strict=False)(choose)
        IN_PLACE_OF[original] = substitute

    return register


def _define_extreme(original: Any, symbol: str) -> None:
    """Python keeps the first value unless a later one beats it, which settles what a NaN does."""

    def choose(context: Any, builder: Any, kind: Any, best: Any, value: Any) -> Any:
        if isinstance(kind, types.Float):
            return builder.select(builder.fcmp_ordered(symbol, value, best), value, best)
        compare = builder.icmp_unsigned if kind == types.boolean else builder.icmp_signed
        return builder.select(compare(symbol, value, best), value, best)

    @intrinsic
    def of_two(typing_context: Any, first: Any, second: Any) -> Any:
        kind = typing_context.unify_types(types.unliteral(first), types.unliteral(second))
        if isinstance(kind, types.Number | types.Boolean):
            return kind(kind, kind), lambda context, builder, _, values: choose(
                context, builder, kind, *values
            )
        return None

    def of_many(values: Any) -> Any:
        if len(values) == 0:
            raise ValueError("min() or max() of an empty sequence")
        best = values[0]
        for value in values:
            best = of_two(best, value)
        return best

    _in_place_of(original)(lambda values: of_many)
    OF_TWO[original] = of_two


OF_TWO: dict[Any, Any] = {}
_define_extreme(min, "<")
_define_extreme(max, ">")


@_in_place_of(np.clip)
def _clip(value: Any, low: Any, high: Any) -> Any:
    if isinstance(low, types.NoneType):
        return lambda value, low, high: np.minimum(value, high)
    if isinstance(high, types.NoneType):
        return lambda value, low, high: np.maximum(value, low)
    return lambda value, low, high: np.minimum(np.maximum(value, low), high)


@_in_place_of(np.median)
def _median(values: Any) -> Any:
    def median(values: Any) -> Any:
        ordered, middle = np.sort(np.asarray(values).ravel()), np.asarray(values).size // 2
        if len(ordered) == 0 or np.isnan(ordered[-1]):
            return np.nan
        return (
            float(ordered[middle]) if len(ordered) % 2 else (float(ordered[middle - 1]) + ordered[middle]) / 2
        )

    return median


@_in_place_of(sorted)
def _sorted(values: Any, reverse: Any = False) -> Any:
    def in_order(values: Any, reverse: Any = False) -> Any:
        array = np.array([value for value in values])  # noqa: C416
        for value in array:
            if value != value:
                raise ValueError("sorted() was given a NaN, which has no place in an order")
        array.sort()
        return [array[-1 - place if reverse else place] for place in range(len(array))]

    return in_order


@intrinsic
def _add(typing_context: Any, total: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        if signature.return_type == types.float64:
            return builder.fadd(*values)
        result = builder.sadd_with_overflow(*values)
        with cgutils.if_unlikely(builder, builder.extract_value(result, 1)):
            context.call_conv.return_user_exc(builder, OverflowError, (TOO_LARGE,))
        return builder.extract_value(result, 0)

    kind = types.float64 if types.float64 in (total, value) else types.int64
    return kind(kind, kind), emit


TOO_LARGE = (
    'an int passed 64 bits, which compiled code cannot hold: make it a float, or use engine="messages"'
)


@_in_place_of(sum)
def _sum(values: Any) -> Any:
    def total(values: Any) -> Any:
        result = 0
        for value in values:
            result = _add(result, value)
        return result

    return total


@intrinsic
def _float(typing_context: Any, value: Any) -> Any:
    if isinstance(value, types.Number | types.Boolean):
        return types.float64(types.float64), lambda context, builder, signature, values: values[0]
    return None


_float.__name__, IN_PLACE_OF[float] = "float", _float


@intrinsic
def present(typing_context: Any, value: Any) -> Any:
    """Return a value that might have been None, or raise a TypeError if it is."""

    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        context.nrt.incref(builder, signature.return_type, values[0])
        return values[0]

    kind = value.type if isinstance(value, types.Optional) else value
    return kind(kind), emit


def equal(left: Any, right: Any) -> Any:
    """`==`, where either side may be None."""


@overload(equal, strict=False)
def _equal(left: Any, right: Any) -> Any:
    def compare(left: Any, right: Any) -> Any:
        if left is None or right is None:
            return left is None and right is None
        return present(left) == present(right)

    if any(isinstance(side, types.Array) for side in (left, right)):
        return lambda left, right: present(left) == present(right)
    optional = any(isinstance(side, types.Optional) for side in (left, right))
    return compare if optional else lambda left, right: left == right


def unequal(left: Any, right: Any) -> Any:
    """`!=`, where either side may be None."""


@overload(unequal, strict=False)
def _unequal(left: Any, right: Any) -> Any:
    if any(isinstance(side, types.Array) for side in (left, right)):
        return lambda left, right: present(left) != present(right)
    return lambda left, right: not equal(left, right)


@intrinsic(prefer_literal=True)
def has(typing_context: Any, owner: Any, name: Any) -> Any:
    """`hasattr`, for an attribute that an object has or may be given."""
    field = owner.fields.get(getattr(name, "literal_value", "")) if isinstance(owner, PartType) else None
    if field is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        held = field.type
        return held.exists(builder, values[0], field.word) if isinstance(held, Scalar) else cgutils.true_bit

    return types.boolean(owner, name), emit


@register_jitable
def check_index(index: Any, length: int) -> None:
    """Raise what NumPy does for a mask of the wrong length, or an array of places that are not there."""
    if index.itemsize == 1:
        if len(index) != length:
            raise IndexError("boolean index did not match indexed array")
    else:
        for place in index:
            if not -length <= place < length:
                raise IndexError("index is out of bounds")
