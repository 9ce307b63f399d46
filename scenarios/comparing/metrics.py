"""The figures that a comparison is asked for: built in, logged by agents, or a user's own."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gavelsim.simulator import InputError, Run

from ..advertising import liquid_welfare
from .cells import Finding, Job

_ALWAYS = ("revenue", "welfare", "utility", "regret")


def mean_price(run: Run) -> float:
    """Return what was paid for a unit bought, over a whole run, or NaN if nothing was."""
    units, paid = _purchases(run)
    return paid / units if units else math.nan


def mean_volume(run: Run) -> float:
    """Return the units bought a round."""
    return _purchases(run)[0] / run.summary.rounds


def _purchases(run: Run) -> list[float]:
    totals = run.sql("select sum(allocation), sum(payment) from bids where allocation > 0")
    return totals.iloc[0].astype(float).fillna(0.0).tolist()


FROM_BIDS = {"mean_price": mean_price, "mean_volume": mean_volume}
"""The built-in metrics that need the full log."""

_BY_NAME: dict[str, Callable[[Run], float]] = {"liquid_welfare": liquid_welfare, **FROM_BIDS}


def read_metrics(metrics: Any) -> tuple[list[str], dict[str, Callable[..., Any]]]:
    """Return the name of every metric, and the functions of those that are the user's own."""
    named: list[tuple[Any, Any]] = []
    for each in (
        metrics if isinstance(metrics, Iterable) and not isinstance(metrics, str | Mapping) else [metrics]
    ):
        if isinstance(each, Mapping):
            named += each.items()
        else:
            named.append(
                (each, _BY_NAME.get(each)) if isinstance(each, str) else (getattr(each, "__name__", ""), each)
            )
    for name, function in named:
        if (
            not isinstance(name, str)
            or name in ("", "<lambda>")
            or not (function is None or callable(function))
        ):
            raise InputError('a metric is a column\'s name, a named function of a run, or {"name": function}')
    if not named or len(dict(named)) < len(named):
        raise InputError("metrics must name at least one figure, and each only once")
    return list(dict(named)), {name: function for name, function in named if function}


def check_names(names: list[str], job: Job) -> None:
    """Refuse a name that no run will have. Only a started scenario knows what its agents log."""
    missing = [name for name in names if name not in _ALWAYS and name not in job.metrics]
    known: dict[str, None] = {}
    for scenario in filter(None, job.scenarios):
        if missing:
            known |= dict.fromkeys(job.figures_of(scenario))
            missing = [name for name in missing if name not in known]
    if missing and known:
        raise InputError(
            f'no run has a figure named "{missing[0]}"; they have {", ".join([*known, *_BY_NAME])}'
        )


def spread_out(names: list[str], findings: list[Finding]) -> list[str]:
    """Return the metrics, with each function that returned a dict replaced by the figures in it."""
    spread: dict[str, None] = {}
    for name in names:
        own = [figure for each in findings for figure in each.returned.get(name, ())]
        spread |= dict.fromkeys(own or [name])
    return list(spread)
