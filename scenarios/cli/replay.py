"""gavelsim replay"""

from typing import Annotated

import typer

from . import bid_options as bids
from .advertisers import print_results
from .options import AsJson, Engine, Out, Seed, progress_bar

_FROZEN = "Bids are as recorded. Under other rules bidders would have bid otherwise"
_PASSED_ON = (
    "lowest_wins",
    "quantity",
    "segment",
    "side",
    "buy",
    "sell",
    "goods",
    "on_sale",
    "goods_separator",
)


def replay(
    context: typer.Context,
    file: bids.File,
    bid: bids.Bid = None,
    auction: bids.Auction = None,
    auction_per_row: bids.AuctionPerRow = False,
    one_auction: bids.OneAuction = False,
    bidder: bids.Bidder = None,
    mechanism: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="second-price (the default), first-price, posted-price, myerson and so on. "
            "For step bids, uniform-price or pay-as-bid. With --clicks, gsp, position-vcg or "
            "position-first-price. With --side, call-market or trade-reduction. For packages, package-vcg, "
            "pay-as-bid or core-selecting.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting of the mechanism, such as price=63."),
    ] = None,
    reserve: Annotated[
        str | None, typer.Option(metavar="NUMBER|COL", help="The reserve; with --lowest-wins, a ceiling.")
    ] = None,
    where: bids.Where = None,
    lowest_wins: Annotated[
        bool, typer.Option("--lowest-wins", help="The bids are offers to supply.")
    ] = False,
    quantity: Annotated[str | None, bids.column("Each step's quantity, for step bids.")] = None,
    supply: Annotated[str | None, typer.Option(metavar="NUMBER|COL", help="The quantity on sale.")] = None,
    clicks: Annotated[
        str | None, typer.Option(metavar="N,N,...", help="Each slot's clicks, for position auctions.")
    ] = None,
    side: Annotated[str | None, bids.column("Whether each row buys or sells, for two sides.")] = None,
    buy: Annotated[str | None, typer.Option(metavar="VALUE", help="The side of a buyer.")] = None,
    sell: Annotated[
        str | None,
        typer.Option(metavar="VALUE", help="The side of a seller. By default, the one other value."),
    ] = None,
    goods: Annotated[str | None, bids.column("The goods in each bid, for packages.")] = None,
    on_sale: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The goods' names. Any other is then refused.")
    ] = None,
    goods_separator: Annotated[
        str | None, typer.Option(metavar="CHAR", help="The character between goods, or space.")
    ] = None,
    time: bids.Time = None,
    segment: Annotated[str | None, bids.column("A kind of auction, to copy into the log.")] = None,
    features: Annotated[
        list[str] | None,
        bids.column("A number that describes each auction, for --set reserve=learned. Repeatable."),
    ] = None,
    truthful: Annotated[
        bool, typer.Option("--truthful", help="Declare the bids to be values, which gives welfare.")
    ] = False,
    separator: bids.Separator = None,
    header: bids.Header = None,
    decimal: bids.Decimal = None,
    time_format: bids.TimeFormat = None,
    encoding: bids.Encoding = None,
    sheet: bids.Sheet = None,
    skip_bad_rows: bids.SkipBadRows = False,
    no_totals: bids.NoTotals = False,
    out: Out = None,
    seed: Seed = 0,
    engine: Engine = "auto",
    as_json: AsJson = False,
) -> None:
    """Run a file of real bids through a mechanism, and print its totals."""
    from gavelsim.markets.files.account import told

    from ..catalog import parse_settings
    from ..replaying import replay

    terms = bids.layout_of(context.params) | {name: context.params[name] for name in _PASSED_ON}
    terms["features"] = features or []
    terms |= {"reserve": bids.number_or_column(reserve), "supply": bids.number_or_column(supply)}
    terms |= {"mechanism": mechanism, "settings": parse_settings(settings or []), "truthful": truthful}
    if clicks is not None:
        terms["clicks"] = [bids.number_or_column(each) for each in clicks.split(",")]
    with progress_bar("auctions") as progress:
        log = "full" if out or side or goods or bid is None else "series"  # the outcome is read from it
        run = replay(file, out=out, seed=seed, log=log, engine=engine, progress=progress, **terms)
    origin = run.manifest["origin"]
    print_results(run, as_json, **{name: origin[name] for name in ("rows", "reasons", "notes")})
    if not as_json:
        advice = "" if run.manifest["kind"] in ("two-sided", "packages") else ": see gavelsim whatif"
        print(f"\n{told(origin)}\n{_FROZEN}{advice}.")
