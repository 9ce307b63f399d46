"""The gallery, replays, comparisons, audits, plots, reports and the command line."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .advertising import AdResults, ad_results, best_in_hindsight, liquid_welfare
    from .auditing import Audit, audit
    from .catalog import load_scenario, make_mechanism
    from .comparing import Comparison, compare, local_cluster, open_comparison
    from .equilibria import Equilibrium, NoEquilibrium, equilibrium
    from .experiments import Experiment, arm_totals, experiment, split
    from .exporting import export
    from .replaying import replay, replay_scenario
    from .reporting import report
    from .whatif import FittedMarket, WhatIf, fit_market, what_if

__all__ = [
    "AdResults", "Audit", "Comparison", "Equilibrium", "Experiment", "FittedMarket", "NoEquilibrium",
    "WhatIf", "ad_results", "arm_totals", "audit", "best_in_hindsight", "compare", "equilibrium",
    "experiment", "export", "fit_market", "liquid_welfare", "load_scenario", "local_cluster",
    "make_mechanism", "open_comparison", "replay", "replay_scenario", "report", "split", "what_if",
]  # fmt: skip

# Each loads when first used, so that the command line starts without pandas or Matplotlib.
_HOMES = {
    ".advertising": ("AdResults", "ad_results", "best_in_hindsight", "liquid_welfare"),
    ".auditing": ("Audit", "audit"),
    ".catalog": ("load_scenario", "make_mechanism"),
    ".comparing": ("Comparison", "compare", "local_cluster", "open_comparison"),
    ".equilibria": ("Equilibrium", "NoEquilibrium", "equilibrium"),
    ".experiments": ("Experiment", "arm_totals", "experiment", "split"),
    ".exporting": ("export",),
    ".replaying": ("replay", "replay_scenario"),
    ".reporting": ("report",),
    ".whatif": ("FittedMarket", "WhatIf", "fit_market", "what_if"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
