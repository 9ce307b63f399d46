"""Put lies and sums into words."""

import math

from gavelsim.simulator import NEVER, Facts, PackageFacts

from .liar import ANY, SELLING, Liar
from .packages import PackageLiar


def amount(number: float) -> str:
    """Show a sum to three digits, or a large one whole."""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number + 0.0:.3g}"


def estimate(mean: float, low: float, high: float) -> str:
    """Show a sum a round, with those of its confidence limits that a heavy tail has left."""
    if math.isfinite(low) and math.isfinite(high):
        return f"{amount(mean)} a round ({amount(low)} to {amount(high)})"
    known = [
        f"{side} {amount(each)}, "
        for side, each in (("at least", low), ("at most", high))
        if math.isfinite(each)
    ]
    return f"{amount(mean)} a round ({''.join(known)}with a heavy tail)"


def in_words(liar: Liar, facts: Facts, rounds: int) -> str:
    """Describe a lie, as in "bids 0.5 × its value, in the first 100 rounds"."""
    noun = "cost" if liar.side == SELLING else facts.trade.value
    cases = [_values(liar, noun), _rounds(liar, rounds)]
    for name, number in (("state", liar.state), ("allocation", liar.allocation)):
        if number != ANY:
            labels = getattr(facts, f"{name}_labels", None)
            where = "in state" if name == "state" else "for share" if facts.by_shares else "for allocation"
            cases.append(f"{where} {labels[number] if labels else number}")
    act = _act(liar, noun)
    if isinstance(liar, PackageLiar) and isinstance(facts, PackageFacts):
        act = _on_bundles(act, liar, facts.goods)
    return ", ".join([act, *filter(None, cases)])


def _on_bundles(act: str, liar: PackageLiar, names: tuple[str, ...]) -> str:
    def listed(goods: tuple[int, ...]) -> str:
        return "{" + ", ".join(str(names[good]) for good in goods) + "}"

    def count(goods: int) -> str:
        return f"{goods} good{'s' * (goods != 1)}"

    which = []
    if liar.bundle:
        if liar.silent and liar.others:
            return f"bids only on {listed(liar.bundle)}"
        which.append("every bundle but " * liar.others + listed(liar.bundle))
    if liar.smallest:
        which.append(f"bundles of at least {count(liar.smallest)}")
    if liar.largest < NEVER:
        which.append(f"bundles of {'at most ' * (liar.largest > 1)}{count(liar.largest)}")
    told = f"{act} on {' among '.join(which)}" if which else act
    if len(liar.extra) == len(names):
        return f"{told}, but asks for all the goods"
    return f"{told}, but adds {listed(liar.extra)} to each bid" if liar.extra else told


def _act(liar: Liar, noun: str) -> str:
    sells = liar.side == SELLING
    bids = "asks" if sells else "bids"
    if liar.silent:
        return "does not offer to sell" if sells else "does not bid"
    if liar.capped:
        return f"{bids} no {'less' if sells else 'more'} than the posted price"
    if liar.quantity != 1:
        verb, aim = ("offers", "has") if sells else ("asks for", "wants")
        return f"{verb} {liar.quantity:.4g} × the quantity that it {aim}"
    if liar.factor == 0:
        return f"{bids} {liar.shift:.4g}"
    scaled = f"its {noun}" if liar.factor == 1 else f"{liar.factor:.4g} × its {noun}"
    return f"{bids} {scaled}" + (
        f" {'+' if liar.shift > 0 else '−'} {abs(liar.shift):.4g}" if liar.shift else ""
    )


def _values(liar: Liar, noun: str) -> str:
    if liar.low > -math.inf and liar.high < math.inf:
        return f"when its {noun} is from {liar.low:.4g} to {liar.high:.4g}"
    if liar.low > -math.inf:
        return f"when its {noun} is at least {liar.low:.4g}"
    return f"when its {noun} is at most {liar.high:.4g}" if liar.high < math.inf else ""


def _rounds(liar: Liar, rounds: int) -> str:
    count = len(range(rounds)[liar.told_in(rounds)])
    if count == rounds:
        return ""
    if liar.every > 1:
        return f"in one round of every {liar.every}"
    end = "first" if liar.first == 0 else "last"
    return f"in the {end} round" if count == 1 else f"in the {end} {count:,} rounds"
