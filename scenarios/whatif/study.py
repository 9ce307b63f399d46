"""Choose a reserve on earlier auctions, and judge it on later ones."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gavelsim.markets import BidLog
from gavelsim.markets.files.bid_log import as_bid_log, layout_for
from gavelsim.markets.files.text import option, quoted
from gavelsim.simulator import NO_BID, Floats, InputError, check_number, meets

from . import caveats
from .answer import Estimate, WhatIf
from .choice import FEWEST_AUCTIONS, best_reserves
from .first_price import FirstPriceFit
from .fit import Fit
from .history import History, check_rule
from .judging import judge
from .side import BUYING, SELLING, Side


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
    buyer_value: float | None = None,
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
        floor: The reserve that was in force: a number or a column. By default, the lowest bid. In
            procurement it is a ceiling, and by default the highest offer.
        paid: For a log of winners alone, the column of prices paid.
        lone_bidders: Declares that auctions with one bid had one bidder, where all have one bid.
        buyer_value: In procurement, what it costs the buyer if a contract is not awarded.
        earlier: The share of the auctions that chooses the reserve.
        confidence: The level of the intervals.
        **layout: How to read the file, as for `read_bids`. `lowest_wins=True` makes it procurement. With
            `scale`, reserves and `buyer_value` are multiples of that column.
    """
    new_rule = new_mechanism or mechanism
    check_rule("mechanism", mechanism)
    check_rule("new_mechanism", new_rule)
    check_number("earlier", earlier, 0, 1)
    check_number("confidence", confidence, 0.5, 0.9999)
    log, history = load(source, floor, by, layout, paid)
    history = replace(history, unsold=_unsold(history, buyer_value))
    _check_rivals(log, history.side, paid is not None or lone_bidders)

    is_earlier = _earlier(history, earlier if reserve is None else 0.0, log)
    first, later = history.only(np.flatnonzero(is_earlier)), history.only(np.flatnonzero(~is_earlier))
    if len(later) < FEWEST_AUCTIONS or (reserve is None and len(first) < FEWEST_AUCTIONS):
        raise InputError(
            f"{log.name} leaves {len(first):,} auctions to choose a reserve and {len(later):,} to judge it: "
            f"each job needs {FEWEST_AUCTIONS}"
        )
    fit = fit_of(history, mechanism)
    misfit = fit.misfit(later) or (fit.misfit(first) if reserve is None else None)
    answer = WhatIf(
        None, log.layout.columns.get("scale"), len(first), len(later), confidence, None, None, [],
        log.account.to_dict(), buyer_value=None if history.side is SELLING else -history.unsold,
        withheld=caveats.withheld(mechanism, new_rule, misfit, chosen=reserve is None),
    )  # fmt: skip
    if "reserve" in answer.withheld:
        return replace(answer, notes=list(caveats.on_wild_bids(history, log)))

    if reserve is None:
        first = fit.revealing(first)
        reserves = best_reserves(fit.responding(first), first.segment, len(log.segments or [""]))
    else:
        reserves = _proposed(reserve, log, later)
    fitted, frozen, responding = fit.revealing(later), None, None
    if "frozen" not in answer.withheld:
        frozen = judge(later, lambda some: some.frozen(mechanism), reserves, confidence, log)
    if "responding" not in answer.withheld:
        kinked = mechanism == "first-price"
        same = None if kinked else frozen
        responding = same or judge(fitted, fit.responding, reserves, confidence, log, kinked)
    if floor is None and log.layout.reserve is None and responding and responding.verdict == "gains":
        _check_gain_needs_no_floor(responding, later, mechanism, reserves, log)
    notes = [
        *(caveats.on_a_loss(responding) if reserve is None else ()),
        *caveats.on_drivers(frozen, responding),
        *caveats.on_wild_bids(history, log),
        *caveats.on_floors(later, reserves, floor, paid, log),
        *(caveats.on_frozen_bids(mechanism) if frozen else ()),
        *(caveats.on_responses(mechanism, new_rule, len(later) - len(fitted)) if responding else ()),
        *(caveats.on_the_split(first, log) if reserve is None else ()),
    ]
    shown = [float(history.side.sign * each) if each > NO_BID else None for each in reserves]
    chosen = dict(zip(log.segments, shown, strict=True)) if log.segments else shown[0]
    return replace(answer, reserve=chosen, frozen=frozen, responding=responding, notes=notes)


def fit_of(history: History, rule: str) -> Fit:
    """Return the way to infer values from a whole log's bids."""
    return FirstPriceFit(history) if rule == "first-price" else Fit()


def load(
    source: Any, floor: float | str | None, by: str | None, layout: dict[str, Any], paid: str | None = None
) -> tuple[BidLog, History]:
    """Read a log whose floor is a number, a column, or the price that each winner paid."""
    if paid is not None and floor is not None:
        raise InputError(
            "give paid or floor, not both: the price paid is the line that the log cannot see past"
        )
    floor = floor if paid is None else str(paid)
    columns = {"reserve": floor if isinstance(floor, str) else None, "segment": by}
    layout = layout | {role: column for role, column in columns.items() if column is not None}
    if others := {"two-sided": "two sides", "packages": "packages"}.get(layout_for(source, layout).kind):
        raise InputError(f"a what-if or a fit needs auctions of one item: replay those of {others}")
    log = as_bid_log(source, layout)
    return log, History.of(log, None if isinstance(floor, str) else floor)


def _unsold(history: History, buyer_value: float | None) -> float:
    if history.side is BUYING and buyer_value is None:
        raise InputError(
            "a lower ceiling leaves some contracts unawarded, and the log cannot say what that costs: give "
            f"the buyer's value for one, as in {option('buyer_value', 100)}. With scale, it is a multiple"
        )
    if history.side is SELLING and buyer_value is not None:
        raise InputError(f"buyer_value is for procurement: say {option('lowest_wins')}")
    return 0.0 if buyer_value is None else -check_number("buyer_value", buyer_value, low=0)


def _check_rivals(log: BidLog, side: Side, explained: bool) -> None:
    bids = np.add.reduceat(log.store.read("bid") > NO_BID, log.store.read("seat starts")[:-1], dtype=np.int64)
    if bids.max() == 1 and not explained:
        raise InputError(
            f"no auction in {log.name} has two bids. If it shows only winners, it cannot answer for a "
            f"reserve {side.below} the price paid: name that column, as in {option('paid', 'price')}. If "
            f"each auction really had one bidder, say {option('lone_bidders')}"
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
            if_none = f": {option('floor', 0)} if there was none" if later.side is SELLING else ""
            raise InputError(
                f"in {log.name}, the gain depends on what was paid in the auctions that had one bid. Give "
                f"the {later.side.floor} that was in force, as a column or a number{if_none}"
            )


def _earlier(history: History, share: float, log: BidLog) -> np.ndarray:
    """Mark the earlier auctions. A file without times may be sorted by segment, so each is split apart."""
    group = history.segment if log.layout.time is None else np.zeros(len(history), int)
    sizes = np.bincount(group)
    place = np.empty(len(history))
    place[np.argsort(group, kind="stable")] = history.rounds - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return place < np.round(share * sizes)[group]


def _proposed(reserve: float | Mapping[str, float], log: BidLog, later: History) -> Floats:
    segments, side = log.segments or [""], later.side
    if not isinstance(reserve, Mapping):
        reserves = np.full(len(segments), side.sign * check_number("reserve", reserve))
    elif unknown := {str(name) for name in reserve} - set(log.segments or ()):
        raise InputError(
            f"{log.name} has no segment {quoted(min(unknown))}: `by` names the column of segments"
        )
    else:
        given = {
            str(name): side.sign * check_number(f"reserve[{name!r}]", each) for name, each in reserve.items()
        }
        reserves = np.array([given.get(name, NO_BID) for name in segments])
    if not meets(reserves[later.segment], later.floor).any():
        raise InputError(
            f"{log.name} cannot answer for this reserve: it shows nothing {side.below} "
            f"{side.shown(later.floor.min())}, and the reserve is {side.below} that line in every auction. "
            f"The line is the {side.floor} given or the price paid, or else the {side.lowest} bid"
        )
    return reserves
