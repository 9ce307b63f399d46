"""Choosing among a scenario's options by name."""

from collections.abc import Mapping
from typing import TypeVar

from gavelsim.simulator import InputError

Choice = TypeVar("Choice")


def choose(setting: str, name: str, choices: Mapping[str, Choice]) -> Choice:
    """Return the named choice, or list them all in an error."""
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"{setting} is {name!r}: it must be one of {', '.join(choices)}")
    return choices[name]
