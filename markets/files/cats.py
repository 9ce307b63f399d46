"""The files of the Combinatorial Auction Test Suite (Leyton-Brown, Pearson and Shoham, 2000).

After the lines `goods N`, `bids N` and `dummy N`, each bid is `id price good … #`. Goods from N up are
dummies: bids that share one exclude each other, and so are one bidder's.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import TextIO

from gavelsim.simulator import InputError

from .delimited import whole_lines
from .headers import Header
from .layout import AUCTION_ROW_LIMIT, GOODS_LIMIT, Layout
from .source import Source, gather
from .text import quoted

START = re.compile(rb"(?i)(\xef\xbb\xbf)?((\s*%[^\r\n]*[\r\n])*\s*(goods|bids|dummy)[ \t]+\d+\s){2}")
"""How such a file starts. CATS itself names them .txt."""

_LIMITS = {"goods": GOODS_LIMIT, "bids": AUCTION_ROW_LIMIT, "dummy": AUCTION_ROW_LIMIT}
_PRICE = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"\d{1,18}", re.ASCII)
_PAIRS = 5_000_000


@dataclass(frozen=True, slots=True)
class _Bid:
    line: int
    id: int
    price: str
    goods: tuple[int, ...]
    dummies: tuple[int, ...]


def open_cats(text: TextIO, name: str, layout: Layout) -> Source:
    """Read the file, as a table of bidders, bids and goods."""
    counts: dict[str, tuple[int, int]] = {}
    bids: dict[int, _Bid] = {}
    others = []
    for line, content in enumerate(whole_lines(text, name), 1):
        words, at = content.partition("%")[0].replace("#", " # ").split(), f"{name}, line {line}"
        if not words:
            others += [(line, ["# a comment"] if "%" in content else [""])] * bool(bids)
        elif not bids and not _WHOLE.fullmatch(words[0]):
            counts[words[0].lower()] = _count(words, counts, at), line
        else:
            bid = _bid(words, line, counts, at)
            if bids.setdefault(bid.id, bid) is not bid:
                raise InputError(f"{at}: the id {bid.id} is also that of the bid on line {bids[bid.id].line}")
            if len(bids) > counts["bids"][0]:
                raise InputError(f"{at}: this is bid number {len(bids):,}, but {_said(counts, 'bids')}")
    if "bids" in counts and len(bids) < counts["bids"][0]:
        count, line = counts["bids"]
        raise InputError(f"{name}, line {line}: the header says bids {count}, but the file has {len(bids):,}")
    if not bids:
        raise InputError(f"{name} has no bids")
    listed = list(bids.values())
    rows = [
        (bid.line, [bidder, bid.price, " ".join(map(str, bid.goods))])
        for bid, bidder in zip(listed, _bidders(listed, name), strict=True)
    ]
    header = Header.of(list(layout.columns.values()), layout, name, above=listed[0].line - 1)
    on_sale = [str(good) for good in range(counts["goods"][0])]
    return Source(name, header, gather(sorted(rows + others), header), on_sale=on_sale)


def _said(counts: dict[str, tuple[int, int]], word: str) -> str:
    return (
        f"line {counts[word][1]} says {word} {counts[word][0]}" if word in counts else f"no line says {word}"
    )


def _count(words: list[str], counts: dict[str, tuple[int, int]], at: str) -> int:
    word = words[0].lower()
    if word == "maximums":
        raise InputError(f"{at}: the file has several units of each good, and only one of each can be sold")
    if word not in _LIMITS or len(words) != 2 or not _WHOLE.fullmatch(words[1]):
        raise InputError(f"{at}: {quoted(' '.join(words))} is not goods N, bids N, dummy N or a % comment")
    if word in counts:
        raise InputError(f"{at}: {_said(counts, word)} already")
    if int(words[1]) > _LIMITS[word]:
        raise InputError(f"{at}: {word} {words[1]} is over the limit of {_LIMITS[word]:,}")
    return int(words[1])


def _bid(words: list[str], line: int, counts: dict[str, tuple[int, int]], at: str) -> _Bid:
    for word in sorted({"goods", "bids"} - counts.keys()):
        raise InputError(f"{at}: a bid comes before any line that says {word} N")
    if len(words) < 3 or words[-1] != "#" or "#" in words[:-1] or not _WHOLE.fullmatch(words[0]):
        raise InputError(f"{at}: {quoted(' '.join(words))} is not one bid, of the form id price good … #")
    if not _PRICE.fullmatch(words[1]):
        raise InputError(f"{at}: the price {quoted(words[1])} is not a number, such as 12.5")
    real, dummies = counts["goods"][0], counts.get("dummy", (0, 0))[0]
    for word in words[2:-1]:
        if not _WHOLE.fullmatch(word) or int(word) >= real + dummies:
            raise InputError(
                f"{at}: {quoted(word)} is an unknown good. They are numbered from 0, and "
                f"{_said(counts, 'goods')} and {_said(counts, 'dummy')}"
            )
    goods = sorted(map(int, words[2:-1]))
    if not goods or goods[0] >= real:
        raise InputError(f"{at}: the bid is for no good{' but dummies' * bool(goods)}")
    return _Bid(
        line,
        int(words[0]),
        words[1],
        tuple(good for good in goods if good < real),
        tuple(sorted({good for good in goods if good >= real})),
    )


def _bidders(bids: list[_Bid], name: str) -> Iterator[str]:
    """Name each bid's bidder: by the lowest of the dummies that link its bids, or else by the bid's id."""
    linked: dict[int, int] = {}

    def lowest(dummy: int) -> int:
        while (lower := linked.get(dummy, dummy)) != dummy:
            linked[dummy] = dummy = linked.get(lower, lower)
        return dummy

    for bid in bids:
        roots = {lowest(dummy) for dummy in bid.dummies}
        linked |= dict.fromkeys(roots, min(roots, default=0))
    groups = defaultdict(list)
    for bid in bids:
        if bid.dummies:
            groups[lowest(bid.dummies[0])].append(bid)
    for group in groups.values():
        _check_exclusive(group, name)
    return (f"dummy {lowest(bid.dummies[0])}" if bid.dummies else f"bid {bid.id}" for bid in bids)


def _check_exclusive(group: list[_Bid], name: str) -> None:
    """Refuse bids that dummies link to one bidder, if two of them could win together."""
    if set(group[0].dummies).intersection(*(bid.dummies for bid in group)):
        return
    if len(group) * (len(group) - 1) > 2 * _PAIRS:
        raise InputError(
            f"{name}, line {group[0].line}: dummies link this bid to {len(group) - 1:,} others, and none is "
            "in them all. Give each bidder one dummy"
        )
    for (one, goods), (other, others) in combinations(
        [(bid, {*bid.goods, *bid.dummies}) for bid in group], 2
    ):
        if goods.isdisjoint(others):
            raise InputError(
                f"{name}, line {other.line}: dummies link this bid to that on line {one.line}, yet both "
                "could win. Give the bidder one dummy, and a bid for each combination that it may win"
            )
