"""What a user says about a bid file: which column holds what, and how the cells are written."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from gavelsim.simulator import InputError, check_count

from .terms import check_layout, given, goods_named
from .text import cell_text, tidy_name

FIELD_LIMIT = 131_072
"""The most characters in a cell."""

COLUMN_LIMIT = 50_000
"""The most columns in a table of text."""

ID_BYTES, ID_ALLOWANCE = 256, 32 * 2**20
"""The ids of any stretch of rows may take this many bytes a row, and this many more in all."""

AUCTION_ROW_LIMIT = 1_000_000
"""The most rows in one auction."""

STEP_LIMIT = 10_000_000
"""The most bidders in an auction times the most steps in a bid, which an auction needs room for."""

NAME_LIMIT = 1_000_000
"""The most bidders, the most segments, and the most distinct bundles in one file."""

GOODS_LIMIT = 4_096
"""The most goods in one file."""

NUMBER_ROLES = ("bid", "quantity", "reserve", "supply", "scale")
ROLES = ("auction", "bidder", "time", "segment", "side", "goods", *NUMBER_ROLES)


def holds_numbers(role: str) -> bool:
    """Return whether a role's cells are plain numbers."""
    return role in NUMBER_ROLES or role.startswith("feature")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How to read a table of bids.

    A column is a name, matched without regard to letter case, spaces or punctuation, or a position
    counted from 1.

    Attributes:
        auction: The column of auction ids, or a list of columns that make an id together. None makes
            each row an auction of its own.
        one_auction: Whether the whole table is one auction, which needs no column. With `side` or `goods`
            it is, unless `auction` is given.
        bid: The column of bids; with `quantity`, of each step's price for one unit.
        bidder: The column of bidder ids. Without it, each row is from a different bidder.
        time: A column of numbers or dates. An auction opens at the earliest time among its rows.
        reserve: A column with each auction's reserve.
        quantity: A column with each step's quantity, which makes the rows step bids.
        supply: A column with the quantity that each auction sells.
        side: A column that says whether a row buys or sells, which makes a market with two sides.
        buy: What that column has for a buyer.
        sell: What it has for a seller. By default, the one other value.
        goods: A column that lists the goods in a package. A bidder wins at most one of its rows.
        on_sale: The goods' names. By default, all that are bid for.
        goods_separator: The character between goods, or "space", if the column does not make it plain.
        cats: Whether the file is from CATS, and so has no columns. It is recognised without this.
        segment: A column that sorts auctions into kinds.
        scale: A column with each auction's size, such as an appraised value.
        features: Columns of numbers that describe each auction, which a mechanism gets as `item.features`.
        where: For each column named, the text, or a list of texts, that a row must have there.
        lowest_wins: Whether the bids are offers to supply, so that a bidder's best is its lowest.
        separator: The character between cells, if the header does not make it plain.
        header: The header's line, or 0 for none, if the columns' names do not make it plain.
        decimal: "." or ",", if the numbers do not make it plain.
        time_format: A `strptime` format, if the dates do not make it plain; or "excel" for serial numbers.
        encoding: The encoding of text that is not UTF-8.
        sheet: The sheet to read, if several have the columns.
        skip_bad_rows: Leave out the rows that cannot be read, where the default is to stop.
        no_totals: Declares that no row is a total, whatever its label and whatever it adds up to.
    """

    auction: str | int | Sequence[str | int] | None
    one_auction: bool = False
    bid: str | int | None = None
    bidder: str | int | None = None
    time: str | int | None = None
    reserve: str | None = None
    quantity: str | int | None = None
    supply: str | None = None
    side: str | int | None = None
    buy: Any = None
    sell: Any = None
    goods: str | int | None = None
    on_sale: Sequence[Any] | None = None
    goods_separator: str | None = None
    cats: bool = False
    segment: str | int | None = None
    scale: str | int | None = None
    features: Sequence[str | int] = ()
    where: Mapping[str, Any] = field(default_factory=dict)
    lowest_wins: bool = False
    separator: str | None = None
    header: int | None = None
    decimal: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_bad_rows: bool = False
    no_totals: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.auction, Iterable) and not isinstance(self.auction, str):
            object.__setattr__(self, "auction", list(self.auction))
            if not self.auction:
                raise InputError("auction lists no column; auction=None makes each row an auction")
        several = isinstance(self.features, Iterable) and not isinstance(self.features, str)
        object.__setattr__(
            self,
            "features",
            list(self.features) if several else [self.features] * (self.features is not None),
        )
        if self.one_auction and self.auction is not None:
            raise InputError("give auction or one_auction, not both")
        if not isinstance(self.where, Mapping):
            raise InputError(f'where is {self.where!r}: it must be a dict, such as {{"item": "watch"}}')
        object.__setattr__(self, "where", {column: _texts(wanted) for column, wanted in self.where.items()})
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal is {self.decimal!r}: it must be "." or ","')
        if self.separator is not None and not _can_separate(self.separator):
            raise InputError(f"separator is {self.separator!r}: it must be one ASCII character, such as ;")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"encoding is {self.encoding!r}: it must be a name such as cp1252") from None
        if self.header is not None:
            check_count("header", self.header)
        for name in ("buy", "sell"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, tidy_name(cell_text(getattr(self, name)) or ""))
        if self.goods_separator == "space":
            object.__setattr__(self, "goods_separator", " ")
        if self.on_sale is not None:
            object.__setattr__(self, "on_sale", goods_named(self.on_sale))
        check_layout(self)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Layout":
        """Make a layout from a user's keywords."""
        known = [each.name for each in fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            raise InputError(f"{unknown[0]} is not a setting; those for reading bids are {', '.join(known)}")
        said = given(settings)
        if "cats" in said:
            settings = {**settings, "one_auction": "auction" not in said, "no_totals": True}
        elif "auction" not in settings and said & {"side", "goods"}:
            settings = {**settings, "one_auction": True}
        if ("auction" not in settings and not settings.get("one_auction")) or not said & {"bid", "cats"}:
            raise InputError(
                "name the columns auction and bid; auction=None makes each row an auction, "
                "and one_auction=True makes them all one"
            )
        defaults: dict[str, Any] = {"auction": None}
        return cls(**{**defaults, **settings})

    @property
    def columns(self) -> dict[str, str]:
        """The column for each role in use. Further roles are "where 0", "auction 1" and the like."""
        if self.cats:
            return {"bidder": "bidder", "bid": "price", "goods": "goods"}
        named = {role: getattr(self, role) for role in ROLES}
        if isinstance(self.auction, list):
            named |= {
                f"auction {part}" if part else "auction": name for part, name in enumerate(self.auction)
            }
        named |= dict(zip(self.feature_roles, self.features, strict=True))
        named |= {f"where {index}": column for index, column in enumerate(self.where)}
        return {role: str(column) for role, column in named.items() if column is not None}

    @property
    def kind(self) -> str:
        """The kind of market that the bids are from, as in `Facts`."""
        if self.side is not None:
            return "two-sided"
        if "goods" in self.columns:
            return "packages"
        return "procurement" if self.lowest_wins else "item" if self.quantity is None else "units"

    @property
    def feature_roles(self) -> list[str]:
        """The roles of the features' columns, in order."""
        return [f"feature {index}" for index in range(len(self.features))]

    @property
    def auction_roles(self) -> list[str]:
        """The roles of the columns that make an auction's id."""
        return [role for role in self.columns if role.startswith("auction")]


def _can_separate(separator: str) -> bool:
    return len(separator) == 1 and separator.isascii() and separator not in '"\r\n'


def _texts(wanted: Any) -> list[str]:
    values = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    return sorted(cell_text(value) or "" for value in values)
