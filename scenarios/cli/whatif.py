"""gavelsim whatif"""

import json
from typing import Annotated

import typer

from . import bid_options as bids
from .options import AsJson


def whatif(
    context: typer.Context,
    file: bids.File,
    bid: bids.Bid = None,
    auction: bids.Auction = None,
    auction_per_row: bids.AuctionPerRow = False,
    bidder: bids.Bidder = None,
    time: bids.Time = None,
    where: bids.Where = None,
    mechanism: Annotated[
        str, typer.Option(metavar="second-price|first-price", help="The rule under which the bids were made.")
    ] = "second-price",
    new_mechanism: Annotated[str | None, typer.Option(metavar="NAME", help="A rule to change to.")] = None,
    reserve: Annotated[
        float | None, typer.Option(metavar="NUMBER", help="Judge this reserve, and don't choose one.")
    ] = None,
    by: Annotated[str | None, bids.column("Choose a reserve for each segment in this column.")] = None,
    scale: Annotated[str | None, bids.column("Make reserves multiples of this column.")] = None,
    floor: Annotated[
        str | None,
        typer.Option(
            "--floor",
            "--ceiling",
            metavar="NUMBER|COL",
            help="The reserve that was in force. By default, the worst bid.",
        ),
    ] = None,
    lowest_wins: Annotated[
        bool, typer.Option("--lowest-wins", help="The bids are offers to supply.")
    ] = False,
    buyer_value: Annotated[
        float | None,
        typer.Option(metavar="NUMBER", help="With --lowest-wins, the cost of awarding no contract."),
    ] = None,
    paid: Annotated[str | None, bids.column("The price paid, for a log of winners alone.")] = None,
    lone_bidders: Annotated[
        bool, typer.Option("--lone-bidders", help="Every auction really had one bidder.")
    ] = False,
    earlier: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of auctions that chooses the reserve.")
    ] = 0.5,
    confidence: Annotated[float, typer.Option(metavar="LEVEL", help="The level of the intervals.")] = 0.95,
    separator: bids.Separator = None,
    header: bids.Header = None,
    decimal: bids.Decimal = None,
    time_format: bids.TimeFormat = None,
    encoding: bids.Encoding = None,
    sheet: bids.Sheet = None,
    no_totals: bids.NoTotals = False,
    skip_bad_rows: bids.SkipBadRows = False,
    as_json: AsJson = False,
) -> None:
    """Choose a reserve on a bid file's earlier auctions, and judge it on the later ones."""
    from ..whatif import what_if

    names = (
        "mechanism",
        "new_mechanism",
        "reserve",
        "by",
        "scale",
        "paid",
        "lone_bidders",
        "lowest_wins",
        "buyer_value",
        "earlier",
        "confidence",
    )
    question = {name: context.params[name] for name in names}
    answer = what_if(file, floor=bids.number_or_column(floor), **question, **bids.layout_of(context.params))
    print(json.dumps(answer.to_dict()) if as_json else answer)
