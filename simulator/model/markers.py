"""What the engine says to the compiler, without importing Numba."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

SUBSTITUTES: dict[Any, Any] = {}
"""What stands in for a function or method when it is compiled."""


class CannotCompile(Exception):
    """The reason that a scenario has to run as Python.

    Attributes:
        agent: The name of the class of agent whose code it is, if it is an agent's.
    """

    agent: str | None = None


class Constant(int):
    """An integer attribute that is compiled in, so that loops over it unroll and branches on it vanish."""


class Scratch:
    """An object that lasts for one round. Python makes a new one; compiled code reuses one on its stack.

    Attributes:
        by_seat: Its arrays that have an entry for each seat.
        borrows: Whether compiled code may point its attributes at other arrays.
    """

    __slots__ = ()

    by_seat: tuple[str, ...] = ()
    borrows = False


def compiled_as(substitute: Callable[..., Any]) -> Callable[[T], T]:
    """Mark a function as one for which compiled code calls another."""

    def mark(function: T) -> T:
        SUBSTITUTES[function] = substitute
        return function

    return mark


def on_stack(part: T, seats: int) -> T:
    """Return a `Scratch` object as a copy that the optimiser can keep in registers.

    The copy lasts until the caller returns. If `seats` is a `Constant` above 0, its arrays by seat are new,
    unfilled and that long.
    """
    return part


def set_seats(part: Scratch, seats: int) -> None:
    """Shorten or restore the arrays by seat of an object on the stack."""
    raise NotImplementedError("set_seats exists only in compiled code")


def overwrite(target: T, source: T) -> T:
    """Make every attribute of an object on the stack that of another, and return it."""
    raise NotImplementedError("overwrite exists only in compiled code")


def prefetch(entries: Any, index: int) -> None:
    """Have the processor start to fetch an array's entry, or a list's part with all that it holds."""


def call_address(address: Any, argument: int) -> int:
    """Call a C function that takes and returns one machine word."""
    raise NotImplementedError("call_address exists only in compiled code")


def _itself(array: T) -> T:
    return array


@compiled_as(_itself)
def numbers(array: Any) -> Any:
    """Return an array in the form that is quickest to read. In Python, that is a list."""
    return array.tolist() if type(array) is np.ndarray else array


def view(array: Any) -> Any:
    """Return an array's memory, whose entries Python reads and writes in half the time."""
    return array.data


unsigned = compiled_as(np.uint64)(functools.partial(operator.index))
"""Marks an index as not negative, which spares compiled code a test."""
