"""The options of the commands that read a bid file."""

from pathlib import Path
from typing import Annotated, Any

import typer


def column(text: str, *names: str) -> Any:
    """Declare an option that names a column."""
    return typer.Option(*names, metavar="COL", help=text)


File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE", help="CSV, TSV, JSON, Excel, Parquet, Stata or CATS, perhaps zipped or gzipped."
    ),
]
Bid = Annotated[str | None, column("The column of bids. Any column is a name, or a position from 1.")]
Auction = Annotated[list[str] | None, column("The column of auction ids. Repeat it if an id spans several.")]
AuctionPerRow = Annotated[bool, typer.Option("--auction-per-row", help="Each row is an auction of its own.")]
OneAuction = Annotated[bool, typer.Option("--one-auction", help="The whole table is one auction.")]
Bidder = Annotated[
    str | None, column("The column of bidder ids. A bidder's repeated bids merge to its best.")
]
Time = Annotated[str | None, column("A column of dates or numbers, which orders the auctions.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COL=VALUE", help="Keep only the rows with this value. Repeatable."),
]
Separator = Annotated[str | None, typer.Option(metavar="CHAR", help="The character between cells, or tab.")]
Header = Annotated[int | None, typer.Option(metavar="LINE", help="The header's line, or 0 for none.")]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark.")]
TimeFormat = Annotated[
    str | None, typer.Option(metavar="FORMAT", help="The dates' format, such as %d/%m/%Y, or excel.")
]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text's encoding, such as cp1252.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
SkipBadRows = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Leave out rows that cannot be read, and list them.")
]
NoTotals = Annotated[
    bool, typer.Option("--no-totals", help="No row is a total, whatever its label or its amount.")
]

_PASSED_ON = ("bid", "bidder", "time", "header", "decimal", "time_format", "encoding", "sheet")
_FLAGS = ("one_auction", "skip_bad_rows", "no_totals")


def layout_of(options: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's options into the keywords of `read_bids`."""
    from gavelsim.markets.files.opening import is_cats
    from gavelsim.simulator import InputError

    cats = is_cats(options["file"], options["bid"])
    if options["bid"] is None and not cats:
        raise InputError("name the column of bids, with --bid COL")
    ways = {
        "auction": "--auction COL",
        "auction_per_row": "--auction-per-row",
        "one_auction": "--one-auction",
    }
    given = sum(bool(options.get(way)) for way in ways)
    if given > 1 or not (given or cats or options.get("side") or options.get("goods")):
        offered = ", ".join(text for way, text in ways.items() if way in options)
        raise InputError(f"say which rows make an auction, with just one of {offered}")
    where: dict[str, list[str]] = {}
    for pair in options["where"] or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f'the filter "{pair}" must have the form COL=VALUE')
        where.setdefault(name.strip(), []).append(value)
    separator = "\t" if options["separator"] in ("tab", r"\t") else options["separator"]
    passed_on = {name: options[name] for name in (*_PASSED_ON, *_FLAGS) if name in options}
    auction = {"auction": options["auction"] or None} if given else {}
    return passed_on | auction | {"where": where, "separator": separator}


def number_or_column(text: str | None) -> float | str | None:
    """Read an option that takes either. A column's position is written as #3."""
    if text is None:
        return None
    try:
        return float(text)
    except ValueError:
        return text[1:] if text.startswith("#") and text[1:].isdecimal() else text
