"""What the commands print of a replay whose revenue does not tell its result."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gavelsim.simulator import Run

_WINNERS_SHOWN = 100


def outcome_of(run: "Run") -> tuple[dict[str, Any], str]:
    """Return entries for the JSON object, and the same in words."""
    is_replay = (run.manifest.get("origin") or {}).get("kind") == "bids"
    if is_replay and run.summary.rounds and run.manifest["log"] == "full":
        if run.manifest["kind"] == "two-sided":
            return _trades(run)
        if run.manifest["kind"] == "packages":
            return _awards(run)
    return {}, ""


def _trades(run: "Run") -> tuple[dict[str, Any], str]:
    if "volume" not in run.manifest["logged"]:
        return {}, ""
    auctions = run.summary.rounds
    mean = "case min({0}) when max({0}) then min({0}) else sum({0} * volume) / sum(volume) end".format
    figures = {"volume": "coalesce(sum(volume), 0)", "price": mean("price")}
    if "seller_price" in run.manifest["logged"]:
        figures["seller_price"] = mean("seller_price")
    entries = _row(run, figures, "rounds where volume > 0")
    spread = _row(
        run, {"traded": "count(*)", "low": "min(price)", "high": "max(price)"}, "rounds where volume > 0"
    )
    if not spread["traded"]:
        why = "the curves do not cross"
        if "seller_price" in entries:
            why += ", or cross only for the one trade that is given up"
        return entries, f"No trade{' in any auction' * (auctions > 1)}: {why}."
    rows = {name.replace("_", " "): _figure(figure) for name, figure in entries.items()}
    if auctions > 1:
        rows["volume"] += f"  ({spread['traded']:,} of {auctions:,} auctions trade)"
    if spread["low"] != spread["high"]:
        rows["price"] += f"  (the mean by volume; from {_figure(spread['low'])} to {_figure(spread['high'])})"
    return entries, _aligned(list(rows.items()))


def _awards(run: "Run") -> tuple[dict[str, Any], str]:
    entries = _row(run, {"winning_bids": "coalesce(fsum(price), 0)"}, "packages where won")
    total = f"The winning bids total {_figure(entries['winning_bids'])}."
    if run.summary.rounds > 1:
        return entries, f"{total} The table packages has each bid, and whether it won."
    # Rows without an id share a name, but the two tables list the winners in the same order.
    won = _fetch(run, "select bidder, goods, price from packages where won")
    paid = _fetch(run, "select payment from bids where allocation > 0")
    entries["winners"] = [
        {"bidder": bidder, "goods": goods, "bid": price, "payment": payment}
        for (bidder, goods, price), (payment,) in zip(won, paid, strict=True)
    ]
    rows = [
        (str(bidder), _figure(price), _figure(payment), ", ".join(goods))
        for (bidder, goods, price), (payment,) in zip(won[:_WINNERS_SHOWN], paid, strict=False)
    ]
    table = [_aligned([("winner", "bids", "pays", "for the goods"), *rows])] if rows else ["No bid wins."]
    more = [f"and {len(won) - len(rows):,} more, whom --json lists"] * (len(won) > len(rows))
    return entries, "\n".join([*table, *more, total])


def _fetch(run: "Run", query: str) -> list[tuple[Any, ...]]:
    with run.connect(query) as connection:
        return connection.execute(query).fetchall()


def _row(run: "Run", figures: dict[str, str], source: str) -> dict[str, Any]:
    (row,) = _fetch(run, f"select {', '.join(figures.values())} from {source}")
    return dict(zip(figures, row, strict=True))


def _figure(number: float | None) -> str:
    """Keep every digit that a file is likely to have, since a price is held against the books."""
    return "unknown" if number is None else f"{number:,.12g}"


def _aligned(rows: list[tuple[str, ...]]) -> str:
    from gavelsim.simulator.model.text import printable

    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
