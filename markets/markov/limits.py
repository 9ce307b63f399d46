"""How large a Markov market may be."""

import itertools
from collections.abc import Hashable, Iterable
from typing import Any

from gavelsim.simulator import InputError

MAX_STATES = 1_000_000
MAX_ALLOCATIONS = 100_000
MAX_PAIRS = 5_000_000
MAX_REWARDS = 50_000_000
MAX_TRANSITIONS = 50_000_000


def check_size(
    states: int = 1, allocations: int = 1, bidders: int = 1, transitions: int = 0, advice: str = "use fewer"
) -> None:
    """Refuse a market that is too large, from its counts alone."""
    for count, limit, what in (
        (states, MAX_STATES, "states"),
        (allocations, MAX_ALLOCATIONS, "allocations"),
        (states * allocations, MAX_PAIRS, "pairs of state and allocation"),
        (states * allocations * bidders, MAX_REWARDS, "rewards (bidders × states × allocations)"),
        (transitions, MAX_TRANSITIONS, "possible transitions"),
    ):
        if count > limit:
            shown = f"{count:,}" if count < 10**15 else "more than 10^15"
            raise InputError(f"the market would have {shown} {what}, and the limit is {limit:,}: {advice}")


def listed(what: str, labels: Iterable[Any], limit: int) -> list[Hashable]:
    """Return distinct labels as a list, without ever reading past `limit` of them."""
    if isinstance(labels, str) or not isinstance(labels, Iterable):
        raise InputError(f"{what} is {labels!r}: it must be a list of labels")
    found = list(itertools.islice(labels, limit + 1))
    if len(found) > limit:
        raise InputError(f"the market would have more than {limit:,} {what}, which is the limit: use fewer")
    if not found:
        raise InputError(f"{what} is empty: a market needs at least one")
    seen: set[str] = set()
    for label in found:
        if not isinstance(label, Hashable):
            raise InputError(f"{what} has the label {label!r}: use a string, a number or a tuple")
        if str(label) in seen:
            raise InputError(f"{what} has {label!r} twice: each needs a label of its own")
        seen.add(str(label))
    # A set's order changes from one process to the next, and every result with it.
    return sorted(found, key=str) if isinstance(labels, set | frozenset) else found
