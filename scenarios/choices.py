"""Choosing among a scenario's options, and how many bidders it has."""

from collections.abc import Mapping
from typing import TypeVar

from gavelsim.simulator import Bidder, InputError, check_count
from gavelsim.simulator.model.setup import MAX_BIDDERS

Choice = TypeVar("Choice")


def choose(setting: str, name: str, choices: Mapping[str, Choice]) -> Choice:
    """Return the named choice, or list them all in an error."""
    if not isinstance(name, str) or name not in choices:
        raise InputError(f"{setting} is {name!r}: it must be one of {', '.join(choices)}")
    return choices[name]


def alike(setting: str, count: int, bidder: Bidder) -> list[Bidder]:
    """Return `count` bidders with one strategy. Too many are refused before the list is made."""
    return [bidder] * check_count(setting, count, 1, MAX_BIDDERS)
