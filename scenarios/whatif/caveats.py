"""Saying what a log can and cannot show."""

from collections.abc import Iterator

import numpy as np

from gavelsim.markets import BidLog
from gavelsim.markets.files.text import option, quoted
from gavelsim.simulator import NO_BID, Floats, meets

from .answer import Estimate
from .choice import FEWEST_AUCTIONS, best_reserve
from .history import History
from .side import SELLING


def withheld(rule: str, new_rule: str, misfit: str | None, chosen: bool) -> dict[str, str]:
    """Say why each part of the answer that cannot be given is not."""
    reasons = {}
    if new_rule != rule:
        reasons["frozen"] = f"Bids made under {rule} rules say nothing reliable about {new_rule} rules."
    if misfit:
        reasons["responding"] = f"The log cannot say how bidders would respond: {misfit}."
    if misfit and chosen:
        reasons = dict.fromkeys(("reserve", "frozen"), reasons["responding"]) | reasons
    return reasons


def on_floors(later: History, reserves: Floats, floor: object, paid: object, log: BidLog) -> Iterator[str]:
    """Say where the line is below which the log knows nothing."""
    side = later.side
    if paid is not None:
        yield (
            f"The log shows only winners, so it cannot answer for any reserve {side.below} the price that "
            "each paid."
        )
    elif floor is None and log.layout.reserve is None:
        yield (
            f"No {side.floor} was given, so the {side.lowest} bid, "
            f"{side.shown(later.floor[0] * later.scale[0])}, stands for it: the log cannot answer for a "
            f"reserve {side.below} that."
        ) + (f" If there was no floor, say {option('floor', 0)}." if side is SELLING else "")
    elif later.floor.any():
        yield (
            f"Bids {side.below} the {side.floor} were never made or never counted, so the log cannot answer "
            f"for a {side.lower} reserve."
        )
    chosen = reserves[later.segment]
    if kept := np.count_nonzero((chosen > NO_BID) & ~meets(chosen, later.floor)):
        yield (
            f"In {kept:,} of the {len(later):,} auctions judged the reserve is {side.below} that line, and "
            "changes nothing."
        )


def on_wild_bids(history: History, log: BidLog) -> Iterator[str]:
    """Point to the few bids that would choose the reserve, if a search of the whole log were trusted."""
    sales = history.frozen("second-price")
    naive = best_reserve(sales, fewest=1)
    setters = np.flatnonzero((sales.price < naive) & (naive <= sales.top))
    if 0 < len(setters) < FEWEST_AUCTIONS and sales.sold(naive).mean() < 0.01:
        labels = log.labels(setters, detailed=True)
        places = [
            f"auction {quoted(auction)} (from line {line}) has a bid of {history.side.shown(bid)}"
            for auction, line, bid in zip(*(labels[name].to_pylist() for name in ("auction", "line")),
                                          (sales.top * sales.scale)[setters], strict=True)
        ]  # fmt: skip
        yield (
            f"Check for an entry error: {'; '.join(places)}. On that alone, a reserve that stops nearly "
            f"every sale would look best. A reserve is chosen only if it sets the price in {FEWEST_AUCTIONS} "
            "auctions."
        )


def on_a_loss(responding: Estimate | None) -> Iterator[str]:
    """Warn against a chosen reserve that failed."""
    if responding and responding.verdict == "loses":
        yield (
            "Do not adopt this reserve: it was best on the earlier auctions, but loses on the later ones. "
            "If they sell different things, choose by segment (--by) or by size (--scale)."
        )


def on_drivers(frozen: Estimate | None, responding: Estimate | None) -> Iterator[str]:
    """Name the auctions that drive a result."""
    named = {" with bids frozen": frozen, " with responses": responding}
    for case, estimate in ({"": frozen} if frozen is responding else named).items():
        if estimate and estimate.driven:
            listed = ", ".join(
                f"{quoted(name)} ({change:+,.2f})" for name, change in estimate.drivers.items()
            )
            rest = estimate.gain_without_drivers
            without = "" if rest is None else f" Without them the change is {rest:+z.2%}."
            yield f"A few auctions drive the result{case}: {listed}.{without}"


def on_frozen_bids(rule: str) -> Iterator[str]:
    """Say what frozen bids cannot show."""
    if rule == "first-price":
        yield "A reserve can only turn frozen first-price bids away: it moves prices only if bidders respond."


def on_responses(rule: str, new_rule: str, left_out: int) -> Iterator[str]:
    """Say how bidders are taken to respond."""
    if new_rule != rule:
        yield (
            "Bidders who are alike and risk neutral pay the same under both rules, on average: any change "
            "shown is the reserve's."
        )
    if rule == "second-price":
        yield (
            "Under second-price rules a bidder's best bid is its value at any reserve, so bids are taken as "
            "values."
        )
    else:
        yield ("Responses assume risk-neutral bidders, with independent values alike within a segment.")
    if left_out:
        yield f"Auctions that reveal no values, and are left out where bidders respond: {left_out:,}."
    yield (
        "Nobody is assumed to enter, leave or come back later. Values are not observed, so no welfare is "
        "given."
    )


def on_the_split(first: History, log: BidLog) -> Iterator[str]:
    """Say what chose the reserves."""
    if log.layout.time is None:
        yield (
            "With no time column, earlier means nearer the top of the "
            f"file{', in each segment' * bool(log.segments)}."
        )
    sizes = np.bincount(first.segment, minlength=len(log.segments or [""]))
    if thin := np.count_nonzero(sizes < FEWEST_AUCTIONS):
        yield (
            f"Segments that get no reserve because they have under {FEWEST_AUCTIONS} earlier auctions: "
            f"{thin:,}."
        )
