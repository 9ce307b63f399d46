"""What a run's manifest says."""

import functools
import platform
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np

from ..code.describe import describe, plain
from ..engine.scheduler import Scheduler
from ..log.folder import FORMAT
from ..model.errors import InputError
from ..model.setup import Setup
from ..version import __version__

# Half the largest float, so that a difference of two totals is finite too.
_LARGEST_TOTAL = 8e307


@functools.cache
def versions() -> dict[str, str | None]:
    """Return the versions of everything that can change a run's numbers."""
    found: dict[str, str | None] = {"python": platform.python_version(), "gavelsim": __version__}
    for name in ("numpy", "scipy", "simpy", "numba", "pyarrow", "highspy"):
        found[name] = next((each.version for each in metadata.distributions(name=name)), None)
    return found


def new_manifest(
    scenario: Setup,
    scheduler: Scheduler,
    log: str | range,
    engine: str,
    origin: dict[str, Any] | None,
) -> dict[str, Any]:
    """Return all that is known before the first round."""
    layout = scheduler.log.layout
    phrases = {venue.name: venue.format.phrases for venue in scheduler.venues if venue.format.phrases}
    return {
        "format": FORMAT,
        "finished": False,
        "error": None,
        "earlier": None,
        "seed": scheduler.seed,
        "log": [log.start, log.stop] if isinstance(log, range) else log,
        "engine_asked": engine,
        "seconds": 0.0,
        **({"day": layout.facts.day} if layout.facts.day else {}),
        "kind": layout.facts.kind,
        "trade": asdict(layout.facts.trade),
        "sellers": layout.sellers,
        "talks": layout.talks,
        "format_tables": list(scheduler.log.buffer.tables),
        **({"phrases": phrases} if phrases else {}),
        "logged": layout.logged,
        "versions": versions(),
        "origin": plain(origin),
        "scenario": describe(scenario),
    }


def check_totals(scheduler: Scheduler, every: bool) -> None:
    """Refuse a revenue or welfare that overflows; with `every`, also a bidder's or a seller's total."""
    ledger, knows_values = scheduler.log.ledger, scheduler.log.layout.facts.knows_values
    sums = np.array([[ledger.sum(0), ledger.sum(1)]])
    if every:
        with np.errstate(all="ignore"):
            sums = ledger.sums()
    if not knows_values:
        sums = np.c_[sums[:, :1], sums[:, ledger.first_bidder + 1 :: 2]]
    if not np.abs(sums).max() < _LARGEST_TOTAL:
        raise InputError(
            f"the run's totals overflow within {ledger.rounds:,} rounds, since a float ends near 1e308: "
            "give values and prices in larger units"
        )


def progress_of(scheduler: Scheduler) -> dict[str, Any]:
    """Return the entries that change as the run goes."""
    engine, reason = scheduler.shortcut.account(scheduler.round)
    entries = {
        "rounds": scheduler.log.ledger.rounds,
        "planned": scheduler.planned,
        "stopped": scheduler.stopped,
        "engine": engine,
        "reason": reason,
        "compile_seconds": scheduler.shortcut.seconds,
    }
    for prefix, sums in zip(("", "discounted_"), scheduler.log.ledger.sums(), strict=False):
        entries[f"{prefix}revenue"] = float(sums[0])
        entries[f"{prefix}welfare"] = float(sums[1]) if scheduler.log.layout.facts.knows_values else None
    return entries
