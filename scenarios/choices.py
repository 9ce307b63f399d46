"""Choosing among a scenario's rival mechanisms by name."""

from collections.abc import Mapping
from typing import TypeVar

from gavelsim.simulator import InputError

Choice = TypeVar("Choice")


def choose(mechanism: str, choices: Mapping[str, Choice]) -> Choice:
    """Return the named choice, or raise `InputError` with the names that there are."""
    if not isinstance(mechanism, str) or mechanism not in choices:
        raise InputError(f"mechanism is {mechanism!r}: this scenario takes {', '.join(choices)}")
    return choices[mechanism]
