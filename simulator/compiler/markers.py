"""What the engine says to the compiler, without importing Numba."""

from typing import TypeVar

T = TypeVar("T")


class CannotCompile(Exception):
    """The reason that a scenario has to run on messages."""


class Constant(int):
    """An integer attribute that is compiled in, so that loops over it unroll."""


def on_stack(part: T, length: int) -> T:
    """Return a scratch copy of a part, which the optimiser can keep in registers.

    If `length` is a `Constant` above 0, each array of the copy is new, unfilled and that long.
    """
    raise NotImplementedError("on_stack exists only in compiled code")


def set_length(part: object, length: int) -> None:
    """Shorten or restore every array of a scratch copy."""
    raise NotImplementedError("set_length exists only in compiled code")
