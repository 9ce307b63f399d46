"""Choose a reserve on earlier auctions, and judge it on later ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gavelsim.markets import BidLog
from gavelsim.markets.files.bid_log import as_bid_log
from gavelsim.markets.files.text import option, quoted
from gavelsim.simulator import NO_BID, Floats, InputError, check_number

from . import caveats
from .answer import Estimate, WhatIf
from .choice import FEWEST_AUCTIONS, best_reserves
from .history import History, check_rule
from .judging import judge


def what_if(
    source: Any,
    *,
    mechanism: str = "second-price",
    new_mechanism: str | None = None,
    reserve: float | Mapping[str, float] | None = None,
    by: str | None = None,
    floor: float | str | None = None,
    paid: str | None = None,
    lone_bidders: bool = False,
    earlier: float = 0.5,
    confidence: float = 0.95,
    **layout: Any,
) -> WhatIf:
    """Choose a reserve on a log's earlier auctions, and judge it on the later ones.

    Args:
        source: A file, a DataFrame, or what `read_bids` returned.
        mechanism: The rule under which the bids were made: "second-price" or "first-price".
        new_mechanism: The rule to change to, if any. Frozen bids then give no answer.
        reserve: A reserve of your own, or one for each segment, to judge on every auction.
        by: A column of segments, each of which gets its own reserve.
        floor: The reserve that was in force: a number or a column. By default, the lowest bid.
        paid: For a log of winners alone, the column of prices paid.
        lone_bidders: Declares that auctions with one bid had one bidder, where all have one bid.
        earlier: The share of the auctions that chooses the reserve.
        confidence: The level of the intervals.
        **layout: How to read the file, as for `read_bids`. With `scale`, reserves are multiples of it.
    """
    new_rule = new_mechanism or mechanism
    check_rule("mechanism", mechanism)
    check_rule("new_mechanism", new_rule)
    check_number("earlier", earlier, 0, 1)
    check_number("confidence", confidence, 0.5, 0.9999)
    log, history = load(source, floor, by, layout, paid)
    _check_rivals(log, paid is not None or lone_bidders)

    is_earlier = _earlier(history, earlier if reserve is None else 0.0, log)
    first, later = history.only(is_earlier), history.only(~is_earlier)
    if len(later) < FEWEST_AUCTIONS or (reserve is None and len(first) < FEWEST_AUCTIONS):
        raise InputError(
            f"{log.name} leaves {len(first):,} auctions to choose a reserve and {len(later):,} to judge it: "
            f"each job needs {FEWEST_AUCTIONS}"
        )
    misfit = later.misfit(mechanism) or (first.misfit(mechanism) if reserve is None else None)
    reserves = np.full(len(log.segments or [""]), NO_BID)
    if reserve is not None:
        reserves = _proposed(reserve, log, later)
    elif not misfit:
        reserves = best_reserves(first.responding(mechanism), first.segment, len(reserves))

    frozen = responding = None
    if new_rule == mechanism:
        frozen = judge(later, lambda some: some.frozen(mechanism), reserves, confidence, log)
    if not misfit:
        same = frozen if mechanism == "second-price" else None
        responding = same or judge(later, lambda some: some.responding(mechanism), reserves, confidence, log)
    if floor is None and log.layout.reserve is None and responding and responding.verdict == "gains":
        _check_gain_needs_no_floor(responding, later, mechanism, reserves, log)
    notes = [
        *(caveats.on_a_loss(responding) if reserve is None else ()),
        *caveats.on_drivers(frozen, responding),
        *caveats.on_wild_bids(history, log),
        *caveats.on_floors(later, reserves, floor, paid, log),
        *caveats.on_responses(later, mechanism, new_rule, misfit),
        *(caveats.on_the_split(first, log) if reserve is None else ()),
    ]
    shown = [float(each) if each > NO_BID else None for each in reserves]
    chosen = dict(zip(log.segments, shown, strict=True)) if log.segments else shown[0]
    scale = log.layout.columns.get("scale")
    return WhatIf(
        chosen, scale, len(first), len(later), confidence, frozen, responding, notes, log.account.to_dict()
    )


def load(
    source: Any, floor: float | str | None, by: str | None, layout: dict[str, Any], paid: str | None = None
) -> tuple[BidLog, History]:
    """Read a log whose floor is a number, a column, or the price that each winner paid."""
    if paid is not None and floor is not None:
        raise InputError(
            "give paid or floor, not both: the price paid is the line that the log cannot see below"
        )
    floor = floor if paid is None else str(paid)
    columns = {"reserve": floor if isinstance(floor, str) else None, "segment": by}
    log = as_bid_log(
        source, layout | {role: column for role, column in columns.items() if column is not None}
    )
    return log, History.of(log, None if isinstance(floor, str) else floor)


def _check_rivals(log: BidLog, explained: bool) -> None:
    bids = np.add.reduceat(log.store.read("bid") > NO_BID, log.store.read("seat starts")[:-1], dtype=np.int64)
    if bids.max() == 1 and not explained:
        raise InputError(
            f"no auction in {log.name} has two bids. If it shows only winners, it cannot answer for a "
            f"reserve below the price paid: name that column, as in {option('paid', 'price')}. If each "
            f"auction really had one bidder, say {option('lone_bidders')}"
        )


def _check_gain_needs_no_floor(
    gain: Estimate, later: History, rule: str, reserves: Floats, log: BidLog
) -> None:
    """Refuse a gain that lone bidders may have paid already, through floors that were not given."""
    lone = later.sizes == 1
    if rule == "second-price" and lone.any():
        sales = replace(later, floor=np.where(lone, later.frozen(rule).top, later.floor)).frozen(rule)
        least = (sales.revenue(reserves[later.segment]) - sales.revenue(NO_BID)).sum()
        if least < gain.change_interval[0]:
            raise InputError(
                f"in {log.name}, the gain depends on what was paid in the auctions that had one bid. Give "
                f"the reserve that was in force, as a column or a number: {option('floor', 0)} if there was "
                "none"
            )


def _earlier(history: History, share: float, log: BidLog) -> np.ndarray:
    """Mark the earlier auctions. A file without times may be sorted by segment, so each is split apart."""
    group = history.segment if log.layout.time is None else np.zeros(len(history), int)
    sizes = np.bincount(group)
    place = np.empty(len(history))
    place[np.argsort(group, kind="stable")] = history.rounds - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return place < np.round(share * sizes)[group]


def _proposed(reserve: float | Mapping[str, float], log: BidLog, later: History) -> Floats:
    segments = log.segments or [""]
    if not isinstance(reserve, Mapping):
        reserves = np.full(len(segments), check_number("reserve", reserve))
    elif unknown := {str(name) for name in reserve} - set(log.segments or ()):
        raise InputError(
            f"{log.name} has no segment {quoted(min(unknown))}: `by` names the column of segments"
        )
    else:
        given = {str(name): check_number(f"reserve[{name!r}]", each) for name, each in reserve.items()}
        reserves = np.array([given.get(name, NO_BID) for name in segments])
    if (reserves[later.segment] < later.floor).all():
        raise InputError(
            f"{log.name} cannot answer for this reserve: it shows nothing below {later.floor.min():,.12g}, "
            "and the reserve is under that line in every auction. The line is the floor given or the price "
            "paid, or else the lowest bid"
        )
    return reserves
