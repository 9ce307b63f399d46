"""Which settings go together in each kind of auction."""

import csv
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from gavelsim.simulator import InputError

from .text import cell_text, option, tidy_name

if TYPE_CHECKING:
    from .layout import Layout

_NOT_WITH = {
    "two-sided": ("a market with two sides", ("reserve", "supply", "clicks", "lowest_wins", "goods")),
    "packages": ("an auction of packages", ("supply", "clicks", "lowest_wins", "quantity")),
}
_ONLY_WITH = {"buy": "side", "sell": "side", "on_sale": "goods", "goods_separator": "goods"}
_WITH_CATS = {"cats", "one_auction", "no_totals", "encoding"}


def given(settings: Mapping[str, Any]) -> set[str]:
    """Return the settings that say something."""
    return {
        name
        for name, value in settings.items()
        if value is not None and value is not False and (name not in ("features", "where") or value)
    }


def check_layout(layout: "Layout") -> None:
    """Refuse columns that describe no one kind of auction."""
    said = given(vars(layout))
    for name in sorted(said - _WITH_CATS) if layout.cats else ():
        raise InputError(f"a CATS file is one auction with no columns, and takes no {_flag(name)}")
    for name, needed in _ONLY_WITH.items():
        if name in said and needed not in said:
            raise InputError(f"{_flag(name)} needs a column, given as {_flag(needed)}")
    _refuse_others(layout.kind, said)
    if layout.side is not None:
        if not layout.buy or layout.sell == "" or layout.buy.lower() == (layout.sell or "").lower():
            raise InputError(
                "a column of sides needs the value that marks a buyer, as --buy (buy), and may have "
                "another for a seller, as --sell (sell)"
            )
        if layout.auction is None and not layout.one_auction:
            raise InputError("a row alone cannot trade: name the column of auctions, or leave that out")
    if (separator := layout.goods_separator) is not None and not (
        isinstance(separator, str) and len(separator) == 1
    ):
        raise InputError(f'goods_separator is {separator!r}: it must be a character, or "space"')


def check_terms(layout: "Layout", reserve: object, supply: object, clicks: object) -> None:
    """Refuse terms of sale that do not fit the columns."""
    _refuse_others(layout.kind, given({"reserve": reserve, "supply": supply, "clicks": clicks}))
    if layout.side is None and (layout.quantity is None) != (supply is None and layout.supply is None):
        raise InputError(
            "step bids need both a quantity (--quantity COLUMN) and a supply (--supply NUMBER|COLUMN)"
        )
    if clicks is not None and (layout.quantity is not None or layout.lowest_wins):
        raise InputError(f"position auctions (clicks) take neither quantities nor {option('lowest_wins')}")


def goods_named(listed: Any) -> list[str]:
    """Return the goods on sale, from a list or from a text such as A,B,C."""
    if isinstance(listed, str):
        listed = next(csv.reader([",".join(listed.splitlines())], skipinitialspace=True), [])
    names = [tidy_name(cell_text(each) or "") for each in listed] if isinstance(listed, Iterable) else []
    if not names or not all(names) or len(set(names)) < len(names):
        raise InputError("on_sale must list the goods' names, each once, such as A,B,C")
    return sorted(names) if isinstance(listed, set | frozenset) else names


def _refuse_others(kind: str, said: set[str]) -> None:
    market, names = _NOT_WITH.get(kind, ("", ()))
    for name in filter(said.__contains__, names):
        raise InputError(f"{market} takes no {_flag(name)}")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')} ({name})"
