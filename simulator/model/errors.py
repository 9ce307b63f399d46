"""The errors that gavelsim raises on purpose, and the checks on numbers that raise them."""

import math
import sys
from decimal import Decimal
from numbers import Integral, Real


class GavelsimError(Exception):
    """An error whose message says all that a user needs: the command line prints it alone."""


class InputError(GavelsimError, ValueError):
    """A setting, file or scenario that cannot be used."""


class AgentError(GavelsimError, RuntimeError):
    """An agent broke the rules of the auction, which stops the run."""


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float if it is a finite number from `low` to `high`."""
    _check_size(name, value)
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and low <= number <= high:
            return number
    raise InputError(f"{name} is {_shown(value)}: it must be a finite number{_range(low, high)}")


def check_count(name: str, value: object, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an int if it is a whole number from `low` to `high`; 1e6 is one."""
    _check_size(name, value)
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if number.is_integer() and low <= number <= high:
            return int(value if isinstance(value, Integral) else number)
    raise InputError(f"{name} is {_shown(value)}: it must be a whole number{_range(low, high)}")


def _check_size(name: str, value: object) -> None:
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise InputError(f"{name} has {Decimal(value).adjusted() + 1:,} digits: a number may have 308")


def _shown(value: object) -> str:
    return str(value) if isinstance(value, Real) else repr(value)


def _range(low: float, high: float) -> str:
    if math.isfinite(low) and math.isfinite(high):
        return f" from {low:,} to {high:,}"
    if math.isfinite(low):
        return f", at least {low:,}"
    return f", at most {high:,}" if math.isfinite(high) else ""
