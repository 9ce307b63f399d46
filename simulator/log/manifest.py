"""What a run's manifest says."""

import copy
import functools
import platform
from importlib import metadata
from typing import TYPE_CHECKING, Any

from .describe import describe, plain
from .run import FORMAT

if TYPE_CHECKING:
    from ..scenario import Scenario
    from ..simulation import Simulation


@functools.cache
def versions() -> dict[str, str | None]:
    """Return the versions of everything that can change a run's numbers."""
    found: dict[str, str | None] = {"python": platform.python_version()}
    for name in ("gavelsim", "numpy", "scipy", "simpy", "numba", "pyarrow", "highspy"):
        found[name] = next((each.version for each in metadata.distributions(name=name)), None)
    return found


def new_manifest(
    scenario: "Scenario",
    simulation: "Simulation",
    log: str | range,
    engine: str,
    origin: dict[str, Any] | None,
) -> dict[str, Any]:
    """Return all that is known before the first round."""
    return {
        "format": FORMAT,
        "finished": False,
        "error": None,
        "seed": simulation.seed,
        "log": [log.start, log.stop] if isinstance(log, range) else log,
        "engine_asked": engine,
        "seconds": 0.0,
        "kind": simulation.cast.facts.kind,
        "logged": simulation.log.layout.logged,
        "versions": versions(),
        "origin": plain(origin),
        "scenario": describe(scenario),
    }


def progress_of(simulation: "Simulation") -> dict[str, Any]:
    """Return the entries that change as the run goes."""
    engine, reason = simulation.compiled.account(simulation.round)
    entries = {
        "rounds": simulation.ledger.rounds,
        "planned": simulation.horizon,
        "engine": engine,
        "reason": reason,
        "compile_seconds": simulation.compiled.seconds,
        "parts": copy.deepcopy(simulation.log.store.parts),
    }
    for prefix, sums in zip(("", "discounted_"), simulation.ledger.sums(), strict=False):
        entries[f"{prefix}revenue"] = float(sums[0])
        entries[f"{prefix}welfare"] = float(sums[1]) if simulation.cast.facts.knows_values else None
    return entries
