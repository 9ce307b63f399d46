"""One published claim, set beside what gavelsim measures."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    """A row of the page of reproduced results. `error` is our figure's standard error, or "exact"."""

    statement: str
    source: str
    expected: str
    ours: str
    error: str
    holds: bool
