"""Replaying recorded bids through a mechanism, into an ordinary log."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gavelsim.agents import TradeReduction, Truthful
from gavelsim.markets import BidLog, Layout, RecordedBids
from gavelsim.markets.files import RecordedPackages
from gavelsim.markets.files.bid_log import as_bid_log, layout_for
from gavelsim.markets.files.terms import check_terms
from gavelsim.simulator import (
    InputError,
    Mechanism,
    PackageMechanism,
    Scenario,
    StepMechanism,
    TwoSidedMechanism,
)

from .catalog import make_mechanism, mechanisms
from .refitting import EarlierBids, RefittedMyerson

if TYPE_CHECKING:
    from gavelsim.simulator import Run
    from gavelsim.simulator.saving.recording import Progress

__all__ = ["replay", "replay_scenario"]

FITTED = "bids"
"""As a mechanism's `prior`, this stands for the bids in each auction's past."""

_MANY_ROWS, _FEW_SEATS = 1_500_000, 10_000
_DEFAULTS = {"two-sided": "call-market", "packages": "package-vcg"}
_PREFIXES = {"procurement": "reverse-", "packages": "package-"}
_COLUMNS = {
    "two-sided": "a column of sides (--side COL --buy VALUE)",
    "packages": "a column of goods (--goods COL), or a CATS file",
}


def replay(
    source: Any,
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    log: str | range = "full",
    engine: str = "auto",
    progress: "Progress | None" = None,
    **terms: Any,
) -> "Run":
    """Run recorded bids through a mechanism, and return the run.

    The log has the file's ids in `auction` and `bidder`, and a table `unused_rows` of every row that did not
    become a bid. `run.manifest["origin"]` counts the rows.

    Args:
        source: A file, a DataFrame, or what `read_bids` returned.
        out: A new or empty folder for the log.
        seed: What breaks ties.
        log: "full", "series" or a range of rounds, as for `Scenario.run`.
        engine: As for `Scenario.run`: "auto" compiles only a replay that is long enough to repay it.
        progress: Called now and then with the auctions done and the auctions in all.
        **terms: The arguments of `replay_scenario`, and the columns, as for `read_bids`.
    """
    from gavelsim.simulator.log.store import check_unused
    from gavelsim.simulator.saving.recording import begin

    if out is not None:
        check_unused(Path(out).expanduser())
    scenario = replay_scenario(source, **terms)
    assert isinstance(scenario.market, RecordedBids)
    bids = scenario.market.bids
    if engine == "auto" and bids.account.used >= _MANY_ROWS and bids.seats <= _FEW_SEATS:
        engine = "eager"  # "auto" goes by the rounds, and these may be few but large
    origin = {"kind": "bids", "name": bids.name, **bids.account.to_dict()}
    simulation = begin(scenario, bids.auctions, seed, out, log, engine, True, origin, in_memory=False)
    simulation.attach("unused_rows", bids.account.table())
    return simulation.finish(progress)


def replay_scenario(
    source: Any,
    *,
    mechanism: str | Mechanism | None = None,
    settings: Mapping[str, Any] | None = None,
    reserve: float | str | None = None,
    supply: float | str | None = None,
    clicks: Sequence[float] | None = None,
    truthful: bool = False,
    **layout: Any,
) -> Scenario:
    """Return the scenario that `replay` runs. It has a round for each of `scenario.market.bids.auctions`.

    Args:
        source: A file, a DataFrame, or what `read_bids` returned.
        mechanism: A mechanism, or a built-in one's name. By default "second-price"; for step bids
            "uniform-price", with `clicks` "gsp", with `side` "call-market", and for packages "package-vcg".
            With `lowest_wins` a name means the reverse auction, and for packages the package auction.
        settings: The arguments of a named mechanism. One that takes a `prior` gets the bids of earlier
            auctions, and "posted-price" with no `price` posts the reserve.
        reserve: A number or a column. With `lowest_wins` it is a ceiling, and for packages it is per good.
        supply: For step bids, a number or a column.
        clicks: For position auctions, each slot's clicks, best first.
        truthful: Declares that the bids are the bidders' values, so that welfare and utilities are known.
        **layout: How to read the file, as for `read_bids`.
    """
    terms = {"reserve": reserve, "supply": supply}
    layout |= {name: term for name, term in terms.items() if isinstance(term, str)}
    numbers: dict[str, Any] = {name: term for name, term in terms.items() if name not in layout}
    plan = layout_for(source, layout)
    check_terms(plan, reserve, supply, clicks)

    name, arguments, fitted = "", dict(settings or {}), False
    if mechanism is None or isinstance(mechanism, str):
        default = (
            "uniform-price" if plan.quantity is not None else "second-price" if clicks is None else "gsp"
        )
        name = _full_name(mechanism or _DEFAULTS.get(plan.kind, default), plan.kind)
        if name in mechanisms():
            _check_kind(mechanisms()[name], plan)
        arguments = _arguments(name, arguments, plan.reserve or reserve)
        fitted = isinstance(arguments.get("prior"), str) and arguments["prior"] == FITTED
        # Made now, so that a mistake is refused before a large file is read.
        mechanism = make_mechanism(name, **arguments | ({"prior": [1.0, 2.0]} if fitted else {}))
    elif settings:
        raise InputError("settings are for a mechanism given by name: pass them to the mechanism itself")
    _check_kind(type(mechanism), plan)

    bids = as_bid_log(source, layout)
    if isinstance(mechanism, TradeReduction) and bids.many_units:
        raise InputError(
            f"trade reduction is for traders of one unit each, and {bids.many_units}: use call-market"
        )
    recorded = RecordedPackages if plan.kind == "packages" else RecordedBids
    market = recorded(bids, clicks=clicks, truthful=truthful, bounded=not fitted, **numbers)
    return Scenario(market, _refitted(name, arguments, bids) if fitted else mechanism, [Truthful()])


def _full_name(name: str, kind: str) -> str:
    full = _PREFIXES.get(kind, "") + name
    return full if full in mechanisms() else name


def _arguments(name: str, settings: dict[str, Any], reserve: float | str | None) -> dict[str, Any]:
    """Fill in what a named mechanism needs and the replay can supply."""
    parameters = inspect.signature(mechanisms()[name]).parameters if name in mechanisms() else {}
    supplied: dict[str, Any] = {"prior": FITTED} if "prior" in parameters else {}
    if reserve is not None and not isinstance(reserve, str) and "reserve" in parameters:
        supplied["reserve"] = reserve
    if reserve is not None and name == "posted-price":
        supplied["price"] = 0.0 if isinstance(reserve, str) else reserve
    return supplied | settings


def _refitted(name: str, arguments: dict[str, Any], bids: BidLog) -> Mechanism:
    if name == "myerson":
        return RefittedMyerson(bids)
    mechanism = make_mechanism(name, **arguments | {"prior": EarlierBids(bids)})
    mechanism.guarantees = replace(mechanism.guarantees, truthful=False)  # a bid moves later prices
    return mechanism


def _check_kind(mechanism: type, layout: Layout) -> None:
    name, sells = mechanism.__name__, getattr(mechanism, "sells", ())
    if layout.kind in _COLUMNS:
        sealed = TwoSidedMechanism if layout.kind == "two-sided" else PackageMechanism

        def fits(cls: type) -> bool:
            return issubclass(cls, sealed) and layout.kind in cls.sells

        if not fits(mechanism):
            fitting = " or ".join(each for each, cls in mechanisms().items() if fits(cls))
            raise InputError(f"{name} does not fit a replay with {_COLUMNS[layout.kind]}: use {fitting}")
    elif layout.kind not in sells and (needed := [_COLUMNS[kind] for kind in sells if kind in _COLUMNS]):
        raise InputError(f"{name} needs {needed[0]}")
    elif layout.quantity is not None and not issubclass(mechanism, StepMechanism):
        raise InputError(f"{name} takes no quantities: step bids need pay-as-bid or uniform-price")
    elif issubclass(mechanism, StepMechanism) and layout.quantity is None:
        raise InputError(f"{name} takes step bids: give a quantity (--quantity) and a supply (--supply)")
