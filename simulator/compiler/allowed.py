"""The types, operators and functions that users' code may use, since they give what Python gives.

Whatever is not listed here stays in Python. Each check returns its objection, or None.
"""

import math
import operator
from typing import Any

import numpy as np
from numba import types
from numba.core.inline_closurecall import length_of_iterator
from numba.np.unsafe.ndarray import empty_inferred

from . import substitutes
from .held import WIDTHS
from .parts import AnyPartType, PartListType, PartType
from .values import TEXT, ConstantDictType, ConstantListType

# A kind is a letter for a type: b, i and f for a bool, an int and a float, in capitals for an array of them;
# n and N for narrower ints; l for a list or a tuple of numbers, t for any other tuple; s for a string.
_NUMBER, _REAL, _ARRAY, _REALS = "bif", "if", "BIF", "IF"
_ANY, _SHAPE, _MANY = _NUMBER + _ARRAY, "inl", _ARRAY + "l"
_NAMES = {
    **{"b": "a bool", "i": "an int", "f": "a float", "l": "a list or tuple", "t": "a tuple", "s": "a string"},
    **{
        "B": "an array of bools",
        "I": "an array of ints",
        "F": "an array of floats",
        "0": "None",
        "d": "a dict",
    },
    **{"p": "an object", "P": "a list of objects", "?": "a value that may be None", "r": "a range"},
}

REWRITE = "write it with numbers, arrays and loops"

COMPARISONS = {operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne}
_BITWISE = {operator.and_, operator.or_, operator.xor}
_ARITHMETIC = {operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv, operator.mod}

MATH = {
    *(math.sqrt, math.exp, math.expm1, math.log, math.log1p, math.log2, math.log10, math.erf, math.erfc),
    *(
        math.sin,
        math.cos,
        math.tan,
        math.asin,
        math.acos,
        math.atan,
        math.sinh,
        math.cosh,
        math.tanh,
        math.fabs,
    ),
}
TO_INT = {int, round, math.floor, math.ceil, math.trunc}

_ELEMENTWISE = "sqrt exp expm1 log log1p log2 log10 sin cos tanh floor ceil abs sign isnan isinf isfinite"
_REDUCTIONS = "sum prod mean std var min max argmin argmax any all cumsum copy nonzero"

# For each function: the kinds of each argument that may be given by position, and then by name.
_FUNCTIONS: dict[Any, tuple[str | dict[str, str], ...]] = {
    **dict.fromkeys([*MATH, math.isnan, math.isinf, math.isfinite], (_REAL,)),
    **dict.fromkeys(TO_INT, (_REAL,)),
    **dict.fromkeys([getattr(np, name) for name in _ELEMENTWISE.split()], (_REAL + _REALS,)),
    **dict.fromkeys([*_REDUCTIONS.split(), *(getattr(np, name) for name in _REDUCTIONS.split())], (_ARRAY,)),
    **dict.fromkeys([np.zeros, np.ones, np.empty], (_SHAPE, "T", {"dtype": "T"})),
    **dict.fromkeys([np.zeros_like, np.ones_like, np.empty_like], (_ARRAY, {"dtype": "T"})),
    **dict.fromkeys([np.minimum, np.maximum, np.logical_and, np.logical_or], (_ANY, _ANY)),
    **dict.fromkeys([np.flatnonzero, np.count_nonzero, np.logical_not], (_ARRAY,)),
    **dict.fromkeys([np.dot, "dot", np.outer, np.linalg.solve], ("F", "F")),
    **dict.fromkeys([np.sort, "sort", np.diff], (_REALS,)),
    **dict.fromkeys([np.array, np.asarray], (_MANY,)),
    **dict.fromkeys([int, substitutes.IN_PLACE_OF[float]], (_NUMBER + "n",)),
    **dict.fromkeys([range, np.arange], ("in", "in", "in")),
    **dict.fromkeys(substitutes.OF_TWO.values(), (_NUMBER, _NUMBER)),
    **dict.fromkeys([substitutes.IN_PLACE_OF[each] for each in (min, max, sum)], (_MANY,)),
    **dict.fromkeys([substitutes.equal, substitutes.unequal], (_ANY + "s?", _ANY + "s?")),
    substitutes.IN_PLACE_OF[sorted]: (_REALS + "l", {"reverse": "b"}),
    substitutes.IN_PLACE_OF[np.median]: (_REALS + "l",),
    substitutes.IN_PLACE_OF[np.clip]: (_REAL + _REALS, *[_REAL + _REALS + "0"] * 2),
    # Numba makes these of np.array([… for …]).
    empty_inferred: ("l",),
    length_of_iterator: ("!",),
    abs: (_REAL + _REALS,),
    bool: (_NUMBER + "n?0",),
    len: (_MANY + "NtP",),
    slice: ("in0", "in0", "in0"),
    enumerate: (_MANY + "rP", "i"),
    zip: (_MANY + "Nr",) * 4,
    np.argsort: (_REALS, {"kind": "s"}),
    np.append: (_ARRAY, _ANY),
    np.full: (_SHAPE, _NUMBER),
    np.interp: (_REAL + _REALS, _REALS, _REALS),
    np.linalg.inv: ("F",),
    np.roll: (_ARRAY, "i"),
    np.searchsorted: (_REALS, _REAL + _REALS, {"side": "s"}),
    np.where: ("bB", _ANY, _ANY),
    "append": ("l", _NUMBER),
    "astype": (_ARRAY, "T"),
    "fill": (_ARRAY, _NUMBER),
}
_FLAT_ONLY = {*(substitutes.IN_PLACE_OF[each] for each in (min, max, sum, sorted)), np.argsort}
_REMEDIES: dict[Any, str] = {
    **dict.fromkeys([math.pow, np.power, np.square], "calls a function for a power; use **"),
    isinstance: "calls isinstance; test it in start, and keep the answer in an attribute",
    str: "builds a string; use fixed strings",
    divmod: "calls divmod; use // and %",
    bool: "tests a list or an array for truth; compare its len(…) with 0, or use .any()",
    round: "calls round(x, digits), which breaks ties otherwise when compiled; use round(x * 100) / 100",
    np.argpartition: 'calls np.argpartition, which orders ties as it likes; use np.argsort(x, kind="stable")',
    "argsort": 'calls argsort, which orders ties as it likes; use np.argsort(x, kind="stable")',
}
_CLASSES: list[tuple[Any, str]] = [
    (types.NoneType, "0"),
    (types.Optional, "?"),
    (types.RangeType, "r"),
    (types.SliceType, ":"),
    (types.StringLiteral, "s"),
    (types.BaseTuple, "t"),
    (ConstantDictType, "d"),
    (PartType | AnyPartType, "p"),
    (PartListType, "P"),
    (types.Integer, "n"),
]


def kind(held: Any) -> str:
    """Return the letter for a type, or "!" if it has none."""
    plain = types.unliteral(held)
    if plain in WIDTHS or plain == TEXT:
        return "s" if plain == TEXT else "bif"[WIDTHS[plain]]
    if isinstance(plain, ConstantListType | types.List):
        return "l" if kind(plain.dtype) in _NUMBER else "!"
    if isinstance(plain, types.Array):
        return kind(plain.dtype).upper() if plain.ndim else "!"
    if isinstance(plain, types.BaseTuple) and all(kind(each) in _NUMBER for each in plain):
        return "l"
    if isinstance(plain, types.NumberClass | types.DType | types.Function):
        known = getattr(plain, "typing_key", None) in (int, float, bool)
        return "T" if known or getattr(plain, "dtype", None) in WIDTHS else "!"
    return next((letter for cls, letter in _CLASSES if isinstance(held, cls)), "!")


def width(held: Any) -> int:
    """Return 0, 1 or 2 for bools, ints or floats, alone or together. For anything else, return 3."""
    if isinstance(held, types.BaseTuple):
        return max(map(width, held), default=0)
    return WIDTHS.get(types.unliteral(getattr(held, "dtype", held)), 3)


def _name(held: Any) -> str:
    entry = getattr(held, "dtype", held)
    return _NAMES.get(kind(held)) or (
        str(entry) if isinstance(entry, types.Number) else "another kind of value"
    )


def objection(action: str, *operands: Any) -> str:
    """Say that something is not on the list."""
    names = " and ".join(map(_name, operands))
    narrow = any(
        isinstance(getattr(each, "dtype", each), types.Number) and width(each) == 3 for each in operands
    )
    remedy = "use float64, int64 or bool" if narrow else REWRITE
    return f"{action}{' with ' * bool(names)}{names}, which may differ from Python when compiled; {remedy}"


def check_binary(operation: Any, symbol: str, left: Any, right: Any) -> str | None:
    """Check an operator between two values."""
    kinds = kind(left) + kind(right)

    def among(letters: str) -> bool:
        return set(kinds) <= set(letters)

    if operation in (operator.is_, operator.is_not):
        allowed = "0" in kinds
    elif operation is operator.contains:
        of_texts = isinstance(left, types.UniTuple) and left.dtype == TEXT
        allowed = (
            kinds[0] == "d" or (kinds[1] == "s" and of_texts) or (kinds[0] in _MANY and kinds[1] in "bi")
        )
    elif operation in COMPARISONS:
        allowed = among(_ANY) or among("in") or (kinds == "ss" and operation in (operator.eq, operator.ne))
    elif operation in _BITWISE:
        allowed = among("biBI")
    elif operation in _ARITHMETIC:
        if among("bB"):
            verb = "adds" if operation is operator.add else f"uses {symbol} on"
            return (
                f"{verb} two bools, which NumPy's treat otherwise than Python's; write int(a) {symbol} int(b)"
            )
        allowed = among(_ANY) or (
            operation is operator.mul and kinds == "li" and isinstance(left, types.List)
        )
    elif operation is operator.pow:
        if among("iI") and not 0 <= getattr(right, "literal_value", -1) < 64:
            return "raises an int to a power that may be negative, which compiles to 0; make it a float"
        allowed = among(_REAL + _REALS)
    else:
        allowed = kinds == ("FF" if operation is operator.matmul else "ii")
    return None if allowed else objection(f"uses {symbol}", left, right)


def check_unary(operation: Any, symbol: str, operand: Any) -> str | None:
    """Check an operator before one value."""
    if operation is operator.invert and kind(operand) in "bi":
        return "uses ~ on one value, which makes -2 of Python's True; write `not`"
    allowed = {operator.not_: _NUMBER + "?", operator.invert: "BI"}.get(operation, _REAL + _REALS)
    return None if kind(operand) in allowed else objection(f"uses {symbol}", operand)


def check_index(container: Any, index: Any) -> str | None:
    """Check a subscript."""
    if kind(container) in "BIFN":
        places = list(index) if isinstance(index, types.BaseTuple) else [index]
        flat = kind(index) in "BI" and index.ndim == 1
        allowed = flat or all(kind(place) in "in:" for place in places)
    elif isinstance(container, ConstantListType):
        allowed = kind(index) in "in"
    else:
        allowed = kind(container) == "d" or (kind(container) in "ltP" and kind(index) in "in:")
    return None if allowed else objection("uses a subscript", container, index)


def check_entry(container: Any, index: Any, value: Any) -> str | None:
    """Check an assignment to a subscript."""
    if isinstance(container, types.List):
        allowed = kind(index) == "i" and width(value) <= width(container)
    else:
        cut = kind(container) + kind(value) == "If" and kind(index) in "il"
        allowed = (
            kind(container) in _ARRAY
            and kind(value) in _ANY + "l"
            and (cut or width(value) <= width(container))
        )
    return check_index(container, index) if allowed else objection("assigns an entry", container, value)


def check_call(function: Any, arguments: list[Any], keywords: dict[str, Any], result: Any) -> str | None:
    """Check a call of a function of Python's or NumPy's, or of an array's method."""
    name = function if isinstance(function, str) else getattr(function, "__name__", str(function))
    places = [each for each in _FUNCTIONS.get(function, ()) if isinstance(each, str)]
    named = next((each for each in _FUNCTIONS.get(function, ()) if isinstance(each, dict)), {})
    allowed = (
        0 < len(arguments) <= len(places)
        and all(kind(argument) in place for argument, place in zip(arguments, places, strict=False))
        and all(kind(argument) in named.get(keyword, "") for keyword, argument in keywords.items())
        and not (function in _FLAT_ONLY and getattr(arguments[0], "ndim", 1) > 1)
        and not (function == "astype" and (width(arguments[0]), width(result)) == (2, 1))
        and not (function in ("fill", "append") and width(arguments[1]) > width(arguments[0]))
    )
    if allowed:
        return None
    return _REMEDIES.get(function) or objection(f"calls {name}", *arguments, *keywords.values())


def check_attribute(owner: Any, name: str, result: Any) -> str | None:
    """Check the reading of an attribute. A method is checked where it is called."""
    allowed = (
        kind(owner) == "p"
        or isinstance(owner, types.Module)
        or (isinstance(result, types.BoundFunction) and not isinstance(owner, ConstantListType))
        or (kind(owner) in "BIFN" and name in ("shape", "size", "ndim", "T", "dtype"))
    )
    return None if allowed else objection(f"reads .{name}", owner)
